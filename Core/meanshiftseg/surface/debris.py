"""Specks that are far smaller than the objects around them."""

from collections.abc import Sequence

import numpy as np

from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Result, Status
from meanshiftseg.surface.result import Surface

_MANY_OBJECTS = 5
_DEBRIS_RADIUS = 0.55
"""Of the lower quartile: a sixth of that volume."""
_STILL_A_SPECK = 1.3
"""Of its radius before."""


def with_debris_doubted(surfaces: Sequence[Surface], peers: Sequence[Result] = ()) -> list[Surface]:
    """Among many objects, doubt those that are far smaller than even the small ones. ``peers`` only add sizes."""
    results = (*surfaces, *peers)
    radii = [each.ellipsoid.mean_radius for each in results if each.ellipsoid and each.status is Status.ACCEPTED]
    least_radius = _DEBRIS_RADIUS * float(np.quantile(radii, 0.25)) if len(radii) >= _MANY_OBJECTS else 0
    return [_doubted_under(least_radius, each) for each in surfaces]


def still_doubted(surface: Surface, before: Result | None) -> Surface:
    """A speck that is segmented again by itself has no others to be compared with, so it keeps its doubt."""
    if before and before.ellipsoid and before.has_reason(Code.MAY_BE_DEBRIS):
        return _doubted_under(_STILL_A_SPECK * before.ellipsoid.mean_radius, surface)
    return surface


def _doubted_under(least_radius: float, surface: Surface) -> Surface:
    """A person wants an object that they have corrected, or whose size they have asked for."""
    least_radius = min(least_radius, surface.parameters.min_radius or np.inf)
    is_small = surface.ellipsoid and surface.ellipsoid.mean_radius < least_radius
    is_debris = is_small and not surface.click and surface.status is Status.ACCEPTED
    return surface.doubted(Reason(Code.MAY_BE_DEBRIS)) if is_debris else surface
