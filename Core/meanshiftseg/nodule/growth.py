"""How a nodule changed between two scans."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from meanshiftseg.model.result import Result
from meanshiftseg.nodule.result import Nodule

RESCAN_VARIABILITY_PERCENT = 25.0


class Verdict(StrEnum):
    """Grown and shrunk mean by more than rescanning alone changes a volume."""

    GROWN = "grown"
    SHRUNK = "shrunk"
    STABLE = "stable"
    GONE = "gone"
    NOT_MEASURED = "not measured"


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
    later: Nodule
    verdict: Verdict
    measurements: Mapping[str, float] = field(default_factory=dict)


def growth_between(
    baseline: Mapping[str, float], later: Mapping[str, float], days: float | None
) -> tuple[Verdict, dict[str, float]]:
    """The verdict and the changes, from two sets of measurements. With no later ones, the nodule has gone."""
    if not baseline or not later:
        return Verdict.GONE if baseline else Verdict.NOT_MEASURED, {}
    ratio = later["volume_mm3"] / baseline["volume_mm3"]
    changes = {
        "volume_change_percent": 100 * (ratio - 1),
        "diameter_change_mm": later["mean_diameter_mm"] - baseline["mean_diameter_mm"],
    }
    if days is not None and ratio != 1:
        changes["doubling_time_days"] = days / math.log2(ratio)
    if abs(changes["volume_change_percent"]) <= RESCAN_VARIABILITY_PERCENT:
        return Verdict.STABLE, changes
    return Verdict.GROWN if ratio > 1 else Verdict.SHRUNK, changes
