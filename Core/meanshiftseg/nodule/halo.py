"""Ground glass around an outline, which makes that only the solid core of a part-solid nodule."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.measurement.hounsfield import LUNG_HU, SOFT_TISSUE_HU
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.proposals import Hypothesis
from meanshiftseg.nodule.scan import Scan, ceiling_above
from meanshiftseg.numerics.interpolation import interpolate

_MIN_WIDTH_MM = 2.0
_BLUR_END_MM = 2.3
_LEVEL_AT_MM = (1.6, _BLUR_END_MM, 3.5)
"""A halo is level between two of these distances from the outline. Blur and scarring keep fading."""
_MIN_LEVEL_HAZE_HU = 55.0
_LEVEL_RATIO = 0.85
_BEYOND_ANY_HALO_MM = 30.0

_ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_RAYS_KJI = np.array([0 * _ANGLES, np.sin(_ANGLES), np.cos(_ANGLES)])
_STEP_MM = 0.25
_TAIL_STEPS = np.arange(2, 37)
_SHOULDER_STEPS = 4
_MIN_SURE_SHOULDER_HU = 100.0
"""Above lung. The volume of a fainter halo is too uncertain to accept."""
_SOLID_CORE_HU = 750.0
"""Above lung. A fainter peak is a small nodule, blurred, whose whole edge is rounded like a shoulder."""
_CORE_HEIGHT = 0.7
"""Of the contrast: above any ground glass."""
_DARKER_RAYS = slice(2, 18)
"""By rank at each distance. The brighter ones may be in a vessel or a wall."""
_TAIL_FLOOR_HU = 30.0
"""Keeps the noise near the lung's level from counting as a large factor."""


@dataclass(frozen=True)
class Halo:
    """Haze of ``level_hu``. An outline that holds it has at least ``min_radius_mm``.

    Attributes
    ----------
    is_sure
        Whether it is likelier part of the nodule than not.
    is_distinct
        Whether no blur or scarring looks like it, so that it is worth a doubt even if it cannot be outlined.
    """

    level_hu: float
    min_radius_mm: float
    is_sure: bool
    is_distinct: bool


@dataclass(frozen=True, eq=False)
class _Edge:
    """Where a core has faded to ``_CORE_HEIGHT``. It falls by ``fall_hu`` in the step across there.

    ``tail_hu`` is the attenuation at ``_TAIL_STEPS`` farther out.
    """

    radius_mm: float
    contrast_hu: float
    fall_hu: float
    tail_hu: Floats

    def blur_hu(self, at: int) -> float:
        """How far above lung that place of the tail would be if the edge were only blurred, by a Gaussian."""
        normal = NormalDist()
        start = normal.inv_cdf(_CORE_HEIGHT)
        sigmas_per_step = self.fall_hu / self.contrast_hu / normal.pdf(start)
        return self.contrast_hu * normal.cdf(start - (_TAIL_STEPS[at] - 0.5) * sigmas_per_step)


def halo_around(scan: Scan, core: Hypothesis) -> Halo | None:
    halos = filter(None, (_wide_halo(scan, core), _narrow_halo(scan, core)))
    return max(halos, key=lambda each: (each.is_sure, each.is_distinct), default=None)


def _wide_halo(scan: Scan, core: Hypothesis) -> Halo | None:
    """One that is still there where the blur ends."""
    outline = core.outline
    level_hu = outline.level_beyond(_BLUR_END_MM)
    lung_hu = core.lung_hu
    if level_hu > LUNG_HU + _MIN_LEVEL_HAZE_HU:  # what passed for the lung nearby may be the halo itself
        lung_hu = min(lung_hu, scan.lung_within(outline.ellipsoid.center, _BEYOND_ANY_HALO_MM))
    step_hu = min(outline.nodule_hu - level_hu, level_hu - lung_hu)
    if step_hu < _MIN_LEVEL_HAZE_HU:
        return None
    heights_hu = [outline.level_beyond(distance_mm) - lung_hu for distance_mm in _LEVEL_AT_MM]
    is_level = level_hu < (outline.nodule_hu + lung_hu) / 2 and any(
        farther > _LEVEL_RATIO * nearer for nearer, farther in pairwise(heights_hu)
    )
    possible_hu, sure_hu = tuning.HALO_CONTRAST_HU
    if step_hu < possible_hu and not is_level:
        return None
    return Halo(level_hu, outline.ellipsoid.mean_radius + _MIN_WIDTH_MM, step_hu > sure_hu, is_level)


