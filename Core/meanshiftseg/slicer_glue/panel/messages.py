"""Showing messages in a panel."""

from collections.abc import Iterable

import qt
from slicer.i18n import translate

from meanshiftseg.translation import translated


def in_users_language(text: str) -> str:
    return str(translated(text, translate))


def make_room_for(labels: Iterable[qt.QLabel], width_px: int) -> None:
    """From its second visit to a module, Slicer takes a wrapped label for one line, and squeezes the table instead."""
    for label in labels:
        label.minimumHeight = 0
        label.minimumHeight = max(label.heightForWidth(width_px), 0)
