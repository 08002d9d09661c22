"""What a nodule is made of: solid throughout, ground glass with or without a solid core, and calcium."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.geometry.morphology import dilated
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.blur import blurred
from meanshiftseg.measurement.hounsfield import LUNG_HU, SOFT_TISSUE_HU, lung_level
from meanshiftseg.measurement.partial_volume import Filling, estimate_filling
from meanshiftseg.measurement.statistics import quantile

_DENOISE_MM = 0.6
_TISSUE_HU = 0.0
_HAZE_QUANTILE = 0.35
_LUNG_SPREAD_HU = 50.0
_SURE_HAZE_HU = -720.0
"""Anything denser is ground glass, even if more of it lies around a tight outline."""
_CALCIUM_HU = 300.0
"""Above contrast-filled vessels, and the bright rim that a sharp kernel draws."""
_SOLID_MEAN_OVER_THRESHOLD_HU = 150.0
_BLUR_LOSS_HU_MM = 1600.0
"""Blur lowers the mean of a solid nodule by this over its diameter, in slices of up to 2.5 mm."""
_MIN_CORE_DEPTH_MM = 1.2
_MIN_CORE_MM3 = 14.0
"""Guidelines do not measure a solid part of under 3 mm."""
_WIDEST_VESSEL_RADIUS_MM = 2.0
_THICKER_THAN_VESSELS = 1.15


def is_solid(crop: Volume, whole: Filling, slice_mm: float, threshold_hu: float) -> bool:
    """Whether it is as dense on average as a solid nodule of its size.

    Neither a cavity nor the lung inside a loose outline is ground glass, so both are left out, with their blur.
    """
    body = whole.shape > 0
    diameter_mm = np.cbrt(6 / np.pi * np.count_nonzero(body) * crop.grid.voxel_volume)
    if crop.voxels[body].min() < _SURE_HAZE_HU:
        is_air = _denoised(crop) < min(lung_level(crop.voxels[~whole.mask]) + _LUNG_SPREAD_HU, _SURE_HAZE_HU)
        body &= ~dilated(body & is_air)
    tissue_hu = np.minimum(crop.voxels[body], SOFT_TISSUE_HU)
    blur_loss_hu = _BLUR_LOSS_HU_MM * max(slice_mm / 2.5, 1) / max(diameter_mm, 4)
    return bool(tissue_hu.size and tissue_hu.mean() + blur_loss_hu > threshold_hu + _SOLID_MEAN_OVER_THRESHOLD_HU)


def solid_core(crop: Volume, whole: Filling, threshold_hu: float) -> Filling | None:
    """The largest dense part that is thicker than the vessels which enter the nodule, if there is one.

    The threshold only finds it. Its edge lies halfway to the ground glass, as the nodule's lies halfway to lung.
    """
    spacing_mm = crop.grid.spacing_kji
    # Vessels are compared with the core at half their height, in the lung and in the ground glass alike.
    haze_hu = quantile(crop.voxels[whole.shape > 0], _HAZE_QUANTILE)
    inner_hu, outer_hu = max((haze_hu + _TISSUE_HU) / 2, threshold_hu), (LUNG_HU + _TISSUE_HU) / 2
    is_dense = _denoised(crop) > np.where(whole.mask, inner_hu, outer_hu)
    if not (is_dense & whole.mask).any():
        return None
    depth_mm = ndimage.distance_transform_edt(is_dense, spacing_mm)
    min_depth_mm = max(_THICKER_THAN_VESSELS * _vessel_radius_mm(depth_mm, whole.mask), _MIN_CORE_DEPTH_MM)
    labels, count = ndimage.label((depth_mm > min_depth_mm) & (whole.shape > 0), np.ones((3, 3, 3)))
    if not count:
        return None
    is_deep = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    is_near = ndimage.distance_transform_edt(~is_deep, spacing_mm) <= min_depth_mm + spacing_mm.min()
    core = estimate_filling(crop.voxels, is_near & is_dense & whole.mask, spacing_mm, inner_hu)
    core = replace(core, fraction=np.minimum(core.fraction, whole.fraction.clip(0)))
    return core if (core.shape > 0).any() and core.fraction.sum() * crop.grid.voxel_volume > _MIN_CORE_MM3 else None


def calcified_voxels(crop: Volume, body: Bools) -> Bools:
    if crop.voxels[body].max() < _CALCIUM_HU:
        return np.zeros_like(body)
    return body & (_denoised(crop) > _CALCIUM_HU)


def _denoised(crop: Volume) -> Floats:
    return blurred(crop.voxels, _DENOISE_MM / crop.grid.spacing_kji * (0, 1, 1), "reflect")


def _vessel_radius_mm(depth_mm: Floats, mask: Bools) -> float:
    """Of the thickest vessel that touches the mask. Anything thicker than a vessel is wall."""
    labels, count = ndimage.label((depth_mm > 0) & ~mask)
    touching = np.unique(labels[dilated(mask)])[1:]
    radii_mm = np.reshape(ndimage.maximum(depth_mm, labels, touching), -1) if count else np.zeros(0)
    return float(radii_mm[radii_mm <= _WIDEST_VESSEL_RADIUS_MM].max(initial=0))
