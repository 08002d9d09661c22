"""Text and JSON files."""

import json
from pathlib import Path
from typing import Any

from meanshiftseg.errors import InputError
from meanshiftseg.translation import tr as _

MAX_TEXT_BYTES = 100_000_000


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(
                _("{file} is larger than {limit} MB; check that it is the right file.").format(
                    file=path.name, limit=MAX_TEXT_BYTES // 10**6
                )
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            _("{file} cannot be read ({strerror}); check its name and folder.").format(
                file=path.name, strerror=error.strerror
            )
        ) from None
    except UnicodeError:
        raise InputError(
            _('{file} is not UTF-8 text; save it as that (in a spreadsheet, "CSV UTF-8").').format(file=path.name)
        ) from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            _("{file}, line {lineno}, is not valid JSON ({msg}); correct it.").format(
                file=path.name, lineno=error.lineno, msg=error.msg
            )
        ) from None
    except RecursionError:
        document = None
    if not isinstance(document, dict):
        raise InputError(
            _("{file} does not hold a JSON object; check that it is the right file.").format(file=path.name)
        )
    return document


def write_json(path: Path, document: Any) -> None:
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