def _narrow_halo(scan: Scan, core: Hypothesis) -> Halo | None:
    """One that shows as a shoulder on the core's edge. Blur and scarring fade by a steady factor per millimetre."""
    if (edge := _core_edge(scan, core.outline, core.lung_hu)) is None:
        return None
    tail_hu = edge.tail_hu
    lung_hu = max(tail_hu[-1], core.lung_hu)
    heights_hu = np.maximum(tail_hu - lung_hu, 0) + _TAIL_FLOOR_HU
    reach = _SHOULDER_STEPS
    shoulders = heights_hu[reach:-reach] / np.sqrt(heights_hu[: -2 * reach] * heights_hu[2 * reach :])
    at = int(shoulders.argmax()) + reach
    radius_mm = edge.radius_mm + _STEP_MM * _TAIL_STEPS[at]
    possible, sure = tuning.HALO_SHOULDER
    is_outlined = (
        core.outline.nodule_hu < ceiling_above(tail_hu[at])
        or core.outline.ellipsoid.mean_radius > radius_mm + _MIN_WIDTH_MM / 2
    )
    is_blur = tail_hu[at] - lung_hu < edge.blur_hu(at) + tuning.HALO_OVER_BLUR_HU
    if shoulders.max() < possible or is_outlined or is_blur:
        return None
    is_sure = shoulders.max() > sure and tail_hu[at] - core.lung_hu > _MIN_SURE_SHOULDER_HU
    return Halo(float(tail_hu[at]), radius_mm - _STEP_MM, bool(is_sure), is_distinct=True)


def _core_edge(scan: Scan, outline: Outline, lung_hu: float) -> _Edge | None:
    """Of anything solid at the outline's centre. It is read in one slice, where the scan is sharpest."""
    shape = outline.ellipsoid
    distances_mm = _STEP_MM * np.arange(int(shape.radii[0] / _STEP_MM) + _TAIL_STEPS[-1] + 2)
    middle = min(max(round(shape.center[0] / scan.spacing_mm[0]), 0), len(scan.volume.voxels) - 1)
    box = (slice(middle, middle + 1), *scan.box(shape.center - distances_mm[-1], shape.center + distances_mm[-1])[1:])
    center_kji = shape.center / scan.spacing_mm - [part.start for part in box]
    points_kji = center_kji[:, None, None] + (_RAYS_KJI / scan.spacing_mm[:, None])[..., None] * distances_mm
    rays_hu = np.empty(points_kji.shape[1:], np.float32)
    plane_hu = scan.hounsfield(box, SOFT_TISSUE_HU)
    interpolate(plane_hu, points_kji.reshape(3, -1).astype(np.float32), rays_hu.reshape(-1), is_extended=True)
    contrast_hu = quantile(rays_hu[:, distances_mm < shape.mean_radius / 2], 0.8) - lung_hu
    if contrast_hu < _SOLID_CORE_HU:
        return None
    is_solid = rays_hu[:, : -_TAIL_STEPS[-1]] >= lung_hu + _CORE_HEIGHT * contrast_hu
    is_edge = is_solid[:, :-1] & ~is_solid[:, 1:]
    edges = np.where(is_edge.any(axis=1), is_edge.argmax(axis=1), is_edge.shape[1])
    rays = np.arange(len(edges))
    tails_hu = rays_hu[rays[:, None], edges[:, None] + _TAIL_STEPS]
    tail_hu = np.minimum.accumulate(np.sort(tails_hu, axis=0)[_DARKER_RAYS].mean(axis=0))
    fall_hu = quantile(rays_hu[rays, edges] - rays_hu[rays, edges + 1], 0.5)
    return _Edge(_STEP_MM * quantile(edges, 0.5), contrast_hu, fall_hu, tail_hu)
