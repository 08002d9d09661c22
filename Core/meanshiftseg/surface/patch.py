"""The small working copy of the image around one object. Its size does not depend on the image's or the object's.

Its samples are called cells. They have one size, a fixed share of the object's radius, and run along the image's own
axes. The fields and the mesh work in cell indices, which makes them independent of length scale and anisotropy.
"""

import numpy as np
from scipy import sparse, special

from meanshiftseg.geometry.arrays import Array, Bools, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume

_MAX_VOXELS_PER_CELL = 4  # along an axis; finer images are read with a stride
_KERNEL_REACH = 3.0
_MIN_BLUR_VOXELS = 0.35  # coarse slices must not show as steps
_OVERHANG_CELLS = 1.5
"""How far the outermost voxels are repeated, so that even a single slice can be interpolated."""


def cell_steps(image: Grid, cell: float) -> Floats:
    return image.steps_lps / image.spacing_kji * cell


def cell_grid(image: Grid, around: Ellipsoid, reach: float, cell: float) -> Grid:
    """The cells that cover an ellipsoid enlarged by ``reach``, with the middle one on its centre."""
    steps_lps = cell_steps(image, cell)
    radii_kji = np.linalg.norm(np.linalg.solve(steps_lps, around.axes.T * around.radii), axis=1)
    half = np.ceil(reach * radii_kji - 1e-6).astype(int)
    return Grid(tuple((2 * half + 1).tolist()), around.center - steps_lps @ half, steps_lps)


def in_cells(ellipsoid_lps: Ellipsoid, cells: Grid) -> Ellipsoid:
    return ellipsoid_lps.mapped(cells.lps_to_kji, cells.to_kji(np.zeros(3)))


def within(grid: Grid, points_lps: Floats) -> Bools:
    """Which of the points, along the last axis, lie in the grid's voxels."""
    return (np.abs(grid.to_kji(points_lps) - np.subtract(grid.shape, 1) / 2) <= np.divide(grid.shape, 2)).all(axis=-1)


def read_under(image: Volume, cells: Grid) -> Volume:
    """A view of the voxels under ``cells``, thinned where a cell spans many."""
    first, last = image.grid.to_kji(cells.to_lps(np.outer((0, 1), np.subtract(cells.shape, 1)))).round(6)
    starts = np.clip(np.floor(first), 0, np.subtract(image.grid.shape, 1)).astype(int)
    stops = np.clip(np.ceil(last) + 1, starts + 1, image.grid.shape).astype(int)
    strides = np.ceil(cells.spacing_kji / image.grid.spacing_kji / _MAX_VOXELS_PER_CELL - 1e-6).astype(int).clip(1)
    voxels = image.voxels[tuple(map(slice, starts, stops, strides))]
    return Volume(voxels, Grid(voxels.shape, image.grid.to_lps(starts), image.grid.steps_lps * strides))


def normalised(image: Volume, cells: Grid, outlier_percent: float = 0.1) -> tuple[Volume, float, float]:
    """The voxels under ``cells`` from 0 to 1, without hot and dead pixels; and the values that 0 and 1 stand for."""
    source = read_under(image, cells)
    thinned = source.voxels[:, ::2, ::2] if source.voxels.size > 50_000 else source.voxels
    finite = thinned[np.isfinite(thinned)].astype(float)
    low, high = np.percentile(finite, (outlier_percent, 100 - outlier_percent)).tolist() if finite.size else (0, 0)
    if low == high:
        return source.with_voxels(np.zeros(source.grid.shape, np.float32)), low, high
    source = rescaled(source, low, high)
    source.voxels.clip(0, 1, out=source.voxels)
    return source, low, high


def rescaled(source: Volume, zero: float, one: float) -> Volume:
    """A float32 copy in which ``zero`` has become 0 and ``one`` 1."""
    levels = np.subtract(source.voxels, zero, dtype=np.result_type(source.voxels, np.float32), order="C")
    with np.errstate(over="ignore"):  # an outlier may become infinite; callers clip
        levels /= one - zero
        return source.with_voxels(levels.astype(np.float32, copy=False))


def resample(source: Volume, cells: Grid, blur: float) -> Floats:
    """``source`` at the cells' centres, through a Gaussian of ``blur`` cells; NaN where it has no values."""
    first, ratios = source.grid.to_kji(cells.origin_lps), cells.spacing_kji / source.grid.spacing_kji
    weights = [
        _axis_weights(first[axis], ratios[axis], count, blur, source.grid.shape[axis])
        for axis, count in enumerate(cells.shape)
    ]
    missing = np.isnan(source.voxels)
    if not missing.any():
        return _filter(source.voxels, weights)
    support = _filter(~missing, weights)
    return _filter(np.where(missing, 0, source.voxels), weights) / np.where(support > 0.3, support, np.nan)


def occupancy(mask: Volume, cells: Grid) -> Floats:
    """The share of each cell that a boolean mask fills."""
    padded = mask.on(mask.grid.crop(tuple(slice(-8, length + 8) for length in mask.grid.shape)))
    return np.nan_to_num(resample(read_under(padded, cells), cells, 0.6))


def _axis_weights(first: float, step: float, count: int, blur: float, length: int) -> sparse.csr_array:
    """Row n blurs the voxels, taken as boxes, around the position ``first + n * step``."""
    positions, sigma = first + step * np.arange(count), max(blur * step, _MIN_BLUR_VOXELS)
    reach = int(np.ceil(_KERNEL_REACH * sigma))
    voxels = np.round(positions).astype(int)[:, None] + np.arange(-reach, reach + 2)
    weights = np.diff(special.ndtr((voxels - 0.5 - positions[:, None]) / sigma))
    weights /= weights.sum(axis=1, keepdims=True)
    weights[np.abs(positions - (length - 1) / 2) > length / 2 + _OVERHANG_CELLS * step] = np.nan
    rows = np.arange(0, weights.size + 1, weights.shape[1])
    entries = (weights.astype(np.float32).ravel(), voxels[:, :-1].clip(0, length - 1).ravel(), rows)
    return sparse.csr_array(entries, shape=(count, length))


def _filter(values: Array, weights: list[sparse.csr_array]) -> Floats:
    for along_axis in weights:
        filtered = along_axis @ np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
        values = filtered.reshape(-1, *values.shape[1:]).transpose(1, 2, 0)
    return np.ascontiguousarray(values)
