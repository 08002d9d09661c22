"""Seeds as users give them: Slicer markups, tables, or the record of an earlier run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meanshiftseg.errors import InputError
from meanshiftseg.files.settings import check_format_version
from meanshiftseg.files.tables import TableRow, read_table, split_rows
from meanshiftseg.files.text import read_json, read_text
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.grid import Grid, swap_ras_lps
from meanshiftseg.model.click import Click
from meanshiftseg.model.seeds import check_seed_count, checked_point, format_point

_FRAME_OF_COLUMNS = {
    ("l", "p", "s"): "lps",
    ("r", "a", "s"): "ras",
    ("i", "j", "k"): "ijk",
    ("coordx", "coordy", "coordz"): "lps",  # LUNA16
    ("seed_l", "seed_p", "seed_s"): "lps",  # our own measurements.csv
}
POSITION_COLUMNS = frozenset(column for columns in _FRAME_OF_COLUMNS for column in columns)
SEED_COLUMNS = POSITION_COLUMNS | {"x", "y", "z", "name", "label", "radius", "defined"}
NAME_THE_SYSTEM = "name the coordinate columns l,p,s or r,a,s or i,j,k, so that their system is known"

_SLICER_FRAMES = {"LPS": "lps", "RAS": "ras", "1": "lps", "0": "ras"}
_FCSV_COLUMNS = {"x": 1, "y": 2, "z": 3, "label": 11, "status": 14}  # fixed: Slicer ignores the "columns" comment


@dataclass(frozen=True)
class Position:
    """Three coordinates in the frame "lps", "ras" or "ijk" (voxel indices from 0)."""

    frame: str
    coordinates: Sequence[float]

    def lps(self, grid: Grid, role: str = "seed") -> Floats:
        """The point in LPS, if it is inside the image."""
        if self.frame != "ijk":
            return checked_point(
                swap_ras_lps(self.coordinates) if self.frame == "ras" else self.coordinates, grid, role
            )
        size = grid.shape[::-1]
        if not all(-0.5 <= index < count - 0.5 for index, count in zip(self.coordinates, size, strict=True)):
            raise InputError(
                f"The {role} at IJK {format_point(self.coordinates)} is outside the image, whose size is "
                f"{format_point(size)}; give column, row and slice, counting from 0."
            )
        return grid.to_lps(self.coordinates[::-1])


@dataclass(frozen=True)
class Seed:
    """A seed that has not met its image yet. ``candidate`` counts from 1, as users do."""

    position: Position
    name: str = ""
    radius: float | None = None
    include: Sequence[Position] = ()
    exclude: Sequence[Position] = ()
    candidate: int | None = None

    def click(self, grid: Grid) -> Click:
        if self.candidate is not None and self.candidate < 1:
            raise InputError(f"The candidate is {self.candidate}; count the fits from 1.")
        return Click(
            self.position.lps(grid),
            include=[each.lps(grid, "include point") for each in self.include],
            exclude=[each.lps(grid, "exclude point") for each in self.exclude],
            candidate=None if self.candidate is None else self.candidate - 1,
            radius=self.radius,
        )


def read_seeds(path: Path, image_name: str = "") -> list[Seed]:
    """The seeds in a .mrk.json, .fcsv, CSV or run.json. Of LUNA16's annotations, those for the named image."""
    if path.suffix.lower() == ".json":
        seeds = _json_seeds(path)
    elif path.suffix.lower() == ".fcsv":
        seeds = list(_fcsv_seeds(path))
    else:
        seeds = _table_seeds(path, image_name)
    if not seeds:
        raise InputError(f"{path.name} holds no seeds for this image; place at least one point and save it again.")
    check_seed_count(seeds)
    return seeds


