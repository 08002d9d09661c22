"""The small working copy of the image around one object. Its size does not depend on the image's or the object's.

Its samples are called cells. They are a fixed share of the object's radius wide, and run along the image's own axes.
"""

import math
from dataclasses import replace

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.source import Source
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.numerics.filters import Taps, filtered
from meanshiftseg.runtime.jit import exact_kernel

_MAX_VOXELS_PER_CELL = 4  # along an axis; finer images are read with a stride
_MAX_CELLS = 400_000
_KERNEL_REACH = 2.5
_MIN_BLUR_VOXELS = 0.35  # coarse slices must not show as steps
_OVERHANG_CELLS = 1.5
"""How far the outermost voxels are repeated, so that a surface can reach the image's very edge."""
_SAMPLE_COUNT = 8000


def upright(image: Volume) -> Volume:
    """A view that does not depend on how the file was ordered, with k along the microscope's axis.

    That is the axis with the coarsest spacing, or else the one nearest to S.
    """
    spacing = image.grid.spacing_kji
    if image.grid.is_plane:
        return image
    if image.grid.is_axial and spacing[0] == spacing.max():
        return image  # as most stacks are
    axial = replace(image.axial(), source=Source(optics=image.source.optics))
    coarse = axial.grid.spacing_kji > 0.95 * spacing.max()
    if coarse[0] or coarse.sum() > 1:
        return axial
    turned = axial.oriented_like(axial.grid.steps_lps[:, np.argsort(~coarse, kind="stable")])
    return replace(turned, source=axial.source)


def cell_grid(
    image: Grid, around: Ellipsoid, reach: float, cell: Floats | float, overhang: float = _OVERHANG_CELLS
) -> Grid:
    """The cells that cover an ellipsoid enlarged by ``reach``, as far as the image does. One lies on its centre."""
    steps_lps = _cell_steps(image, cell)
    radii_kji = np.linalg.norm(np.linalg.solve(steps_lps, around.stretch), axis=1)
    coarsening = max(np.cbrt(np.prod(2 * reach * radii_kji + 3) / _MAX_CELLS), 1)  # for a long, thin, oblique shape
    half = np.ceil(reach * radii_kji / coarsening - 1e-6)
    steps_lps = steps_lps * coarsening
    center_kji = image.to_kji(around.center)
    room_voxels = np.array([center_kji + 0.5, image.shape - center_kji - 0.5])
    room = np.floor(room_voxels * image.spacing_kji / np.multiply(cell, coarsening) + overhang + 1e-6)
    before, after = np.maximum(np.minimum(half, room), 0).astype(int) * (not image.is_plane, 1, 1)
    return Grid(tuple((before + after + 1).tolist()), around.center - steps_lps @ before, steps_lps)


def covering_cells(image: Grid, cell: Floats | float) -> Grid:
    steps_lps = _cell_steps(image, cell)
    shape = np.ceil(image.spacing_kji * image.shape / cell - 1e-6).astype(int)
    shape[0] = 1 if image.is_plane else shape[0]
    return Grid(tuple(shape.tolist()), image.center_lps() - steps_lps @ (shape - 1) / 2, steps_lps)


def in_cells(ellipsoid_lps: Ellipsoid, cells: Grid) -> Ellipsoid:
    return ellipsoid_lps.mapped(cells.lps_to_kji, cells.to_kji(np.zeros(3)))


def read_under(image: Volume, cells: Grid) -> Volume:
    """A view of the voxels under ``cells``, thinned where a cell spans many."""
    sizes = (cells.spacing_kji / image.grid.spacing_kji).tolist()
    parts = []
    for first, size, count, length in zip(
        image.grid.to_kji(cells.origin_lps).tolist(), sizes, cells.shape, image.grid.shape, strict=True
    ):
        start = min(max(math.floor(first - size / 2 + 1e-6), 0), length - 1)
        stop = min(max(math.ceil(first + size * (count - 0.5) - 1e-6) + 1, start + 1), length)
        parts.append(slice(start, stop, max(math.ceil(size / _MAX_VOXELS_PER_CELL - 1e-6), 1)))
    if all(part.step == 1 for part in parts):  # a crop keeps what the image's grid has worked out
        return image.crop(tuple(parts))
    voxels = image.voxels[tuple(parts)]
    origin_lps = image.grid.to_lps([part.start for part in parts])
    return Volume(voxels, Grid(voxels.shape, origin_lps, image.grid.steps_lps * [part.step for part in parts]))


