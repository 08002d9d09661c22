"""Reading a case's images as the scans of a study."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from meanshiftseg.cohort.case import Case
from meanshiftseg.errors import InputError
from meanshiftseg.files.images import TIFF_SUFFIXES, read_selection
from meanshiftseg.files.recipe import Recipe
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.study.scan import Scan, Stack, days_between


@dataclass(frozen=True, eq=False)
class CaseScans:
    """The first scan and, if there is one, its follow-up, each with its voxels."""

    scans: tuple[Scan, ...]
    stacks: dict[int, Stack]


class ScanReader:
    """Cases that share an image, or a pair of scans, read it once."""

    def __init__(self) -> None:
        self._read_selection = lru_cache(maxsize=2)(read_selection)

    def read(self, case: Case) -> CaseScans:
        if case.follow_up and case.recipe.spacing:
            raise InputError(
                "A spacing cannot be given for two scans at once, and would falsify the growth if given for one; "
                "correct it in the files, and leave it out."
            )
        _check_not_converted(case)
        first, stack = self._scan(case.image, case.recipe)
        if case.follow_up is None:
            return CaseScans((first,), {0: stack})
        recipe = Recipe(case.recipe.parameters).updated({"series": case.follow_up.series})
        later, later_stack = self._scan(case.follow_up.image, recipe)
        days = case.follow_up.days
        if days is None and (days := days_between(first.source, later.source)) and days < 0:
            raise InputError(
                "The follow-up scan is dated before the baseline; swap them, or give the days between them."
            )
        return CaseScans((first, replace(later, baseline=0, days=days)), {0: stack, 1: later_stack})

    def _scan(self, path: Path, recipe: Recipe) -> tuple[Scan, Stack]:
        has_channels = not recipe.method.is_for_lung_ct
        images, source = self._read_selection(path, recipe.selection, recipe.spacing, all_channels=has_channels)
        channels = [Volume.of(image) for image in images]
        image = channels[(recipe.selection.channel or 1) - 1 if has_channels else 0]
        unit = recipe.method.unit_of(recipe.parameters, image.unit)
        scan = Scan(grid=image.grid, unit=unit, parameters=recipe.parameters, source=source, reading=recipe.reading)
        return scan, Stack(image, channels if len(channels) > 1 else ())


def _check_not_converted(case: Case) -> None:
    """A TIFF in mm is read in µm. Calling those mm again would make every volume 1e9 times too large."""
    recipe = case.recipe
    is_called_mm = getattr(recipe.parameters, "unit", None) == "mm" and recipe.spacing is None
    if is_called_mm and case.image.name.lower().endswith(TIFF_SUFFIXES) and case.image.is_file():
        from meanshiftseg.files.tiff import describe_tiff

        if describe_tiff(case.image, series=recipe.selection.series).unit_length_um == 1000:
            raise InputError(
                f"{case.image.name} is in mm, and a TIFF is converted to µm on reading; "
                "leave out the unit and give lengths in µm, or give the spacing in mm too."
            )
