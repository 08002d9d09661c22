"""Work that waits for the event loop."""

from collections.abc import Callable

import qt


def single_shot(delay_ms: int, action: Callable[[], object]) -> qt.QTimer:
    """A timer that acts once after it was last started, so that a burst of events leads to one action."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.interval = delay_ms
    timer.connect("timeout()", action)
    return timer
