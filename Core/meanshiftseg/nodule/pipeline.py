"""From clicks to measured nodules: the one way in for every interface."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats, Point
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.hounsfield import check_hounsfield
from meanshiftseg.measurement.nodule import measure_nodule
from meanshiftseg.measurement.statistics import ellipsoid_measurements
from meanshiftseg.model.neighbours import settle
from meanshiftseg.model.result import CANCELLED_REASON, Status
from meanshiftseg.model.seeds import check_seed_count, checked_point
from meanshiftseg.nodule.candidates import Attempt, attempts
from meanshiftseg.nodule.corrections import Corrections
from meanshiftseg.nodule.inputs import Click, NoduleParameters
from meanshiftseg.nodule.result import Candidate, Nodule
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.voxels import outline_voxels
from meanshiftseg.runtime.threads import Progress, map_in_threads

_DEFAULTS = NoduleParameters()
_MAX_CANDIDATE = 19
_MAX_INCLUDE_DISTANCE_MM = 60.0
_STATUS_RANK = {Status.ACCEPTED: 0, Status.DOUBTFUL: 1, Status.FAILED: 2}


def segment_nodule(
    image: Image,
    seed: Point,
    *,
    include: Sequence[Point] = (),
    exclude: Sequence[Point] = (),
    candidate: int | None = None,
    obstacles: Sequence[Image] = (),
    parameters: NoduleParameters = _DEFAULTS,
) -> Nodule:
    """Segment and measure the lung nodule at a click.

    Parameters
    ----------
    image
        A chest CT in Hounsfield units and millimetres. Only the click's neighbourhood is read.
    seed
        The click, in LPS.
    include, exclude
        Points that are, and are not, part of the nodule.
    candidate
        The index of the fit to outline; by default the first that passes for a nodule.
    obstacles
        Masks of existing segments on the image's grid. The result takes none of their voxels.

    Raises
    ------
    InputError
        For a point outside the image, or values that are not Hounsfield units. A poor fit is a status instead.
    """
    click = Click(seed, include, exclude, candidate)
    return segment_nodules(image, [click], obstacles=obstacles, parameters=parameters)[0]


def segment_nodules(
    image: Image,
    clicks: Sequence[Point | Click],
    *,
    obstacles: Sequence[Image] = (),
    parameters: NoduleParameters = _DEFAULTS,
    progress: Progress | None = None,
) -> list[Nodule]:
    """A nodule per click, in order. They never overlap, and a second click on one nodule fails as a duplicate."""
    volume = Volume.of(image)
    check_seed_count(clicks)
    checked = [_checked(click if isinstance(click, Click) else Click(click), volume) for click in clicks]
    check_hounsfield(volume)
    scan = Scan(volume)

    def measured(nodule: Nodule) -> Nodule:
        if nodule.ellipsoid is None:
            return nodule
        measurements = measure_nodule(volume, nodule.region, solid_threshold_hu=parameters.solid_threshold_hu)
        return replace(nodule, measurements=measurements | ellipsoid_measurements(nodule.ellipsoid, "mm"))

    found = map_in_threads(lambda click: measured(_segment(volume, scan, click, parameters)), checked, progress)
    alone = [
        nodule or Nodule.failure(volume, np.asarray(click.seed), CANCELLED_REASON)
        for nodule, click in zip(found, checked, strict=True)
    ]
    settled = settle(volume, alone, obstacles)
    return [nodule if nodule is before else measured(nodule) for nodule, before in zip(settled, alone, strict=True)]


def _checked(click: Click, image: Volume) -> Click:
    seed = checked_point(click.seed, image.grid)
    include = [checked_point(point, image.grid, "include point") for point in click.include]
    exclude = [checked_point(point, image.grid, "exclude point") for point in click.exclude]
    if click.candidate is not None and click.candidate not in range(_MAX_CANDIDATE + 1):
        raise InputError(f"The candidate is {click.candidate!r}; give a whole number from 0 to {_MAX_CANDIDATE}.")
    for point in include:
        if (distance_mm := np.linalg.norm(point - seed)) > _MAX_INCLUDE_DISTANCE_MM:
            raise InputError(f"An include point is {distance_mm:.0f} mm from its seed; make it a seed of its own.")
    return replace(click, seed=seed, include=include, exclude=exclude)


def _segment(image: Volume, scan: Scan, click: Click, parameters: NoduleParameters) -> Nodule:
    seed_lps = np.asarray(click.seed)
    corrections = Corrections(
        scan.from_lps(seed_lps),
        [*map(scan.from_lps, click.include)],
        [*map(scan.from_lps, click.exclude)],
        scan.spacing_mm,
    )
    search = attempts(scan, corrections, click.expected and scan.ellipsoid_from_lps(click.expected))
    if click.candidate is None:
        tried = _until_accepted(islice(search, parameters.max_candidates))
        chosen = min(range(len(tried)), key=lambda n: _STATUS_RANK[tried[n].status], default=0)
    else:
        tried, chosen = list(islice(search, int(click.candidate) + 1)), int(click.candidate)
    candidates = tuple(Candidate(scan.ellipsoid_to_lps(each.fit), each.status is Status.ACCEPTED) for each in tried)

    def failure(reason: str) -> Nodule:
        return replace(Nodule.failure(image, seed_lps, reason), candidates=candidates)

    if chosen >= len(tried):
        return failure(
            "There is no further candidate near the click."
            if tried
            else "Nothing near the click stands out from the lung."
        )
    attempt = tried[chosen]
    if attempt.outline is None or (attempt.status is Status.FAILED and click.candidate is None):
        return failure(attempt.reason)
    region = outline_voxels(scan, attempt.outline, attempt.guides).oriented_like(image.grid.steps_lps)
    if not region.voxels.any():
        return failure("The outline holds no whole voxel.")
    return Nodule(
        seed=seed_lps,
        status=Status.ACCEPTED if attempt.status is Status.ACCEPTED else Status.DOUBTFUL,
        reason=attempt.reason,
        region=region,
        ellipsoid=scan.ellipsoid_to_lps(attempt.outline.ellipsoid),
        candidates=candidates,
        candidate=chosen,
    )


def _until_accepted(search: Iterator[Attempt]) -> list[Attempt]:
    tried = []
    for attempt in search:
        tried.append(attempt)
        if attempt.status is Status.ACCEPTED:
            break
    return tried
