"""The nodule pipeline's hot loops. Images are C-ordered float32, and points are in their voxel indices."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.runtime.jit import kernel


@kernel
def resample_axis(source: Floats, first: float, step: float, width: float, target: Floats) -> None:
    """Add the middle axis, tent-filtered at ``first + n * step``, to ``target``. The end samples go on outside."""
    length = source.shape[1]
    for n in range(target.shape[1]):
        center = first + n * step
        start = math.floor(center - width) + 1
        stop = math.ceil(center + width)
        total = 0.0
        for tap in range(start, stop):
            total += width - abs(tap - center)
        for tap in range(start, stop):
            weight = np.float32((width - abs(tap - center)) / total)
            index = np.uint64(min(max(tap, 0), length - 1))
            if source.shape[2] == 1:
                for outer in range(source.shape[0]):
                    target[outer, n, 0] += weight * source[outer, index, 0]
                continue
            for outer in range(source.shape[0]):
                for inner in range(source.shape[2]):
                    target[outer, n, inner] += weight * source[outer, index, inner]


@kernel
def lower_to_enclosing_level(padded: Floats, strides: Array, level: Floats) -> None:
    """Lower ``level`` to the darkest value that a straight line through each voxel meets on both of its sides.

    The arrays are flat, ``padded`` with a border of infinity, and each stride is one step along a line.
    """
    size = len(padded)
    behind = np.empty(size, np.float32)
    ahead = np.empty(size, np.float32)
    for stride in strides:
        for n in range(size):
            behind[n] = ahead[n] = padded[n]
        for n in range(np.uint64(size - stride)):
            forward = n + np.uint64(stride)
            backward = np.uint64(size - 1 - stride) - n
            if padded[forward] < np.inf:
                behind[forward] = min(padded[forward], behind[n])
            if padded[backward] < np.inf:
                ahead[backward] = min(padded[backward], ahead[backward + np.uint64(stride)])
        for n in range(size):
            level[n] = min(level[n], max(behind[n], ahead[n]))


@kernel
def _interpolate(values: Floats, k: float, j: float, i: float) -> float:
    k = min(max(k, 0.0), values.shape[0] - 1.001)
    j = min(max(j, 0.0), values.shape[1] - 1.001)
    i = min(max(i, 0.0), values.shape[2] - 1.001)
    k0 = np.uint64(int(k))
    j0 = np.uint64(int(j))
    i0 = np.uint64(int(i))
    one = np.uint64(1)
    dk, dj, di = k - int(k), j - int(j), i - int(i)
    total = 0.0
    for plane, plane_weight in ((k0, 1 - dk), (k0 + one, dk)):
        near = values[plane, j0, i0] * (1 - di) + values[plane, j0, i0 + one] * di
        far = values[plane, j0 + one, i0] * (1 - di) + values[plane, j0 + one, i0 + one] * di
        total += plane_weight * (near + (far - near) * dj)
    return total


@kernel
def sample_rays(values: Floats, center: Floats, rays: Floats, distances: Floats, profiles: Floats) -> None:
    for n in range(len(rays)):
        for m, distance in enumerate(distances):
            k, j, i = (
                center[0] + distance * rays[n, 0],
                center[1] + distance * rays[n, 1],
                center[2] + distance * rays[n, 2],
            )
            profiles[n, m] = _interpolate(values, k, j, i)


@kernel
def find_edges(
    values: Floats,
    center: Floats,
    rays: Floats,
    start: float,
    step: float,
    stop: float,
    level: float,
    gap: float,
    edges: Floats,
) -> None:
    """Where each ray falls through ``level``: a row of the distance (0 for nowhere) and the downhill direction.

    A dip does not count if the ray makes up for it before the area under ``level`` reaches ``gap``.
    """
    for n in range(len(rays)):
        edge = 0.0
        debt = 0.0
        previous = -np.inf
        for m in range(int((stop - start) / step) + 1):
            distance = start + m * step
            k, j, i = (
                center[0] + distance * rays[n, 0],
                center[1] + distance * rays[n, 1],
                center[2] + distance * rays[n, 2],
            )
            value = _interpolate(values, k, j, i)
            if edge == 0 and previous >= level > value:
                edge = distance - step * (level - value) / (previous - value)
            if edge > 0:
                debt += (level - value) * step
                if debt > gap:
                    break
                if debt <= 0:
                    edge = debt = 0.0
            previous = value
        k, j, i = center[0] + edge * rays[n, 0], center[1] + edge * rays[n, 1], center[2] + edge * rays[n, 2]
        edges[n, 0] = edge
        edges[n, 1] = _interpolate(values, k - 1, j, i) - _interpolate(values, k + 1, j, i)
        edges[n, 2] = _interpolate(values, k, j - 1, i) - _interpolate(values, k, j + 1, i)
        edges[n, 3] = _interpolate(values, k, j, i - 1) - _interpolate(values, k, j, i + 1)


@kernel
def drop_spikes(radii: Floats, neighbours: Array, ratio: float, quorum: int, kept: Floats) -> None:
    """Keep the non-zero radii that have a quorum of non-zero neighbours and are within ``ratio`` of their median."""
    for n, radius in enumerate(radii):
        present = shorter = 0
        for m in neighbours[n]:
            present += radii[m] > 0
            shorter += (radii[m] > 0) & (radii[m] * ratio < radius)
        kept[n] = radius if present >= quorum and 2 * shorter <= present else 0


@kernel
def largest_projections(lengths: Floats, cosines: Floats, projections: Floats) -> None:
    """Raise each direction's entry to the longest projection on it of any ray."""
    for n, length in enumerate(lengths):
        for m in range(len(projections)):
            projection = length * cosines[n, m]
            projections[m] = projection if projection > projections[m] else projections[m]


@kernel
def locate_voxels(
    first: Floats,
    steps: Floats,
    spacing: Floats,
    offset: Floats,
    ray_table: Array,
    radii: Floats,
    rays: Array,
    excess: Floats,
) -> None:
    """For each voxel, the nearest ray and the distance in mm past its radius.

    Voxel (k, j, i) lies at ``first + steps · (k, j, i)`` in the rays' frame, and ``offset + spacing * (k, j, i)`` mm
    from their centre.
    """
    half = (len(ray_table) - 1) / 2
    for k in range(rays.shape[0]):
        for j in range(rays.shape[1]):
            for i in range(rays.shape[2]):
                a = first[0] + steps[0, 0] * k + steps[0, 1] * j + steps[0, 2] * i
                b = first[1] + steps[1, 0] * k + steps[1, 1] * j + steps[1, 2] * i
                c = first[2] + steps[2, 0] * k + steps[2, 1] * j + steps[2, 2] * i + 1e-9
                inverse = 1 / math.sqrt(a * a + b * b + c * c)
                scale = half * inverse
                ray = ray_table[
                    np.uint64(a * scale + half + 0.5),
                    np.uint64(b * scale + half + 0.5),
                    np.uint64(c * scale + half + 0.5),
                ]
                mm = math.sqrt(
                    (offset[0] + spacing[0] * k) ** 2
                    + (offset[1] + spacing[1] * j) ** 2
                    + (offset[2] + spacing[2] * i) ** 2
                )
                rays[k, j, i] = ray
                excess[k, j, i] = (mm + 1e-9) * (1 - radii[ray] * inverse)
