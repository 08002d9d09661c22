"""Observing a changing set of nodes."""

from collections.abc import Callable, Iterable
from typing import Any


class Watch:
    """Calls a function on some events of whichever nodes it is told to follow. It holds no others."""

    def __init__(self, events: Iterable[Any], callback: Callable[[], None], priority: float = 0.0) -> None:
        self._events, self._callback, self._priority = tuple(events), callback, priority
        self._tags: dict[Any, list[int]] = {}

    def follow(self, *nodes: Any) -> None:
        for node in [node for node in self._tags if node not in nodes]:
            for tag in self._tags.pop(node):
                node.RemoveObserver(tag)
        for node in nodes:
            if node is not None and node not in self._tags:
                self._tags[node] = [node.AddObserver(event, self._notify, self._priority) for event in self._events]

    def _notify(self, _caller: Any, _event: str) -> None:
        self._callback()
