"""A fixed bundle of directions, and convex shapes given by a radius along each."""

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.nodule import kernels

_PER_CUBE_EDGE = 8
_TABLE_SIZE = 31


def _cube_sphere() -> Floats:
    """Ray directions that are evenly spread, and unchanged by swapping or flipping axes."""
    slopes = np.tan(((np.arange(_PER_CUBE_EDGE) + 0.5) / _PER_CUBE_EDGE - 0.5) * np.pi / 2)
    face = np.stack(np.broadcast_arrays(1.0, slopes[:, None], slopes), axis=-1).reshape(-1, 3)
    points = np.concatenate([sign * np.roll(face, shift, axis=1) for sign in (1, -1) for shift in range(3)])
    return points / np.linalg.norm(points, axis=1, keepdims=True)


DIRECTIONS = _cube_sphere()
COSINES = (DIRECTIONS @ DIRECTIONS.T).astype(np.float32)
NEIGHBOURS = np.argsort(-COSINES.round(5), axis=1, kind="stable")[:, :25].astype(np.uint16)
"""For each direction, those within about 30°, from the nearest (itself) to the farthest."""
_RING = NEIGHBOURS[:, :9].T.astype(np.intp, order="C")
NEAREST_RAY = (
    (
        (np.moveaxis(np.indices((_TABLE_SIZE,) * 3, np.float32), 0, -1) - _TABLE_SIZE // 2)
        @ DIRECTIONS.T.astype(np.float32)
    )
    .argmax(axis=-1)
    .astype(np.uint16)
)
"""A look-up table over the cube around the unit sphere."""


def local_mean(values: Array) -> Floats:
    """Each ray's value averaged with those of the eight around it."""
    return values[_RING].sum(axis=0) / len(_RING)


def convex_hull(radii: Floats) -> Floats:
    """The radii of the convex hull of the rays' ends and their centre."""
    supports = np.full(len(radii), 1e-3, np.float32)
    inverse_radii = np.zeros(len(radii), np.float32)
    kernels.largest_projections(radii.astype(np.float32), COSINES, supports)
    kernels.largest_projections(1 / supports, COSINES, inverse_radii)
    return 1 / inverse_radii.astype(float)
