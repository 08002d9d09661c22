"""How far a nodule's measured volume may lie from the truth. It leaves out breathing and the scanner.

The error of the volume's logarithm is a sum of independent parts, whose sizes were fitted to phantoms and to
simulated rescans of real nodules.
"""

import math
from collections.abc import Mapping

import numpy as np

from meanshiftseg.geometry.morphology import dilated
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.defaults import SOLID_THRESHOLD_HU
from meanshiftseg.measurement.hounsfield import MAX_LUNG_HU, SOFT_TISSUE_HU, noise_level
from meanshiftseg.measurement.partial_volume import CALCIUM_HU, Filling
from meanshiftseg.measurement.statistics import quantile

Z_95 = 1.96

_LEAST_ERROR = 0.007
_SLICE_ERROR = 0.7
"""For a nodule as wide as a slice is thick. It falls with the square of the size."""
_NOISE_ERROR_MM = 3.2
"""Times the noise over the contrast, and over the diameter."""
_ATTACHMENT_ERROR = 0.12
"""Times the share of the surface that meets other tissue."""
_FAINTNESS_ERROR = 0.025
_CLEAR_CONTRAST_HU = 700.0
_MIN_CONTRAST_HU = 50.0
_LARGEST_ERROR = 1.0
_CALCIFIED_SHARE = 0.4
_SOLID_CORE_HU = -100.0
_HAZE_HU = -500.0
"""Darker than the blurred rim that the mask of a solid nodule takes in."""
_HIDDEN_RIM_MM = 0.4
"""The blur of calcium hides a thin layer of soft tissue over it, and the edge then reads up to this far inside."""


def volume_interval(crop: Volume, whole: Filling, slice_mm: float) -> tuple[float, float]:
    """The ends of the 95% interval, as multiples of the measured volume."""
    values_hu = crop.voxels
    diameter_mm = np.cbrt(6 / np.pi * whole.fraction.sum() * crop.grid.voxel_volume)
    near = dilated(whole.mask)
    shell = dilated(near) & ~near
    error = _LARGEST_ERROR  # where the mask fills the image
    if shell.any():
        lung_hu = quantile(values_hu[~near], 0.3)
        contrast_hu = max(min(quantile(values_hu[whole.shape > 0], 0.5), SOFT_TISSUE_HU) - lung_hu, _MIN_CONTRAST_HU)
        error = math.hypot(
            _LEAST_ERROR,
            _SLICE_ERROR * (slice_mm / diameter_mm) ** 2,
            _NOISE_ERROR_MM * noise_level(values_hu, ~near & (values_hu < MAX_LUNG_HU)) / contrast_hu / diameter_mm,
            _ATTACHMENT_ERROR * (values_hu[shell] > lung_hu + contrast_hu / 2).mean(),
            _FAINTNESS_ERROR * max(1 - contrast_hu / _CLEAR_CONTRAST_HU, 0),
        )
    factor = math.exp(Z_95 * min(error, _LARGEST_ERROR))
    body_hu = values_hu[whole.shape > 0]
    high = factor
    if (body_hu > CALCIUM_HU).mean() > _CALCIFIED_SHARE:
        high *= (1 + 2 * _HIDDEN_RIM_MM / diameter_mm) ** 3
    # A solid core's blur makes a narrow halo seem denser than it is, and so its rim less full.
    is_hazy = quantile(body_hu, 0.25) < SOLID_THRESHOLD_HU or quantile(values_hu[whole.mask], 0.25) < _HAZE_HU
    if is_hazy and body_hu.max() > _SOLID_CORE_HU:
        high = max(high, factor * np.count_nonzero(whole.mask) / whole.fraction.sum())
    return 1 / factor, float(high)


def log_volume_error(measurements: Mapping[str, float]) -> float:
    """The standard error of the volume's logarithm; 0 for numbers that were stored in format 1."""
    return math.log(measurements["volume_mm3"] / measurements.get("volume_low_mm3", measurements["volume_mm3"])) / Z_95
