"""The one criterion by which finished outlines are compared: how much of the neighbourhood each leaves unexplained.

Lung, wall and vessels explain themselves. A ray that never meets lung has entered a wall or run down a vessel, and
costs nothing. One that meets lung just past the outline has crossed a lobe, which does. The click plays no part.
"""

import math

import numpy as np

from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.kernels import shapes
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.surroundings import Surroundings

_LEFTOVER_RADII = 1.7
_ON_EDGE_RADII = 0.1
_MIN_CONTRAST_HU = 50.0
_MASS_RADIUS_MM = 20.0
_BONE_HU = 150.0
_WIDE_NECK = 0.55
_ALONG = np.linspace(-0.8, 0.8, 17)
_ACROSS = np.array([(u, v) for u in np.linspace(-1, 1, 9) for v in np.linspace(-1, 1, 9) if u * u + v * v <= 1])
_SECTIONS = np.array([(along, *across) for along in _ALONG for across in _ACROSS])


def outline_cost(outline: Outline, around: Surroundings) -> float:
    """Lower is better."""
    radius_mm = outline.ellipsoid.mean_radius
    (beyond_hu,) = around.prominent.along(outline.center_mm, outline.spokes_mm, [_LEFTOVER_RADII])
    lobes, leftover_hu, loose = shapes.unexplained_shares(outline.radii, outline.ends, beyond_hu, _ON_EDGE_RADII)
    return (
        tuning.LOBE_COST * lobes
        + tuning.LEFTOVER_COST * leftover_hu / max(outline.nodule_hu - around.lung_hu, _MIN_CONTRAST_HU)
        + tuning.LOOSE_COST * loose
        + tuning.NECK_COST * max(_WIDE_NECK - _neck_share(outline), 0)
        + tuning.BONE_COST * (_bone_share(around.scan, outline) if radius_mm > _MASS_RADIUS_MM else 0)
        - tuning.FAINTNESS_COST * math.log(outline.contrast_hu)
        - tuning.SMALLNESS_COST * math.log(radius_mm)
    )


def _bone_share(scan: Scan, outline: Outline) -> float:
    shape = outline.ellipsoid
    unclipped = scan.patch(shape.center, shape.radii[0] / 14, 29, np.inf)
    return float((unclipped.along(outline.center_mm, outline.spokes_mm, [0.6, 0.7, 0.8, 0.9]) > _BONE_HU).mean())


def _neck_share(outline: Outline) -> float:
    """The narrowest cross-section of the tissue along the outline, over the widest on its narrower side.

    It is 1 for one body, and small for two that merely touch.
    """
    shape = outline.ellipsoid
    values_hu = outline.patch.along(shape.center, _SECTIONS @ (shape.axes * shape.radii[:, None]), [1.0])
    return shapes.neck_share(values_hu.reshape(len(_ALONG), -1), outline.lung_hu, outline.nodule_hu)
