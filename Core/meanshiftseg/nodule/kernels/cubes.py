"""Resampling and filtering a cube of the CT."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.numerics.filters import Taps, filtered, transpose
from meanshiftseg.runtime.jit import exact_kernel

Span = tuple[int, int, int]
"""The start, stop and stride of a slice."""
_LINES = ((0, 0), (1, 0), (-1, 0), (1, -1), (1, 1))
"""Steps along j and i, for one along k. With the axes rotated they give all 13 lines; the last one stays the same."""


@exact_kernel
def covering(low_mm: float, high_mm: float, spacing_mm: float, length: int) -> tuple[int, int]:
    """Along one axis, the start and stop of the voxels that cover a range; the nearest one where it is outside."""
    return min(max(int(low_mm / spacing_mm), 0), length - 1), min(max(int(high_mm / spacing_mm) + 2, 1), length)


@exact_kernel
def _placement_along(
    center_mm: float, spacing_mm: float, length: int, pitch_mm: float, size: int
) -> tuple[Span, float, float]:
    origin_mm = center_mm - (size - 1) / 2 * pitch_mm
    start, stop = covering(origin_mm - pitch_mm, origin_mm + size * pitch_mm, spacing_mm, length)
    # About two voxels per sample are enough. Counting from the centre picks the same ones in any crop.
    stride = max(round(pitch_mm / 2 / spacing_mm), 1)
    start = min(start + (round(center_mm / spacing_mm) - start) % stride, stop - 1)
    return (start, stop, stride), (origin_mm / spacing_mm - start) / stride, pitch_mm / spacing_mm / stride


@exact_kernel
def placement(
    center_mm: Floats, spacing_mm: Floats, shape: tuple[int, ...], pitch_mm: float, size: int
) -> tuple[tuple[Span, ...], tuple[float, ...], tuple[float, ...]]:
    """For each axis: the voxels to read for a cube, and where among those its first sample and each next one lie."""
    k = _placement_along(center_mm[0], spacing_mm[0], shape[0], pitch_mm, size)
    j = _placement_along(center_mm[1], spacing_mm[1], shape[1], pitch_mm, size)
    i = _placement_along(center_mm[2], spacing_mm[2], shape[2], pitch_mm, size)
    return (k[0], j[0], i[0]), (k[1], j[1], i[1]), (k[2], j[2], i[2])


@exact_kernel
def clip_and_count_missing(values: Floats, least_real: float, floor: float, ceiling: float) -> int:
    """Clip flat ``values`` in place, and count those that were not finite and above ``least_real``."""
    least, low, high = np.float32(least_real), np.float32(floor), np.float32(ceiling)
    real = np.int32(0)
    for n in range(len(values)):
        value = values[n]
        real += np.int32((value > least) & (value < np.float32(np.inf)))
        value = value if value > low else low
        values[n] = value if value < high else high
    return len(values) - int(real)


@exact_kernel
def _tent(length: int, first: float, step: float, size: int) -> Taps:
    """For samples at ``first + n * step``. The end values go on outside."""
    reach = max(step, 1.0)
    rows = np.empty((size, math.ceil(2 * reach)), np.int64)
    weights = np.empty(rows.shape, np.float32)
    for n in range(size):
        center = first + n * step
        start = math.floor(center - reach) + 1
        total = 0.0
        for tap in range(rows.shape[1]):
            rows[n, tap] = min(max(start + tap, 0), length - 1)
            weights[n, tap] = max(reach - abs(start + tap - center), 0)
            total += weights[n, tap]
        for tap in range(rows.shape[1]):
            weights[n, tap] /= total
    return rows, weights


@exact_kernel
def resample(values: Floats, firsts: tuple[float, ...], steps: tuple[float, ...], size: int) -> Floats:
    """``size`` samples along each axis, at ``first + n * step``."""
    return filtered(
        values,
        _tent(values.shape[0], firsts[0], steps[0], size),
        _tent(values.shape[1], firsts[1], steps[1], size),
        _tent(values.shape[2], firsts[2], steps[2], size),
    )


@exact_kernel
def _darkest_so_far(padded: Floats, stride: int, darkest: Floats) -> None:
    """For each sample, the darkest that its line has met since the border. ``stride`` is one signed step."""
    size, run = len(padded), abs(stride)
    first = 0 if stride > 0 else size - run
    for n in range(first, first + run):
        darkest[n] = padded[n]
    for done in range(run, size, run):
        count = min(run, size - done)
        start = done if stride > 0 else size - done - count
        own, target = padded[start : start + count], darkest[start : start + count]
        before = darkest[start - stride : start - stride + count]
        for n in range(count):
            target[n] = before[n] if (before[n] < own[n]) & (own[n] < np.float32(np.inf)) else own[n]


@exact_kernel
def height_above_enclosure(values: Floats, floor: float) -> Floats:
    """How far each sample stands above the darkest value that a straight line through it meets on both of its sides.

    Values are first raised to ``floor``. Each axis comes first in turn, so that a whole plane takes each step at once.
    """
    side = len(values) + 2
    padded = np.full(side**3, np.inf, np.float32)
    inner = padded.reshape(side, side, side)
    for k in range(side - 2):
        for j in range(side - 2):
            for i in range(side - 2):
                inner[k + 1, j + 1, i + 1] = max(values[k, j, i], np.float32(floor))
    turned, level = padded, padded.copy()
    behind, ahead = np.empty_like(padded), np.empty_like(padded)
    for turn in range(3):
        for line in range(len(_LINES) - (turn > 0)):
            stride = (side + _LINES[line][0]) * side + _LINES[line][1]
            _darkest_so_far(turned, stride, behind)
            _darkest_so_far(turned, -stride, ahead)
            # This equals min(level, max(behind, ahead)), which would compile to a slow masked store.
            for n in range(len(level)):
                level[n] = max(min(level[n], behind[n]), min(level[n], ahead[n]))
        level = _first_axis_last(level, side)
        turned = _first_axis_last(turned, side) if turn < 2 else turned
    heights = np.empty_like(values)
    levels = level.reshape(side, side, side)
    for k in range(side - 2):
        for j in range(side - 2):
            for i in range(side - 2):
                heights[k, j, i] = inner[k + 1, j + 1, i + 1] - levels[k + 1, j + 1, i + 1]
    return heights


@exact_kernel
def _first_axis_last(cube: Floats, side: int) -> Floats:
    turned = np.empty_like(cube)
    transpose(cube.reshape(side, -1), turned.reshape(-1, side))
    return turned
