"""What the samples on shells around an ellipsoid say. They come as (shell, ray), with objects bright."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.numerics.statistics import known_count, known_quantile, mean_and_deviation
from meanshiftseg.runtime.jit import exact_kernel

SHELLS = (0.5, 0.75, 0.85, 1.15, 1.25, 1.5)
"""Sizes relative to an ellipsoid's: two inside, two across the edge, two outside."""
_LONG_RATIO = 1.3
_NARROWEST_WAIST = 0.3
_HAZE_LEFT = (0.65, 0.75, 1.0)
"""How much of the widefield haze on each of the last three shells is left on the last."""


@exact_kernel
def levels(samples: Floats) -> Floats:
    """A row each of the level inside, the level outside, and how much the two vary, for many ellipsoids."""
    found = np.empty((4, len(samples)))
    for n in range(len(samples)):
        inner, outer = samples[n, :2].reshape(-1), samples[n, 4:].reshape(-1)
        found[0, n] = known_quantile(inner, 0.5)
        found[1, n] = known_quantile(outer, 0.25)
        found[2, n] = mean_and_deviation(inner)[1]
        found[3, n] = known_quantile(outer, 0.75) - found[1, n]
    return found


@exact_kernel
def falls(samples: Floats) -> Floats:
    """Of the fall across the edge, a row each: the share that is known, mean, deviation, median and upper third."""
    found = np.empty((5, len(samples)))
    fall = np.empty(samples.shape[2], np.float32)
    for n in range(len(samples)):
        for ray in range(len(fall)):
            fall[ray] = samples[n, 2, ray] - samples[n, 3, ray]
        found[0, n] = known_count(fall) / len(fall)
        found[1, n], found[2, n] = mean_and_deviation(fall)
        found[3, n] = known_quantile(fall, 0.5)
        found[4, n] = known_quantile(fall, 2 / 3)
    return found


@exact_kernel
def flaws(samples: Floats, rays: Floats, axes: Floats, radii: Floats, inside: Floats, outside: Floats) -> Floats:
    """A row each of a ``Blob``'s open share, haze and waist. ``rays`` is (ellipsoid, axis, ray)."""
    found = np.empty((3, len(samples)))
    for n in range(len(samples)):
        found[0, n] = _open_share(samples[n], inside[n] - (inside[n] - outside[n]) / 4)
        found[1, n] = _haze(samples[n], rays[n], inside[n])
        is_long = radii[n, 0] > _LONG_RATIO * radii[n, 2]
        found[2, n] = _waist(samples[n], rays[n], axes[n, 0], radii[n, 0]) if is_long else 1.0
    return found


@exact_kernel
def _open_share(samples: Floats, level: float) -> float:
    count = 0
    for ray in range(samples.shape[1]):
        count += (samples[2, ray] > level) & (samples[3, ray] > level) & (samples[4, ray] > level)
    return count / len(samples[0])


@exact_kernel
def _haze(samples: Floats, rays: Floats, inside: float) -> float:
    """Where a stack ends close above and below, a nearer shell stands in for the outermost."""
    count = samples.shape[1]
    upness, chosen = np.empty(count), np.empty(count, np.float32)
    for ray in range(count):
        upness[ray] = abs(rays[0, ray]) / math.sqrt(rays[0, ray] ** 2 + rays[1, ray] ** 2 + rays[2, ray] ** 2)
        chosen[ray] = samples[5, ray] if upness[ray] < 0.35 else np.nan
    beside = known_quantile(chosen, 0.25)
    for ray in range(count):
        chosen[ray] = np.nan
        for shell, left in enumerate(_HAZE_LEFT):
            if upness[ray] > 0.75 and not math.isnan(samples[3 + shell, ray]):
                chosen[ray] = (samples[3 + shell, ray] - beside) * left
    haze = known_quantile(chosen, 0.25) / (inside - beside)
    return haze if haze > 0 else 0.0


@exact_kernel
def _waist(samples: Floats, rays: Floats, axis: Floats, radius: float) -> float:
    count = samples.shape[1]
    at_middle, near_ends = np.empty(count, np.float32), np.empty(count, np.float32)
    for ray in range(count):
        edge = samples[2, ray] - samples[3, ray] - (samples[0, ray] - samples[5, ray]) / 4  # little on an even slope
        along = abs(axis[0] * rays[0, ray] + axis[1] * rays[1, ray] + axis[2] * rays[2, ray]) / radius
        at_middle[ray] = edge if along < 0.2 else np.nan
        near_ends[ray] = edge if 0.35 < along < 0.7 else np.nan
    ratio = mean_and_deviation(at_middle)[0] / mean_and_deviation(near_ends)[0]
    return max(ratio, _NARROWEST_WAIST) if math.isfinite(ratio) else 1.0


@exact_kernel
def medians(samples: Floats) -> Floats:
    """Of each shell of many ellipsoids."""
    found = np.empty(samples.shape[:2], np.float32)
    for n in range(len(samples)):
        for shell in range(samples.shape[1]):
            found[n, shell] = known_quantile(samples[n, shell], 0.5)
    return found


@exact_kernel
def plateau_reaches(samples: Floats) -> Floats:
    """For many balls, how many shells each ray passes before it has fallen halfway to the usual lowest level."""
    count, shells, rays = samples.shape
    reaches = np.zeros((count, rays))
    lowest, is_going = np.empty(rays, np.float32), np.empty(rays, np.bool_)
    for n in range(count):
        for ray in range(rays):
            lowest[ray], is_going[ray] = samples[n, 0, ray], True
        for shell in range(shells):
            for ray in range(rays):
                is_going[ray] &= not math.isnan(samples[n, shell, ray])
                lowest[ray] = min(lowest[ray], samples[n, shell, ray]) if is_going[ray] else lowest[ray]
        halfway = (known_quantile(samples[n, 0], 0.5) + known_quantile(lowest, 0.5)) / 2
        for shell in range(shells):
            for ray in range(rays):
                reaches[n, ray] += (reaches[n, ray] == shell) & (samples[n, shell, ray] > halfway)
    return reaches
