"""The cohort's table and review page, gathered from the cases' folders."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from meanshiftseg.cohort.case import ROWS_FILE
from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.recipe import Recipe
from meanshiftseg.files.run import REFERENCES
from meanshiftseg.files.settings import settings_document
from meanshiftseg.files.tables import write_table
from meanshiftseg.files.text import read_json, write_json
from meanshiftseg.report.export import LEADING_COLUMNS, PAGE, RECORD, TABLE, columns_of, pictures_of
from meanshiftseg.report.review_page import Entry, write_review_page

SUMMARY_FILES = (TABLE, PAGE, RECORD)

_LONGEST_FOLDER_BYTES = 100
_UNSAFE_IN_A_FOLDER_NAME = re.compile(
    r"""[\x00-\x1f\x7f<>:"/\\|?*]                   # on some file system
    | ^[-.~ ]+ | [. ]+$                            # an option, a hidden or parent folder, or trimmed by Windows
    | ^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))     # a device on Windows""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Outcome:
    """How a case ended. ``edited`` names the files that a user has changed in a folder that was reused."""

    error: str = ""
    reused: bool = False
    edited: Sequence[str] = ()


@dataclass(frozen=True)
class BatchSummary:
    """What a batch did.

    Attributes
    ----------
    cases, reused
        How many cases there were, and how many of them an earlier run had already finished.
    errors
        Why a case could not be processed, by its name.
    statuses
        How many rows of the table have each status.
    """

    cases: int
    reused: int
    errors: Mapping[str, str]
    statuses: Mapping[str, int]


def folder_names(names: Sequence[str]) -> dict[str, str]:
    """A folder for each case: its name where every file system takes that as it is, else a tamed one with a digest."""
    spellings = Counter(map(_as_file_systems_compare, (*names, *SUMMARY_FILES)))
    folders = {}
    for name in names:
        tame = _UNSAFE_IN_A_FOLDER_NAME.sub("_", name)
        tame = tame.encode(errors="replace")[:_LONGEST_FOLDER_BYTES].decode(errors="ignore")
        is_safe = tame == name and spellings[_as_file_systems_compare(name)] == 1
        folders[name] = name if is_safe else f"{tame}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
    return folders


def write_summary(
    out: Path, recipe: Recipe, folders: Mapping[str, str], outcomes: Mapping[str, Outcome]
) -> BatchSummary:
    """Write the table, the page and the settings. Only one case's rows are in memory at a time."""
    entries = partial(_entries, out, folders, outcomes)
    columns = columns_of((entry.row for entry in entries()), ("case", *LEADING_COLUMNS))
    with OutputFolder(out).replacing() as staging:
        write_table(staging / TABLE, columns, (entry.row for entry in entries()))
        statuses = write_review_page(staging / PAGE, recipe.method, columns, entries)
        record = {"reading": recipe.reading, "references": REFERENCES[recipe.method]}
        write_json(staging / RECORD, settings_document(recipe.parameters) | record)
    errors = {name: outcomes[name].error for name in folders if outcomes[name].error}
    return BatchSummary(len(folders), sum(outcome.reused for outcome in outcomes.values()), errors, statuses)


def _entries(out: Path, folders: Mapping[str, str], outcomes: Mapping[str, Outcome]) -> Iterator[Entry]:
    for name, folder in folders.items():
        outcome, link = outcomes[name], f"{folder}/{PAGE}"
        if outcome.error:
            yield Entry({"case": name, "status": "error", "reason": outcome.error})
            continue
        rows = read_json(out / folder / ROWS_FILE)["rows"]
        if not rows:
            yield Entry({"case": name, "status": "failed", "reason": "No objects were found."}, link)
        for row in rows:
            edited = {"edited": ", ".join(outcome.edited)} if outcome.edited else {}
            yield Entry({"case": name, **row, **edited}, link, pictures_of(out / folder, row["label"]))


def _as_file_systems_compare(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
