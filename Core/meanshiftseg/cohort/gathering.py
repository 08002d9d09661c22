"""Gathering the cases' folders into the cohort's tables and its review page."""

import filecmp
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import IO, Generic, TypeVar

from meanshiftseg.cohort.own_columns import OwnCells, OwnRow
from meanshiftseg.errors import InputError
from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.tables import write_table
from meanshiftseg.report.agreement import agreement_row
from meanshiftseg.report.export import LEADING_COLUMNS, TABLE, Listing
from meanshiftseg.report.final_table import DICTIONARY, FINAL_TABLE, WORKBOOK, FinalRow, FinalTable
from meanshiftseg.report.items import Item
from meanshiftseg.report.page import PAGE
from meanshiftseg.report.review_page import CaseItems, write_review_page
from meanshiftseg.store.folder import StudyFolder, read_listing
from meanshiftseg.study.agreement import pairings
from meanshiftseg.study.methods import Method
from meanshiftseg.study.study import Study
from meanshiftseg.study.table import Row, columns_of
from meanshiftseg.study.timeline import timeline

AGREEMENT = "agreement.csv"
GATHERED_FILES = (TABLE, PAGE, FINAL_TABLE, WORKBOOK, DICTIONARY, AGREEMENT)

Part = TypeVar("Part")


@dataclass(frozen=True)
class Member:
    """A case as its cohort lists it. ``case`` is its name without its reader's, and ``own_rows`` go by scan."""

    folder: str
    case: str
    reader: str = ""
    error: str = ""
    own_rows: Sequence[Sequence[OwnRow]] = ()


@dataclass(frozen=True)
class _Gathered:
    rows: list[Row]
    final_rows: list[FinalRow]
    shown: CaseItems


class _Spooled(Generic[Part]):
    """Some part of each case, read anew from a file on every pass, so that one case is in memory at a time."""

    def __init__(self, file: IO[bytes], count: int, parts: Callable[[_Gathered], Iterable[Part]]) -> None:
        self._file = file
        self._count = count
        self._parts = parts

    def __iter__(self) -> Iterator[Part]:
        self._file.seek(0)
        for _ in range(self._count):
            yield from self._parts(pickle.load(self._file))


def gather(cohort: OutputFolder, method: Method, members: Mapping[str, Member], staging: Path) -> Counter[str]:
    """Write the cohort's files into ``staging``, and count each status in ``measurements.csv``.

    The workbook is left out if the one in the cohort's folder is still right, since it is by far the slowest to write.
    """
    with tempfile.TemporaryFile(dir=staging.parent) as spool:
        for name, member in members.items():
            pickle.dump(_gathered(name, member, cohort.path / member.folder), spool)
        rows = _Spooled(spool, len(members), lambda case: case.rows)
        has_readers = any(member.reader for member in members.values())
        columns = columns_of(rows, ("case", *["reader"] * has_readers, *LEADING_COLUMNS))
        write_table(staging / TABLE, columns, rows)
        final = FinalTable(method, _Spooled(spool, len(members), lambda case: case.final_rows))
        final.write_csv(staging)
        if not (
            cohort.has(WORKBOOK) and all(_is_unchanged(cohort, staging, each) for each in (FINAL_TABLE, DICTIONARY))
        ):
            final.write_workbook(staging)
        if agreement := list(_agreement(cohort.path, members.values())):
            write_table(staging / AGREEMENT, columns_of(agreement, ()), agreement)
        shown = _Spooled(spool, len(members), lambda case: [case.shown])
        write_review_page(staging / PAGE, method, final.our_columns, shown, cohort.path, agreement)
        return Counter(row["status"] for row in rows)


def _gathered(name: str, member: Member, folder: Path) -> _Gathered:
    identity = {"case": member.case} | ({"reader": member.reader} if member.reader else {})
    own = OwnCells(member.own_rows)
    listing = None if member.error else read_listing(folder)
    if listing is None:
        reason = member.error or "Its results are missing or damaged; run the case again."
        row = identity | {"status": "error", "reason": reason}
        return _Gathered([row], [FinalRow(row, own.of_case())], CaseItems(name, "", [Item(row=row)]))
    note = {"edited": ", ".join(edited)} if (edited := _edited_files(folder)) else {}
    items = [replace(item, row=identity | item.row | note) for item in listing.items]
    rows = [identity | row | note for row in listing.rows] or [identity | _outcome(listing)]
    final_rows = [
        FinalRow(item.row | {"folder": f"{member.folder}/{item.folder}"}, own.of_object(item.scan_index, item.listed))
        for item in items
    ]
    return _Gathered(rows, final_rows, CaseItems(name, member.folder, items))


def _outcome(listing: Listing) -> Row:
    """The one row of a case whose top scan has no objects."""
    item = listing.items[0]
    if "label" in item.row:
        return {"status": "failed", "reason": "No objects were found."}
    return {
        column: item.row[column]
        for column in ("status", "reason", "verdict", "comment", "reviewer")
        if column in item.row
    }


def _edited_files(folder: Path) -> list[str]:
    try:
        return OutputFolder(folder).edited_files()
    except InputError:  # from a later release, which must not keep the other cases out of the table
        return []


def _is_unchanged(cohort: OutputFolder, staging: Path, name: str) -> bool:
    return cohort.has(name) and filecmp.cmp(cohort.path / name, staging / name, shallow=False)


def _agreement(cohort: Path, members: Iterable[Member]) -> Iterator[Row]:
    readings: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        if member.reader and not member.error:
            readings[member.case].append(member)
    for case, own in readings.items():
        studies = {each.reader: study for each in own if len(own) > 1 and (study := _study_in(cohort / each.folder))}
        for readers in combinations(sorted(studies), 2):
            first, second = (studies[reader] for reader in readers)
            for number, (ours, theirs) in enumerate(
                zip(timeline(first.scans), timeline(second.scans), strict=False), 1
            ):
                if first.scans[ours].grid.has_voxels_of(second.scans[theirs].grid):
                    for pairing in pairings(first, ours, second, theirs):
                        yield {"case": case, "scan": number} | agreement_row(readers, pairing)


def _study_in(folder: Path) -> Study | None:
    try:
        return StudyFolder(folder).read()
    except InputError:  # its row says so
        return None
