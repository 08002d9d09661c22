"""Finding baseline nodules again in a later scan, and saying how they changed."""

from collections.abc import Sequence

import numpy as np

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.hounsfield import check_hounsfield
from meanshiftseg.model.click import Click
from meanshiftseg.model.reasons import DUPLICATE_CODES, Code, Reason
from meanshiftseg.model.result import Result
from meanshiftseg.nodule.growth import Growth, Tracking, check_interval, compare, is_near
from meanshiftseg.nodule.inputs import NoduleParameters
from meanshiftseg.nodule.pipeline import segment_nodules
from meanshiftseg.nodule.registration import Match, match_around, match_scans
from meanshiftseg.nodule.result import Nodule
from meanshiftseg.runtime.threads import Progress, map_in_threads
from meanshiftseg.translation import tr as _

_MIN_CORRELATION = 0.5
_DEFAULTS = NoduleParameters()


def follow_up(
    baseline: Image,
    nodules: Sequence[Result],
    later: Image,
    days: float | None = None,
    *,
    parameters: NoduleParameters = _DEFAULTS,
    progress: Progress | None = None,
) -> list[Growth]:
    """Find each of the baseline scan's nodules in a scan taken ``days`` later, with no further click.

    The scans are registered around each nodule, and its ellipsoid, carried over, is the attractive prior.
    """
    check_interval(days)
    after = Volume.of(later)
    outlined = [nodule for nodule in nodules if nodule.ellipsoid is not None]
    tracked = track_nodules(Volume.of(baseline), outlined, after, parameters=parameters, progress=progress)
    found = dict(zip(outlined, tracked, strict=True))
    return [
        compare(nodule, *found[nodule], days)
        if nodule in found
        else compare(nodule, Nodule.failure(after, nodule.seed, Reason(Code.NO_BASELINE)), None, days)
        for nodule in nodules
    ]


def track_nodules(
    before: Volume,
    nodules: Sequence[Result],
    after: Volume,
    *,
    obstacles: Sequence[Image] = (),
    parameters: NoduleParameters = _DEFAULTS,
    progress: Progress | None = None,
) -> list[tuple[Nodule, Tracking]]:
    """Each outlined nodule in the later scan, or a failure that says why not, with how it was looked for."""
    check_hounsfield(before)
    check_hounsfield(after)
    ellipsoids = [nodule.ellipsoid for nodule in nodules if nodule.ellipsoid is not None]
    if not all(before.grid.contains(ellipsoid.center) for ellipsoid in ellipsoids):
        raise InputError(_("A nodule lies outside the baseline scan; give the scan that it was segmented in."))
    overall = match_scans(before, after, ellipsoids)
    matches = map_in_threads(lambda each: match_around(before, after, each, ellipsoids, overall), ellipsoids, progress)
    trackings = [_tracking(ellipsoid, match) for ellipsoid, match in zip(ellipsoids, matches, strict=True)]
    clicks = {
        tracking: Click(tracking.expected.center, expected=tracking.expected)
        for tracking in trackings
        if tracking.expected and after.grid.contains(tracking.expected.center)
    }
    segmented = segment_nodules(after, list(clicks.values()), obstacles=obstacles, parameters=parameters)
    found = dict(zip(clicks, segmented, strict=True))
    return [
        (_nodule_or_failure(nodule, found.get(tracking), tracking, after), tracking)
        for nodule, tracking in zip(nodules, trackings, strict=True)
    ]


def _tracking(ellipsoid: Ellipsoid, match: Match | None) -> Tracking:
    if match is None:
        return Tracking(ellipsoid)
    expected = ellipsoid.mapped(np.eye(3), match.shift_lps)
    return Tracking(ellipsoid, expected, anatomy_matches=bool(match.correlation >= _MIN_CORRELATION))


def _nodule_or_failure(baseline: Result, found: Nodule | None, tracking: Tracking, after: Volume) -> Nodule:
    if tracking.expected is None:
        return Nodule.failure(after, baseline.seed, Reason(Code.CANCELLED))
    if found is None:
        return Nodule.failure(after, baseline.seed, Reason(Code.NOT_COVERED))
    if is_near(found.ellipsoid, tracking.expected):
        return found
    if not tracking.anatomy_matches:
        return Nodule.failure(after, baseline.seed, Reason(Code.ANATOMY_MISMATCH))
    if found.has_reason(*DUPLICATE_CODES):
        return Nodule.failure(after, baseline.seed, Reason(Code.MERGED_OR_GONE))
    return Nodule.failure(after, found.seed, Reason(Code.GONE))
