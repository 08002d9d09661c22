"""Carrying points from one chest CT to another by block matching: the whole scans first, then around each point.

Lungs move by different amounts in different places, but only shift within a few centimetres. An exhaustive search
for that shift has no starting guess to get wrong, however far apart the two scans' origins are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU, read_hounsfield

_WHOLE_SCAN_SAMPLES = 32
_STAGES_MM = ((4.0, 32.0, 28.0), (1.5, 18.0, 7.5))
"""The sample pitch, the half-width of the block that is matched, and how far it may move."""
_BULK_SAMPLES = 7
_BULK_WEIGHT = 0.15
"""Wide structures get this low weight: lung slides along the wall, so vessels are the better landmarks."""
_UNEXPLAINED = 0.05
"""The share of the variance that even the right shift leaves, from sampling and breathing."""
_MIN_OVERLAP = 0.4
_TIE_BONUS = 0.6
_TIE_RANGE_MM = 15.0
"""Favours the smaller move where the anatomy says little, as along a featureless wall."""


@dataclass(frozen=True, eq=False)
class Match:
    """``shift_lps`` leads from the baseline to the later scan; ``correlation`` is 1 where they look the same."""

    shift_lps: Floats
    correlation: float


@dataclass(frozen=True, eq=False)
class _Block:
    """The CT's samples split into ``bulk``, which is wide like a wall, and ``detail``, such as vessels and nodules."""

    grid: Grid
    bulk: Floats
    detail: Floats
    is_valid: Bools

    @property
    def anatomy(self) -> Floats:
        return self.detail + _BULK_WEIGHT * self.bulk


def match_scans(baseline: Volume, later: Volume, nodules: Sequence[Ellipsoid]) -> Match:
    bounds = [volume.grid.corners_lps() for volume in (baseline, later)]
    pitch_mm = max(np.ptp(corners, axis=0).max() for corners in bounds) / _WHOLE_SCAN_SAMPLES
    blocks = [
        _sample(volume, corners.mean(axis=0), np.ptp(corners, axis=0) / 2, pitch_mm)
        for volume, corners in zip((baseline, later), bounds, strict=True)
    ]
    return _best_match(blocks[0], blocks[1], nodules, np.zeros(3), np.inf)


def match_around(
    baseline: Volume, later: Volume, nodule: Ellipsoid, nodules: Sequence[Ellipsoid], start: Match
) -> Match:
    if not later.grid.contains(nodule.center + start.shift_lps):
        return start
    match = start
    for pitch_mm, half_width_mm, reach_mm in _STAGES_MM:
        growth = max(1.0, 2 * nodule.mean_radius / half_width_mm)  # a block needs anatomy beside the nodule
        half_widths_mm = np.full(3, half_width_mm * growth)
        block = _sample(baseline, nodule.center, half_widths_mm, pitch_mm * growth)
        window = _sample(later, nodule.center + match.shift_lps, half_widths_mm + reach_mm, pitch_mm * growth)
        match = _best_match(block, window, nodules, match.shift_lps, reach_mm)
    return match


def _sample(volume: Volume, center_lps: Floats, half_widths_mm: Floats, pitch_mm: float) -> _Block:
    """The CT resampled in a box whose axes run along L, P and S."""
    counts = (half_widths_mm // pitch_mm).astype(int)
    grid = Grid(tuple((2 * counts + 1).tolist()), center_lps - counts * pitch_mm, np.eye(3) * pitch_mm)
    crop = volume.crop(volume.grid.box_around(center_lps, float(np.linalg.norm(half_widths_mm))))
    if not crop.voxels.size:
        nothing = np.zeros(grid.shape, np.float32)
        return _Block(grid, nothing, nothing, nothing > 0)
    strides = np.maximum(pitch_mm / 3 // crop.grid.spacing_kji, 1).astype(int)
    values = read_hounsfield(crop.voxels[:: strides[0], :: strides[1], :: strides[2]], SOFT_TISSUE_HU)
    values = ndimage.gaussian_filter(values, pitch_mm / 2 / (strides * crop.grid.spacing_kji), truncate=2)
    linear = crop.grid.lps_to_kji * pitch_mm / strides[:, None]
    offset = crop.grid.to_kji(grid.origin_lps) / strides
    samples = ndimage.affine_transform(values, linear, offset, grid.shape, order=1, cval=np.nan)
    is_valid = np.isfinite(samples)
    margin = _BULK_SAMPLES // 2  # what is out of sight may be dense, so a sliver of wall at the edge is bulk too
    padded = np.pad(np.where(is_valid, samples, SOFT_TISSUE_HU), margin, constant_values=SOFT_TISSUE_HU)
    bulk = ndimage.grey_opening(padded, _BULK_SAMPLES)[(slice(margin, -margin),) * 3]
    return _Block(grid, bulk, np.where(is_valid, samples - bulk, 0), is_valid)


def _best_match(
    block: _Block, window: _Block, nodules: Sequence[Ellipsoid], guess_lps: Floats, reach_mm: float
) -> Match:
    """The shift, within ``reach_mm`` of the guess, at which the block best matches the window.

    The block is correlated twice, with and without its nodules, and the scores are summed. With the nodules alone, one
    that has gone would be matched to a neighbour.
    """
    grid = block.grid
    anatomy = block.is_valid.copy()
    points_lps = grid.points_lps()
    pitch_mm = grid.spacing_kji[0]
    for nodule in nodules:
        anatomy &= np.linalg.norm(points_lps - nodule.center, axis=-1) > 1.3 * nodule.radii[0] + pitch_mm
    whole = _correlations(window.detail, block.detail, window.is_valid, block.is_valid)
    without = _correlations(window.anatomy, block.anatomy, window.is_valid, anatomy)
    first_lps = window.grid.origin_lps - grid.to_lps(np.subtract(grid.shape, 1))
    shifts_lps = first_lps + pitch_mm * np.moveaxis(np.indices(whole.shape), 0, -1)
    scores = (_information(whole) + _information(without)) * _overlaps(block, window)
    moves_mm = np.linalg.norm(shifts_lps - guess_lps, axis=-1)
    scores = (scores + 1e-6) * (1 + _TIE_BONUS * np.exp(-moves_mm / _TIE_RANGE_MM)) * (moves_mm <= reach_mm)
    best = np.unravel_index(scores.argmax(), scores.shape)
    return Match(shifts_lps[best], float(max(whole[best], without[best])))


def _information(correlations: Floats) -> Floats:
    """The mutual information per sample, up to a factor."""
    return -np.log(1 + _UNEXPLAINED - correlations.clip(0, 1) ** 2)


def _overlaps(block: _Block, window: _Block) -> Floats:
    """How much the two boxes of valid samples share at every shift, as a part of the most that they can."""
    k, j, i = (
        np.correlate(window.is_valid.any(axis=others) * 1.0, block.is_valid.any(axis=others) * 1.0, "full")
        for others in ((1, 2), (0, 2), (0, 1))
    )
    counts = k[:, None, None] * j[:, None] * i
    return counts / max(counts.max(), 1)


def _correlations(window: Floats, block: Floats, in_window: Bools, in_block: Bools) -> Floats:
    """The normalised correlation at every shift of the block's valid samples over the window."""
    arrays = (window, block, in_window.astype("f4"), in_block.astype("f4"))
    correlate = sitk.MaskedFFTNormalizedCorrelationImageFilter()
    correlate.SetRequiredFractionOfOverlappingPixels(_MIN_OVERLAP)
    return sitk.GetArrayFromImage(correlate.Execute(*map(sitk.GetImageFromArray, arrays)))
