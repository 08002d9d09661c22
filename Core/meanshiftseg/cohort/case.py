"""One image with its seeds, from the files to a run's folder. The command line and the batch share this."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.images import TIFF_SUFFIXES, is_dicom, read_selection, source_files
from meanshiftseg.files.messages import one_line
from meanshiftseg.files.recipe import Recipe
from meanshiftseg.files.run import Row, Run
from meanshiftseg.files.seeds import Seed, read_seeds
from meanshiftseg.files.text import write_json
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.reasons import Code, Reason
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
_SWAPPED_HINT = Reason(Code.SWAPPED_COORDINATES)
_SAMPLE_BYTES = 4096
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
        """A digest that changes with anything that the result depends on."""
        images = [self.image, *([self.follow_up.image] if self.follow_up else [])]
        inputs = (
            __version__,
            asdict(self.recipe),
            [asdict(seed) for seed in self.all_seeds()],
            self.follow_up and (self.follow_up.series, self.follow_up.days),
            [_fingerprint(file) for image in images for file in source_files(image)],
        )
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()

    def anonymous(self, message: str) -> str:
        """A refusal with its file called by its role, since a file's name may be a patient's."""
        roles = {each.name: "A seed file" for each in self.seeds if isinstance(each, Path)}
        roles[self.image.name] = "The image"
        if later := self.follow_up and self.follow_up.image.name:
            roles[later] = "One of the two images" if later == self.image.name else "The follow-up image"
        for name in sorted(roles, key=len, reverse=True):
            if message.startswith((f"{one_line(name)} ", f"{one_line(name)},")):
                return roles[name] + message[len(name) :]
        return message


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
        from meanshiftseg.surface.pipeline import MAX_KEPT_FIELDS, segment_surfaces

        if case.recipe.extras.save_fields and len(seeds) > MAX_KEPT_FIELDS:
            raise InputError(
                f"There are {len(seeds)} seeds, and fields can be saved for {MAX_KEPT_FIELDS}; "
                "leave out --save-fields, or give fewer seeds."
            )
        if parameters.unit == "mm" and case.recipe.spacing is None:
            _check_not_converted(case)
        channels = self._channels(case.image, case.recipe)
        image = channels[(case.recipe.selection.channel or 1) - 1]
        grid = Volume.of(image).grid
        points, radii = [seed.position.lps(grid) for seed in seeds], [seed.radius for seed in seeds]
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
        if case.follow_up and case.recipe.spacing:
            raise InputError(
                "A spacing cannot be given for two scans at once, and would falsify the growth if given for one; "
                "correct it in the files, and leave it out."
            )
        (image,) = self._channels(case.image, case.recipe)
        grid = Volume.of(image).grid
        clicks = [seed.click(grid) for seed in seeds]

        from meanshiftseg.nodule.pipeline import segment_nodules

        nodules = segment_nodules(image, clicks, parameters=parameters, progress=self._progress)
        for n, (seed, nodule) in enumerate(zip(seeds, nodules, strict=True)):
            swapped = swap_ras_lps(nodule.seed)
            if nodule.status is not Status.ACCEPTED and seed.position.frame != "ijk" and grid.contains(swapped):
                (other,) = segment_nodules(image, [swapped], obstacles=[nodule.region], parameters=parameters)
                # Near the scan's axis, both readings of a seed lie on the same nodule.
                is_elsewhere = other.ellipsoid and other.ellipsoid.relative_distance(nodule.seed) > 1
                if other.status is Status.ACCEPTED and is_elsewhere:
                    nodules[n] = nodule.doubted(_SWAPPED_HINT)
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


def _fingerprint(file: Path) -> tuple[str, int, int, int]:
    """Two patients' files out of one archive may agree in name, size and time, so some voxels count too."""
    status = file.stat()
    with file.open("rb") as stream:
        stream.seek(max(status.st_size - _SAMPLE_BYTES, 0) // 2)
        return file.name, status.st_size, status.st_mtime_ns, zlib.crc32(stream.read(_SAMPLE_BYTES))


def _check_not_converted(case: Case) -> None:
    """A TIFF in mm is read in µm. Calling those mm again would make every volume 1e9 times too large."""
    if case.image.name.lower().endswith(TIFF_SUFFIXES) and case.image.is_file():
        from meanshiftseg.files.tiff import describe_tiff

        if describe_tiff(case.image, series=case.recipe.selection.series).unit_length_um == 1000:
            raise InputError(
                f"{case.image.name} is in mm, and a TIFF is converted to µm on reading; "
                "leave out the unit and give lengths in µm, or give the spacing in mm too."
            )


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
