"""Filtering and resampling an image, one axis after the other."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.runtime.jit import exact_kernel

Taps = tuple[Array, Floats]
"""Along one axis, with a row for each new sample: the indices of the old samples that make it up, and their weights."""

_LINES_AT_ONCE = 256  # so that they stay in the cache


@exact_kernel
def filtered(values: Floats, along_k: Taps, along_j: Taps, along_i: Taps) -> Floats:
    """The work within planes is the slower, so it is done on the old planes or the new, whichever are fewer."""
    planes = len(values)
    if len(along_k[0]) <= planes:
        return _plane_by_plane(values, along_k, along_j, along_i)
    as_they_are = (np.arange(planes).reshape(planes, 1), np.ones((planes, 1), np.float32))
    old = _plane_by_plane(values, as_they_are, along_j, along_i)
    result = np.empty((len(along_k[0]), old.shape[1], old.shape[2]), np.float32)
    _mix_rows(old.reshape(planes, -1), along_k, result.reshape(len(result), -1))
    return result


@exact_kernel
def blurred_in_planes(values: Floats, sigma_j: float, sigma_i: float) -> Floats:
    planes, rows, columns = values.shape
    return filtered(values, _gaussian(planes, np.float64(0)), _gaussian(rows, sigma_j), _gaussian(columns, sigma_i))


@exact_kernel
def _gaussian(length: int, sigma: float) -> Taps:
    """To three widths, and mirrored at the ends."""
    reach = int(3 * sigma + 0.5)
    bell = np.empty(2 * reach + 1)
    total = 0.0
    for tap in range(len(bell)):
        bell[tap] = math.exp(-0.5 * ((tap - reach) / sigma) ** 2) if reach else 1.0
        total += bell[tap]
    rows = np.empty((length, len(bell)), np.int64)
    weights = np.empty(rows.shape, np.float32)
    for n in range(length):
        for tap in range(len(bell)):
            row = (n + tap - reach) % (2 * length)
            rows[n, tap] = min(row, 2 * length - 1 - row)
            weights[n, tap] = bell[tap] / total
    return rows, weights


@exact_kernel
def _plane_by_plane(values: Floats, along_k: Taps, along_j: Taps, along_i: Taps) -> Floats:
    planes, rows, columns = values.shape
    shape = (len(along_k[0]), len(along_j[0]), len(along_i[0]))
    plane = np.empty((1, rows * columns), np.float32)
    lines = np.empty((shape[0], shape[1], columns), np.float32)
    for k in range(shape[0]):
        _mix_rows(values.reshape(planes, -1), (along_k[0][k : k + 1], along_k[1][k : k + 1]), plane)
        _mix_rows(plane.reshape(rows, columns), along_j, lines[k])
    # Only rows can be mixed many values at a time, so the last axis is turned into rows and back.
    result = np.empty((shape[0] * shape[1], shape[2]), np.float32)
    for first in range(0, len(result), _LINES_AT_ONCE):
        some = lines.reshape(-1, columns)[first : first + _LINES_AT_ONCE]
        turned = np.empty((columns, len(some)), np.float32)
        mixed = np.empty((shape[2], len(some)), np.float32)
        transpose(some, turned)
        _mix_rows(turned, along_i, mixed)
        transpose(mixed, result[first : first + _LINES_AT_ONCE])
    return result.reshape(shape)


@exact_kernel
def _mix_rows(source: Floats, taps: Taps, target: Floats) -> None:
    rows, weights = taps
    for n in range(len(target)):
        for at in range(target.shape[1]):
            target[n, at] = 0
        for tap in range(rows.shape[1]):
            row, weight = np.uint64(rows[n, tap]), weights[n, tap]
            for at in range(target.shape[1]):
                target[n, at] += weight * source[row, at]


@exact_kernel
def transpose(source: Floats, target: Floats) -> None:
    for row in range(len(target)):
        for column in range(target.shape[1]):
            target[row, column] = source[column, row]
