"""Following rays through a patch.

A patch comes as its values, the place of its first sample and its pitch. Rays leave ``center_mm`` along the rows of
``spokes_mm``, and distances along them are multiples of those.
"""

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.numerics.interpolation import interpolate
from meanshiftseg.numerics.statistics import at_rank
from meanshiftseg.runtime.jit import exact_kernel

_RAY_START = 0.25
_RAY_STEP = 0.07
_RAY_STEPS = 25


@exact_kernel
def _in_samples(origin_mm: Floats, pitch_mm: float, center_mm: Floats, spokes_mm: Floats) -> tuple[Floats, Floats]:
    """The centre and the spokes as indices of the patch, with a row for each axis."""
    center = np.empty(3, np.float32)
    spokes = np.empty((3, len(spokes_mm)), np.float32)
    for axis in range(3):
        center[axis] = (center_mm[axis] - origin_mm[axis]) / pitch_mm
        for n in range(len(spokes_mm)):
            spokes[axis, n] = spokes_mm[n, axis] * (1 / pitch_mm)
    return center, spokes


@exact_kernel
def _sample(values: Floats, center: Floats, spokes: Floats, count: int, distance: float, found: Floats) -> None:
    points = np.empty((3, count), np.float32)
    for axis in range(3):
        for n in range(count):
            points[axis, n] = center[axis] + np.float32(distance) * spokes[axis, n]
    interpolate(values, points, found[:count], is_extended=True)


@exact_kernel
def profiles(
    values: Floats, origin_mm: Floats, pitch_mm: float, center_mm: Floats, spokes_mm: Floats, distances: Floats
) -> Floats:
    """A row for each distance, and a column for each ray."""
    center, spokes = _in_samples(origin_mm, pitch_mm, center_mm, spokes_mm)
    found = np.empty((len(distances), len(spokes_mm)), np.float32)
    for m in range(len(distances)):
        _sample(values, center, spokes, len(spokes_mm), distances[m], found[m])
    return found


@exact_kernel
def _quantile(values: Floats, share: float) -> float:
    return at_rank(values, int(share * (len(values) - 1)))


@exact_kernel
def lung_and_nodule_levels(samples: Floats, lung_share: float) -> tuple[float, float]:
    """From seven ``profiles``: two inside, two where a cavity has its wall, and three outside."""
    count = samples.shape[1]
    outside, densest = np.empty(count, np.float32), np.empty(count, np.float32)
    for n in range(count):
        outside[n] = samples[4, n] + samples[5, n] + samples[6, n]
        densest[n] = max(samples[1, n], samples[2, n], samples[3, n])  # the innermost may be a core
    inside = samples.reshape(-1)[: 2 * count]
    return _quantile(outside, lung_share) / 3, max(_quantile(inside, 0.45), _quantile(densest, 0.5))


@exact_kernel
def _falls(values: Floats, center: Floats, spokes: Floats, level: float, gap: float) -> Floats:
    """Where each ray falls through ``level``, or 0. Once many have ended, those that go on close ranks."""
    count = spokes.shape[1]
    going, rays = spokes.copy(), np.arange(count)
    ends, debts, previous = np.zeros(count), np.zeros(count), np.full(count, -np.inf)
    found, falls = np.empty(count, np.float32), np.empty(count)
    for step in range(_RAY_STEPS):
        distance = _RAY_START + step * _RAY_STEP
        _sample(values, center, going, count, distance, found)
        ended = 0
        for n in range(count):
            depth = level - found[n]
            has_fallen = (ends[n] == 0) & (previous[n] >= level) & (depth > 0)
            end = distance - _RAY_STEP * depth / (previous[n] - found[n]) if has_fallen else ends[n]
            debt = debts[n] + depth * _RAY_STEP if (end > 0) & (debts[n] <= gap) else debts[n]
            ends[n], debts[n], previous[n] = end if debt > 0 else 0.0, debt if debt > 0 else 0.0, found[n]
            ended += debt > gap
        if 4 * ended > count or step == _RAY_STEPS - 1:
            kept = np.uint64(0)
            for n in range(count):
                falls[rays[n]] = ends[n]
                rays[kept], ends[kept], debts[kept], previous[kept] = rays[n], ends[n], debts[n], previous[n]
                going[0, kept], going[1, kept], going[2, kept] = going[0, n], going[1, n], going[2, n]
                kept += np.uint64(debts[n] <= gap)
            count = np.int64(kept)
        if not count:
            break
    return falls


@exact_kernel
def find_edges(
    values: Floats, origin_mm: Floats, pitch_mm: float, center_mm: Floats, spokes_mm: Floats, level: float, gap: float
) -> tuple[Floats, Floats]:
    """Where each ray falls through ``level`` (0 for nowhere), and the downhill direction there, with a row per axis.

    A dip does not count if the ray makes up for it before the area under ``level`` reaches ``gap``.
    """
    center, spokes = _in_samples(origin_mm, pitch_mm, center_mm, spokes_mm)
    ends = _falls(values, center, spokes, level, gap)
    count = len(ends)
    downhill = np.zeros((3, count), np.float32)
    points, found = np.empty((3, count), np.float32), np.empty(count, np.float32)
    for moved in range(3):
        for side in (np.float32(-1), np.float32(1)):
            for axis in range(3):
                start = center[axis] + (side if axis == moved else np.float32(0))
                for n in range(count):
                    points[axis, n] = start + np.float32(ends[n]) * spokes[axis, n]
            interpolate(values, points, found, is_extended=True)
            for n in range(count):
                downhill[moved, n] -= side * found[n]
    return ends, downhill
