"""The nucleus panel."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from slicer.i18n import tr as _

from meanshiftseg.measurement.statistics import with_unit
from meanshiftseg.slicer_glue.panel.widget import Needs, SegmentationWidget
from meanshiftseg.slicer_glue.records import Record
from meanshiftseg.slicer_glue.scene.volumes import UNIT_ATTRIBUTE, PlacedVolume
from meanshiftseg.slicer_glue.workspace import SEGMENTATION, VOLUME, Workspace
from MSGVFSurfaceLib.importing import ImportSection
from MSGVFSurfaceLib.logic import COMPARISON, FIELD, MSGVFSurfaceLogic

_SOURCE = "SegmentationToRefine"


class MSGVFSurfaceWidget(SegmentationWidget):
    logicClass = MSGVFSurfaceLogic
    sections = {"MSGVFSurfaceImport.ui": "sourceFrame", "MSGVFSurface.ui": "toolsFrame"}  # noqa: RUF012

    def setupTools(self) -> None:
        ui = self.ui
        self._segmentIds: list[str] = []
        self.importing = ImportSection(ui, self.tasks, self.logic, ui.volumeSelector.setCurrentNode)
        self.bindSelector(ui.sourceSelector, _SOURCE)
        ui.findAllButton.connect("clicked()", lambda: self.tasks.run(self._findAll))
        ui.refineButton.connect("clicked()", lambda: self.tasks.run(self._refine))
        ui.compareButton.connect("clicked(bool)", lambda checked: self._toggle(COMPARISON, self._compare, checked))
        ui.fieldButton.connect("clicked(bool)", lambda checked: self._toggle(FIELD, self._showField, checked))

    def updateTools(self, record: Record | None, ready: Sequence[str]) -> Needs:
        ui, workspace = self.ui, self.selection.workspace()
        self._listSegments()
        for button, kind in ((ui.compareButton, COMPARISON), (ui.fieldButton, FIELD)):
            button.checked = bool(workspace and record and workspace.drawings({record.id}, kind))
            yield button, [*ready, "" if record and record.has_segment else _("Choose a segmented nucleus first.")]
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

    def otherSegmentations(self) -> list[Any]:
        return [self.selection.get(_SOURCE)]

    def exportExtras(self) -> dict[str, bool]:
        return {"label_tiff": self.ui.labelTiffCheckBox.checked}

    def onVolumeChosen(self, node: Any) -> None:
        """The unit belongs to the volume, so that one stack's µm never pass to the next scan."""
        super().onVolumeChosen(node)
        workspace = self.selection.workspace()
        used = workspace.read("settings", {}).get("unit") if workspace else None
        self.logic.setSettings(unit=used or node.GetAttribute(UNIT_ATTRIBUTE))

    def onSettingChanged(self, name: str, value: Any) -> None:
        super().onSettingChanged(name, value)
        if name == "unit" and (volume := self.selection.get(VOLUME)):
            self.tasks.run(lambda: self.logic.declareUnit(volume, value))
        elif name == "smoothness" and (record := self.selectedRecord()):
            self.work(lambda workspace: self.logic.redo(workspace, [record], self.tasks.progress))

    def loadSettingsFrom(self, path: str) -> None:
        """The file may have been saved with a volume of another unit."""
        unit = self.logic.settings().unit
        super().loadSettingsFrom(path)
        if unit:
            self.logic.setSettings(unit=unit)

    def _findAll(self) -> str:
        workspace, settings = self.selection.ensure_workspace(), asdict(self.logic.settings())
        out = self.logic.run(
            workspace.get(VOLUME), segmentation=workspace.get(SEGMENTATION), progress=self.tasks.progress, **settings
        )
        self.showWorkspace(out.workspace)
        return _("New nuclei found: {count}.").format(count=len(out.surfaces))

    def _refine(self) -> None:
        index, settings = self.ui.segmentComboBox.currentIndex, asdict(self.logic.settings())
        chosen = self._segmentIds[index - 1 : index] if index else None
        source = self.selection.get(_SOURCE)
        out = self.logic.refine(self.selection.get(VOLUME), source, chosen, progress=self.tasks.progress, **settings)
        self.showWorkspace(out.workspace)

    def _toggle(self, kind: str, show: Any, checked: bool) -> None:
        workspace, record = self.selection.ensure_workspace(), self.selectedRecord()
        assert record is not None
        self.tasks.run(lambda: show(workspace, record) if checked else workspace.erase_drawings({record.id}, kind))

    def _compare(self, workspace: Workspace, record: Record) -> str:
        other = self.logic.compareFields(workspace, record, self.tasks.progress)
        key = with_unit("volume", other.unit, 3)
        if key not in other.measurements or key not in record.current:
            return other.reason
        change = other.measurements[key] / record.current[key] - 1
        message = _("In red: the surface under {field}, whose volume differs by {change:+.1%}.")
        return message.format(field=other.parameters.field.upper(), change=change)

    def _showField(self, workspace: Workspace, record: Record) -> None:
        self.logic.showField(workspace, record, self.tasks.progress)

    def _listSegments(self) -> None:
        source, box = self.selection.get(_SOURCE), self.ui.segmentComboBox
        segmentation = source.GetSegmentation() if source else None
        ids = list(segmentation.GetSegmentIDs()) if segmentation else []
        if ids != self._segmentIds or not box.count:
            self._segmentIds = ids
            box.clear()
            box.addItems([_("All segments"), *(source.GetSegmentation().GetSegment(each).GetName() for each in ids)])
