"""Turning the scene's many events into the few that the panel acts on."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from meanshiftseg.slicer_glue.panel import placing
from meanshiftseg.slicer_glue.panel.watching import Watch
from meanshiftseg.slicer_glue.scene.points import placed_points

Callback = Callable[[], None]

_BEFORE_SELECTORS, _AFTER_SELECTORS = 100.0, -100.0
_EDIT_PAUSE_MS = 200
_MODIFIED = "ModifiedEvent"


def _timer(delay_ms: int, action: Callback) -> Any:
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.interval = delay_ms
    timer.connect("timeout()", action)
    return timer


class Following:
    """Calls ``changed`` when there is something new to show, ``points`` and ``edits`` when there is work to do.

    The work waits for the event loop: a view is still handling the click, or Segment Editor is halfway through an undo.
    """

    def __init__(self, changed: Callback, points: Callback, edits: Callback, closing: Callback) -> None:
        scene, markups, segmentation = slicer.vtkMRMLScene, slicer.vtkMRMLMarkupsNode, slicer.vtkSegmentation
        self._changed = changed
        self._removing = self._dragging = False
        self._lists: tuple[Any, ...] = ()
        self._seen: list[Any] = []
        self.points_timer, self.edits_timer = _timer(0, points), _timer(_EDIT_PAUSE_MS, edits)
        self._scene_watches = [
            Watch([scene.StartCloseEvent], closing),
            Watch([scene.NodeAboutToBeRemovedEvent, scene.StartBatchProcessEvent], self._unsettle, _BEFORE_SELECTORS),
            Watch([scene.NodeRemovedEvent, scene.EndBatchProcessEvent], self._settle, _AFTER_SELECTORS),
        ]
        self._point_watches = [
            Watch([markups.PointModifiedEvent], self.check_points),
            Watch([markups.PointStartInteractionEvent], lambda: self._drag(dragging=True)),
            # Slicer's snap-to-slice key starts an interaction and never ends it.
            Watch(
                [markups.PointEndInteractionEvent, markups.PointAddedEvent, markups.PointRemovedEvent],
                lambda: self._drag(dragging=False),
            ),
        ]
        self._state_watch = Watch([_MODIFIED], changed)
        edit_events = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved", "SegmentModified")
        self._edit_watch = Watch([getattr(segmentation, name) for name in edit_events], self.edits_timer.start)
        volume = slicer.vtkMRMLVolumeNode
        self._move_watch = Watch(
            [_MODIFIED, volume.ImageDataModifiedEvent, volume.TransformModifiedEvent], self.edits_timer.start
        )
        for watch in self._scene_watches:
            watch.follow(slicer.mrmlScene)

    @property
    def settled(self) -> bool:
        """False while nodes come or go in bulk, when selectors jump to nodes that nobody chose."""
        return not (self._removing or slicer.mrmlScene.IsBatchProcessing())

    def follow(self, state: list[Any], lists: list[Any], segmentations: list[Any], volumes: list[Any]) -> None:
        self._state_watch.follow(placing.interaction_node(), placing.selection_node(), *state)
        self._edit_watch.follow(*segmentations)
        self._move_watch.follow(*volumes)
        for watch in self._point_watches:
            watch.follow(*lists)
        if tuple(lists) != self._lists:
            self._lists, self._dragging = tuple(lists), False
            self._seen = self._positions()

    def check_points(self) -> None:
        """The point under the mouse changes all the time in place mode, so compare the placed ones."""
        if not self._dragging and (positions := self._positions()) != self._seen:
            self._seen = positions
            self.points_timer.start()

    def stop(self) -> None:
        self.points_timer.stop()
        self.edits_timer.stop()
        self._lists = ()
        for watch in (
            *self._scene_watches,
            *self._point_watches,
            self._state_watch,
            self._edit_watch,
            self._move_watch,
        ):
            watch.follow()

    def _positions(self) -> list[Any]:
        return [[point.position_lps.tolist() for point in placed_points(node, node).values()] for node in self._lists]

    def _drag(self, *, dragging: bool) -> None:
        self._dragging = dragging
        self.check_points()

    def _unsettle(self) -> None:
        self._removing = True

    def _settle(self) -> None:
        self._removing = False
        if self.settled:
            self._changed()
            self.edits_timer.start()
