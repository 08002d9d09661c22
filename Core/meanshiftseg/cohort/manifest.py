"""Reading the list of a study's cases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from meanshiftseg.cohort.case import Case, FollowUp
from meanshiftseg.errors import InputError
from meanshiftseg.files.images import IMAGE_SUFFIXES
from meanshiftseg.files.reading import VENDOR_SUFFIXES, micrometres_in
from meanshiftseg.files.recipe import Recipe
from meanshiftseg.files.seeds import NAME_THE_SYSTEM, SEED_COLUMNS, Seed, seed_in_row
from meanshiftseg.files.tables import TableRow, read_table

Value = TypeVar("Value")

_MISSPELLING_LIKENESS = 0.92
_REQUIRED_COLUMNS = {"case": "the names to use in the results", "image": "paths relative to the manifest"}
_SPACING_COLUMNS = ("spacing_x", "spacing_y", "spacing_z")
_READING_COLUMNS: Mapping[str, Callable[[TableRow, str], Any]] = {
    "channel": TableRow.whole_number,
    "time_point": TableRow.whole_number,
    "series": TableRow.whole_number,
    "axes": TableRow.value,
}
_FOLLOW_UP_COLUMNS = ("follow_up_image", "follow_up_series", "days", "date", "follow_up_date")
_COLUMNS = SEED_COLUMNS.union(
    ("case", "image", "seeds", "seriesuid", "unit"), _SPACING_COLUMNS, _READING_COLUMNS, _FOLLOW_UP_COLUMNS
)


def read_cases(path: Path, recipe: Recipe) -> list[Case]:
    """The cases of a manifest, or of a folder of stacks. A manifest's cells win over ``recipe``."""
    path = path.absolute()
    cases = _folder_cases(path, recipe) if path.is_dir() else _manifest_cases(path, recipe)
    if not cases:
        raise InputError(f"{path.name} holds no cases; check that it is the right one.")
    return cases


def _folder_cases(folder: Path, recipe: Recipe) -> list[Case]:
    if not recipe.method.finds_objects:
        raise InputError(f"{folder.name} is a folder, and nodules need seeds; give a CSV manifest.")
    files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
    stems = {file: stem for file in files if (stem := _image_stem(file.name))}
    counts = Counter(stems.values())
    return [Case(stem if counts[stem] == 1 else file.name, file, recipe) for file, stem in stems.items()]


def _image_stem(name: str) -> str:
    """The name without its image suffix; empty if it has none."""
    suffixes = (".ome.tif", ".ome.tiff", *IMAGE_SUFFIXES, *VENDOR_SUFFIXES)
    return next((name[: -len(suffix)] for suffix in suffixes if name.lower().endswith(suffix)), "")


def _manifest_cases(path: Path, recipe: Recipe) -> list[Case]:
    rows = read_table(path, _COLUMNS, "give the columns case, image and l,p,s")
    if rows:
        _check_columns(path, rows[0].cells.keys())
    rows_of = defaultdict(list)
    for row in rows:
        name = row.text("case" if "case" in row.cells else "seriesuid")
        if not name:
            raise row.error("the case has no name; repeat it in each of its rows.")
        rows_of[name].append(row)

    @cache
    def images_by_stem() -> dict[str, Path]:
        """LUNA16 names each image after its series, and keeps them in subset folders."""
        files = sorted([*path.parent.glob("*"), *path.parent.glob("*/*")], reverse=True)
        return {_image_stem(file.name): file for file in files if ".seg." not in file.name}

    cases = []
    for name, own in rows_of.items():
        image = _shared(own, "image", _path)
        uid = _shared(own, "seriesuid", TableRow.value)
        if image is None and uid is None:
            raise own[0].error(f"case {name!r} has no image; give its path.")
        image = image or images_by_stem().get(str(uid)) or path.parent / f"{uid}.mhd"
        cases.append(Case(name, image, _recipe(own, recipe), _seeds(own), _follow_up(own, recipe)))
    if not recipe.method.finds_objects and cases and not any(case.seeds for case in cases):
        raise InputError(f"{path.name} has no seeds; {NAME_THE_SYSTEM}, or add a column of seeds files.")
    return cases


def _check_columns(path: Path, columns: Collection[str]) -> None:
    for column, content in _REQUIRED_COLUMNS.items():
        if column not in columns and "seriesuid" not in columns:
            raise InputError(f"{path.name} has no column named {column}; add one, with {content}.")
    # Columns of the user's own are ignored, so a misspelt setting would be too.
    for column in set(columns) - _COLUMNS:
        if meant := get_close_matches(column, _COLUMNS.difference(columns), 1, _MISSPELLING_LIKENESS):
            raise InputError(f"{path.name} has a column {column}; name it {meant[0]}, or less like that.")


def _shared(rows: Sequence[TableRow], column: str, read: Callable[[TableRow, str], Value | None]) -> Value | None:
    """What a case's rows agree on. One of them is enough to say it."""
    found = None
    for row in rows:
        value = read(row, column)
        if None not in (found, value) and value != found:
            raise row.error(f"{column} differs from an earlier row of the same case; give each its own case name.")
        found = found if value is None else value
    return found


def _path(row: TableRow, column: str) -> Path | None:
    text = row.value(column)
    if text and "\0" in text:
        raise row.error(f"{column} is {text!r}; give a path.")
    return None if text is None else row.path.parent / text.replace("\\", "/")


def _seeds(rows: Sequence[TableRow]) -> list[Seed | Path]:
    seeds: list[Seed | Path] = []
    for row in rows:
        if seed := seed_in_row(row):
            seeds.append(seed)
        if (file := _path(row, "seeds")) and file not in seeds:
            seeds.append(file)
    return seeds


def _recipe(rows: Sequence[TableRow], recipe: Recipe) -> Recipe:
    values = {column: _shared(rows, column, read) for column, read in _READING_COLUMNS.items()}
    spacing = [_shared(rows, column, TableRow.number) for column in _SPACING_COLUMNS]
    values["spacing"] = spacing if spacing != [None] * 3 else None
    if not recipe.method.is_for_lung_ct:
        values["unit"] = _shared(rows, "unit", _unit)
        # In a row with coordinates, the radius is that seed's own.
        values["radius"] = _shared([row for row in rows if not seed_in_row(row)], "radius", TableRow.number)
    try:
        return recipe.updated({name: value for name, value in values.items() if value is not None})
    except InputError as error:
        raise rows[0].error(str(error)) from None


def _unit(row: TableRow, column: str) -> str | None:
    text = row.value(column)
    return {1.0: "um", 1000.0: "mm"}.get(micrometres_in(text or "") or 0, text)


def _follow_up(rows: Sequence[TableRow], recipe: Recipe) -> FollowUp | None:
    image = _shared(rows, "follow_up_image", _path)
    if image is None:
        return None
    if not recipe.method.follows_up:
        raise rows[0].error("follow-up is for nodules only; remove follow_up_image.")
    days = _shared(rows, "days", TableRow.number)
    if days is None:
        first, second = (_shared(rows, column, TableRow.day) for column in ("date", "follow_up_date"))
        days = float((second - first).days) if first and second else None
    if days is not None and days <= 0:
        raise rows[0].error(f"the follow-up is {days:g} days after the baseline; give the earlier scan as image.")
    return FollowUp(image, _shared(rows, "follow_up_series", TableRow.whole_number), days)
