"""The core's texts in the user's language."""

from slicer.i18n import translate

from meanshiftseg.translation import translated


def in_users_language(text: str) -> str:
    return str(translated(text, translate))
