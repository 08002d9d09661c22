"""Running the logic from a button: progress, cancelling, and a line that says how it went."""

import time
from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from meanshiftseg.errors import CancelledError, InputError
from meanshiftseg.files.messages import describe_error

_QUIET_S = 0.3
"""A run that is over sooner than this shows no progress bar."""


class Tasks:
    """Runs one action at a time, on the main thread. Views keep responding whenever the action reports progress."""

    def __init__(self, ui: Any, state_changed: Callable[[], None]) -> None:
        self._ui, self._state_changed = ui, state_changed
        self.busy = self._cancelled = self._compiled = False
        self._started_s = 0.0
        ui.progressFrame.visible = False
        ui.cancelButton.connect("clicked()", self.cancel)
        self.say("")

    def run(self, action: Callable[[], str | None]) -> None:
        """Show what the action returns, or why it could not be done. No dialog interrupts clicking."""
        if self.busy:
            return
        self.busy, self._cancelled, self._started_s = True, False, time.monotonic()
        self.say("")
        try:
            message = action()
            self.say(_("Cancelled; what was finished is kept.") if self._cancelled else message or "")
        except CancelledError:
            self.say(_("Cancelled."))
        except (InputError, MemoryError, OSError) as error:
            self.say(describe_error(error))
        except Exception as error:
            self.say(describe_error(error))
            raise
        finally:
            self.busy = self._ui.progressFrame.visible = False
            self._state_changed()

    def progress(self, finished: int, total: int) -> None:
        self._compiled |= finished > 0
        if time.monotonic() - self._started_s >= _QUIET_S:
            if self._ui.progressFrame.isHidden():
                self._ui.progressFrame.visible = True
                self._state_changed()
            self.say("" if self._compiled else _("The very first run compiles the method, in about half a minute."))
            self._ui.progressBar.maximum = total if finished else 0
            self._ui.progressBar.value = finished
            slicer.app.processEvents()
        if self._cancelled:
            raise CancelledError

    def cancel(self) -> None:
        self._cancelled = True

    def say(self, message: str) -> None:
        self._ui.messageLabel.text = message
        self._ui.messageLabel.visible = bool(message)
