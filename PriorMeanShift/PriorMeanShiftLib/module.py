"""How the module presents itself in Slicer."""

from typing import Any

from slicer.i18n import tr as _

from meanshiftseg.slicer_glue.app.module import SegmentationModule


class PriorMeanShift(SegmentationModule):
    samples = {"ChestPhantom": "chest.two_nodules", "WallNodulePhantom": "chest.wall_attached_nodule"}  # noqa: RUF012

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.parent.title = _("Prior Mean Shift")
        self.parent.helpText = _(
            "Segments and measures a lung nodule in CT from one click. Choose a volume, press <b>Click to segment</b> "
            "and click each nodule. Correct an outline with include and exclude points, with <b>Next candidate</b>, or "
            "in Segment Editor. Sample Data has phantoms to try. For research only; not a medical device."
        )
        self.parent.acknowledgementText = _(
            "The method is from Okada K, Singh M, Ramesh V. Prior-constrained scale-space mean shift. BMVC 2006."
        )
