"""The scale space in which mean shift looks for a nodule around a click."""

from collections.abc import Iterator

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
_SIGMAS_IN_PITCHES = tuple(1.1 * 2 ** (n / 3) for n in range(3))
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


class NoduleScales:
    """The scales around a point, from fine to coarse. With ``radius_mm``, only those that suit a nodule of that size.

    The CT is read when a scale is first asked for. It is clipped just above ``level_hu``, so that ground glass weighs
    as much as a vessel or a rib beside it.
    """

    def __init__(self, scan: Scan, seed_mm: Floats, level_hu: float, radius_mm: float | None = None) -> None:
        self.patches: dict[Scale, Patch] = {}
        self._unread = self._read(scan, seed_mm, level_hu, radius_mm)

    def __iter__(self) -> Iterator[Scale]:
        yield from list(self.patches)
        for scale, patch in self._unread:
            self.patches[scale] = patch
            yield scale

    @staticmethod
    def _read(scan: Scan, seed_mm: Floats, level_hu: float, radius_mm: float | None) -> Iterator[tuple[Scale, Patch]]:
        lung_hu = scan.lung_within(seed_mm)
        ceiling_hu = min(max(level_hu + tuning.HEADROOM_HU, lung_hu + _MIN_WINDOW_HU), SOFT_TISSUE_HU)
        finest_mm, coarsest_mm = (each * radius_mm for each in _SIGMAS_IN_RADII) if radius_mm else (0, np.inf)
        for pitch_mm in _PITCHES_MM:
            sigmas_mm = [pitch_mm * each for each in _SIGMAS_IN_PITCHES if finest_mm < pitch_mm * each < coarsest_mm]
            if sigmas_mm and (pitch_mm < _PITCHES_MM[-1] or _may_be_a_mass(scan, seed_mm)):
                patch = scan.patch(seed_mm, pitch_mm, PATCH_SIZE, ceiling_hu)
                weights, spacing_mm = prominence(patch, lung_hu).values, np.full(3, pitch_mm)
                for sigma_mm in sigmas_mm:
                    yield Scale(weights, patch.origin_mm, spacing_mm, sigma_mm), patch


def _may_be_a_mass(scan: Scan, seed_mm: Floats) -> bool:
    """Whether most of the 40 mm around the click is not lung."""
    return quantile(scan.patch(seed_mm, 3.5, 12, SOFT_TISSUE_HU).values, 0.3) > MAX_LUNG_HU


def prominence(patch: Patch, lung_hu: float) -> Patch:
    """Height above the lung that encloses each voxel. A wall has none: no line through it has lung at both ends."""
    return Patch(cubes.height_above_enclosure(patch.values, float(lung_hu)), patch.origin_mm, patch.pitch_mm)
