"""The stiffest active surface: an ellipsoid that settles on edges. Positions are array indices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.mesh import kernels
from meanshiftseg.mesh.triangles import Mesh, unit_sphere

_RAY_SUBDIVISIONS = 2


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
    """

    first_width: float
    last_width: float
    steps: int
    roundness: float
    anchoring: float


def ball(center: Floats, radius: float) -> Ellipsoid:
    return Ellipsoid(center, np.eye(3), np.full(3, radius))


def ellipsoid_mesh(ellipsoid: Ellipsoid, subdivisions: int = 3) -> Mesh:
    return unit_sphere(subdivisions).mapped(ellipsoid.stretch, ellipsoid.center)


def shells(ellipsoid: Ellipsoid, sizes: ArrayLike) -> Floats:
    """Points as (size, ray, axis) on scaled copies of the ellipsoid."""
    rays = unit_sphere(_RAY_SUBDIVISIONS).vertices @ ellipsoid.stretch
    return ellipsoid.center + np.multiply.outer(sizes, rays)


def settle_on_edges(values: Floats, start: Ellipsoid, search: Search) -> Ellipsoid:
    """The ellipsoid near ``start`` across which the float32 ``values`` fall most steeply outwards."""
    center = start.center.copy()
    frame = start.stretch
    widths = search.first_width * (search.last_width / search.first_width) ** np.linspace(0, 1, search.steps)
    directions = unit_sphere(_RAY_SUBDIVISIONS).vertices
    kernels.fit_ellipsoid(values, center, frame, directions, widths, search.roundness, search.anchoring)
    return Ellipsoid.from_matrix(center, frame @ frame.T)
