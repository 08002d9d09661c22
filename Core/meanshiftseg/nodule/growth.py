"""How a nodule changed between two scans. Every interface gets its verdict from ``compare``."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Real

import numpy as np

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Result, Status
from meanshiftseg.translation import tr as _

RESCAN_VARIABILITY_PERCENT = 25.0

_REGISTRATION_ERROR_MM = 2.0


class Verdict(StrEnum):
    """Grown and shrunk mean by more than rescanning alone changes a volume."""

    GROWN = "grown"
    SHRUNK = "shrunk"
    STABLE = "stable"
    GONE = "gone"
    NOT_MEASURED = "not measured"


@dataclass(frozen=True, eq=False)
class Tracking:
    """How a nodule was looked for in a later scan.

    Attributes
    ----------
    baseline
        The nodule that was followed, in the earlier scan.
    expected
        Where registration puts it in the later scan; None if that is not known.
    anatomy_matches
        Whether the two scans look alike around it.
    """

    baseline: Ellipsoid
    expected: Ellipsoid | None = None
    anatomy_matches: bool = True

    def follows(self, baseline: Result) -> bool:
        """Whether a baseline result is still the nodule that was followed."""
        return is_near(baseline.ellipsoid, self.baseline)


@dataclass(frozen=True, eq=False)
class Growth:
    """One nodule in two scans.

    Attributes
    ----------
    later
        The nodule in the later scan; failed, with the reason, if it has gone or was not measured.
    measurements
        ``volume_change_percent``, ``diameter_change_mm`` (of the mean diameter) and, given the interval,
        ``doubling_time_days``, which is negative for a halving time. Empty without both volumes.
    """

    baseline: Result
    later: Result
    verdict: Verdict
    measurements: Mapping[str, float] = field(default_factory=dict)


def check_interval(days: float | None) -> None:
    if days is not None and not (isinstance(days, Real) and 0 < days < math.inf):
        raise InputError(
            _("The interval is {days!r} days; give a positive number, with the earlier scan as baseline.").format(
                days=days
            )
        )


def is_near(found: Ellipsoid | None, expected: Ellipsoid) -> bool:
    """Whether the centres are within the larger radius of each other, allowing for the error of registration."""
    if found is None:
        return False
    reach_mm = max(found.mean_radius, expected.mean_radius) + _REGISTRATION_ERROR_MM
    return bool(np.linalg.norm(found.center - expected.center) < reach_mm)


def compare(baseline: Result, later: Result, tracking: Tracking | None, days: float | None) -> Growth:
    """The verdict and the changes from two results as they are now, with any doubt about their pairing."""
    if baseline.ellipsoid is None:
        return Growth(baseline, later, Verdict.NOT_MEASURED)
    if tracking and not tracking.follows(baseline):
        return Growth(baseline, later.doubted(Reason(Code.BASELINE_MOVED)), Verdict.NOT_MEASURED)
    if later.ellipsoid is None:
        return Growth(baseline, later, Verdict.GONE if later.has_reason(Code.GONE) else Verdict.NOT_MEASURED)
    if tracking and not tracking.anatomy_matches:
        later = later.doubted(Reason(Code.ANATOMY_MISMATCH))
    elif tracking and tracking.expected and not is_near(later.ellipsoid, tracking.expected):
        later = later.doubted(Reason(Code.NOT_WHERE_EXPECTED))
    if baseline.status is Status.DOUBTFUL and later.status is Status.ACCEPTED:
        later = later.doubted(Reason(Code.BASELINE_DOUBTFUL))
    return Growth(baseline, later, *_changes(baseline.measurements, later.measurements, days))


def verdict_on(volume_change_percent: float) -> Verdict:
    if abs(volume_change_percent) <= RESCAN_VARIABILITY_PERCENT:
        return Verdict.STABLE
    return Verdict.GROWN if volume_change_percent > 0 else Verdict.SHRUNK


def _changes(
    baseline: Mapping[str, float], later: Mapping[str, float], days: float | None
) -> tuple[Verdict, dict[str, float]]:
    ratio = later["volume_mm3"] / baseline["volume_mm3"]
    changes = {
        "volume_change_percent": 100 * (ratio - 1),
        "diameter_change_mm": later["mean_diameter_mm"] - baseline["mean_diameter_mm"],
    }
    if days is not None and ratio != 1:
        changes["doubling_time_days"] = days / math.log2(ratio)
    return verdict_on(changes["volume_change_percent"]), changes
