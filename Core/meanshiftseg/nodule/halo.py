"""Ground glass around an outline, which makes that only the solid core of a part-solid nodule."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.measurement.hounsfield import LUNG_HU
from meanshiftseg.measurement.partial_volume import CALCIUM_HU
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.core_edge import STEP_MM, TAIL_MM, CoreEdge, core_edge
from meanshiftseg.nodule.proposals import Hypothesis
from meanshiftseg.nodule.scan import Scan, ceiling_above
from meanshiftseg.nodule.verdict import SURE_CONTRAST_HU

MIN_HALO_MM = 2.0
"""In a narrower one the core's blur reaches the rim, and its volume cannot be told."""
_BLUR_END_MM = 2.3
_LEVEL_AT_MM = (1.6, _BLUR_END_MM, 3.5)
"""A halo is level between two of these distances from the outline. Blur and scarring keep fading."""
_MIN_LEVEL_HAZE_HU = 55.0
_MOST_OF_THE_WAY = 0.3
"""The quantile of the rays that counts as the level all around."""
_LEVEL_RATIO = 0.85
_BEYOND_ANY_HALO_MM = 30.0

_SHOULDER_STEPS = 4
_TAIL_FLOOR_HU = 30.0
"""Keeps the noise near the lung's level from counting as a large factor."""
_IN_THIN_HALO = (TAIL_MM >= 1) & (TAIL_MM < 2)
_PAST_THIN_HALO = (TAIL_MM > 2.5) & (TAIL_MM <= 3.5)
_AT_BLUR_END = int(np.abs(TAIL_MM - _BLUR_END_MM).argmin())
_BLUR_SAFETY = 5.0
"""That far out, a real edge may stand this many times as high as a Gaussian one."""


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


def halo_around(scan: Scan, core: Hypothesis) -> Halo | None:
    around_hu = core.outline.values_beyond(_LEVEL_AT_MM)
    halos = [_wide_halo(scan, core, around_hu) or _haze_at_one_side(core, around_hu)]
    if edge := core_edge(scan, core.outline.ellipsoid, core.lung_hu):
        halos.append(_shoulder(edge, core) or _slight_halo(scan, edge, core))
    return max(filter(None, halos), key=lambda each: (each.is_sure, each.is_distinct), default=None)


def _wide_halo(scan: Scan, core: Hypothesis, around_hu: Floats) -> Halo | None:
    """One that is still there where the blur ends."""
    outline = core.outline
    levels_hu = [quantile(each, _MOST_OF_THE_WAY) for each in around_hu]
    level_hu = levels_hu[1]
    lung_hu = core.lung_hu
    if level_hu > LUNG_HU + _MIN_LEVEL_HAZE_HU:  # what passed for the lung nearby may be the halo itself
        lung_hu = min(lung_hu, scan.lung_within(outline.ellipsoid.center, _BEYOND_ANY_HALO_MM))
    step_hu = min(outline.nodule_hu - level_hu, level_hu - lung_hu)
    if step_hu < _MIN_LEVEL_HAZE_HU:
        return None
    is_level = level_hu < (outline.nodule_hu + lung_hu) / 2 and any(
        farther - lung_hu > _LEVEL_RATIO * (nearer - lung_hu) for nearer, farther in pairwise(levels_hu)
    )
    possible_hu, sure_hu = tuning.HALO_CONTRAST_HU
    if step_hu < possible_hu and not is_level:
        return None
    return Halo(level_hu, outline.ellipsoid.mean_radius + MIN_HALO_MM, step_hu > sure_hu, is_level)


def _haze_at_one_side(core: Hypothesis, around_hu: Floats) -> Halo | None:
    """The rest of a nodule whose core lies at its rim. It is only worth a doubt if it can be outlined."""
    outline = core.outline
    _, nearer_hu, farther_hu = around_hu - core.lung_hu
    is_level = farther_hu > np.maximum(SURE_CONTRAST_HU, _LEVEL_RATIO * nearer_hu)
    is_haze = is_level & (np.maximum(nearer_hu, farther_hu) < (outline.nodule_hu - core.lung_hu) / 2)
    if is_haze.mean() < tuning.HAZY_SIDE:
        return None
    level_hu = core.lung_hu + quantile(farther_hu[is_haze], 0.5)
    return Halo(level_hu, outline.ellipsoid.mean_radius + MIN_HALO_MM, is_sure=False, is_distinct=False)


def _shoulder(edge: CoreEdge, core: Hypothesis) -> Halo | None:
    """One that shows as a shoulder on the core's edge. Blur and scarring fade by a steady factor per millimetre."""
    over_lung_hu = edge.tail_hu - max(edge.tail_hu[-1], core.lung_hu)
    heights_hu = np.maximum(over_lung_hu, 0) + _TAIL_FLOOR_HU
    reach = _SHOULDER_STEPS
    shoulders = heights_hu[reach:-reach] / np.sqrt(heights_hu[: -2 * reach] * heights_hu[2 * reach :])
    at = int(shoulders.argmax()) + reach
    possible, sure = tuning.HALO_SHOULDER
    if shoulders.max() < possible or over_lung_hu[at] < edge.blur_hu[at] + tuning.HALO_OVER_BLUR_HU:
        return None
    is_measurable = edge.tail_hu[at] - core.lung_hu > SURE_CONTRAST_HU and TAIL_MM[at] > MIN_HALO_MM
    return _halo_at(edge, at, core, is_sure=bool(is_measurable and shoulders.max() > sure))


def _slight_halo(scan: Scan, edge: CoreEdge, core: Hypothesis) -> Halo | None:
    """One that is too thin or too faint for a shoulder, yet stands above the core's own blur."""
    faint_hu = edge.tail_hu[_AT_BLUR_END] - edge.tail_hu[-1] - _BLUR_SAFETY * edge.blur_hu[_AT_BLUR_END]
    over_blur_hu = edge.tail_hu - max(edge.tail_hu[-1], core.lung_hu) - edge.blur_hu
    # Scarring and small vessels stand above the blur too, but they go on.
    thin_hu = over_blur_hu[_IN_THIN_HALO].mean() - max(over_blur_hu[_PAST_THIN_HALO].mean(), 0)
    is_faint, is_thin = faint_hu > tuning.FAINT_HALO_HU, thin_hu > tuning.THIN_HALO_HU
    if not (is_faint or is_thin) or _is_calcified(scan, core):
        return None
    at = _AT_BLUR_END if is_faint else int((over_blur_hu * _IN_THIN_HALO).argmax())
    return _halo_at(edge, at, core, is_sure=False)


def _is_calcified(scan: Scan, core: Hypothesis) -> bool:
    """Calcium is clipped to soft tissue, so its edge begins more steeply than it goes on."""
    shape = core.outline.ellipsoid
    return bool(scan.cube(shape.center, shape.mean_radius / 3, 3, np.inf).values.max() > CALCIUM_HU)


def _halo_at(edge: CoreEdge, at: int, core: Hypothesis, *, is_sure: bool) -> Halo | None:
    """The halo at that place of the tail, unless the outline already holds it."""
    level_hu, radius_mm = float(edge.tail_hu[at]), edge.radius_mm + TAIL_MM[at]
    outline = core.outline
    if outline.nodule_hu < ceiling_above(level_hu) or outline.ellipsoid.mean_radius > radius_mm + MIN_HALO_MM / 2:
        return None
    return Halo(level_hu, radius_mm - STEP_MM, is_sure, is_distinct=True)
