"""The nodule panel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from meanshiftseg.measurement.hounsfield import check_hounsfield, holds_air
from meanshiftseg.slicer_glue.panel.buttons import ButtonStates
from meanshiftseg.slicer_glue.panel.widget import SegmentationWidget
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.views.visibility import is_out_of_view
from meanshiftseg.slicer_glue.views.window import offer_lung_window
from meanshiftseg.slicer_glue.workspace import VOLUME, Record
from PriorMeanShiftLib.follow_up_section import LATER_VOLUME, FollowUpSection
from PriorMeanShiftLib.logic import PriorMeanShiftLogic
from PriorMeanShiftLib.presentation import SHOW_REJECTED

if TYPE_CHECKING:
    from slicer import vtkMRMLScalarVolumeNode

_THICK_SLICE_MM = 2.5


class PriorMeanShiftWidget(SegmentationWidget):
    logicClass = PriorMeanShiftLogic
    slots = MappingProxyType(
        {"alternativeFrame": "alternativeSlot", "followUpSection": "sectionSlot", "showRejectedCheckBox": "optionSlot"}
    )

    def setupTools(self) -> None:
        ui = self.ui
        self.followUp = FollowUpSection(self)
        ui.previousAlternativeButton.connect("clicked()", partial(self.stepAlternative, -1))
        ui.nextAlternativeButton.connect("clicked()", partial(self.stepAlternative, 1))
        ui.showRejectedCheckBox.connect("clicked(bool)", self.onShowRejected)

    def updateTools(self, record: Record | None, ready: Sequence[str]) -> ButtonStates:
        ui = self.ui
        ui.showRejectedCheckBox.checked = self.logic.getParameterNode().GetParameter(SHOW_REJECTED) == "true"
        nodule = "" if record else _("Click a nodule first.")
        isEdited = bool(record and record.observation.is_edited)
        edited = _("This nodule was edited by hand, so it stays as it is.") if isEdited else ""
        # Listing them runs the method, which must not have to compile here.
        canList = record and not isEdited and not any(ready) and self.warmUp.is_done
        alternatives = self.logic.alternatives(self.nodes.workspace(), record) if canList else []
        shown = record.observation.chosen_fit if record else None
        place = alternatives.index(shown) + 1 if shown in alternatives else 0
        ui.alternativeLabel.text = (
            _("{place} of {count}").format(place=place, count=len(alternatives)) if alternatives else ""
        )
        other = "" if len(alternatives) > bool(place) else _("There is no other structure near this click.")
        yield ui.previousAlternativeButton, [*ready, nodule, edited, other]
        yield ui.nextAlternativeButton, [*ready, nodule, edited, other]
        yield from self.followUp.update(ready)

    def volumeHint(self, volume: PlacedVolume) -> str:
        check_hounsfield(volume.local)
        if (thickness_mm := volume.grid.spacing_kji.max()) > _THICK_SLICE_MM:
            hint = _("The slices are {thickness:.1f} mm apart, so the volumes of small nodules are imprecise.")
            return hint.format(thickness=thickness_mm)
        return ""

    def prepareVolume(self, volume: vtkMRMLScalarVolumeNode) -> None:
        if self.followUp.comparison.is_on and volume.GetImageData() and is_out_of_view(volume):
            self.followUp.comparison.stop(None)
        super().prepareVolume(volume)
        data = volume.GetImageData()
        if data and data.GetNumberOfScalarComponents() == 1 and holds_air(PlacedVolume(volume).local):
            offer_lung_window(volume)

    def cleanup(self) -> None:
        self.followUp.comparison.unlink()
        super().cleanup()

    def onNodeChosen(self, role: str) -> None:
        super().onNodeChosen(role)
        if role in (VOLUME, LATER_VOLUME):
            self.followUp.reset_days()

    def stepAlternative(self, step: int) -> None:
        self.work(
            lambda workspace: self.logic.stepAlternative(workspace, self.results.selected, step, self.tasks.progress)
        )

    def onShowRejected(self, isChecked: bool) -> None:
        self.tasks.run(lambda: self.logic.showRejectedFits(shown=isChecked))
