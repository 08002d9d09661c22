"""The scale space in which mean shift looks for a nodule around a click."""

import itertools

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.meanshift.scale_space import Scale
from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU, quantile
from meanshiftseg.nodule import kernels
from meanshiftseg.nodule.scan import Patch, Scan

_PITCHES_MM = (0.7, 1.4, 2.8, 5.6)
_PATCH_SIZE = 19
_SIGMAS_IN_PITCHES = 1.1 * 2 ** (np.arange(3) / 3)
"""A third of an octave apart. The coarsest patch takes only two."""
_HEADROOM_HU = 50.0
_MIN_WINDOW_HU = 150.0
_LINES = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])


def clicked_level(scan: Scan, seed_mm: Floats) -> float:
    """The attenuation of the denser voxels within 2 mm of the click."""
    return quantile(scan.patch(seed_mm, _PITCHES_MM[0], 7, SOFT_TISSUE_HU).values, 0.8)


def nodule_scales(scan: Scan, seed_mm: Floats, level_hu: float) -> dict[Scale, Patch]:
    """Each scale, with the CT that it was made from.

    The CT is clipped just above ``level_hu``, so that ground glass weighs as much as a vessel or a rib beside it.
    """
    lung_hu = scan.lung_within(seed_mm)
    ceiling_hu = min(max(level_hu + _HEADROOM_HU, lung_hu + _MIN_WINDOW_HU), SOFT_TISSUE_HU)
    scales = {}
    for pitch_mm in _PITCHES_MM:
        patch = scan.patch(seed_mm, pitch_mm, _PATCH_SIZE, ceiling_hu)
        weights = _prominence(np.maximum(patch.values, lung_hu))
        for sigma in _SIGMAS_IN_PITCHES[: 2 if pitch_mm == _PITCHES_MM[-1] else None]:
            scales[Scale(weights, patch.origin_mm, np.full(3, pitch_mm), float(sigma * pitch_mm))] = patch
    return scales


def _prominence(values: Floats) -> Floats:
    """Height above the lung that encloses each voxel. A wall has none: no line through it has lung at both ends."""
    size = len(values) + 2
    padded = np.full((size, size, size), np.inf, np.float32)
    padded[1:-1, 1:-1, 1:-1] = values
    level = padded.copy()
    kernels.lower_to_enclosing_level(padded.ravel(), _LINES @ (size * size, size, 1), level.ravel())
    return values - level[1:-1, 1:-1, 1:-1]
