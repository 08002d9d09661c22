"""Finding baseline nodules again in a later scan, and saying how they changed."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.hounsfield import check_hounsfield
from meanshiftseg.model.reasons import DUPLICATE_CODES, Code, Reason
from meanshiftseg.model.result import Result, Status
from meanshiftseg.nodule.growth import Growth, Verdict, growth_between
from meanshiftseg.nodule.inputs import Click, NoduleParameters
from meanshiftseg.nodule.pipeline import segment_nodules
from meanshiftseg.nodule.registration import Match, match_around, match_scans
from meanshiftseg.nodule.result import Nodule
from meanshiftseg.runtime.threads import Progress, map_in_threads
from meanshiftseg.translation import tr as _

_REGISTRATION_ERROR_MM = 2.0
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
    if days is not None and not (isinstance(days, Real) and 0 < days < math.inf):
        raise InputError(
            _("The interval is {days!r} days; give a positive number, with the earlier scan as baseline.").format(
                days=days
            )
        )
    before, after = Volume.of(baseline), Volume.of(later)
    for volume in (before, after):
        check_hounsfield(volume)
    known = {nodule: nodule.ellipsoid for nodule in nodules if nodule.ellipsoid is not None}
    if not all(before.grid.contains(ellipsoid.center) for ellipsoid in known.values()):
        raise InputError(_("A nodule lies outside the baseline scan; give the scan that it was segmented in."))
    ellipsoids = list(known.values())
    overall = match_scans(before, after, ellipsoids)
    matched = map_in_threads(lambda each: match_around(before, after, each, ellipsoids, overall), ellipsoids, progress)
    matches = dict(zip(known, matched, strict=True))
    expected = {nodule: known[nodule].mapped(np.eye(3), match.shift_lps) for nodule, match in matches.items() if match}
    covered = {nodule: ellipsoid for nodule, ellipsoid in expected.items() if after.grid.contains(ellipsoid.center)}
    clicks = [Click(ellipsoid.center, expected=ellipsoid) for ellipsoid in covered.values()]
    found = dict(zip(covered, segment_nodules(after, clicks, parameters=parameters), strict=True))

    def growth(nodule: Result) -> Growth:
        if nodule not in known:
            return _unmeasured(nodule, after, Reason(Code.NO_BASELINE))
        if (match := matches[nodule]) is None:
            return _unmeasured(nodule, after, Reason(Code.CANCELLED))
        if nodule not in found:
            return _unmeasured(nodule, after, Reason(Code.NOT_COVERED))
        return _compare(nodule, found[nodule], covered[nodule], match, after, days)

    return [growth(nodule) for nodule in nodules]


def _unmeasured(nodule: Result, after: Volume, reason: Reason) -> Growth:
    return Growth(nodule, Nodule.failure(after, nodule.seed, reason), Verdict.NOT_MEASURED)


def _compare(
    nodule: Result, later: Nodule, expected: Ellipsoid, match: Match, after: Volume, days: float | None
) -> Growth:
    is_there = later.ellipsoid is not None and np.linalg.norm(later.ellipsoid.center - expected.center) < (
        max(later.ellipsoid.mean_radius, expected.mean_radius) + _REGISTRATION_ERROR_MM
    )
    if match.correlation < _MIN_CORRELATION:
        unmatched = Reason(Code.ANATOMY_MISMATCH)
        if not is_there:
            return _unmeasured(nodule, after, unmatched)
        later = later.doubted(unmatched)
    if not is_there:
        if later.has_reason(*DUPLICATE_CODES):
            return _unmeasured(nodule, after, Reason(Code.MERGED_OR_GONE))
        return Growth(nodule, Nodule.failure(after, later.seed, Reason(Code.GONE)), Verdict.GONE)
    if nodule.status is Status.DOUBTFUL and later.status is Status.ACCEPTED:
        later = later.doubted(Reason(Code.BASELINE_DOUBTFUL))
    return Growth(nodule, later, *growth_between(nodule.measurements, later.measurements, days))
