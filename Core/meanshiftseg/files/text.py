"""Text and JSON files."""

import json
from pathlib import Path
from typing import Any

from meanshiftseg.errors import InputError

MAX_TEXT_BYTES = 100_000_000


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(
                f"{path.name} is larger than {MAX_TEXT_BYTES // 10**6} MB; check that it is the right file."
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path.name} cannot be read ({error.strerror}); check its name and folder.") from None
    except UnicodeError:
        raise InputError(f'{path.name} is not UTF-8 text; save it as that (in a spreadsheet, "CSV UTF-8").') from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path.name}, line {error.lineno}, is not valid JSON ({error.msg}); correct it.") from None
    except RecursionError:
        document = None
    if not isinstance(document, dict):
        raise InputError(f"{path.name} does not hold a JSON object; check that it is the right file.")
    return document


def write_json(path: Path, document: Any) -> None:
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
