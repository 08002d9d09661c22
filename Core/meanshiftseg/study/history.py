"""Undo and redo. Studies share whatever has not changed, so keeping each whole state is cheap."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from meanshiftseg.study.study import Study

UNDO_STEPS = 50


class History:
    """The states of one study before each action, and after each action that was undone."""

    def __init__(self) -> None:
        self._past: deque[Study] = deque(maxlen=UNDO_STEPS)
        self._future: list[Study] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def record(self, before: Study) -> None:
        self._past.append(before)
        self._future.clear()

    def undo(self, current: Study) -> Study:
        self._future.append(current)
        return _with_all_scans(self._past.pop(), current)

    def redo(self, current: Study) -> Study:
        self._past.append(current)
        return _with_all_scans(self._future.pop(), current)

    def states(self) -> Iterator[Study]:
        """The latest earlier state first."""
        yield from reversed(self._past)
        yield from reversed(self._future)


def _with_all_scans(state: Study, current: Study) -> Study:
    """A scan stays in the study once it has been added, since stores refer to it by its index."""
    return replace(state, scans=state.scans + current.scans[len(state.scans) :])
