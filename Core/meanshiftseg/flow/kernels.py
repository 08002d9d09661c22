"""The two sweeps over a vector field.

A field is three flat float32 rows, one per component, in which a margin of NaN surrounds the voxels. Each neighbour
is then a fixed offset away and no loop needs a boundary case. Indices are unsigned, since the wrap-around of
negative ones would keep the loops from vectorising.
"""

import numpy as np

from meanshiftseg.geometry.arrays import Array, Bools, Floats
from meanshiftseg.runtime.jit import exact_kernel, kernel

NEIGHBOURS_PER_PASS = 8
LINE = 16
"""Values per cache line. The sweeps make many loads, and those that straddle two lines are slower."""
NEGLIGIBLE = np.float32(1e-12)
"""Smaller components become zero, before they decay into denormals, which are slow."""

_BLOCK = 512  # voxels whose sums stay in the first-level cache
_WAVE = 8 * _BLOCK
_ZERO = np.float32(0)
_ONE = np.float32(1)
_index = np.uint64


@exact_kernel
def slopes(values: Floats, spacing: Floats) -> Floats:
    """``np.gradient`` of a 3D array, several times as fast. Along an axis of length one it is zero."""
    planes, rows, columns = values.shape
    gradient = np.empty((3, planes, rows, columns), np.float32)
    per_column = np.float32(1 / spacing[2])
    for k in range(planes):
        below, above = max(k - 1, 0), min(k + 1, planes - 1)
        per_k = np.float32(1 / (spacing[0] * max(above - below, 1)))
        for j in range(rows):
            before, after = max(j - 1, 0), min(j + 1, rows - 1)
            per_j = np.float32(1 / (spacing[1] * max(after - before, 1)))
            for i in range(columns):
                gradient[0, k, j, i] = (values[above, j, i] - values[below, j, i]) * per_k
                gradient[1, k, j, i] = (values[k, after, i] - values[k, before, i]) * per_j
            line, along = values[k, j], gradient[2, k, j]
            for i in range(columns - 2):
                along[i + 1] = (line[i + 2] - line[i]) * per_column / np.float32(2)
            along[0] = (line[min(1, columns - 1)] - line[0]) * per_column
            along[-1] = (line[-1] - line[max(columns - 2, 0)]) * per_column
    return gradient


@kernel
def _rise(values: Floats, at: int, offset: int) -> np.float32:
    """The step to a neighbour; nothing flows through the margin."""
    rise = values[_index(at + offset)] - values[_index(at)]
    return rise if rise == rise else _ZERO


@kernel
def _diffuse(
    source: Floats, target: Floats, start: int, stop: int, kept: Floats, pull: Floats, strides: Array, rates: Floats
) -> None:
    """One explicit step of equation 2: target = kept · source + pull + the Laplacian weighted by ``rates``."""
    plane = strides[0]
    row = strides[1]
    rate_k, rate_j, rate_i = rates[0], rates[1], rates[2]
    for component in range(len(source)):
        old = source[component]
        new = target[component]
        towards = pull[component]
        for at in range(start, stop):
            value = (
                kept[_index(at)] * old[_index(at)]
                + towards[_index(at)]
                + rate_k * (_rise(old, at, -plane) + _rise(old, at, plane))
                + rate_j * (_rise(old, at, -row) + _rise(old, at, row))
                + rate_i * (_rise(old, at, -1) + _rise(old, at, 1))
            )
            new[_index(at)] = _ZERO if abs(value) < NEGLIGIBLE else value


@kernel
def _shift(source: Floats, target: Floats, start: int, stop: int, offsets: Array, range_squared: np.float32) -> None:
    """Equation 8: each vector becomes the mean of those among its neighbours that are within range of it.

    ``offsets`` leaves out the voxel itself, and is filled with zeros to one or more times ``NEIGHBOURS_PER_PASS``.
    """
    u, v, w = source[0], source[1], source[2]
    memory = np.empty(4 * _BLOCK + LINE, np.float32)
    sums = memory[LINE - np.int64(memory.ctypes.data) // 4 % LINE :]
    limit = np.nextafter(range_squared, np.float32(np.inf))  # since < compiles to faster code than <= does
    own_count = _ONE
    for offset in offsets:
        own_count -= np.float32(offset == 0)
    for first in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - first)
        for group in range(0, len(offsets), NEIGHBOURS_PER_PASS):
            some = offsets[group:]
            starts = (some[0], some[1], some[2], some[3], some[4], some[5], some[6], some[7])  # a tuple unrolls
            for n in range(count):
                at = _index(first + n)
                sum_u = sums[_index(n)] if group else _ZERO
                sum_v = sums[_index(n + _BLOCK)] if group else _ZERO
                sum_w = sums[_index(n + 2 * _BLOCK)] if group else _ZERO
                members = sums[_index(n + 3 * _BLOCK)] if group else own_count
                for offset in starts:
                    other = _index(first + n + offset)
                    du, dv, dw = u[other] - u[at], v[other] - v[at], w[other] - w[at]
                    if du * du + dv * dv + dw * dw < limit:  # never true in the margin
                        sum_u = sum_u + du
                        sum_v = sum_v + dv
                        sum_w = sum_w + dw
                        members = members + _ONE
                if group + NEIGHBOURS_PER_PASS < len(offsets):
                    sums[_index(n)] = sum_u
                    sums[_index(n + _BLOCK)] = sum_v
                    sums[_index(n + 2 * _BLOCK)] = sum_w
                    sums[_index(n + 3 * _BLOCK)] = members
                else:
                    target[0, at] = u[at] + sum_u / members
                    target[1, at] = v[at] + sum_v / members
                    target[2, at] = w[at] + sum_w / members


@kernel
def advance(
    first_buffer: Floats,
    second_buffer: Floats,
    bounds: Array,
    is_shift: Bools,
    reach: int,
    diffusion: tuple[Floats, Floats, Array, Floats],
    window: tuple[Array, np.float32],
) -> None:
    """Several sweeps, to and fro between the buffers; sweep n covers ``bounds[n]`` and reads ``reach`` further.

    They move through the field together, each ``reach`` behind the one before, so that it is fetched only once.
    """
    for front in range(bounds[0, 0], max(bounds[0, 1], bounds[-1, 1]) + len(bounds) * reach, _WAVE):
        source = first_buffer
        target = second_buffer
        for n in range(len(bounds)):
            start = max(front - n * reach, bounds[n, 0])
            stop = min(front + _WAVE - n * reach, bounds[n, 1])
            if is_shift[n]:
                _shift(source, target, start, stop, *window)
            else:
                _diffuse(source, target, start, stop, *diffusion)
            source, target = target, source
