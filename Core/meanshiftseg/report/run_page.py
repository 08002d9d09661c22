"""The page of one run: a card for each object."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path

from meanshiftseg.files.run import Row, Run
from meanshiftseg.report import page

_IN_THE_HEADING = ("label", "name", "status", "reason")


def write_run_page(path: Path, run: Run, pictures: Sequence[Sequence[Path]]) -> None:
    page.write_page(path, run.method, f"{run.method.capitalize()} report", _body(run, pictures))


def _body(run: Run, pictures: Sequence[Sequence[Path]]) -> Iterator[str]:
    rows = run.rows()
    yield from page.tally(Counter(row["status"] for row in rows))
    if not rows:
        yield "<p>No objects were found.</p>"
    for row, own in zip(rows, pictures, strict=True):
        yield _card(run.method, row, own)
    volume = run.volume
    image = {
        "image_size": " × ".join(map(str, volume.grid.shape[::-1])),
        f"voxel_size_{volume.unit or ''}".strip("_"): " × ".join(f"{x:.4g}" for x in volume.grid.spacing_kji[::-1]),
        "channel": run.reading.get("channel"),
    }
    yield f"<section><h2>Image and settings</h2>{page.definitions(image | asdict(run.parameters), 'list')}</section>"


def _card(method: str, row: Row, pictures: Sequence[Path]) -> str:
    headlines = {column: row[column] for column in page.headline_columns(method, row)}
    details = {column: value for column, value in row.items() if column not in _IN_THE_HEADING}
    reason = f'<p class="reason">{escape(row["reason"])}</p>' if row["reason"] else ""
    return (
        f"<article><h2>{escape(row['name'])} {page.badge(row['status'])}<small>label {row['label']}</small></h2>"
        f'{reason}{page.later_verdict(row)}<div class="beside"><div>{page.pictures(pictures, row["name"])}</div>'
        f"{page.definitions(headlines, 'headlines')}</div>"
        f"<details><summary>All measurements</summary>{page.definitions(details, 'list')}</details></article>\n"
    )
