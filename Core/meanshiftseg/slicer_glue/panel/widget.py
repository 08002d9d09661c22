"""The panel that both modules share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from meanshiftseg.errors import InputError
from meanshiftseg.model.parameters import Parameters
from meanshiftseg.slicer_glue.app import packages
from meanshiftseg.slicer_glue.app.entry import forget_source
from meanshiftseg.slicer_glue.app.warm_up import WarmUp
from meanshiftseg.slicer_glue.panel import placing
from meanshiftseg.slicer_glue.panel.buttons import Buttons, ButtonStates
from meanshiftseg.slicer_glue.panel.chosen_nodes import ChosenNodes
from meanshiftseg.slicer_glue.panel.files_section import FilesSection
from meanshiftseg.slicer_glue.panel.form import SettingsForm
from meanshiftseg.slicer_glue.panel.messages import in_users_language, make_room_for
from meanshiftseg.slicer_glue.panel.point_watcher import PointWatcher
from meanshiftseg.slicer_glue.panel.results_view import ResultsView, is_flagged
from meanshiftseg.slicer_glue.panel.tasks import Tasks
from meanshiftseg.slicer_glue.panel.worklist_section import WorklistSection
from meanshiftseg.slicer_glue.scene.observing import NodeObserver
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.store.seed_changes import seed_changes
from meanshiftseg.slicer_glue.views import editor, navigation
from meanshiftseg.slicer_glue.views.visibility import is_behind_other_channel, is_out_of_view, show_volume
from meanshiftseg.slicer_glue.workspace import (
    CORRECTIONS,
    SEEDS,
    SEGMENTATION,
    VOLUME,
    Record,
    Workspace,
)
from meanshiftseg.study.observation import Observation

if TYPE_CHECKING:
    from slicer import vtkMRMLScalarVolumeNode

_BEFORE_ITS_NODES_GO = 200.0


class SegmentationWidget(ScriptedLoadableModuleWidget):
    """Base of the two widgets. It holds no state of its own: ``updateGui`` shows what the scene holds."""

    logicClass: ClassVar[Callable[[], Any]]
    slots: ClassVar[Mapping[str, str]]
    """The frames of the module's own Designer file, each with the frame of the shared panel that takes it."""

    def setup(self) -> None:
        super().setup()
        self.logic = type(self).logicClass()
        self._module = getattr(slicer.modules, f"{self.moduleName}Instance")
        self._isUpdating = True
        self._isEntered = False
        self._loadPanel()
        ui = self.ui
        self.tasks = Tasks(ui, self.updateGui)
        self.nodes = ChosenNodes(self.logic, self.onNodeChosen, self.updateGui)
        self.form = SettingsForm(
            self.logic.method.parameters, ui.settingsFrame.layout(), self.settingPlaces(), self.onSettingChanged
        )
        self.results = ResultsView(ui, self.logic.presentation, self.onRowChosen)
        self.files = FilesSection(self)
        self.worklist = WorklistSection(self)
        self.points = PointWatcher(self.onPointsChanged)
        self.router = placing.ClickRouter(self.logic.prepareForClicks)
        self.warmUp = WarmUp(self.logic.method, self.updateGui)
        self.stateObserver = NodeObserver(["ModifiedEvent"], self.updateGui)
        self._closeObserver = NodeObserver(
            [slicer.vtkMRMLScene.StartCloseEvent], self._onSceneClosing, _BEFORE_ITS_NODES_GO
        )
        self._closeObserver.observe(self.logic.scene)
        self.follower = self._module.follower()
        self.follower.on_change = self.updateGui
        self.buttons = Buttons(self)
        self.nodes.bind(ui.volumeSelector, VOLUME)
        self.nodes.bind(ui.seedsSelector, SEEDS)
        self.nodes.bind(ui.segmentationSelector, SEGMENTATION)
        self.setupTools()
        self._isUpdating = False
        self.updateGui()
        if getattr(self.parent, "isEntered", False):  # Slicer does not enter a reloaded widget
            self.enter()

    def setupTools(self) -> None:
        """Connect the module's own widgets."""

    def settingPlaces(self) -> Mapping[str, qt.QBoxLayout]:
        """The settings that stand outside the Settings section, each with its layout."""
        return {}

    def updateTools(self, record: Record | None, ready: Sequence[str]) -> ButtonStates:
        """Update the module's own widgets, given the selected object and what keeps any segmenting from starting."""
        yield from ()

    def volumeHint(self, volume: PlacedVolume) -> str:
        """What the user should know about a volume before clicking."""
        return ""

    def prepareVolume(self, volume: vtkMRMLScalarVolumeNode) -> None:
        """Called for a volume that the open panel is about to work on."""
        if volume.GetImageData() and is_out_of_view(volume):
            show_volume(volume)

    def exportExtras(self) -> dict[str, bool]:
        return {}

    def settingsFromFile(self, parameters: Parameters) -> Parameters:
        return parameters

    def enter(self) -> None:
        self._isEntered = True
        self.follower.refresh()
        if volume := self.nodes.get(VOLUME):
            self._goToVolumeInView(volume)
            self.prepareVolume(self.nodes.get(VOLUME))
        if (workspace := self.nodes.workspace()) and ((changes := seed_changes(workspace)).changed or changes.deleted):
            self.points.timer.start()
        self.updateGui()

    def exit(self) -> None:
        """A run goes on. Points are left alone until the user returns."""
        self._isEntered = False
        self.buttons.stop_placing()
        if (workspace := self.nodes.workspace()) and workspace.observations():
            ours = [each.get(SEGMENTATION) for each in self.logic.workspaces()]
            if editor.edited_segmentation(workspace) in (None, *ours):
                editor.prepare_editor(workspace)
        self.updateGui()

    def cleanup(self) -> None:
        self._onSceneClosing()
        self.buttons.stop_placing()
        self._isUpdating = True  # for good: the widgets outlive this object
        self.warmUp.wait()
        self.nodes.release()
        self.points.watch([])
        self.router.serve([])
        self.points.timer.stop()
        self.stateObserver.observe()
        self._closeObserver.observe()
        self.follower.on_change = lambda: None

    def onReload(self) -> None:
        self._module.stopFollowing()
        forget_source()
        super().onReload()

    def showWorkspace(self, workspace: Workspace) -> None:
        isOtherVolume = workspace.get(VOLUME) is not self.nodes.get(VOLUME)
        self.nodes.show(workspace)
        if isOtherVolume:
            self.onNodeChosen(VOLUME)

    def showObject(self, workspace: Workspace, record: Record | None) -> None:
        """Go to a scan, and to one of its objects."""
        self.showWorkspace(workspace)
        self.prepareVolume(workspace.get(VOLUME))
        self.results.show(workspace.records(), 0)
        if record:
            self.results.select(record.number)
            self.onRowChosen()

    def onNodeChosen(self, role: str) -> None:
        self.buttons.stop_placing()
        if role == VOLUME and self._isEntered and (volume := self.nodes.get(VOLUME)):
            if volume.GetImageData() and is_behind_other_channel(volume):
                show_volume(volume)
            self.prepareVolume(volume)

    def onSettingChanged(self, name: str, value: Any) -> None:
        self.logic.setSettings(**{name: value})

    def onPointsChanged(self) -> None:
        if self.tasks.is_busy:
            self.tasks.afterwards(self.points.timer.start)  # a click during a run waits for it
        elif self._isEntered and self.nodes.get(SEEDS) and self._goToPointChanges():
            self.work(lambda workspace: self.logic.update(workspace, self.tasks.progress))

    def onRowChosen(self) -> None:
        if (record := self.results.selected) and (workspace := self.nodes.workspace()):
            self.prepareVolume(workspace.get(VOLUME))
            navigation.go_to(workspace, record.observation)
        self.updateGui()

    def work(self, action: Callable[[Workspace], Sequence[str] | None]) -> None:
        """Run an action that may return the names of the edited objects that it left alone, and show its results."""

        def task() -> str:
            workspace = self.nodes.ensure_workspace()
            before = workspace.observations()
            try:
                kept = ", ".join(action(workspace) or ())
            finally:
                if workspace.exists and workspace == self.nodes.workspace():
                    self.showChanges(workspace, before)
            return _("Edited by hand, so the segment stays as it is: {names}.").format(names=kept) if kept else ""

        self.tasks.run(task)

    def showChanges(self, workspace: Workspace, before: Mapping[int, Observation]) -> None:
        """Select what an action has made or changed. The views go to a single object."""
        self.tasks.let_views_draw()
        if not workspace.exists:
            return
        observations = workspace.observations()
        records = workspace.records()
        changed = [each for each in records if observations[each.number] is not before.get(each.number)]
        self.results.show(records, 0)
        if len(changed) == 1:
            self.results.select(changed[0].number)
            if self._isEntered and changed[0].observation.has_outline:
                navigation.reveal(workspace, changed[0].observation, is_new=changed[0].number not in before)
        elif new := [each for each in changed if each.number not in before]:
            self.results.select(next((each for each in new if is_flagged(each.observation)), new[0]).number)
            navigation.show_all_in_3d(workspace)

    def updateGui(self) -> None:
        """A short action is over before anyone could see a change, so the panel waits for its end."""
        if self._isUpdating or not self.nodes.is_settled or (self.tasks.is_busy and not self.tasks.is_long):
            return
        self._isUpdating = True
        try:
            self.stateObserver.observe(
                self.logic.getParameterNode(), placing.interaction_node(), placing.selection_node()
            )
            self.nodes.update_selectors()
            self._showState()
            if self.follower.error:
                self.tasks.report(self.follower.error)
            ui = self.ui
            make_room_for([ui.volumeHintLabel, ui.messageLabel, ui.reasonLabel, ui.detailsLabel], ui.tableFrame.width)
        except InputError as error:  # such as a scene from a later release
            self.tasks.report(error)
        finally:
            self._isUpdating = False

    def _showState(self) -> None:
        ui = self.ui
        volume = self.nodes.get(VOLUME)
        workspace = self.nodes.workspace()
        missing = packages.missing_packages()
        if self._isEntered and not missing:
            self.warmUp.start()
        if volume is None or is_out_of_view(volume):  # a click on another scan must not be segmented in this one
            self.buttons.stop_placing()
        scans = workspace.siblings() if workspace else []
        lists = [each.get(role) for each in scans for role in (SEEDS, *CORRECTIONS)] or [self.nodes.get(SEEDS)]
        self.points.watch(lists if self._isEntered and volume else [])
        ui.installFrame.visible = bool(missing)
        ui.installLabel.text = _("This module needs {names}, which Slicer does not ship.").format(
            names=", ".join(missing)
        )
        self.form.show(self.logic.settings())
        self._showVolumeHint()
        self.files.update(volume)
        records = workspace.records() if workspace else []
        self.results.show(records, self._unlistedSeedCount(workspace))
        self.buttons.show_placing(placing.role_being_placed(scans))
        self.router.serve(scans if self._isEntered else [])
        for selector in self.nodes.selectors.values():
            selector.enabled = not self.tasks.is_busy
        self.buttons.update(workspace, has_objects=bool(records), is_installed=not missing)

    def _showVolumeHint(self) -> None:
        try:
            hint = self.volumeHint(PlacedVolume(node)) if (node := self.nodes.get(VOLUME)) else ""
        except InputError as error:
            hint = in_users_language(error.args[0])
        self.ui.volumeHintLabel.text = hint
        self.ui.volumeHintLabel.visible = bool(hint)

    def _unlistedSeedCount(self, workspace: Workspace | None) -> int:
        if self.tasks.is_busy or self.points.timer.isActive():  # a click that is about to be segmented does not wait
            return 0
        if workspace:
            return len(seed_changes(workspace).new)
        seeds = self.nodes.get(SEEDS)
        return seeds.GetNumberOfDefinedControlPoints() if seeds else 0

    def _goToPointChanges(self) -> bool:
        """Whether points have changed. If they are another scan's, the panel goes to that one."""
        workspace = self.nodes.workspace()
        if workspace is None:
            return True
        self.follower.refresh()  # points that have moved with their volume have not changed
        for each in (workspace, *workspace.siblings()):
            changes = seed_changes(each)
            if changes.changed or changes.deleted or changes.new:
                self.nodes.show(each)
                return True
        return False

    def _goToVolumeInView(self, chosen: vtkMRMLScalarVolumeNode) -> None:
        """On coming back to the panel, the scan on the screen wins over the one that it was left on."""
        active = self.logic.scene.GetNodeByID(placing.selection_node().GetActiveVolumeID() or "")
        isUsable = active and active.GetClassName() == chosen.GetClassName() and not is_out_of_view(active)
        if isUsable and is_out_of_view(chosen) and not self.tasks.is_busy:
            self.nodes.choose(VOLUME, active)

    def _onSceneClosing(self) -> None:
        self.tasks.cancel()
        self.worklist.leave()

    def _loadPanel(self) -> None:
        panel = slicer.util.loadUI(str(Path(__file__).with_name("SegmentationPanel.ui")))
        self.layout.addWidget(panel)
        shared = slicer.util.childWidgetVariables(panel)
        own = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        frames = slicer.util.childWidgetVariables(own)
        for frame, slot in self.slots.items():
            getattr(shared, slot).layout().addWidget(getattr(frames, frame))
            getattr(shared, slot).visible = True
        self.ui = slicer.util.childWidgetVariables(panel)
