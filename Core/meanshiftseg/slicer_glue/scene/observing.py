"""Observing a changing set of nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from slicer.util import VTKObservationMixin

if TYPE_CHECKING:
    from vtkmodules.vtkCommonCore import vtkObject


class NodeObserver(VTKObservationMixin):
    """Calls a function on some events of whichever nodes it is told to observe. It holds on to no others."""

    def __init__(self, events: Iterable[int | str], callback: Callable[[], object], priority: float = 0.0) -> None:
        super().__init__()
        self._events = tuple(events)
        self._callback = callback
        self._priority = priority
        self._nodes: set[vtkObject] = set()

    def observe(self, *nodes: vtkObject | None) -> None:
        wanted = {node for node in nodes if node is not None}
        if wanted == self._nodes:
            return
        self.removeObservers()
        self._nodes = wanted
        for node in wanted:
            for event in self._events:
                self.addObserver(node, event, self._notify, priority=self._priority)

    def _notify(self, _caller: vtkObject, _event: str) -> None:
        self._callback()
