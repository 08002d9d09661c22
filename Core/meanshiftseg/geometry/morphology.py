"""Growing a mask, and how deep each voxel lies in one."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Bools, Floats


def dilated(mask: Bools) -> Bools:
    """The mask and the voxels that share a face with it: scipy's ``binary_dilation``, at five times the speed."""
    grown = mask.copy()
    for axis in range(mask.ndim):
        source, target = mask.swapaxes(0, axis), grown.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown


def widened(mask: Bools, margins_kji: Sequence[int]) -> Bools:
    """Each voxel grown into a box: scipy's ``maximum_filter``, likewise."""
    grown = mask.copy()
    for axis, margin in enumerate(margins_kji):
        lines = grown.swapaxes(0, axis)
        for _ in range(margin):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return grown


def depths_in(mask: Bools, spacing_kji: Floats, *, is_plane: bool) -> Floats:
    """The distance to the nearest voxel outside. The array's own sides count as outside, but not a 2D image's faces."""
    margins = [(int(not is_plane),) * 2, (1, 1), (1, 1)]
    distances = ndimage.distance_transform_edt(np.pad(mask, margins), spacing_kji)
    return distances[tuple(slice(n, -n or None) for n, _ in margins)]
