"""The nodule panel."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import slicer
from slicer.i18n import tr as _

from meanshiftseg.measurement.hounsfield import check_hounsfield
from meanshiftseg.slicer_glue.panel.widget import Needs, SegmentationWidget
from meanshiftseg.slicer_glue.records import Record
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.workspace import VOLUME, Workspace
from PriorMeanShiftLib.logic import PriorMeanShiftLogic
from PriorMeanShiftLib.method import EXCLUDE, INCLUDE, SHOW_REJECTED

_THICK_SLICE_MM = 2.5
_STUDY_DATE = "0008,0020"
_LATER_VOLUME, _DAYS = "LaterVolume", "Days"


class PriorMeanShiftWidget(SegmentationWidget):
    logicClass = PriorMeanShiftLogic
    sections = {"PriorMeanShift.ui": "toolsFrame"}  # noqa: RUF012

    def setupTools(self) -> None:
        ui = self.ui
        self.placeButtons |= {INCLUDE: ui.includeButton, EXCLUDE: ui.excludeButton}
        self.bindSelector(ui.laterSelector, _LATER_VOLUME, self.onLaterVolumeChosen)
        ui.daysSpinBox.connect("valueChanged(int)", self.setDays)
        ui.nextCandidateButton.connect("clicked()", self.onNextCandidate)
        ui.showRejectedCheckBox.connect("clicked(bool)", self.onShowRejected)
        ui.followUpButton.connect("clicked()", lambda: self.work(self._followUp))

    def updateTools(self, record: Record | None, ready: Sequence[str]) -> Needs:
        ui, node = self.ui, self.logic.getParameterNode()
        ui.showRejectedCheckBox.checked = node.GetParameter(SHOW_REJECTED) == "true"
        ui.daysSpinBox.value = int(node.GetParameter(_DAYS) or 0)
        nodule = "" if record else _("Click a nodule first.")
        edited = _("This nodule was edited by hand, so it stays as it is.") if record and record.is_edited else ""
        later = node.GetNodeReference(_LATER_VOLUME) not in (None, self.selection.get(VOLUME))
        yield ui.includeButton, [*ready, nodule]
        yield ui.excludeButton, [*ready, nodule]
        yield ui.nextCandidateButton, [*ready, nodule, edited]
        yield ui.followUpButton, [*ready, nodule, "" if later else _("Choose the later scan first.")]

    def volumeHint(self, volume: PlacedVolume) -> str:
        check_hounsfield(volume.local)
        if (thickness_mm := volume.grid.spacing_kji.max()) > _THICK_SLICE_MM:
            hint = _("The slices are {thickness:.1f} mm apart, so the volumes of small nodules are imprecise.")
            return hint.format(thickness=thickness_mm)
        return ""

    def onNextCandidate(self) -> None:
        self.work(lambda workspace: self.logic.nextCandidate(workspace, self.selectedRecord(), self.tasks.progress))

    def onShowRejected(self, checked: bool) -> None:
        self.tasks.run(lambda: self.logic.showRejectedFits(shown=checked))

    def onVolumeChosen(self, node: Any) -> None:
        """The interval belongs to one pair of scans."""
        super().onVolumeChosen(node)
        self.onLaterVolumeChosen(self.selection.get(_LATER_VOLUME))

    def onLaterVolumeChosen(self, node: Any) -> None:
        first, second = _scanDate(self.selection.get(VOLUME)), _scanDate(node)
        self.setDays(max((second - first).days, 0) if first and second else 0)

    def setDays(self, days: int) -> None:
        self.logic.getParameterNode().SetParameter(_DAYS, str(days))

    def _followUp(self, workspace: Workspace) -> list[str]:
        later = self.logic.getParameterNode().GetNodeReference(_LATER_VOLUME)
        out = self.logic.followUp(workspace, later, self.ui.daysSpinBox.value or None, self.tasks.progress)
        self.showWorkspace(out.workspace)
        return []


def _scanDate(node: Any) -> date | None:
    """The study date of a volume that was loaded through Slicer's DICOM database."""
    instances = (node.GetAttribute("DICOM.instanceUIDs") or "").split() if node else []
    database = getattr(slicer, "dicomDatabase", None)
    try:
        return date.fromisoformat(database.instanceValue(instances[0], _STUDY_DATE)) if instances and database else None
    except ValueError:  # anonymised
        return None
