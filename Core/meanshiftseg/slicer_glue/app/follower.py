"""Keeping a module's studies in step with the scene, whether or not its panel is open."""

from collections.abc import Callable

import slicer

from meanshiftseg.errors import InputError
from meanshiftseg.slicer_glue.app.departures import DepartureWatcher
from meanshiftseg.slicer_glue.app.timers import single_shot
from meanshiftseg.slicer_glue.logic import SegmentationLogic
from meanshiftseg.slicer_glue.scene.nodes import nodes_of_class
from meanshiftseg.slicer_glue.scene.observing import NodeObserver
from meanshiftseg.slicer_glue.store.study_node import forget_closed_studies
from meanshiftseg.slicer_glue.views.labels import LabelOverlay
from meanshiftseg.slicer_glue.views.visibility import show_each_on_its_scan
from meanshiftseg.slicer_glue.workspace import SEGMENTATION, STUDY, VOLUME, Workspace

_EDIT_PAUSE_MS = 200
_MODIFIED = "ModifiedEvent"


class SceneFollower:
    """The work waits for the event loop: a view is still handling a click, or Segment Editor is halfway through undo.

    Attributes
    ----------
    on_change
        Called when there is something new to show. The panel sets it.
    error
        Why a study could not be brought up to date, if one could not.
    """

    def __init__(self, logic: SegmentationLogic) -> None:
        self._logic = logic
        self._scene = logic.scene
        self._labels = LabelOverlay()
        self._departures = DepartureWatcher(self._scene, logic.presentation.module)
        self.on_change: Callable[[], None] = lambda: None
        self.error: InputError | None = None
        self.refresh_timer = single_shot(_EDIT_PAUSE_MS, self.refresh)
        self._labels_timer = single_shot(0, self._labels.update)
        scene = slicer.vtkMRMLScene
        segmentation = slicer.vtkSegmentation
        volume = slicer.vtkMRMLVolumeNode
        self._nodes_observer = NodeObserver([scene.NodeAddedEvent, scene.NodeRemovedEvent], self._on_nodes_changed)
        self._bulk_observer = NodeObserver([scene.EndBatchProcessEvent], self._on_batch_ended)
        self._save_observer = NodeObserver([scene.StartSaveEvent], self._flush)
        self._study_observer = NodeObserver([_MODIFIED], self._on_study_changed)
        self._workspace_observer = NodeObserver([_MODIFIED], self._observe)
        self._segment_observer = NodeObserver(
            [
                segmentation.SourceRepresentationModified,
                segmentation.SegmentAdded,
                segmentation.SegmentRemoved,
                segmentation.SegmentModified,
                volume.TransformModifiedEvent,
            ],
            self.refresh_timer.start,
        )
        self._volume_observer = NodeObserver(
            [_MODIFIED, volume.ImageDataModifiedEvent, volume.TransformModifiedEvent], self.refresh_timer.start
        )
        self._layers_observer = NodeObserver([_MODIFIED], self._on_views_changed)
        self._slice_observer = NodeObserver([_MODIFIED, volume.DisplayModifiedEvent], self._labels_timer.start)
        for observer in (self._nodes_observer, self._bulk_observer, self._save_observer):
            observer.observe(self._scene)
        self._on_batch_ended()

    def refresh(self) -> None:
        """Take in what has been done to the nodes, now."""
        self.refresh_timer.stop()
        if self._scene.IsBatchProcessing():
            return
        self.error = None
        forget_closed_studies()
        try:
            workspaces = self._logic.workspaces()
        except InputError as error:  # such as a scene from a later release
            self.error = error
            workspaces = []
        for workspace in {each.get(STUDY): each for each in workspaces}.values():
            try:
                self._logic.refresh(workspace)
            except InputError as error:
                self.error = error
        self._observe()
        self._on_views_changed()
        self._on_study_changed()

    def stop(self) -> None:
        self.refresh_timer.stop()
        self._labels_timer.stop()
        self._labels.show([])
        for observer in vars(self).values():
            if isinstance(observer, NodeObserver):
                observer.observe()
        self._departures.removeObservers()

    def _workspaces(self) -> list[Workspace]:
        """Those that can be read as they are. Any of format 1 wait for the next refresh."""
        return [each for each in Workspace.in_scene(self._scene, self._logic.presentation) if each.is_readable]

    def _observe(self) -> None:
        workspaces = self._workspaces()
        segmentations = [each.get(SEGMENTATION) for each in workspaces]
        self._study_observer.observe(*(each.get(STUDY) for each in workspaces))
        self._workspace_observer.observe(*(each.node for each in workspaces))
        self._segment_observer.observe(*segmentations)
        self._volume_observer.observe(*(each.get(VOLUME) for each in workspaces))
        layers = ("vtkMRMLSliceCompositeNode", "vtkMRMLSegmentEditorNode", "vtkMRMLLayoutNode")
        self._layers_observer.observe(*(node for name in layers for node in nodes_of_class(self._scene, name)))
        self._slice_observer.observe(*nodes_of_class(self._scene, "vtkMRMLSliceNode"), *segmentations)

    def _on_nodes_changed(self) -> None:
        if not self._scene.IsBatchProcessing():
            self._observe()
            self.refresh_timer.start()

    def _on_batch_ended(self) -> None:
        self._labels.show([])
        self._on_nodes_changed()

    def _flush(self) -> None:
        if self.refresh_timer.isActive():
            self.refresh()

    def _on_views_changed(self) -> None:
        if not self._scene.IsBatchProcessing():
            show_each_on_its_scan(self._workspaces())
            self._labels_timer.start()
            self.on_change()

    def _on_study_changed(self) -> None:
        if not self._scene.IsBatchProcessing():
            self._labels.show(self._workspaces())
            self.on_change()
