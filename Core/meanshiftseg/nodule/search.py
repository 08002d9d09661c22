"""The scale space in which mean shift looks for a nodule around a click."""

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.meanshift.scale_space import Scale
from meanshiftseg.measurement.hounsfield import MAX_LUNG_HU, SOFT_TISSUE_HU
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.kernels import cubes
from meanshiftseg.nodule.scan import Patch, Scan

_PITCHES_MM = (0.7, 1.4, 2.8, 5.6, 11.2)
PATCH_SIZE = 19
_SIGMAS_IN_PITCHES = 1.1 * 2 ** (np.arange(3) / 3)
"""A third of an octave apart."""
_SIGMAS_IN_RADII = (0.14, 1.3)
_MIN_WINDOW_HU = 150.0


def clicked_level(scan: Scan, seed_mm: Floats) -> float:
    """The attenuation of the denser voxels within 2 mm of the click."""
    return quantile(scan.patch(seed_mm, _PITCHES_MM[0], 7, SOFT_TISSUE_HU).values, 0.8)


def is_speck(scan: Scan, seed_mm: Floats) -> bool:
    """Whether the click is on something dense that is too small to show at the finest scale."""
    close_hu = quantile(scan.patch(seed_mm, _PITCHES_MM[0] / 3, 3, SOFT_TISSUE_HU).values, 0.5)
    return close_hu > clicked_level(scan, seed_mm) + 2 * _MIN_WINDOW_HU


def nodule_scales(scan: Scan, seed_mm: Floats, level_hu: float, radius_mm: float | None = None) -> dict[Scale, Patch]:
    """Each scale, with the CT that it was made from. With ``radius_mm``, only those that suit a nodule of that size.

    The CT is clipped just above ``level_hu``, so that ground glass weighs as much as a vessel or a rib beside it.
    """
    lung_hu = scan.lung_within(seed_mm)
    ceiling_hu = min(max(level_hu + tuning.HEADROOM_HU, lung_hu + _MIN_WINDOW_HU), SOFT_TISSUE_HU)
    finest_mm, coarsest_mm = np.multiply(_SIGMAS_IN_RADII, radius_mm) if radius_mm else (0, np.inf)
    scales: dict[Scale, Patch] = {}
    for pitch_mm in _PITCHES_MM:
        sigmas_mm = [each for each in (pitch_mm * _SIGMAS_IN_PITCHES).tolist() if finest_mm < each < coarsest_mm]
        if sigmas_mm and (pitch_mm < _PITCHES_MM[-1] or _may_be_a_mass(scan, seed_mm)):
            patch = scan.patch(seed_mm, pitch_mm, PATCH_SIZE, ceiling_hu)
            weights = prominence(patch, lung_hu).values
            scales |= {Scale(weights, patch.origin_mm, np.full(3, pitch_mm), each): patch for each in sigmas_mm}
    return scales


def _may_be_a_mass(scan: Scan, seed_mm: Floats) -> bool:
    """Whether most of the 40 mm around the click is not lung."""
    return quantile(scan.patch(seed_mm, 3.5, 12, SOFT_TISSUE_HU).values, 0.3) > MAX_LUNG_HU


def prominence(patch: Patch, lung_hu: float) -> Patch:
    """Height above the lung that encloses each voxel. A wall has none: no line through it has lung at both ends."""
    return Patch(cubes.height_above_enclosure(patch.values, float(lung_hu)), patch.origin_mm, patch.pitch_mm)
