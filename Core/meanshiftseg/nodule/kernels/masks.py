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
