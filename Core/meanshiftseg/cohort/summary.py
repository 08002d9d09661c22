"""A cohort's folder: its cases, and the table and review page that are gathered from their folders."""

import csv
import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from meanshiftseg.errors import InputError
from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.recipe import Recipe
from meanshiftseg.files.settings import settings_document
from meanshiftseg.files.tables import write_table
from meanshiftseg.files.text import read_json, read_text, write_json
from meanshiftseg.report.export import LEADING_COLUMNS, PAGE, RECORD, TABLE, pictures_of
from meanshiftseg.report.review_page import Entry, write_review_page
from meanshiftseg.store.folder import read_rows
from meanshiftseg.study.methods import Method, method_named
from meanshiftseg.study.table import columns_of
from meanshiftseg.translation import tr as _

SUMMARY_FILES = (TABLE, PAGE, RECORD)

_LONGEST_FOLDER_BYTES = 100
_UNSAFE_IN_A_FOLDER_NAME = re.compile(
    r"""[\x00-\x1f\x7f<>:"/\\|?*]                   # on some file system
    | ^[-.~ ]+ | [. ]+$                            # an option, a hidden or parent folder, or trimmed by Windows
    | ^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))     # a device on Windows""",
    re.IGNORECASE | re.VERBOSE,
)


def folder_names(names: Sequence[str], taken: Sequence[str] = ()) -> dict[str, str]:
    """A folder for each case: its name where every file system takes that as it is, else a tamed one with a digest."""
    spellings = Counter(map(_as_file_systems_compare, (*names, *taken, *SUMMARY_FILES)))
    folders = {}
    for name in names:
        tame = _UNSAFE_IN_A_FOLDER_NAME.sub("_", name)
        tame = tame.encode(errors="replace")[:_LONGEST_FOLDER_BYTES].decode(errors="ignore")
        is_safe = tame == name and spellings[_as_file_systems_compare(name)] == 1
        folders[name] = name if is_safe else f"{tame}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
    return folders


class Cohort:
    """A batch's folder. Its ``run.json`` lists every case that was ever run into it. Use it while ``holding`` it."""

    def __init__(self, path: Path) -> None:
        self._files = OutputFolder(path)
        self._path = self._files.path
        self._record = read_json(self._path / RECORD) if self.is_at(self._path) else {}
        listed = self._record.get("cases") or (self._cases_of_format_1() if self._record else [])
        self.folders: dict[str, str] = {each["name"]: each["folder"] for each in listed}
        self._errors: dict[str, str] = {each["name"]: each.get("error", "") for each in listed}

    @staticmethod
    def is_at(path: Path) -> bool:
        files = OutputFolder(path)
        return files.has(RECORD) and "seeds" not in read_json(files.path / RECORD)

    def case_in(self, folder: Path) -> str | None:
        return next((name for name, own in self.folders.items() if own == folder.name), None)

    def check_writable(self, method: Method) -> None:
        self._files.check_writable(SUMMARY_FILES)
        if self._record.get("method", method.name) != method.name or (not self._record and self._files.has(RECORD)):
            raise InputError(
                _("{folder} holds the results of another kind of run; choose another output folder.").format(
                    folder=self._path.name
                )
            )

    def add_cases(self, names: Sequence[str], recipe: Recipe) -> None:
        """A case that is already there keeps its folder and its place in the table."""
        taken = list(self.folders.values())
        self.folders |= folder_names([name for name in names if name not in self.folders], taken)
        self._record = settings_document(recipe.parameters) | {
            "reading": recipe.reading,
            "references": [recipe.method.reference],
        }

    def write(self, errors: Mapping[str, str]) -> Counter[str]:
        """Write the table, the page and the list of cases, and count each status.

        ``errors`` has the cases that were just tried: the reason, or nothing for one that succeeded.
        """
        self._errors |= errors
        # Only one case's rows are in memory at a time.
        edited = {name: _edited_files(self._path / own) for name, own in self.folders.items()}
        entries = partial(self._entries, edited)
        columns = columns_of((entry.row for entry in entries()), ("case", *LEADING_COLUMNS))
        cases = [{"name": name, "folder": own, "error": self._errors[name]} for name, own in self.folders.items()]
        with self._files.replacing() as staging:
            write_table(staging / TABLE, columns, (entry.row for entry in entries()))
            statuses = write_review_page(staging / PAGE, method_named(self._record["method"]), columns, entries)
            write_json(staging / RECORD, self._record | {"cases": cases})
        return statuses

    def _entries(self, edited: Mapping[str, Sequence[str]]) -> Iterator[Entry]:
        for name, folder in self.folders.items():
            link = f"{folder}/{PAGE}"
            rows = None if self._errors[name] else read_rows(self._path / folder)
            if rows is None:
                reason = self._errors[name] or "Its results are missing or damaged; run the case again."
                yield Entry({"case": name, "status": "error", "reason": reason})
            elif not rows:
                yield Entry({"case": name, "status": "failed", "reason": "No objects were found."}, link)
            for row in rows or ():
                note = {"edited": ", ".join(edited[name])} if edited[name] else {}
                yield Entry({"case": name, **row, **note}, link, pictures_of(self._path / folder, row["label"]))

    def _cases_of_format_1(self) -> list[dict[str, str]]:
        """Format 1 named its cases only in its table, with an apostrophe before any that looks like a formula."""
        table = csv.DictReader(read_text(self._path / TABLE).splitlines()) if self._files.has(TABLE) else []
        errors = {
            re.sub(r"^'(?=\s*[=+@-])", "", row["case"]): row["reason"] if row["status"] == "error" else ""
            for row in table
        }
        folders = folder_names(list(errors))
        return [{"name": name, "folder": folders[name], "error": error} for name, error in errors.items()]


def _edited_files(folder: Path) -> list[str]:
    try:
        return OutputFolder(folder).edited_files()
    except InputError:  # from a later release, which must not keep the other cases out of the table
        return []


def _as_file_systems_compare(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
