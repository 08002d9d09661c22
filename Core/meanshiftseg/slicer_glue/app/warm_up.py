"""Compiling a method's kernels in the background, so that the first click does not wait for them."""

import logging
import threading
import time
from collections.abc import Callable

import qt

from meanshiftseg.runtime.threads import limit_threads
from meanshiftseg.study.methods import Method

_TURN_S = 0.01


class WarmUp:
    def __init__(self, method: Method, finished: Callable[[], None]) -> None:
        self._method = method
        self._finished = finished
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._give_a_turn)

    @property
    def is_done(self) -> bool:
        return self._thread is not None and not self._thread.is_alive()

    def start(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name=f"{self._method.name} warm-up")
            self._thread.start()
            self._timer.start()

    def wait(self) -> None:
        """Python must not shut down under a compiler that is still at work."""
        self._timer.stop()
        if self._thread:
            self._thread.join()

    def _work(self) -> None:
        try:
            with limit_threads(1):
                self._method.pipeline.warm_up()
        except Exception as error:  # the first click will meet it again, and can say so in the panel
            self._error = error

    def _give_a_turn(self) -> None:
        """Slicer's event loop holds Python's lock, so another thread runs only while the main one sleeps."""
        time.sleep(_TURN_S)
        if self.is_done:
            self._timer.stop()
            if self._error:
                logging.warning("The %s kernels could not be prepared: %s", self._method.name, self._error)
            self._finished()
