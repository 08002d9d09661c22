"""Parameter dataclasses: the one definition behind the parameter node, the flags and the reference page."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cache
from numbers import Integral, Real
from typing import Any, Self, get_args

from meanshiftseg.errors import InputError
from meanshiftseg.translation import tr as _


@dataclass(frozen=True)
class Setting:
    """The description of one parameter. One whose default is None may be left unset. Panels show its title."""

    name: str
    kind: Any  # bool, int, float or str
    default: Any
    help: str
    title: str = ""
    unit: str = ""
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()

    def checked(self, value: Any) -> Any:
        """``value`` as this setting's own type."""
        if value is None and self.default is None:
            return None
        accepted = {float: Real, int: Integral}.get(self.kind, self.kind)
        is_of_kind = isinstance(value, accepted) and isinstance(value, bool) == (self.kind is bool)
        value = self.kind(value) if is_of_kind else value
        if not (is_of_kind and self._allows(value)):
            message = _("{name} is {value!r}; give {expected}.")
            raise InputError(message.format(name=self.name, value=value, expected=self._expectation()))
        return value

    def _allows(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        return self.limits is None or self.limits[0] <= value <= self.limits[1]

    def _expectation(self) -> str:
        if self.choices:
            return _("one of {choices}").format(choices=", ".join(self.choices))
        noun = {bool: _("True or False"), int: _("a whole number"), float: _("a number")}.get(self.kind, _("text"))
        if self.limits is None:
            return noun
        low, high = self.limits
        return _("{noun} from {low:g} to {high}").format(noun=noun, low=low, high=f"{high:g} {self.unit}".strip())


def setting(default: Any, help: str, **description: Any) -> Any:
    """A field of a ``Parameters`` dataclass; the keywords are those of ``Setting``."""
    return field(default=default, metadata={"help": help, **description})


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """Base of a pipeline's settings. Every instance is valid."""

    def __post_init__(self) -> None:
        for each in self.settings():
            if (value := getattr(self, each.name)) is not each.default:
                object.__setattr__(self, each.name, each.checked(value))

    @classmethod
    @cache
    def settings(cls) -> tuple[Setting, ...]:
        return tuple(
            Setting(each.name, (get_args(each.type) or [each.type])[0], each.default, **each.metadata)
            for each in fields(cls)
        )

    def updated(self, values: Mapping[str, Any]) -> Self:
        """A copy with some settings changed."""
        names = [each.name for each in self.settings()]
        for name in values:
            if name not in names:
                raise InputError(
                    _("There is no setting {name!r}; use {names}.").format(
                        name=name, names=" or ".join(get_close_matches(name, names) or names)
                    )
                )
        return replace(self, **values) if values else self
