"""Where objects may be: the modes of the band-passed image, found tile by tile."""

import math
from collections.abc import Iterator
from itertools import islice, product

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Array, Box, Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.meanshift.parsing import inhibit_return
from meanshiftseg.meanshift.scale_space import build_scales
from meanshiftseg.surface.patch import normalised, resample, voxel_noise

_TILE_CELLS = 56
_MARGIN_CELLS = 6
# In cells.
_FINE_BLUR = 0.8
_WIDE_BLUR = 1.3
_KERNEL_WIDTH = 0.8
_MODES_PER_PEAK = 3
_MIN_SHARE_OF_HIGHEST = 0.03
_MIN_SIGNAL_TO_NOISE = 3.0
_OUTLIER_PERCENT = 0.002  # less than one object in an otherwise empty tile


def tiles(cells: Grid) -> Iterator[Box]:
    edges = [np.linspace(0, length, math.ceil(length / _TILE_CELLS) + 1).astype(int).tolist() for length in cells.shape]
    return product(*(map(slice, each, each[1:]) for each in edges))


def searches_in(image: Volume, cells: Grid, tile: Box, sign: int) -> Iterator[Floats]:
    """For each peak in a tile, the modes that mean shift reaches from it, in LPS.

    Each mode's Gaussian fit repels the next search from the same peak (inhibition of return). That finds neighbours
    without a peak of their own, such as two nuclei above one another whose blur is brightest between them.
    """
    padded = tuple(
        slice(max(part.start - _MARGIN_CELLS, 0), min(part.stop + _MARGIN_CELLS, length))
        for part, length in zip(tile, cells.shape, strict=True)
    )
    grid = cells.crop(padded)
    weights, peaks = band_passed(image, grid, sign)
    own = np.zeros(grid.shape, bool)
    own[grid.box_of(cells.crop(tile))] = True
    scales = build_scales(weights, np.ones(3), [_KERNEL_WIDTH])
    for peak in peaks[own[tuple(peaks.T)]].astype(float):
        modes = [fit.center for fit in islice(inhibit_return(scales, peak), _MODES_PER_PEAK)]
        yield grid.to_lps(modes or [peak])  # a wide flat top has no Gaussian fit


def band_passed(image: Volume, cells: Grid, sign: int) -> tuple[Floats, Array]:
    """How far each cell stands above its surroundings, and the peaks that stand clear of noise, highest first."""
    source, _, _ = normalised(image, cells, _OUTLIER_PERCENT)
    fine = resample(source, cells, _FINE_BLUR)
    weights = np.fmax(sign * (fine - resample(Volume(fine, cells), cells, _WIDE_BLUR)), 0)
    floor = max(_MIN_SHARE_OF_HIGHEST * weights.max(), _MIN_SIGNAL_TO_NOISE * _noise(source, cells), 1e-4)
    peaks = np.argwhere((weights == ndimage.maximum_filter(weights, 3)) & (weights > floor))
    return weights, peaks[np.argsort(-weights[tuple(peaks.T)], kind="stable")]


def _noise(source: Volume, cells: Grid) -> float:
    """The standard deviation that the voxels' white noise keeps under the fine blur."""
    voxels_averaged = np.maximum(2 * math.sqrt(math.pi) * _FINE_BLUR * cells.spacing_kji / source.grid.spacing_kji, 1)
    return voxel_noise(source) / math.sqrt(voxels_averaged.prod())
