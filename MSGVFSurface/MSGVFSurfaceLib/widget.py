"""The nucleus panel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from statistics import median
from types import MappingProxyType
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from meanshiftseg.model.parameters import Parameters
from meanshiftseg.slicer_glue.panel.buttons import ButtonStates
from meanshiftseg.slicer_glue.panel.messages import in_users_language
from meanshiftseg.slicer_glue.panel.widget import SegmentationWidget
from meanshiftseg.slicer_glue.scene.observing import NodeObserver
from meanshiftseg.slicer_glue.scene.volumes import UNIT_ATTRIBUTE, PlacedVolume
from meanshiftseg.slicer_glue.store.painter import Painter
from meanshiftseg.slicer_glue.workspace import SEGMENTATION, VOLUME, Record, Workspace
from MSGVFSurfaceLib.importing import ImportSection
from MSGVFSurfaceLib.logic import COMPARISON, FIELD, SPOTS, MSGVFSurfaceLogic

_SOURCE = "SegmentationToRefine"


class MSGVFSurfaceWidget(SegmentationWidget):
    logicClass = MSGVFSurfaceLogic
    slots = MappingProxyType(
        {
            "showImportButton": "volumeSlot",
            "sourceFrame": "sourceSlot",
            "findAllButton": "startSlot",
            "correctionFrame": "correctionSlot",
            "refineSection": "sectionSlot",
            "labelTiffCheckBox": "optionSlot",
        }
    )

    def setupTools(self) -> None:
        ui = self.ui
        self._segmentIds: list[str] = []
        self.importing = ImportSection(ui, self.tasks, self.logic, ui.volumeSelector.setCurrentNode)
        self.nodes.bind(ui.sourceSelector, _SOURCE)
        events = [slicer.vtkSegmentation.SegmentAdded, slicer.vtkSegmentation.SegmentRemoved]
        self._sourceObserver = NodeObserver(events, self.updateGui)
        ui.findAllButton.connect("clicked()", lambda: self.tasks.run(self._findAll))
        ui.refineButton.connect("clicked()", lambda: self.tasks.run(self._refine))
        ui.compareButton.connect("clicked(bool)", partial(self._toggle, COMPARISON, self._compare))
        ui.fieldButton.connect("clicked(bool)", partial(self._toggle, FIELD, self._showField))
        ui.spotsButton.connect("clicked(bool)", partial(self._toggle, SPOTS, self._showSpots))

    def cleanup(self) -> None:
        super().cleanup()
        self._sourceObserver.observe()

    def settingPlaces(self) -> Mapping[str, qt.QBoxLayout]:
        scale = self.ui.scaleFrame.layout()
        return {"radius": scale, "unit": scale, "smoothness": self.ui.smoothnessFrame.layout()}

    def updateTools(self, record: Record | None, ready: Sequence[str]) -> ButtonStates:
        ui = self.ui
        workspace = self.nodes.workspace()
        painter = Painter(workspace) if workspace else None
        self._listSegments()
        outlined = "" if record and record.observation.has_outline else _("Choose a segmented nucleus first.")
        for button, kind in ((ui.compareButton, COMPARISON), (ui.fieldButton, FIELD), (ui.spotsButton, SPOTS)):
            button.checked = bool(painter and record and painter.nodes(record.number, kind))
            yield button, [*ready, outlined]
        counted = record.observation.measurements if record else {}
        ui.spotsButton.visible = any(key.startswith(("foci_count", "nucleoli_count")) for key in counted)
        yield ui.findAllButton, ready
        yield ui.refineButton, [*ready, "" if self._segmentIds else _("Choose a segmentation with segments first.")]
        yield ui.importButton, [*ready[:-1], self.importing.missing()]

    def volumeHint(self, volume: PlacedVolume) -> str:
        size = " × ".join(f"{each:.4g}" for each in volume.grid.spacing_kji[::-1])
        unit = self.logic.settings().unit or volume.local.unit
        if unit is None and (volume.grid.spacing_kji == 1).all():
            return _("The voxels measure 1 × 1 × 1. Is that right? If not, import the stack here, with its voxel size.")
        if unit is None:
            return _("The voxels measure {size}. Choose their unit, or results will have none.").format(size=size)
        return _("The voxels measure {size} {unit}.").format(size=size, unit=unit.replace("u", "µ"))

    def exportExtras(self) -> dict[str, bool]:
        return {"label_tiff": self.ui.labelTiffCheckBox.checked}

    def settingsFromFile(self, parameters: Parameters) -> Parameters:
        """The file may have been saved with a volume of another unit."""
        unit = self.logic.settings().unit
        return parameters.updated({"unit": unit}) if unit else parameters

    def onNodeChosen(self, role: str) -> None:
        """The unit belongs to the volume, so that one stack's µm never pass to the next scan."""
        super().onNodeChosen(role)
        if role == VOLUME and (volume := self.nodes.get(VOLUME)):
            workspace = self.nodes.workspace()
            self.logic.setSettings(unit=workspace.scan.unit if workspace else volume.GetAttribute(UNIT_ATTRIBUTE))

    def onSettingChanged(self, name: str, value: Any) -> None:
        super().onSettingChanged(name, value)
        if name == "unit" and (volume := self.nodes.get(VOLUME)):
            self.tasks.run(lambda: self.logic.declareUnit(volume, value))
        elif name == "smoothness" and (record := self.results.selected):
            self.work(lambda workspace: self.logic.segmentAgain(workspace, [record], self.tasks.progress))

    def _findAll(self) -> str:
        workspace = self.nodes.ensure_workspace()
        self.prepareVolume(workspace.get(VOLUME))
        before = workspace.observations()
        out = self.logic.run(
            workspace.get(VOLUME),
            segmentation=workspace.get(SEGMENTATION),
            progress=self.tasks.progress,
            **asdict(self.logic.settings()),
        )
        self.showWorkspace(out.workspace)
        self.showChanges(out.workspace, before)
        radii = [each.ellipsoid.mean_radius for each in out.results if each.ellipsoid]
        if not radii:
            return _("No new nuclei were found.")
        message = _("New nuclei found: {count}. Median radius: {radius:.3g}.")
        return message.format(count=len(radii), radius=median(radii))

    def _refine(self) -> None:
        index = self.ui.segmentComboBox.currentIndex
        out = self.logic.refine(
            self.nodes.get(VOLUME),
            self.nodes.get(_SOURCE),
            self._segmentIds[index - 1 : index] if index else None,
            progress=self.tasks.progress,
            **asdict(self.logic.settings()),
        )
        self.showWorkspace(out.workspace)
        self.showChanges(out.workspace, {})

    def _toggle(self, kind: str, show: Callable[[Workspace, Record], str | None], isChecked: bool) -> None:
        workspace = self.nodes.workspace()
        record = self.results.selected
        if workspace and record:
            hide = partial(Painter(workspace).erase, kind, record.number)
            self.tasks.run(partial(show, workspace, record) if isChecked else hide)

    def _compare(self, workspace: Workspace, record: Record) -> str:
        other = self.logic.compareFields(workspace, record, self.tasks.progress)
        if not other.ellipsoid:
            return " ".join(in_users_language(reason.sentence) for reason in other.reasons)
        change = other.region.voxels.sum() / record.observation.region.voxels.sum() - 1
        message = _("In red: the surface under {field}, whose size differs by {change:+.1%}.")
        return message.format(field=other.parameters.field.upper(), change=change)

    def _showField(self, workspace: Workspace, record: Record) -> None:
        self.logic.showField(workspace, record, self.tasks.progress)

    def _showSpots(self, workspace: Workspace, record: Record) -> str:
        counts = self.logic.showSpots(workspace, record)
        listed = ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in counts.items())
        return _("Foci are pink and nucleoli blue. Counted: {counts}.").format(counts=listed)

    def _listSegments(self) -> None:
        source = self.nodes.get(_SOURCE)
        box = self.ui.segmentComboBox
        self._sourceObserver.observe(source)
        ids = list(source.GetSegmentation().GetSegmentIDs()) if source else []
        if ids != self._segmentIds or not box.count:
            self._segmentIds = ids
            box.clear()
            box.addItems([_("All segments"), *(source.GetSegmentation().GetSegment(each).GetName() for each in ids)])
