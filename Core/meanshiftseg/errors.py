"""The exceptions that callers handle."""


class InputError(ValueError):
    """Bad input. The message is one line that gives the value and the remedy."""


class CancelledError(Exception):
    """Raised by a progress callback to stop a run. What has finished is kept."""