def seed_in_row(row: TableRow) -> Seed | None:
    """None for a row without coordinates."""
    if row.text("defined").lower() in ("0", "false"):  # in a table that Slicer exported
        return None
    for columns, frame in _FRAME_OF_COLUMNS.items():
        if all(row.value(column) is not None for column in columns):
            name = row.text("name") or row.text("label")
            return Seed(Position(frame, _coordinates(row, columns)), name, row.number("radius"))
    if any(row.value(column) for column in POSITION_COLUMNS):
        raise row.error("a coordinate is missing; give all three of l,p,s or r,a,s or i,j,k.")
    if any(row.value(column) for column in "xyz"):
        raise row.error(f"x,y,z could be LPS, RAS or voxels; {NAME_THE_SYSTEM}.")
    return None


def _coordinates(row: TableRow, columns: Sequence[str]) -> list[float]:
    numbers = [number for column in columns if (number := row.number(column)) is not None]
    if len(numbers) < len(columns):
        raise row.error("a coordinate is missing; give all three.")
    return numbers


def _table_seeds(path: Path, image_name: str) -> list[Seed]:
    rows = read_table(path, SEED_COLUMNS, NAME_THE_SYSTEM)
    if len({row.text("seriesuid") for row in rows}) > 1:
        rows = [row for row in rows if re.match(rf"{re.escape(row.text('seriesuid'))}(\.\D|$)", image_name)]
    if len({row.text("image") or row.text("case") for row in rows} - {""}) > 1:
        raise InputError(f"{path.name} has seeds for several cases; run it as a batch, or keep the rows of one case.")
    return [seed for row in rows if (seed := seed_in_row(row))]


def _fcsv_seeds(path: Path) -> Iterator[Seed]:
    text = read_text(path)
    declared = re.search(r"^\W*CoordinateSystem *= *(\w+)", text, re.MULTILINE)
    frame = _slicer_frame(path, declared and declared[1])
    for line, cells in split_rows(path, text, ","):
        row = TableRow(path, line, {name: cells[n] for name, n in _FCSV_COLUMNS.items() if n < len(cells)})
        if not cells[0].startswith("#") and row.whole_number("status") in (None, 2):  # 2: the point has been placed
            yield Seed(Position(frame, _coordinates(row, "xyz")), row.text("label"))


def _slicer_frame(path: Path, declared: Any) -> str:
    if str(declared).upper() not in _SLICER_FRAMES:
        raise InputError(
            f"{path.name} does not declare LPS or RAS as its coordinate system; save it again from Slicer."
        )
    return _SLICER_FRAMES[str(declared).upper()]


def _json_seeds(path: Path) -> list[Seed]:
    document = read_json(path)
    check_format_version(path, document)
    try:
        if "markups" in document:
            return [seed for markup in document["markups"] for seed in _markup_seeds(path, markup)]
        return [_recorded_seed(record) for record in document["seeds"]]
    except InputError:
        raise
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError(f"{path.name} is not a valid Slicer point list or run.json; save it again.") from None


def _markup_seeds(path: Path, markup: Mapping[str, Any]) -> Iterator[Seed]:
    if markup.get("type", "Fiducial") != "Fiducial":
        raise InputError(f"{path.name} holds a {markup['type']!r} markup; give a point list.")
    frame = _slicer_frame(path, markup.get("coordinateSystem"))
    for point in markup.get("controlPoints", ()):
        if point.get("positionStatus", "defined") == "defined":
            yield Seed(_position(frame, point["position"]), str(point.get("label") or ""))


def _recorded_seed(record: Mapping[str, Any]) -> Seed:
    return Seed(
        _position("lps", record["lps"]),
        name=str(record.get("name") or ""),
        radius=None if record.get("radius") is None else float(record["radius"]),
        include=[_position("lps", point) for point in record.get("include_lps", ())],
        exclude=[_position("lps", point) for point in record.get("exclude_lps", ())],
        candidate=None if record.get("candidate") is None else int(record["candidate"]),
    )


def _position(frame: str, coordinates: Any) -> Position:
    x, y, z = coordinates.replace(",", " ").split() if isinstance(coordinates, str) else coordinates
    return Position(frame, [float(x), float(y), float(z)])
