"""The stiffest active surfaces: ellipsoids that settle on edges, many at a time.

Positions are lengths along an array's axes: index times spacing. In a single plane, an ellipsoid is an ellipse.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.mesh import kernels
from meanshiftseg.mesh.triangles import Mesh, unit_circle, unit_sphere
from meanshiftseg.runtime.threads import out_of_turn


@dataclass(frozen=True)
class Search:
    """How an ellipsoid looks for edges.

    Attributes
    ----------
    first_width, last_width
        The window on each ray, in ray lengths; it narrows over the ``steps``.
    roundness
        The pull towards a ball, on the rays that meet only a weak edge.
    anchoring
        The pull towards the starting size, on all rays.
    subdivisions
        Of the icosahedron whose vertices give the rays: 1 for 42 rays, 2 for 162.
    """

    first_width: float
    last_width: float
    roundness: float = 0.0
    anchoring: float = 0.0
    steps: int = 12
    subdivisions: int = 2

    @property
    def widths(self) -> Floats:
        return self.first_width * (self.last_width / self.first_width) ** (np.arange(self.steps) / (self.steps - 1))


@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """Ellipsoid n is the image of the unit sphere under x → ``centers[n] + frames[n] · x``."""

    centers: Floats
    frames: Floats

    @classmethod
    def of(cls, *ellipsoids: Ellipsoid) -> "Ellipsoids":
        return cls(np.array([each.center for each in ellipsoids]), np.array([each.stretch for each in ellipsoids]))

    @classmethod
    def joined(cls, *parts: "Ellipsoids") -> "Ellipsoids":
        return cls(np.concatenate([each.centers for each in parts]), np.concatenate([each.frames for each in parts]))

    def __len__(self) -> int:
        return len(self.centers)

    def __getitem__(self, chosen: Any) -> "Ellipsoids":
        return Ellipsoids(self.centers[chosen], self.frames[chosen])

    def __iter__(self) -> Iterator[Ellipsoid]:
        return map(Ellipsoid, self.centers, self.axes, self.radii)

    @cached_property
    def _principal(self) -> tuple[Floats, Floats]:
        return kernels.axes_and_radii(np.ascontiguousarray(self.frames))

    @property
    def radii(self) -> Floats:
        """A row for each, longest first."""
        return self._principal[1]

    @property
    def axes(self) -> Floats:
        return self._principal[0]

    @cached_property
    def mean_radii(self) -> Floats:
        return np.cbrt(self.radii.prod(axis=1))

    def relative_distances(self, points: Floats, chosen: Any = np.s_[:]) -> Floats:
        """0 at a centre and 1 on a surface. ``points`` is broadcast against the ``chosen`` ellipsoids."""
        along_axes = (self.axes[chosen] @ (points - self.centers[chosen])[..., None])[..., 0]
        return np.sqrt(np.square(along_axes / self.radii[chosen]).sum(axis=-1))

    def mapped(self, linear: Floats, offset: Floats) -> "Ellipsoids":
        return Ellipsoids(self.centers @ linear.T + offset, linear @ self.frames)

    def settled(self, values: Floats, spacing: Floats, search: Search) -> "Ellipsoids":
        """The ellipsoids near these across which the float32 ``values`` fall most steeply outwards."""
        centers, frames = self.centers.copy(), self.frames.copy()
        directions = ray_directions(search.subdivisions, is_plane=len(values) == 1)
        with out_of_turn():
            kernels.fit_ellipsoids(
                values, spacing, centers, frames, directions, search.widths, search.roundness, search.anchoring
            )
        if len(values) == 1:  # so that an ellipse's mean radius is that of the circle of its area
            frames[:, 0, 0] = np.sqrt(np.abs(np.linalg.det(frames[:, 1:, 1:])))
        return Ellipsoids(centers, frames)

    def shells(self, values: Floats, spacing: Floats, sizes: ArrayLike, subdivisions: int = 2) -> Floats:
        """The float32 ``values`` on scaled copies, as (ellipsoid, size, ray); NaN outside the array."""
        directions = ray_directions(subdivisions, is_plane=len(values) == 1)
        scales = np.array(sizes, float)
        samples = kernels.sample_shells(values, spacing, self.centers.copy(), self.frames.copy(), directions, scales)
        return samples.reshape(len(samples), len(scales), directions.shape[1])


def ball(center: Floats, radius: float) -> Ellipsoid:
    return Ellipsoid(center, np.eye(3), np.full(3, radius))


def ellipsoid_mesh(ellipsoid: Ellipsoid, subdivisions: int = 3) -> Mesh:
    return unit_sphere(subdivisions).mapped(ellipsoid.stretch, ellipsoid.center)


@cache
def ray_directions(subdivisions: int, *, is_plane: bool) -> Floats:
    """Unit vectors as columns."""
    mesh = unit_circle(16 << subdivisions) if is_plane else unit_sphere(subdivisions)
    return np.ascontiguousarray(mesh.vertices.T, np.float32)
