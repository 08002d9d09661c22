"""Registering a module with the application. This runs at Slicer's start-up, so it loads nothing heavy."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

SAMPLE_CATEGORY = "MeanShiftSegmentation"


def load_phantom(name: str, maker: str, _source: Any = None) -> Any:
    """Add the phantom that ``maker`` ("chest.two_nodules") makes to the scene, and show it."""
    from meanshiftseg.slicer_glue.scene.volumes import add_volume, show_volume

    file, function = maker.split(".")
    node = add_volume(getattr(import_module(f"meanshiftseg.phantoms.{file}"), function)().image, name)
    show_volume(node)
    return node


class SegmentationModule(ScriptedLoadableModule):
    """Base of the two module classes. ``samples`` gives the phantom behind each Sample Data entry."""

    samples: ClassVar[Mapping[str, str]]

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        self.parent.dependencies = ["Markups", "Segmentations"]
        self.parent.contributors = [_("The MeanShiftSegmentation contributors")]
        slicer.app.connect("startupCompleted()", self.registerSamples)

    def registerSamples(self) -> None:
        import SampleData

        for name, maker in self.samples.items():
            SampleData.SampleDataLogic.registerCustomSampleDataSource(
                category=SAMPLE_CATEGORY,
                sampleName=name,
                uris=[],
                fileNames=[],
                customDownloader=partial(load_phantom, name, maker),
                thumbnailFileName=str(Path(self.parent.path).parent / "Resources" / "Icons" / f"{name}.png"),
            )
