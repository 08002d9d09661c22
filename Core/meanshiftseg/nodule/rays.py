"""A fixed bundle of directions, with the tables that go with it."""

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats

_PER_CUBE_EDGE = 8
_TABLE_SIZE = 31


def _cube_sphere() -> Floats:
    """Ray directions that are evenly spread, and unchanged by swapping or flipping axes.

    The second half is opposite to the first.
    """
    slopes = np.tan(((np.arange(_PER_CUBE_EDGE) + 0.5) / _PER_CUBE_EDGE - 0.5) * np.pi / 2)
    face = np.stack(np.broadcast_arrays(1.0, slopes[:, None], slopes), axis=-1).reshape(-1, 3)
    points = np.concatenate([sign * np.roll(face, shift, axis=1) for sign in (1, -1) for shift in range(3)])
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _nearest_rays() -> Array:
    offsets = np.moveaxis(np.indices((_TABLE_SIZE,) * 3, np.float32), 0, -1) - _TABLE_SIZE // 2
    return np.array([(plane @ BY_AXIS).argmax(axis=-1) for plane in offsets], np.uint16)


DIRECTIONS = _cube_sphere()
BY_AXIS = DIRECTIONS.T.astype(np.float32, order="C")
"""The same with a row for each axis, as the kernels take them."""
COSINES = (DIRECTIONS @ DIRECTIONS.T).astype(np.float32)
NEIGHBOURS = np.argsort(-COSINES.round(5), axis=1, kind="stable")[:, :25].astype(np.uint16)
"""For each direction, those within about 30°, from the nearest (itself) to the farthest."""
NEAREST_RAY = _nearest_rays()
"""A look-up table over the cube around the unit sphere."""
