"""Measurements and statistics that both pipelines use, and how keys carry their unit."""

import math

from meanshiftseg.geometry.arrays import Floats, Point
from meanshiftseg.geometry.ellipsoid import Ellipsoid


def with_unit(name: str, unit: str | None, power: int = 1) -> str:
    """``volume_um3`` from ("volume", "um", 3), and plain ``volume`` where the unit is unknown."""
    return f"{name}_{unit}{power if power > 1 else ''}" if unit else name


def point_measurements(name: str, point_lps: Point, unit: str | None) -> dict[str, float]:
    return {with_unit(f"{name}_{axis}", unit): float(value) for axis, value in zip("lps", point_lps, strict=True)}


def ellipsoid_measurements(ellipsoid: Ellipsoid, unit: str | None) -> dict[str, float]:
    """The fit's size, under names that cannot be taken for the mask's."""
    radii = {with_unit(f"ellipsoid_radius_{n}", unit): float(radius) for n, radius in enumerate(ellipsoid.radii, 1)}
    return radii | {with_unit("ellipsoid_volume", unit, 3): ellipsoid.volume}


def quantile(values: Floats, share: float) -> float:
    """The nearest-rank quantile, at a tenth of the overhead of numpy's."""
    rank = int(share * (values.size - 1))
    ranked = values.flatten()
    ranked.partition(rank)
    return float(ranked[rank])


def median_of(ordered: Floats) -> float:
    """Of sorted values; NaN if there are none."""
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2 if len(ordered) else math.nan
