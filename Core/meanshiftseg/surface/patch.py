"""The small working copy of the image around one object. Its size does not depend on the image's or the object's."""

import numpy as np
from scipy import sparse, special

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume

_MAX_VOXELS_PER_CELL = 4  # along an axis; finer images are read with a stride
_KERNEL_REACH = 3.0


def cell_grid(image: Grid, around: Ellipsoid, reach: float, cell: float) -> Grid:
    """Cells of one size along the image's own axes, out to ``reach`` times the ellipsoid."""
    steps_lps = image.steps_lps / image.spacing_kji * cell
    in_cells = around.mapped(np.linalg.inv(steps_lps), 0)
    half = np.ceil(reach * np.sqrt(np.diag(in_cells.matrix)) - 1e-6).astype(int)
    return Grid(tuple((2 * half + 1).tolist()), around.center - steps_lps @ half, steps_lps)


def in_cells(ellipsoid_lps: Ellipsoid, cells: Grid) -> Ellipsoid:
    return ellipsoid_lps.mapped(cells.lps_to_kji, cells.to_kji(np.zeros(3)))


def read_under(image: Volume, cells: Grid) -> Volume:
    """A view of the voxels under ``cells``, thinned where a cell spans many."""
    first, last = image.grid.to_kji(cells.to_lps(np.outer((0, 1), np.subtract(cells.shape, 1))))
    starts = np.clip(np.floor(first), 0, np.subtract(image.grid.shape, 1)).astype(int)
    stops = np.clip(np.ceil(last) + 1, starts + 1, image.grid.shape).astype(int)
    strides = np.maximum(cells.spacing_kji / image.grid.spacing_kji // _MAX_VOXELS_PER_CELL, 1).astype(int)
    strides = np.minimum(strides, -(-(stops - starts) // 3))
    voxels = image.voxels[tuple(map(slice, starts, stops, strides))]
    return Volume(voxels, Grid(voxels.shape, image.grid.to_lps(starts), image.grid.steps_lps * strides))


def resample(source: Volume, cells: Grid, blur: float) -> Floats:
    """``source`` at the cells' centres, through a Gaussian of ``blur`` cells; NaN where it has no values."""
    first, ratios = source.grid.to_kji(cells.origin_lps), cells.spacing_kji / source.grid.spacing_kji
    weights = [
        _axis_weights(first[axis] + ratios[axis] * np.arange(count), blur * ratios[axis], source.grid.shape[axis])
        for axis, count in enumerate(cells.shape)
    ]
    missing = np.isnan(source.voxels)
    if not missing.any():
        return _filter(source.voxels, weights)
    support = _filter(~missing, weights)
    return _filter(np.where(missing, 0, source.voxels), weights) / np.where(support > 0.3, support, np.nan)


def _axis_weights(positions: Floats, sigma: float, length: int) -> sparse.csr_array:
    """Row n blurs the voxels, taken as boxes, around ``positions[n]``."""
    sigma = max(sigma, 0.4)  # coarse slices must not show as steps
    reach = int(np.ceil(_KERNEL_REACH * sigma + 0.5))
    voxels = np.round(positions).astype(int)[:, None] + np.arange(-reach, reach + 1)
    offsets = voxels - positions[:, None]
    weights = special.ndtr((offsets + 0.5) / sigma) - special.ndtr((offsets - 0.5) / sigma)
    weights /= weights.sum(axis=1, keepdims=True)
    weights[(positions < -0.5) | (positions > length - 0.5)] = np.nan
    rows = np.arange(0, weights.size + 1, weights.shape[1])
    entries = (weights.astype(np.float32).ravel(), voxels.clip(0, length - 1).ravel(), rows)
    return sparse.csr_array(entries, shape=(len(positions), length))


def _filter(values: Array, weights: list[sparse.csr_array]) -> Floats:
    for along_axis in weights:
        filtered = along_axis @ np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
        values = np.moveaxis(filtered.reshape(-1, *values.shape[1:]), 0, -1)
    return np.ascontiguousarray(values)
