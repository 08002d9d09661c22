"""Errors as one line, for a terminal or a table."""

import re

from meanshiftseg.errors import InputError

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def describe_error(error: BaseException) -> str:
    """System errors leave out their paths, which may name a patient."""
    if isinstance(error, InputError):
        return one_line(str(error))
    if isinstance(error, MemoryError):
        return "There is not enough memory; close other programs, run fewer jobs, or crop the image."
    if isinstance(error, OSError):
        cause = error.strerror or type(error).__name__
        return f"A file could not be read or written ({cause}); check the folder and its free space, and run again."
    return one_line(f"Unexpected {type(error).__name__} ({error}); please report this as a bug.")


def one_line(text: str) -> str:
    """Users' text, unable to break a line or to steer a terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)
