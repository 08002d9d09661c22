"""A user's include and exclude points, as priors for the search and as guides for the outline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.meanshift.priors import Prior
from meanshiftseg.nodule.outline import Guides
from meanshiftseg.nodule.scan import Patch

_MIN_WIDTH_MM = 1.5
_CUTS_TRIED = 13
_DISC = np.array([(u, v) for u in np.linspace(-1, 1, 11) for v in np.linspace(-1, 1, 11) if u * u + v * v <= 1])


@dataclass(frozen=True, eq=False)
class Corrections:
    """All in the scan frame. ``voxel_mm`` is the voxel's size along each axis."""

    seed_mm: Floats
    include_mm: Sequence[Floats]
    exclude_mm: Sequence[Floats]
    voxel_mm: Floats
    expected: Ellipsoid | None = None

    def attractors(self) -> list[Prior]:
        """An attractive prior for each include point, and one for the expected nodule if there is one.

        A point's prior is as wide as its distance from the click, since the nodule is not centred on it.
        """
        included = [Prior(point, self._width_mm(point) ** 2) for point in self.include_mm]
        return [*included, Prior(self.expected.center, self.expected.matrix)] if self.expected else included

    def repellers(self) -> list[Prior]:
        """A repulsive prior for each exclude point, half as wide as its distance from the click."""
        return [Prior(point, (self._width_mm(point) / 2) ** 2) for point in self.exclude_mm]

    def _width_mm(self, point_mm: Floats) -> float:
        return max(float(np.linalg.norm(point_mm - self.seed_mm)), _MIN_WIDTH_MM)

    def stretched(self, prior: Ellipsoid) -> Ellipsoid:
        """The prior, drawn out to hold the click and the included points."""
        for point_mm in (self.seed_mm, *self.include_mm) if self.include_mm else ():
            if (distance := prior.relative_distance(point_mm)) > 1:
                radius_mm = (point_mm - prior.center) / distance
                step_mm = (point_mm - prior.center) * (1 - 1 / distance) / 2
                growth = np.outer(radius_mm + step_mm, radius_mm + step_mm) - np.outer(radius_mm, radius_mm)
                prior = Ellipsoid.from_matrix(prior.center + step_mm, prior.matrix + growth)
        return prior

    def guides(self, patch: Patch, prior: Ellipsoid) -> Guides:
        return Guides(self.include_mm, [self._cut(patch, prior, point_mm) for point_mm in self.exclude_mm])

    def _cut(self, patch: Patch, prior: Ellipsoid, point_mm: Floats) -> tuple[Floats, float]:
        """The plane through the narrowest place between the nodule and an excluded point."""
        anchor_mm = prior.center
        if (self.seed_mm - point_mm) @ (anchor_mm - point_mm) <= 0 or prior.relative_distance(point_mm) < 0.3:
            anchor_mm = self.seed_mm  # the fit lies on the excluded side
        span_mm = point_mm - anchor_mm + 1e-9
        normal = span_mm / np.linalg.norm(span_mm)
        last_mm = normal @ point_mm - np.abs(normal) @ self.voxel_mm / 2 - 1e-3
        first_mm = max(normal @ kept for kept in (anchor_mm + 0.4 * span_mm, self.seed_mm, *self.include_mm))
        offsets_mm = np.linspace(min(first_mm, last_mm), last_mm, _CUTS_TRIED)
        disc_mm = _DISC @ np.linalg.svd(normal[None])[2][1:] * prior.mean_radius
        areas = [
            patch.along(anchor_mm + (offset - normal @ anchor_mm) * normal, disc_mm, [1.0]).sum()
            for offset in offsets_mm
        ]
        return normal, float(offsets_mm[np.argmin(areas)])
