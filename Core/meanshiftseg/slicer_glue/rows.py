"""Records as the rows of a table."""

from collections.abc import Sequence

from meanshiftseg.model.result import Status
from meanshiftseg.slicer_glue.method import Method
from meanshiftseg.slicer_glue.records import Record
from meanshiftseg.slicer_glue.scene.tables import Row


def verdict(record: Record) -> tuple[Status, str]:
    """The status and reason, after any edits."""
    if not record.is_edited:
        return Status(record.status), record.reason
    if not record.digest:
        return Status.FAILED, "Its segment was erased by hand."
    return Status(record.status), f"Edited by hand. {record.reason}".strip()


def rows(method: Method, records: Sequence[Record]) -> list[Row]:
    table: list[Row] = []
    for record, extra in zip(records, method.extra_columns(records), strict=True):
        status, reason = verdict(record)
        table.append({"name": record.name, "status": str(status), "reason": reason, **record.current, **extra})
    return table
