"""Settings files. A ``run.json`` is one too, with more in it."""

from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from meanshiftseg.errors import InputError
from meanshiftseg.files.text import read_json, write_json
from meanshiftseg.model.parameters import Parameters
from meanshiftseg.study.methods import method_of
from meanshiftseg.translation import tr as _
from meanshiftseg.version import __version__

AnyParameters = TypeVar("AnyParameters", bound=Parameters)

FORMAT_VERSION = 1
"""Of settings files and of ``run.json``."""


def settings_document(parameters: Parameters) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "method": method_of(parameters).name,
        "parameters": asdict(parameters),
    }


def write_settings(path: str | PathLike[str], parameters: Parameters) -> None:
    write_json(Path(path), settings_document(parameters))


def read_settings(path: str | PathLike[str], kind: type[AnyParameters]) -> AnyParameters:
    """The parameters in a settings file or ``run.json``; those that it leaves out keep their defaults."""
    path = Path(path)
    method = method_of(kind()).name
    document = read_json(path)
    check_format_version(path, document)
    if document.get("method", method) != method:
        raise InputError(
            _("{file} holds settings for {other!r}; give settings for {method!r}.").format(
                file=path.name, other=document["method"], method=method
            )
        )
    if not isinstance(document.get("parameters"), dict):
        raise InputError(
            _('{file} has no "parameters"; give a run.json, or settings saved from Slicer.').format(file=path.name)
        )
    return kind().updated(document["parameters"])


def check_format_version(path: Path, document: Mapping[str, Any], newest: int = FORMAT_VERSION) -> None:
    if document.get("format_version", newest) not in range(1, newest + 1):
        raise InputError(
            _("{file} has format version {version!r}; update meanshiftseg.").format(
                file=path.name, version=document["format_version"]
            )
        )
