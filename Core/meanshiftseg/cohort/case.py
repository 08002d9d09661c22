"""One image with its seeds, from the files to a run's folder. The command line and the batch share this."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.images import is_dicom, read_selection, source_files
from meanshiftseg.files.recipe import Recipe
from meanshiftseg.files.run import Row, Run
from meanshiftseg.files.seeds import Seed, read_seeds
from meanshiftseg.files.text import write_json
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.result import Status
from meanshiftseg.model.seeds import check_seed_count
from meanshiftseg.nodule.inputs import NoduleParameters
from meanshiftseg.nodule.result import Nodule
from meanshiftseg.report.export import RUN_FILES, write_run_files
from meanshiftseg.runtime.threads import Progress
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.version import __version__

ROWS_FILE = ".rows.json"
"""The case's rows as computed, from which a batch builds its table: users may edit the CSV."""

# Seeds in the wrong system mostly stay inside a chest scan, whose origin is near its middle.
_SWAPPED_HINT = "With RAS and LPS swapped the seed is on a nodule, so check which system its coordinates are in."
_LATER_MEASUREMENTS = ("volume_mm3", "mean_diameter_mm")


@dataclass(frozen=True)
class FollowUp:
    """A later scan. Without ``days``, the DICOM dates give the interval."""

    image: Path
    series: int | None = None
    days: float | None = None


@dataclass(frozen=True)
class Case:
    """``seeds`` holds seeds and seed files, in order. A surface case with none finds its own."""

    name: str
    image: Path
    recipe: Recipe
    seeds: Sequence[Seed | Path] = ()
    follow_up: FollowUp | None = None

    def all_seeds(self) -> list[Seed]:
        seeds = [
            seed
            for each in self.seeds
            for seed in (read_seeds(each, self.image.name) if isinstance(each, Path) else [each])
        ]
        check_seed_count(seeds)
        if not seeds and self.recipe.method == "nodule":
            raise InputError("There is no seed; give a point in each nodule, or a file of them.")
        return seeds

    def stamp(self) -> str:
        """A digest that changes with anything that the result depends on. Images count by size and time of change."""
        images = [self.image, *([self.follow_up.image] if self.follow_up else [])]
        files = [(file.name, file.stat()) for image in images for file in source_files(image)]
        inputs = (
            __version__,
            asdict(self.recipe),
            [asdict(seed) for seed in self.all_seeds()],
            self.follow_up and (self.follow_up.series, self.follow_up.days),
            [(name, status.st_size, status.st_mtime_ns) for name, status in files],
        )
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


class CaseRunner:
    """Runs cases one after another. Those that share an image, or a pair of scans, read it once."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress = progress
        self._read = lru_cache(maxsize=2)(read_selection)

    def run(self, case: Case, folder: OutputFolder, stamp: str = "") -> list[Row]:
        """Segment the case and write its folder, whole or not at all."""
        folder.check_writable(RUN_FILES)
        seeds = case.all_seeds()
        parameters, later = case.recipe.parameters, None
        if isinstance(parameters, SurfaceParameters):
            run = self._surfaces(case, seeds, parameters)
        else:
            assert isinstance(parameters, NoduleParameters)
            run, later = self._nodules(case, seeds, parameters)
        rows = run.rows()
        with folder.replacing(stamp) as staging:
            write_run_files(staging, run, case.recipe.extras, later)
            write_json(staging / ROWS_FILE, {"rows": rows})
        return rows

    def _channels(self, path: Path, recipe: Recipe) -> list[sitk.Image]:
        return self._read(path, recipe.selection, recipe.spacing, all_channels=recipe.method == "surface")

    # The pipelines load on first use: a batch's main process, and a worker with nothing to redo, need no numba.

    def _surfaces(self, case: Case, seeds: Sequence[Seed], parameters: SurfaceParameters) -> Run:
        channels = self._channels(case.image, case.recipe)
        image = channels[(case.recipe.selection.channel or 1) - 1]
        grid = Volume.of(image).grid
        points, radii = [seed.position.lps(grid) for seed in seeds], [seed.radius for seed in seeds]

        from meanshiftseg.surface.pipeline import segment_surfaces

        surfaces = segment_surfaces(
            image,
            points or None,
            radii=radii or None,
            channels=channels if len(channels) > 1 else (),
            parameters=parameters,
            progress=self._progress,
        )
        names = [seed.name for seed in seeds]
        return Run(image, surfaces, parameters, names, radii=radii, detected=not seeds, reading=case.recipe.reading)

    def _nodules(self, case: Case, seeds: Sequence[Seed], parameters: NoduleParameters) -> tuple[Run, Run | None]:
        (image,) = self._channels(case.image, case.recipe)
        grid = Volume.of(image).grid
        clicks = [seed.click(grid) for seed in seeds]

        from meanshiftseg.nodule.pipeline import segment_nodules

        nodules = segment_nodules(image, clicks, parameters=parameters, progress=self._progress)
        for n, (seed, nodule) in enumerate(zip(seeds, nodules, strict=True)):
            swapped = swap_ras_lps(nodule.seed)
            if nodule.status is not Status.ACCEPTED and seed.position.frame != "ijk" and grid.contains(swapped):
                (other,) = segment_nodules(image, [swapped], obstacles=[nodule.region], parameters=parameters)
                nodules[n] = nodule.doubted(_SWAPPED_HINT) if other.status is Status.ACCEPTED else nodule
        run = Run(image, nodules, parameters, [seed.name for seed in seeds], clicks, reading=case.recipe.reading)
        return self._followed(case, run, nodules) if case.follow_up else (run, None)

    def _followed(self, case: Case, baseline: Run, nodules: Sequence[Nodule]) -> tuple[Run, Run]:
        """The baseline run with its growth columns, and the run on the later scan."""
        from meanshiftseg.nodule.follow_up import follow_up

        assert case.follow_up
        assert isinstance(baseline.parameters, NoduleParameters)
        recipe = Recipe(baseline.parameters).updated({"series": case.follow_up.series})
        (later,) = self._channels(case.follow_up.image, recipe)
        days = _days_between_scans(case, case.follow_up)
        growths = follow_up(
            baseline.image, nodules, later, days, parameters=baseline.parameters, progress=self._progress
        )
        columns = [
            {
                "growth": str(growth.verdict),
                "days": days,
                **{key: float(value) for key, value in growth.measurements.items()},
                "follow_up_status": str(growth.later.status),
                "follow_up_reason": growth.later.reason,
                **{f"follow_up_{key}": growth.later.measurements.get(key) for key in _LATER_MEASUREMENTS},
            }
            for growth in growths
        ]
        found = [growth.later for growth in growths]
        later_run = Run(later, found, baseline.parameters, baseline.names, reading=recipe.reading)
        return replace(baseline, extra_columns=columns), later_run


def _days_between_scans(case: Case, later: FollowUp) -> float | None:
    """Only the interval leaves this function: the dates themselves identify a patient."""
    if later.days is not None or not (is_dicom(case.image) and is_dicom(later.image)):
        return later.days
    from meanshiftseg.files.dicom import scan_date

    first, second = scan_date(case.image, case.recipe.selection.series), scan_date(later.image, later.series)
    if first and second and second < first:
        raise InputError("The follow-up scan is dated before the baseline; swap them, or give the days between them.")
    if not first or not second or first == second:  # anonymisers may give all scans one date
        return None
    return float((second - first).days)
