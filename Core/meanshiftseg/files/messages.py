"""Errors as one line, for a terminal or a table."""

import re

from meanshiftseg.errors import InputError
from meanshiftseg.translation import tr as _

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def describe_error(error: BaseException) -> str:
    """The error as one line of English."""
    return one_line(error_message(error))


def error_message(error: BaseException) -> str:
    """The error's message, ready to be translated. System errors leave out their paths, which may name a patient."""
    if isinstance(error, InputError):
        return error.args[0]
    if isinstance(error, MemoryError):
        return _("There is not enough memory; close other programs, run fewer jobs, or crop the image.")
    if isinstance(error, OSError):
        return _(
            "A file could not be read or written ({cause}); check the folder and its free space, and run again."
        ).format(cause=error.strerror or type(error).__name__)
    return _("Unexpected {kind} ({error}); please report this as a bug.").format(kind=type(error).__name__, error=error)


def one_line(text: str) -> str:
    """Users' text, unable to break a line or to steer a terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)
