"""What the commands print."""

import sys
import time
from typing import TextIO

from meanshiftseg.files.messages import one_line

_BAR_WIDTH = 30
_LOG_INTERVAL_S = 30.0


def say(text: str, stream: TextIO | None = None) -> None:
    """Print one line, whichever characters the stream can take."""
    stream = stream or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"  # Slicer's console has none
    print(one_line(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)


class ProgressBar:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._started = self._logged = time.monotonic()
        self._shown = ""

    def __call__(self, finished: int, total: int) -> None:
        now = time.monotonic()
        text = f"{finished}/{total} {self._noun}, {now - self._started:.0f} s"
        if sys.stderr.isatty():
            self._show(f"[{'#' * (_BAR_WIDTH * finished // max(total, 1)):<{_BAR_WIDTH}}] {text}")
        elif now - self._logged >= _LOG_INTERVAL_S:
            self._logged = now
            say(text, sys.stderr)

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *_: object) -> None:
        self._show("")

    def _show(self, line: str) -> None:
        if line != self._shown:
            print(f"\r{line:<{len(self._shown)}}\r", end="", file=sys.stderr, flush=True)
            self._shown = line
