"""From clicks to measured nodules: the one way in for every interface."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from meanshiftseg.correction.masks import corrected
from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Point
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.compact import equivalent_ellipsoid
from meanshiftseg.measurement.hounsfield import check_hounsfield
from meanshiftseg.measurement.nodule import measure_nodule
from meanshiftseg.measurement.statistics import ellipsoid_measurements
from meanshiftseg.model.click import Click
from meanshiftseg.model.neighbours import settle
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Status, empty_region
from meanshiftseg.model.seeds import check_seed_count
from meanshiftseg.nodule.answers import MAX_ROUNDS, Answer, answers
from meanshiftseg.nodule.cautions import scan_cautions
from meanshiftseg.nodule.inputs import NoduleParameters
from meanshiftseg.nodule.result import Candidate, Nodule
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.search import is_speck
from meanshiftseg.runtime.threads import Progress, limit_threads, map_in_threads
from meanshiftseg.translation import tr as _

_DEFAULTS = NoduleParameters()
_MAX_INCLUDE_DISTANCE_MM = 60.0


def segment_nodule(
    image: Image,
    seed: Point,
    *,
    include: Sequence[Point] = (),
    exclude: Sequence[Point] = (),
    looseness: float = 0.0,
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
    looseness
        Moves the whole outline, from -1 for the tightest to 1 for the loosest.
    candidate
        The index in ``Nodule.candidates`` of the alternative to outline; by default the best.
    obstacles
        Masks of existing segments on the image's grid. The result takes none of their voxels.

    Raises
    ------
    InputError
        For a point outside the image, or values that are not Hounsfield units. A poor fit is a status instead.
    """
    click = Click(seed, include, exclude, candidate, looseness=looseness)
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
    if not isinstance(image, Volume) and image.GetDimension() == 2:
        raise InputError(_("The image is 2D; give the whole CT scan."))
    check_seed_count(clicks)
    checked = [checked_click(click if isinstance(click, Click) else Click(click), volume) for click in clicks]
    check_hounsfield(volume)
    scan = Scan(volume)

    def measured(nodule: Nodule) -> Nodule:
        if nodule.ellipsoid is None:
            return nodule
        measurements = measure_nodule(volume, nodule.region, solid_threshold_hu=parameters.solid_threshold_hu)
        return replace(nodule, measurements=measurements | ellipsoid_measurements(nodule.ellipsoid, "mm"))

    with limit_threads(1):  # a click is many short calls, and threads would only queue for the GIL
        found = map_in_threads(lambda click: measured(_segment(volume, scan, click, parameters)), checked, progress)
    alone = [
        nodule or Nodule.failure(volume, np.asarray(click.seed), Reason(Code.CANCELLED))
        for nodule, click in zip(found, checked, strict=True)
    ]
    settled = settle(volume, alone, obstacles)
    nodules = [nodule if nodule is before else measured(nodule) for nodule, before in zip(settled, alone, strict=True)]
    return [nodule.checked_for_filled_slices(volume) for nodule in nodules]


def outlined_candidates(image: Image, click: Click, parameters: NoduleParameters = _DEFAULTS) -> list[int]:
    """The values of ``click.candidate`` that give an outline, within ``max_candidates`` rounds."""
    volume = Volume.of(image)
    found = answers(Scan(volume), checked_click(click, volume), parameters)
    listed = islice(chain.from_iterable(found), max(parameters.max_candidates, (click.candidate or 0) + 1))
    return [index for index, answer in enumerate(listed) if answer.voxels().voxels.any()]


def checked_click(click: Click, image: Volume) -> Click:
    """The click with its points as arrays, unless it is outside the image or contradicts itself."""
    if click.candidate is not None and click.candidate not in range(MAX_ROUNDS):
        raise InputError(
            _("There is no such candidate; give a whole number that names one of the first {max_candidates}.").format(
                max_candidates=MAX_ROUNDS
            )
        )
    return click.checked(image.grid, _MAX_INCLUDE_DISTANCE_MM, "mm")


def _segment(image: Volume, scan: Scan, click: Click, parameters: NoduleParameters) -> Nodule:
    listed, chosen = _chosen(answers(scan, click, parameters), click.candidate)
    candidates = tuple(Candidate(scan.ellipsoid_to_lps(each.fit), each.status is Status.ACCEPTED) for each in listed)
    seed_lps = np.asarray(click.seed)
    answer = listed[chosen] if chosen < len(listed) else None
    # A user who asks for a candidate by number, or insists with a point, gets an outline whatever the verdict.
    is_insisted = click.candidate is not None or (len(click.include) > 0 and answer and answer.reaches_click)
    if answer and (answer.status is not Status.FAILED or is_insisted):
        region = answer.voxels()
        reasons = answer.reasons
    elif len(click.include) and click.candidate is None:
        answer = None
        region = empty_region(scan.volume.grid, seed_lps)
        reasons = (Reason(Code.FROM_POINTS_ALONE),)
    else:
        return replace(Nodule.failure(image, seed_lps, _why_not(scan, click, answer, listed)), candidates=candidates)
    ellipsoid = scan.ellipsoid_to_lps(answer.ellipsoid) if answer else None
    misfits = list(answer.misfits()) if answer and not reasons else []
    if (click.has_points and parameters.algorithm == "outline") or click.looseness or answer is None:
        uncorrected, region = region, corrected(scan.volume, region, click)
        ellipsoid = equivalent_ellipsoid(region)
        misfits = [each for each in misfits if not each.is_mended(scan, uncorrected, region)]
    reasons = reasons or tuple(Reason(each.code) for each in misfits)
    if not region.voxels.any():
        return replace(Nodule.failure(image, seed_lps, Reason(Code.NO_WHOLE_VOXEL)), candidates=candidates)
    if reasons and is_speck(scan, scan.from_lps(click.seed)):
        reasons = (Reason(Code.TOO_SMALL_TO_FIND),)
    reasons = (*reasons, *scan_cautions(scan, region))
    return Nodule(
        seed=seed_lps,
        status=Status.DOUBTFUL if reasons else Status.ACCEPTED,
        reasons=reasons,
        region=region.oriented_like(image.grid.steps_lps),
        ellipsoid=ellipsoid,
        candidates=candidates,
        candidate=chosen if answer else None,
    )


def _chosen(rounds: Iterator[list[Answer]], candidate: int | None) -> tuple[list[Answer], int]:
    """The answers of as many rounds as it takes, and the index of the one asked for or the first that does not fail."""
    listed: list[Answer] = []
    for ranked in rounds:
        listed += ranked
        for index, answer in enumerate(listed):
            if index == candidate or (candidate is None and answer.status is not Status.FAILED):
                return listed, index
    return listed, int(candidate or 0)


def _why_not(scan: Scan, click: Click, answer: Answer | None, listed: Sequence[Answer]) -> Reason:
    if answer is None and listed:
        return Reason(Code.NO_FURTHER_CANDIDATE)
    if is_speck(scan, scan.from_lps(click.seed)):
        return Reason(Code.TOO_SMALL_TO_FIND)
    return answer.reasons[0] if answer else Reason(Code.NOT_IN_LUNG)
