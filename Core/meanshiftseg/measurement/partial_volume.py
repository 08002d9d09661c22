"""How much of each voxel a nodule fills, from the CT and a mask that need only be roughly right at the rim."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.geometry.morphology import widened
from meanshiftseg.measurement.blur import blurred
from meanshiftseg.measurement.hounsfield import MAX_LUNG_HU
from meanshiftseg.measurement.statistics import quantile

_MIN_BLUR_MM = 0.9
"""A scanner's resolution, where the voxels are finer than that."""
# Levels of the blurred mask, from the inside out: the first two as shares of its peak.
_DEEP = 0.98
_INTERIOR = 0.93
_FRINGE = 0.03
_SURROUND = 1e-4
_MIN_CONTRAST_HU = 50.0
_FOREIGN_SHARE = 0.7
_FOREIGN_HU = -200.0
_TISSUE_HU = 40.0
CALCIUM_HU = 250.0
_SOFT_LAYER_MM = (0.95, 1.2)
"""A gap that is blur alone, and one that is surely soft tissue."""
_NOISE_REACH = 3.5
"""In standard deviations. Fractions may leave 0..1 by this much, since clipping noise would bias their sum."""


@dataclass(frozen=True, eq=False)
class Filling:
    """Per voxel, the ``fraction`` that the nodule fills and the attenuation of that part."""

    mask: Bools
    fraction: Floats
    tissue_hu: Floats

    @cached_property
    def shape(self) -> Floats:
        """Positive within the half-filled surface, which is kept from straying past the mask."""
        return np.where(self.mask, self.fraction, np.minimum(self.fraction, 0.45)) - 0.5


def blur_voxels(spacing_mm: Floats) -> Floats:
    """The width of the blurred rim along each axis."""
    return np.maximum(_MIN_BLUR_MM / spacing_mm, 0.6)


def estimate_filling(values_hu: Floats, mask: Bools, spacing_mm: Floats, around_hu: float = MAX_LUNG_HU) -> Filling:
    """How full each voxel is: 1 well inside the mask, and on the rim by where it lies between lung and nodule.

    Dense tissue outside the mask is wall, vessel or erased, and counts for nothing. Where the mask does not stand
    out from its surroundings, it is taken as drawn. Only voxels under ``around_hu`` count as surroundings.
    """
    blur = blur_voxels(spacing_mm)
    depth = blurred(mask, blur, "nearest")
    surround = values_hu[(depth > _SURROUND) & (depth <= _FRINGE)]
    interior = mask & (depth >= _INTERIOR * depth.max())
    aerated = surround[surround < min(around_hu, values_hu[mask].mean())]
    if not aerated.size or not interior.any():
        return Filling(mask, mask.astype(np.float32), values_hu)
    lung_hu = quantile(aerated, 0.5)
    # The rim is compared with the layer just under it, and not with a solid core or a cavity deeper down.
    under_rim = interior & (depth <= max(_DEEP * depth.max(), quantile(depth[interior], 0.1)))
    rim_hu = np.minimum(values_hu, _rim_ceiling_hu(values_hu, mask, lung_hu, spacing_mm))
    tissue_hu = _spread(rim_hu, under_rim, blur)
    contrast_hu = tissue_hu - lung_hu
    share = (rim_hu - lung_hu) / np.maximum(contrast_hu, _MIN_CONTRAST_HU)
    as_drawn = interior | (contrast_hu < _MIN_CONTRAST_HU)
    noise_hu = _NOISE_REACH * 1.48 * quantile(np.abs(aerated - lung_hu), 0.5)
    noise = noise_hu / np.maximum(contrast_hu, _MIN_CONTRAST_HU)
    foreign = ~mask & (share > noise) & ((share > _FOREIGN_SHARE) | (values_hu > _FOREIGN_HU))
    fringe = (depth > _FRINGE) & ~widened(foreign, np.round(blur).astype(int).tolist())
    on_rim = share.clip(-noise, 1 + noise) * (mask | fringe)
    fraction = np.where(as_drawn, mask, on_rim)
    if fraction.sum() < 0.5 or not (mask & (fraction > 0.5)).any():  # a speck in the noise
        return Filling(mask, mask.astype(np.float32), values_hu)
    return Filling(mask, fraction, np.where(as_drawn | (rim_hu < values_hu), values_hu, tissue_hu))


def _rim_ceiling_hu(values_hu: Floats, mask: Bools, lung_hu: float, spacing_mm: Floats) -> float:
    """The densest that the nodule's rim can be: soft tissue, if its calcium lies under a layer of that.

    The layer shows as a gap between the calcium's edge and the nodule's that is wider than a scanner's blur.
    """
    k = np.argmax((mask & (values_hu > CALCIUM_HU)).sum(axis=(1, 2)))
    plane_hu = values_hu[k][mask[k]]
    if not (plane_hu > CALCIUM_HU).any():
        return np.inf
    peak_hu = float(plane_hu.max())
    edges_hu = ((lung_hu + _TISSUE_HU) / 2, (_TISSUE_HU + peak_hu) / 2)
    outer_mm, inner_mm = (
        np.sqrt(np.count_nonzero(plane_hu > each) * spacing_mm[1:].prod() / np.pi) for each in edges_hu
    )
    return float(np.interp(outer_mm - inner_mm, _SOFT_LAYER_MM, (peak_hu, _TISSUE_HU)))


def _spread(values: Floats, known: Bools, width: Floats) -> Floats:
    """The local mean of the known voxels, which tends to their overall mean far from them."""
    mean = values[known].mean()
    sums, weights = (blurred(each, width, "reflect", truncate=4) for each in ((values - mean) * known, known))
    return mean + sums / (weights + 1e-6)
