"""Trilinear samples at scattered points."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.runtime.jit import exact_kernel

_ZERO = np.float32(0)
_index = np.uint64  # unsigned, so that numba adds no test for negative indices


@exact_kernel
def interpolate(values: Floats, points: Floats, samples: Floats, is_extended: bool) -> None:
    """Fill ``samples`` from as many columns (k, j, i) of ``points``. A single plane holds for every k.

    Outside the array they are NaN, unless its border ``is_extended``. Only fetching the values goes one point at a
    time, so that is a loop of its own, and takes two neighbours at once.
    """
    count = len(samples)
    corners = np.zeros(count, np.uint32)
    fractions = np.empty((3, count), np.float32)
    for axis in range(3):
        length = values.shape[axis]
        last, last_corner = np.float32(length - 1), np.float32(max(length - 2, 0))
        is_bounded = not is_extended and (axis > 0 or length > 1)
        for n in range(count):
            place = points[axis, n] if points[axis, n] > _ZERO else _ZERO
            place = place if place < last else last
            corner = np.int32(place if place < last_corner else last_corner)
            corners[n] = corners[n] * np.uint32(length) + np.uint32(corner)
            is_outside = is_bounded & (place != points[axis, n])
            fractions[axis, n] = np.float32(np.nan) if is_outside else place - np.float32(corner)
    around = _around(values, corners)
    for n in range(count):
        dk, dj, di = fractions[0, n], fractions[1, n], fractions[2, n]
        a = around[0, 2 * n] + di * (around[0, 2 * n + 1] - around[0, 2 * n])
        b = around[1, 2 * n] + di * (around[1, 2 * n + 1] - around[1, 2 * n])
        c = around[2, 2 * n] + di * (around[2, 2 * n + 1] - around[2, 2 * n])
        d = around[3, 2 * n] + di * (around[3, 2 * n + 1] - around[3, 2 * n])
        near, far = a + dj * (b - a), c + dj * (d - c)
        samples[n] = near + dk * (far - near)


@exact_kernel
def _around(values: Floats, corners: Array) -> Floats:
    """For each of the four rows around the corners, which are flat indices: each one's value, then that after it."""
    planes, rows, columns = values.shape
    flat = values.reshape(-1)
    if columns > 1:
        pairs = as_strided(flat[:2].view(np.int64), (len(flat) - 1,), (flat.itemsize,))
    else:  # a value is its own neighbour
        twice = np.empty(2 * len(flat), np.float32)
        for n in range(len(twice)):
            twice[n] = flat[n // 2]
        pairs = twice.view(np.int64)
    row, plane = _index(columns * (rows > 1)), _index(rows * columns * (planes > 1))
    around = np.empty((4, len(corners)), np.int64)
    for n in range(len(corners)):
        at = _index(corners[n])
        around[0, n], around[1, n] = pairs[at], pairs[at + row]
        around[2, n], around[3, n] = pairs[at + plane], pairs[at + plane + row]
    return around.view(np.float32)
