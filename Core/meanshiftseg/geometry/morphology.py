"""Growing a mask. On the small arrays around one object, scipy spends longer on setting up than these on the work."""

from collections.abc import Sequence

from meanshiftseg.geometry.arrays import Bools


def dilated(mask: Bools) -> Bools:
    """The mask and the voxels that share a face with it, as scipy's ``binary_dilation``."""
    grown = mask.copy()
    for axis in range(mask.ndim):
        source, target = mask.swapaxes(0, axis), grown.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown


def widened(mask: Bools, margins_kji: Sequence[int]) -> Bools:
    """Each voxel grown into a box, as scipy's ``maximum_filter``."""
    grown = mask.copy()
    for axis, margin in enumerate(margins_kji):
        lines = grown.swapaxes(0, axis)
        for _ in range(margin):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return grown
