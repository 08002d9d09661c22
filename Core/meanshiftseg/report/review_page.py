"""The page of a cohort: one sortable table, with what needs a look first."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import chain, starmap
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from meanshiftseg.report import page
from meanshiftseg.study.methods import Method
from meanshiftseg.study.table import Row

_HISTOGRAM_BINS = 24


@dataclass(frozen=True)
class Entry:
    """A row of the cohort's table, the relative path of its case's page (if it has one), and its pictures."""

    row: Row
    link: str = ""
    pictures: Sequence[Path] = ()


def write_review_page(
    path: Path, method: Method, columns: Sequence[str], entries: Callable[[], Iterator[Entry]]
) -> Counter[str]:
    """Returns the count of each status. ``entries`` is called for each pass, so they are never in memory together."""
    counts: Counter[str] = Counter()
    diameters: dict[str, list[float]] = {}
    for entry in entries():
        counts[entry.row["status"]] += 1
        for column, value in entry.row.items():
            if page.quantity(column) == "equivalent_diameter" and math.isfinite(value):
                diameters.setdefault(column, []).append(value)
    body = chain(
        page.tally(counts),
        starmap(_histogram, diameters.items()),
        _table(page.headline_columns(method, columns), entries),
    )
    page.write_page(path, method, f"{method.name.capitalize()} cohort review", body, page.resource("review.js"))
    return counts


def _table(headlines: Sequence[str], entries: Callable[[], Iterator[Entry]]) -> Iterator[str]:
    headings = "".join(
        "<th><button>{}</button><small>{}</small></th>".format(*page.title_and_unit(column))
        for column in ("case", "status", *headlines)
    )
    yield (
        "<section><noscript><p>This table needs JavaScript; measurements.csv holds the same rows.</p></noscript>"
        '<nav><input type="search" placeholder="Case, status or reason" aria-label="Search"><output></output>'
        "<button>Previous</button><button>Next</button></nav>"
        f"<table><thead><tr><th>Outline</th>{headings}</tr></thead><tbody></tbody></table></section><template>\n"
    )
    for urgency in range(len(page.STATUSES_BY_URGENCY)):
        yield from (_row(entry, urgency, headlines) for entry in entries() if _urgency(entry.row) == urgency)
    yield "</template>"


def _urgency(row: Row) -> int:
    """A nodule needs a look if either of its scans does."""
    statuses = (row["status"], row.get("follow_up_status") or "accepted")
    return min(map(page.STATUSES_BY_URGENCY.index, statuses))


def _row(entry: Entry, urgency: int, headlines: Sequence[str]) -> str:
    row = entry.row
    case = escape(entry.row["case"])
    pictures = page.pictures(entry.pictures, row.get("name", ""))
    title = f'<a href="{quote(entry.link)}">{case}</a>' if entry.link else case
    verdict = f"{page.badge(row['status'])}<small>{escape(row['reason'])}</small>"
    verdict += page.later_verdict(row)
    if row.get("edited"):
        verdict += f"<small>Edited since these numbers were measured: {escape(row['edited'])}</small>"
    return (
        f'<tr><td>{pictures}</td><td data-text="{case}">{title} <small>{escape(row.get("name", ""))}</small></td>'
        f'<td data-number="{urgency}">{verdict}</td>{"".join(_cell(row.get(column)) for column in headlines)}</tr>\n'
    )


def _cell(value: Any) -> str:
    text = page.format_value(value)
    key = f'data-number="{value:.6g}"' if text and isinstance(value, float) else f'data-text="{text}"'
    return f"<td {key}>{text}</td>"


def _histogram(column: str, values: Sequence[float]) -> str:
    least_width = max(max(values), 1e-12) / _HISTOGRAM_BINS
    decade = 10.0 ** math.floor(math.log10(least_width))
    width = next(step * decade for step in (1, 2, 5, 10) if step * decade >= least_width)
    counts = np.bincount((np.array(values) / width).astype(int), minlength=10)
    bars = "".join(
        f'<div style="height:{count / counts.max():.1%}"><b>{count or ""}</b><small>{n * width:g}</small></div>'
        for n, count in enumerate(counts)
    )
    title, unit = page.title_and_unit(column)
    return f'<section><h2>{title}{unit and f" ({unit})"}</h2><div class="histogram">{bars}</div></section>\n'
