"""Turning the many events of point lists into the one that matters: the placed points have changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import slicer

from meanshiftseg.slicer_glue.app.timers import single_shot
from meanshiftseg.slicer_glue.scene.observing import NodeObserver

if TYPE_CHECKING:
    from slicer import vtkMRMLMarkupsNode


class PointWatcher:
    """Calls ``changed`` from the event loop, and never in the middle of a drag."""

    def __init__(self, changed: Callable[[], None]) -> None:
        markups = slicer.vtkMRMLMarkupsNode
        self.timer = single_shot(0, changed)
        self._lists: tuple[vtkMRMLMarkupsNode, ...] = ()
        self._seen: list[object] = []
        self._is_dragging = False
        self._observers = [
            NodeObserver([markups.PointModifiedEvent], self._check),
            NodeObserver([markups.PointStartInteractionEvent], self._start_drag),
            # Slicer's snap-to-slice key starts an interaction and never ends it.
            NodeObserver(
                [markups.PointEndInteractionEvent, markups.PointAddedEvent, markups.PointRemovedEvent], self._end_drag
            ),
        ]

    def watch(self, lists: Sequence[vtkMRMLMarkupsNode | None]) -> None:
        if (present := tuple(filter(None, lists))) != self._lists:
            self._lists = present
            self._is_dragging = False
            self._seen = self._positions()
            for observer in self._observers:
                observer.observe(*present)

    def _positions(self) -> list[object]:
        return [
            [
                node.GetNthControlPointPosition(index)
                for index in range(node.GetNumberOfControlPoints())
                if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
            ]
            for node in self._lists
        ]

    def _check(self) -> None:
        """The point under the mouse changes all the time in place mode, so only the placed ones are compared."""
        if not self._is_dragging and (positions := self._positions()) != self._seen:
            self._seen = positions
            self.timer.start()

    def _start_drag(self) -> None:
        self._is_dragging = True

    def _end_drag(self) -> None:
        self._is_dragging = False
        self._check()
