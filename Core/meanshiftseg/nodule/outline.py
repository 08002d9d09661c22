"""A nodule's convex outline, as a radius along each of a bundle of rays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanshiftseg.geometry.arrays import Array, Bools, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.nodule import rays
from meanshiftseg.nodule.kernels import masks, shapes
from meanshiftseg.nodule.scan import Patch
from meanshiftseg.numerics.matrices import inverse

_BEYOND = np.array([1.5, 1.9])
"""Where to look past the outline for more of the same tissue, in its radii."""


@dataclass(frozen=True, eq=False)
class Outline:
    """A convex shape in the scan frame: ray n reaches it at ``center_mm + radii[n] * frame_mm @ DIRECTIONS[n]``.

    Attributes
    ----------
    ends
        Where each ray first meets lung, in the units of ``radii``; 0 where it never does.
    is_free
        Which rays end on the nodule's own surface.
    ellipsoid
        The ellipsoid with the same moments.
    nodule_hu, lung_hu
        The attenuation just inside and outside.
    patch
        The samples that it was traced in.
    """

    center_mm: Floats
    frame_mm: Floats
    radii: Floats
    ends: Floats
    is_free: Bools
    ellipsoid: Ellipsoid
    nodule_hu: float
    lung_hu: float
    patch: Patch

    @property
    def contrast_hu(self) -> float:
        return self.nodule_hu - self.lung_hu

    @cached_property
    def coverage(self) -> float:
        """The share of the outline that lies on a free surface."""
        return int(np.count_nonzero(self.is_free & (self.ends > 0.8 * self.radii))) / len(self.radii)

    @cached_property
    def continuation(self) -> float:
        """How fully the tissue goes on at two opposite sides, as a vessel does."""
        beyond_hu = self.patch.along(self.center_mm, self.spokes_mm, _BEYOND)
        return shapes.continuation(beyond_hu, self.lung_hu, self.nodule_hu, rays.NEIGHBOURS, rays.COSINES)

    @cached_property
    def spokes_mm(self) -> Floats:
        """From the centre to the outline, along each ray."""
        return rays.DIRECTIONS @ self.frame_mm * self.radii[:, None]

    def spokes_to(self, distance_mm: float) -> Floats:
        """From the centre to that far outside, along each ray."""
        return self.spokes_mm * (1 + distance_mm / np.sqrt(np.vecdot(self.spokes_mm, self.spokes_mm)))[:, None]

    def values_beyond(self, distances_mm: Sequence[float]) -> Floats:
        """The attenuation outside, with a row for each distance and a column for each ray."""
        return np.concatenate([self.patch.along(self.center_mm, self.spokes_to(each), [1.0]) for each in distances_mm])

    def distance_mm(self, point_mm: Floats) -> float:
        """How far outside a point lies, along its ray; negative inside."""
        return shapes.distance_outside(rays.BY_AXIS, self.center_mm, self.frame_mm, self.radii, point_mm)

    def locate(self, shape: tuple[int, ...], first_mm: Floats, spacing_mm: Floats) -> tuple[Array, Floats]:
        """For each voxel of an array that begins at ``first_mm``: its ray, and how far outside it lies."""
        offset_mm = first_mm - self.center_mm
        return masks.locate_voxels(shape, spacing_mm, offset_mm, inverse(self.frame_mm), rays.NEAREST_RAY, self.radii)

    def difference(self, other: "Outline") -> float:
        return difference(self.ellipsoid, other.ellipsoid)


def difference(first: Ellipsoid, second: Ellipsoid) -> float:
    """Their Bhattacharyya distance; 0 if they are the same."""
    return shapes.bhattacharyya_distance(
        first.center, first.axes, first.radii, second.center, second.axes, second.radii
    )