def thinned(voxels: Array, count: int = _SAMPLE_COUNT) -> Array:
    """A view of about ``count`` of the voxels, spread over every plane."""
    stride = max(round(math.sqrt(voxels.size / count)), 1)
    return voxels[:, stride // 2 :: stride, stride // 2 :: stride] if stride < min(voxels.shape[1:]) else voxels


def normalised(source: Volume, outlier_share: float = 1e-3) -> tuple[Volume, float, float]:
    """The voxels from about 0 to 1, without hot and dead pixels; and the values that 0 and 1 stand for."""
    some = thinned(source.voxels, round(8 / outlier_share)).ravel()
    some = np.sort(some[np.isfinite(some)].astype(np.result_type(some, np.float32)))
    outliers = int(outlier_share * len(some))
    low, high = (float(some[outliers]), float(some[-1 - outliers])) if len(some) else (0.0, 0.0)
    if low == high:
        return source.with_voxels(np.zeros(source.grid.shape, np.float32)), low, high
    source = rescaled(source, low, high)
    source.voxels.clip(0, 1, out=source.voxels)
    return source, low, high


def voxel_noise(voxels: Floats) -> float:
    """About the standard deviation of white noise: how far voxels lie from the line between their neighbours."""
    left, middle, right = (thinned(voxels[..., part], 2000) for part in (np.s_[:-2], np.s_[1:-1], np.s_[2:]))
    bends = np.abs(middle - (left + right) / 2).ravel()
    usual = np.sort(bends[np.isfinite(bends)])[: round(0.9 * len(bends))]
    return 1.25 * float(usual.mean()) if len(usual) else 0.0


def rescaled(source: Volume, zero: float, one: float) -> Volume:
    """A float32 copy in which ``zero`` has become 0 and ``one`` 1."""
    levels = np.subtract(source.voxels, zero, dtype=np.result_type(source.voxels, np.float32), order="C")
    with np.errstate(over="ignore"):  # an outlier may become infinite; callers clip
        levels *= 1 / (one - zero)
        return source.with_voxels(levels.astype(np.float32, copy=False))


def resample(source: Volume, cells: Grid, blur: float) -> Floats:
    """``source`` at the cells' centres, through a Gaussian as wide as the length ``blur``; NaN where unknown."""
    spacing = source.grid.spacing_kji
    placement = (source.grid.to_kji(cells.origin_lps), cells.spacing_kji / spacing, blur / spacing, cells.shape)
    values = np.require(source.voxels, np.float32, ["C", "W"])
    missing = np.isnan(values)
    if not missing.any():
        return _filter(values, *placement)
    support = _filter((~missing).astype(np.float32), *placement)
    return _filter(np.where(missing, 0, values), *placement) / np.where(support > 0.3, support, np.nan)


def occupancy(mask: Volume, cells: Grid) -> Floats:
    """The share of each cell that a boolean mask fills."""
    margins = np.ceil(cells.spacing_kji / mask.grid.spacing_kji).astype(int) * (not cells.is_plane, 1, 1)
    padded = mask.on(mask.grid.crop(tuple(map(slice, -margins, margins + mask.grid.shape))))
    return np.nan_to_num(resample(read_under(padded, cells), cells, 0.6 * cells.spacing_kji.min()))


def _cell_steps(image: Grid, cell: Floats | float) -> Floats:
    return image.steps_lps / image.spacing_kji * cell


@exact_kernel
def _taps(length: int, first: float, step: float, blur: float, count: int) -> Taps:
    """The rows and weights that give a Gaussian mean of slabs around each position ``first + n * step``."""
    sigma = max(blur, _MIN_BLUR_VOXELS)
    reach = math.ceil(_KERNEL_REACH * sigma) if length > 1 else 0
    rows = np.empty((count, 2 * reach + 1), np.int64)
    weights = np.empty((count, 2 * reach + 1), np.float32)
    for n in range(count):
        position = first + n * step
        is_outside = abs(position - (length - 1) / 2) > length / 2 + (_OVERHANG_CELLS + 0.01) * step
        below = -1.0
        for tap in range(2 * reach + 1):
            row = math.floor(position + 0.5) - reach + tap
            above = math.erf((row + 0.5 - position) / (sigma * math.sqrt(2))) if tap < 2 * reach else 1.0
            rows[n, tap] = min(max(row, 0), length - 1)
            weights[n, tap] = np.nan if is_outside else (above - below) / 2
            below = above
    return rows, weights


@exact_kernel
def _filter(values: Floats, firsts: Floats, steps: Floats, blurs: Floats, shape: tuple[int, ...]) -> Floats:
    return filtered(
        values,
        _taps(values.shape[0], firsts[0], steps[0], blurs[0], shape[0]),
        _taps(values.shape[1], firsts[1], steps[1], blurs[1], shape[1]),
        _taps(values.shape[2], firsts[2], steps[2], blurs[2], shape[2]),
    )
