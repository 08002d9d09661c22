"""From an outline to a mask on the scan's own voxels."""

import numpy as np

from meanshiftseg.geometry.arrays import Array, Bools, Floats
from meanshiftseg.numerics.filters import blurred_in_planes
from meanshiftseg.runtime.jit import exact_kernel


@exact_kernel
def locate_voxels(
    shape: tuple[int, ...], spacing: Floats, offset: Floats, to_frame: Floats, ray_table: Array, radii: Floats
) -> tuple[Array, Floats]:
    """For each voxel, the nearest ray and the distance in mm past its radius.

    Voxel (k, j, i) lies ``offset + spacing * (k, j, i)`` mm from the rays' centre.
    """
    area = shape[1] * shape[2]
    rays, excess = np.empty((shape[0], area), np.uint16), np.empty((shape[0], area), np.float32)
    js, is_ = np.empty(area, np.float32), np.empty(area, np.float32)
    for n in range(area):
        js[n], is_[n] = offset[1] + spacing[1] * (n // shape[2]), offset[2] + spacing[2] * (n % shape[2]) + 1e-6
    to, table = to_frame.astype(np.float32), ray_table.reshape(-1)
    side, half, middle = np.int32(len(ray_table)), np.float32((len(ray_table) - 1) / 2), np.float32(len(ray_table) / 2)
    cells, inverse_lengths, lengths_mm = np.empty(area, np.uint32), np.empty_like(js), np.empty_like(js)
    ka, ja, ia = to[0]
    kb, jb, ib = to[1]
    kc, jc, ic = to[2]
    for plane in range(shape[0]):
        k = np.float32(offset[0] + spacing[0] * plane)
        for n in range(area):
            j, i = js[n], is_[n]
            a, b, c = ka * k + ja * j + ia * i, kb * k + jb * j + ib * i, kc * k + jc * j + ic * i
            inverse_lengths[n] = np.float32(1) / np.sqrt(a * a + b * b + c * c + np.float32(1e-20))
            lengths_mm[n] = np.sqrt(k * k + j * j + i * i)
            scale = half * inverse_lengths[n]
            row = np.int32(a * scale + middle) * side + np.int32(b * scale + middle)
            cells[n] = row * side + np.int32(c * scale + middle)
        for n in range(area):
            rays[plane, n] = ray = table[cells[n]]
            excess[plane, n] = lengths_mm[n] * (1 - radii[ray] * inverse_lengths[n])
    return rays.reshape(shape), excess.reshape(shape)


@exact_kernel
def smoothed_fill(values: Floats, empty: float, full: float, sigma_j: float, sigma_i: float) -> Floats:
    """How full each voxel is, from 0 at ``empty`` to at most 1, after smoothing within its slice."""
    flat = values.reshape(-1)
    fill = np.empty(len(flat), np.float32)
    for n in range(len(flat)):
        fill[n] = (min(flat[n], full) - empty) * (1 / (full - empty))
    return blurred_in_planes(fill.reshape(values.shape), sigma_j, sigma_i)


@exact_kernel
def voxels_inside(fill: Floats, rays: Array, excess: Floats, needed: Floats, rise: float, core: Floats) -> Bools:
    """Those that are fuller than their ray needs, and by ``rise`` more for each mm outside; or deeper than its core."""
    inside = np.empty(fill.size, np.bool_)
    fills, own_rays, excesses = fill.reshape(-1), rays.reshape(-1), excess.reshape(-1)
    for n in range(len(inside)):
        ray = own_rays[n]
        inside[n] = (fills[n] > needed[ray] + rise * max(excesses[n], 0)) | (excesses[n] < core[ray])
    return inside.reshape(fill.shape)


@exact_kernel
def largest_piece(mask: Bools) -> tuple[Bools, tuple[int, int, int]]:
    """The largest set of voxels that share faces, on its bounding box, and where that begins. It may be empty."""
    row, plane = mask.shape[2] + 1, (mask.shape[1] + 1) * (mask.shape[2] + 1)
    unseen = np.zeros((mask.shape[0] + 2) * plane, np.bool_)  # with a gap after each row, and around each plane
    for k in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            for i in range(mask.shape[2]):
                unseen[np.uint64((k + 1) * plane + j * row + i)] = mask[k, j, i]
    order = np.empty(mask.size + 1, np.uint32)
    count = best_start = best_stop = 0
    for seed in range(len(unseen)):
        if not unseen[seed]:
            continue
        start = visited = count
        order[count], unseen[seed], count = seed, False, count + 1
        while visited < count:
            for step in (1, -1, row, -row, plane, -plane):
                beside = np.uint64(np.int64(order[np.uint64(visited)]) + step)
                order[np.uint64(count)] = beside
                count += unseen[beside]
                unseen[beside] = False
            visited += 1
        if count - start > best_stop - best_start:
            best_start, best_stop = start, count
    return _as_mask(order[best_start:best_stop], np.uint32(row), np.uint32(plane))


@exact_kernel
def _as_mask(places: Array, row: np.uint32, plane: np.uint32) -> tuple[Bools, tuple[int, int, int]]:
    if not len(places):
        return np.zeros((1, 1, 1), np.bool_), (0, 0, 0)
    indices = np.empty((3, len(places)), np.int64)
    for n, place in enumerate(places):
        indices[0, n], indices[1, n], indices[2, n] = place // plane - 1, place % plane // row, place % plane % row
    first = (indices[0].min(), indices[1].min(), indices[2].min())
    mask = np.zeros(
        (indices[0].max() + 1 - first[0], indices[1].max() + 1 - first[1], indices[2].max() + 1 - first[2]), np.bool_
    )
    for n in range(len(places)):
        mask[indices[0, n] - first[0], indices[1, n] - first[1], indices[2, n] - first[2]] = True
    return mask, first
