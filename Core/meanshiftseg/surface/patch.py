"""The small working copy of the image around one object. Its size does not depend on the image's or the object's.

Its samples are called cells. They have one size, a fixed share of the object's radius, and run along the image's own
axes. The fields and the mesh work in cell indices, which makes them independent of length scale and anisotropy.
"""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.runtime.jit import kernel

_MAX_VOXELS_PER_CELL = 4  # along an axis; finer images are read with a stride
_MAX_CELLS = 400_000
_KERNEL_REACH = 3.0
_MIN_BLUR_VOXELS = 0.35  # coarse slices must not show as steps
_OVERHANG_CELLS = 1.5
"""How far the outermost voxels are repeated, so that even a single slice can be interpolated."""


def cell_grid(image: Grid, around: Ellipsoid, reach: float, cell: float) -> Grid:
    """The cells that cover an ellipsoid enlarged by ``reach``, with the middle one on its centre."""
    steps_lps = _cell_steps(image, cell)
    radii_kji = np.linalg.norm(np.linalg.solve(steps_lps, around.axes.T * around.radii), axis=1)
    coarsening = max(np.cbrt(np.prod(2 * reach * radii_kji + 3) / _MAX_CELLS), 1)  # for a long, thin, oblique shape
    half = np.ceil(reach * radii_kji / coarsening - 1e-6).astype(int)
    steps_lps = steps_lps * coarsening
    return Grid(tuple((2 * half + 1).tolist()), around.center - steps_lps @ half, steps_lps)


def in_cells(ellipsoid_lps: Ellipsoid, cells: Grid) -> Ellipsoid:
    return ellipsoid_lps.mapped(cells.lps_to_kji, cells.to_kji(np.zeros(3)))


def covering_cells(image: Grid, cell: float) -> Grid:
    steps_lps = _cell_steps(image, cell)
    shape = np.ceil(image.spacing_kji * image.shape / cell - 1e-6).astype(int)
    return Grid(tuple(shape.tolist()), image.center_lps() - steps_lps @ (shape - 1) / 2, steps_lps)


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


def voxel_noise(source: Volume) -> float:
    """The median difference between neighbouring voxels, which is about the standard deviation of white noise."""
    steps = np.abs(np.diff(source.voxels[::3, ::5]))
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) if len(steps) else 0.0


def rescaled(source: Volume, zero: float, one: float) -> Volume:
    """A float32 copy in which ``zero`` has become 0 and ``one`` 1."""
    levels = np.subtract(source.voxels, zero, dtype=np.result_type(source.voxels, np.float32), order="C")
    with np.errstate(over="ignore"):  # an outlier may become infinite; callers clip
        levels /= one - zero
        return source.with_voxels(levels.astype(np.float32, copy=False))


def resample(source: Volume, cells: Grid, blur: float) -> Floats:
    """``source`` at the cells' centres, through a Gaussian of ``blur`` cells; NaN where it has no values."""
    placement = (source.grid.to_kji(cells.origin_lps), cells.spacing_kji / source.grid.spacing_kji, cells.shape)
    missing = np.isnan(source.voxels)
    if not missing.any():
        return _filter(source.voxels, *placement, blur)
    support = _filter(~missing, *placement, blur)
    return _filter(np.where(missing, 0, source.voxels), *placement, blur) / np.where(support > 0.3, support, np.nan)


def occupancy(mask: Volume, cells: Grid) -> Floats:
    """The share of each cell that a boolean mask fills."""
    margins = np.ceil(cells.spacing_kji / mask.grid.spacing_kji).astype(int)
    padded = mask.on(mask.grid.crop(tuple(map(slice, -margins, margins + mask.grid.shape))))
    return np.nan_to_num(resample(read_under(padded, cells), cells, 0.6))


def _cell_steps(image: Grid, cell: float) -> Floats:
    return image.steps_lps / image.spacing_kji * cell


def _filter(values: Array, firsts: Floats, steps: Floats, shape: tuple[int, ...], blur: float) -> Floats:
    for first, step, count in zip(firsts.tolist(), steps.tolist(), shape, strict=True):
        rows = np.require(values, np.float32, ["C", "W"]).reshape(len(values), -1)
        values = _blur_rows(rows, first, step, count, blur).reshape(count, *values.shape[1:]).transpose(1, 2, 0)
    return np.ascontiguousarray(values)


@kernel
def _blur_rows(rows: Floats, first: float, step: float, count: int, blur: float) -> Floats:
    """Row n is a Gaussian mean of the rows, taken as slabs, around the position ``first + n * step``."""
    length, width = rows.shape
    sigma = max(blur * step, _MIN_BLUR_VOXELS)
    reach = math.ceil(_KERNEL_REACH * sigma)
    scale = 1 / (sigma * math.sqrt(2))
    blurred = np.empty((count, width), np.float32)
    for n in range(count):
        position = first + n * step
        sums = blurred[n]
        is_outside = abs(position - (length - 1) / 2) > length / 2 + _OVERHANG_CELLS * step
        sums.fill(np.nan if is_outside else 0.0)
        nearest = math.floor(position + 0.5)
        below = -1.0
        for row in range(nearest - reach, nearest + reach + 1):
            above = math.erf((row + 0.5 - position) * scale) if row < nearest + reach else 1.0
            weight = np.float32((above - below) / 2)
            values = rows[min(max(row, 0), length - 1)]
            below = above
            for at in range(width):
                sums[at] += weight * values[at]
    return blurred
