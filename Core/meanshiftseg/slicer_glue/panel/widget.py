"""The panel that both modules share."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from meanshiftseg.errors import InputError
from meanshiftseg.files.settings import method_of, read_settings, write_settings
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.slicer_glue.app import packages
from meanshiftseg.slicer_glue.app.entry import forget_source
from meanshiftseg.slicer_glue.changes import find_changes
from meanshiftseg.slicer_glue.panel import placing
from meanshiftseg.slicer_glue.panel.following import Following
from meanshiftseg.slicer_glue.panel.form import SettingsForm
from meanshiftseg.slicer_glue.panel.installing import offer_to_install
from meanshiftseg.slicer_glue.panel.results_view import ResultsView
from meanshiftseg.slicer_glue.panel.selection import Selection
from meanshiftseg.slicer_glue.panel.tasks import Tasks
from meanshiftseg.slicer_glue.records import Record
from meanshiftseg.slicer_glue.rows import rows
from meanshiftseg.slicer_glue.scene.points import remove_points
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume, is_out_of_view, show_volume, view_layers
from meanshiftseg.slicer_glue.settings import write_parameters
from meanshiftseg.slicer_glue.workspace import SEEDS, SEGMENTATION, VOLUME, Workspace

Needs = Iterator[tuple[Any, Sequence[str]]]
"""Buttons, each with the reasons why it cannot be used; an empty reason does not apply."""


class SegmentationWidget(ScriptedLoadableModuleWidget):
    """Base of the two widgets. It holds no state of its own: ``updateGui`` shows what the scene holds."""

    logicClass: ClassVar[Callable[[], Any]]
    sections: ClassVar[dict[str, str]]
    """The module's own Designer files, each with the frame of the shared panel that takes it."""

    def setup(self) -> None:
        super().setup()
        self.logic = type(self).logicClass()
        self.selection = Selection(self.logic)
        self._updating = self._entered = self._pointsAreWaiting = False
        self._toolTips: dict[str, str] = {}
        self._loadPanel()
        ui, kind = self.ui, self.logic.method.parameters
        self.tasks = Tasks(ui, self.updateGui)
        self.form = SettingsForm(kind, ui.settingsLayout, ui.advancedSettingsFrame.layout(), self.onSettingChanged)
        self.results = ResultsView(ui.resultsTable, method_of(kind()), self.onRowChosen)
        self.following = Following(self.updateGui, self.onPointsChanged, self.onSegmentsChanged, self.tasks.cancel)
        self.placeButtons = {SEEDS: ui.clickButton}
        self._selectors: dict[str, Any] = {}
        self.bindSelector(ui.volumeSelector, VOLUME, self.onVolumeChosen)
        self.bindSelector(ui.seedsSelector, SEEDS)
        self.bindSelector(ui.segmentationSelector, SEGMENTATION)
        self._connectButtons()
        self.setupTools()
        for role, button in self.placeButtons.items():
            button.connect("clicked(bool)", self._placer(role))
        self.updateGui()
        if getattr(self.parent, "isEntered", False):  # Slicer does not enter a reloaded widget
            self.enter()

    def setupTools(self) -> None:
        """Connect the module's own widgets."""

    def updateTools(self, record: Record | None, ready: Sequence[str]) -> Needs:
        """Update the module's own widgets, given the selected object and what keeps any segmenting from starting."""
        yield from ()

    def volumeHint(self, volume: PlacedVolume) -> str:
        """What the user should know about a volume before clicking."""
        return ""

    def otherSegmentations(self) -> list[Any]:
        """Segmentations, besides those of the results, whose changes the panel shows."""
        return []

    def enter(self) -> None:
        self._entered = True
        self.onSegmentsChanged()
        if self._pointsChangedMeanwhile():
            self.following.points_timer.start()

    def exit(self) -> None:
        """Points are left alone until the user returns. Edits are still followed: they are made in another module."""
        self._entered = False
        self.tasks.cancel()
        self._stopPlacing()
        self.updateGui()

    def cleanup(self) -> None:
        self.exit()
        self.following.stop()
        self._updating = True  # for good: the selectors outlive this object

    def onReload(self) -> None:
        forget_source()
        super().onReload()

    def bindSelector(self, selector: Any, role: str, chosen: Callable[[Any], None] | None = None) -> None:
        """Bind a node selector both ways to a reference of the parameter node."""

        def choose(node: Any) -> None:
            if not self._updating and self.following.settled and node is not self.selection.get(role):
                self._stopPlacing()
                self.selection.choose(role, node)
                if chosen and node is not None:
                    chosen(node)

        self._selectors[role] = selector
        selector.setMRMLScene(slicer.mrmlScene)
        selector.connect("currentNodeChanged(vtkMRMLNode*)", choose)

    def showWorkspace(self, workspace: Workspace) -> None:
        other_volume = workspace.get(VOLUME) is not self.selection.get(VOLUME)
        self.selection.show(workspace)
        if other_volume:
            self._stopPlacing()
            self.onVolumeChosen(workspace.get(VOLUME))

    def onVolumeChosen(self, node: Any) -> None:
        if self._entered and node.GetImageData() and is_out_of_view(node):
            show_volume(node)

    def onSettingChanged(self, name: str, value: Any) -> None:
        self.logic.setSettings(**{name: value})

    def onPointsChanged(self) -> None:
        if self.tasks.busy:  # a click during a run waits for it
            self._pointsAreWaiting = True
        elif self.selection.get(SEEDS) and self._entered and self._hasChanges():
            self.work(lambda workspace: self.logic.update(workspace, self.tasks.progress))

    def onSegmentsChanged(self) -> None:
        if self.tasks.busy:
            self.following.edits_timer.start()
            return
        for workspace in self.logic.workspaces():
            try:
                self.logic.refresh(workspace)
            except InputError as error:
                self.tasks.say(str(error))
        self.updateGui()

    def onRowChosen(self) -> None:
        if (record := self.selectedRecord()) and (workspace := self.selection.workspace()):
            volume = PlacedVolume(workspace.get(VOLUME))
            center_lps = volume.to_world.points(record.ellipsoid[0] if record.ellipsoid else record.request.seed)
            slicer.modules.markups.logic().JumpSlicesToLocation(*swap_ras_lps(center_lps).tolist(), True)
        self.updateGui()

    def onSegment(self) -> None:
        def remaining(workspace: Workspace) -> list[str]:
            kept = self.logic.redo(workspace, self.logic.unfinished(workspace), self.tasks.progress)
            return kept + self.logic.update(workspace, self.tasks.progress)

        self.work(remaining)

    def onDelete(self) -> None:
        def delete(workspace: Workspace) -> list[str]:
            record = self.selectedRecord()
            assert record is not None
            remove_points(
                workspace.get(SEEDS), [point for key, point in workspace.points(SEEDS).items() if key == record.point]
            )
            return self.logic.update(workspace, self.tasks.progress)

        self.work(delete)

    def exportTo(self, folder: str) -> None:
        def export() -> str:
            extras = {"save_image": self.ui.saveImageCheckBox.checked, **self.exportExtras()}
            self.logic.export(self.selection.ensure_workspace(), folder, **extras)
            return _("Exported to {folder}.").format(folder=folder)

        if folder:
            self.tasks.run(export)

    def exportExtras(self) -> dict[str, bool]:
        return {}

    def saveSettingsTo(self, path: str) -> None:
        if path:
            self.tasks.run(lambda: write_settings(path, self.logic.settings()))

    def loadSettingsFrom(self, path: str) -> None:
        if path:
            kind = self.logic.method.parameters
            self.tasks.run(lambda: write_parameters(self.logic.getParameterNode(), read_settings(path, kind)))

    def work(self, action: Callable[[Workspace], Sequence[str]]) -> None:
        """Run an action that returns the names of the edited objects that it left alone."""

        def task() -> str:
            workspace = self.selection.ensure_workspace()
            kept = ", ".join(action(workspace))
            if self.selection.workspace() is None and workspace in self.logic.workspaces():
                self.selection.show(workspace)  # a node that was deleted during the run has been replaced
            return _("Edited by hand, so the segment stays as it is: {names}.").format(names=kept) if kept else ""

        self.tasks.run(task)

    def selectedRecord(self) -> Record | None:
        workspace = self.selection.workspace()
        return next((r for r in workspace.records() if r.number == self.results.selected), None) if workspace else None

    def updateGui(self) -> None:
        if self._updating or not self.following.settled:
            return
        self._updating = True
        try:
            self._showNodes()
            self._followNodes()
            self._showState()
        except InputError as error:  # such as a scene from a later release
            self.tasks.say(str(error))
        finally:
            self._updating = False

    def _showNodes(self) -> None:
        if (volume := self.selection.get(VOLUME)) is None and (first := self._selectors[VOLUME].currentNode()):
            self._selectors[VOLUME].setCurrentNode(placing.active_volume() or first)
            volume = self._selectors[VOLUME].currentNode() or first
            self.selection.choose(VOLUME, volume)
            self.onVolumeChosen(volume)
        if volume is None or is_out_of_view(volume):  # a click on another scan must not be segmented in this one
            self._stopPlacing()
        for role, selector in self._selectors.items():
            selector.setCurrentNode(self.selection.get(role))

    def _followNodes(self) -> None:
        workspace, everyone = self.selection.workspace(), self.logic.workspaces()
        lists = [self.selection.get(SEEDS)] + [
            workspace and workspace.get(r) for r in self.logic.method.naming.corrections
        ]
        self.following.follow(
            [self.logic.getParameterNode(), *(each.node for each in everyone), *view_layers()],
            lists if self._entered and self.selection.get(VOLUME) else [],
            [*(each.get(SEGMENTATION) for each in everyone), *self.otherSegmentations()],
            [self.selection.get(VOLUME), *(each.get(VOLUME) for each in everyone)],
        )
        if self._pointsAreWaiting and not self.tasks.busy:
            self._pointsAreWaiting = False
            self.following.points_timer.start()

    def _showState(self) -> None:
        ui, workspace, missing = self.ui, self.selection.workspace(), packages.missing_packages()
        ui.installFrame.visible = bool(missing)
        ui.installLabel.text = _("This module needs {names}, which Slicer does not ship.").format(
            names=", ".join(missing)
        )
        self.form.show(self.logic.settings())
        self._showVolumeHint()
        records = workspace.records() if workspace else []
        self.results.show([record.number for record in records], rows(self.logic.method, records))
        record = self.selectedRecord()
        ui.reasonLabel.text = rows(self.logic.method, [record])[0]["reason"] if record else ""
        ui.reasonLabel.visible = bool(ui.reasonLabel.text)
        being_placed = placing.list_being_placed()
        for role, button in self.placeButtons.items():
            button.checked = bool(workspace and being_placed and being_placed is workspace.get(role))
        for widget in (*self._selectors.values(), *self.form.editors.values()):
            widget.enabled = not self.tasks.busy
        for button, reasons in self._needs(workspace, records, record, missing):
            reason = next(filter(None, reasons), "")
            button.enabled = not reason
            usual = self._toolTips.setdefault(button.objectName, button.toolTip)
            button.toolTip = reason or usual

    def _needs(
        self, workspace: Workspace | None, records: list[Record], record: Record | None, missing: list[str]
    ) -> Needs:
        ui, seeds = self.ui, self.selection.get(SEEDS)
        idle = _("Wait for the run to finish, or cancel it.") if self.tasks.busy else ""
        installed = _("Install the missing packages first.") if missing else ""
        ready = [idle, installed, "" if self.selection.get(VOLUME) else _("Choose a volume first.")]
        anything = "" if records else _("Segment an object first.")
        if workspace:
            remaining = len(find_changes(workspace).jobs) + len(self.logic.unfinished(workspace))
        else:
            remaining = seeds.GetNumberOfDefinedControlPoints() if seeds else 0
        flagged = any(each.reason for each in records)
        yield ui.clickButton, ready
        yield ui.undoButton, [*ready, anything]
        yield ui.segmentButton, [*ready, "" if remaining else _("No seed is waiting. Click, or choose a seed list.")]
        yield ui.redoButton, [*ready, anything]
        yield ui.nextFlaggedButton, [anything, "" if flagged else _("Every object is accepted.")]
        yield ui.deleteButton, [*ready, "" if record else _("Choose a row first.")]
        yield ui.exportButton, [idle, installed, anything]
        yield from self.updateTools(record, ready)

    def _showVolumeHint(self) -> None:
        try:
            hint = self.volumeHint(PlacedVolume(node)) if (node := self.selection.get(VOLUME)) else ""
        except InputError as error:
            hint = str(error)
        self.ui.volumeHintLabel.text = hint
        self.ui.volumeHintLabel.visible = bool(hint)

    def _hasChanges(self) -> bool:
        workspace = self.selection.workspace()
        changes = find_changes(workspace) if workspace else None
        return changes is None or bool(changes.deleted or changes.jobs)

    def _pointsChangedMeanwhile(self) -> bool:
        workspace = self.selection.workspace()
        changes = find_changes(workspace) if workspace else None
        return bool(changes and (changes.deleted or any(job.previous for job in changes.jobs)))

    def _loadPanel(self) -> None:
        panel = slicer.util.loadUI(str(Path(__file__).with_name("SegmentationPanel.ui")))
        self.layout.addWidget(panel)
        shared = slicer.util.childWidgetVariables(panel)
        for file, frame in self.sections.items():
            getattr(shared, frame).layout().addWidget(slicer.util.loadUI(self.resourcePath(f"UI/{file}")))
        self.ui = slicer.util.childWidgetVariables(panel)
        self.ui.clickButton.icon = qt.QIcon(self.resourcePath(f"Icons/{self.moduleName}.png"))

    def _connectButtons(self) -> None:
        ui, logic, progress, dialog = self.ui, self.logic, self.tasks.progress, qt.QFileDialog
        json_files = _("Settings (*.json)")
        for button, slot in (
            (ui.installButton, lambda: self.tasks.run(offer_to_install)),
            (ui.undoButton, lambda: self.work(lambda workspace: logic.undoLastClick(workspace, progress))),
            (ui.segmentButton, self.onSegment),
            (ui.redoButton, lambda: self.work(lambda workspace: logic.redo(workspace, None, progress))),
            (ui.nextFlaggedButton, self.results.select_next_flagged),
            (ui.deleteButton, self.onDelete),
            (ui.exportButton, lambda: self.exportTo(dialog.getExistingDirectory(self.parent, _("Export to")))),
            (
                ui.saveSettingsButton,
                lambda: self.saveSettingsTo(
                    dialog.getSaveFileName(self.parent, _("Save settings"), "settings.json", json_files)
                ),
            ),
            (
                ui.loadSettingsButton,
                lambda: self.loadSettingsFrom(dialog.getOpenFileName(self.parent, _("Load settings"), "", json_files)),
            ),
        ):
            button.connect("clicked()", slot)

    def _placer(self, role: str) -> Callable[[bool], None]:
        def start() -> None:
            if is_out_of_view(volume := self.selection.get(VOLUME)):
                show_volume(volume)
            placing.start_placing(self.selection.ensure_workspace(role).get(role))

        return lambda checked: self.tasks.run(start if checked else placing.stop_placing)

    def _stopPlacing(self) -> None:
        if any(button.checked for button in self.placeButtons.values()):
            placing.stop_placing()
