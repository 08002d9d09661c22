"""Messages that a panel can show in the user's language. Files and the command line keep the English."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

Translate = Callable[[str, str], str]
"""Gives the translation of a source text, given its context and the text."""


class Text(str):
    """English text that remembers the template and the values that it was made from."""

    context: str
    template: str
    values: Mapping[str, Any]

    def format(self, **values: Any) -> "Text":  # type: ignore[override]
        return _text(self.template.format(**values), self.context, self.template, values)


def tr(template: str) -> Text:
    """Mark a text for translation. Import it as ``_``, which is what Slicer's extraction tool looks for."""
    package_and_file = sys._getframe(1).f_globals["__name__"].split(".")[-2:]  # the context that the tool gives it
    return _text(template, ".".join(package_and_file), template, {})


def translated(text: Any, translate: Translate) -> Any:
    """A ``Text`` in the user's language, with any texts among its values. Anything else is returned as it is."""
    if not isinstance(text, Text):
        return text
    values = {name: translated(value, translate) for name, value in text.values.items()}
    try:
        return translate(text.context, text.template).format(**values)
    except (IndexError, KeyError, ValueError):  # the translation has garbled a placeholder
        return str(text)


def _text(english: str, context: str, template: str, values: Mapping[str, Any]) -> Text:
    text = Text(english)
    text.context = context
    text.template = template
    text.values = values
    return text
