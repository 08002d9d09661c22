"""Ways in which the scan itself, and not the outline, makes a nodule's numbers doubtful."""

from collections.abc import Iterator

import numpy as np

from meanshiftseg.geometry.arrays import Bools
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.hounsfield import PADDING_HU
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.nodule.scan import Scan

_MAX_CUT_SHARE = 0.3
"""Of the largest cross-section. A ball that is cut no wider than this loses 2% of its volume."""
_THICK_SLICE_MM = 3.0


def scan_cautions(scan: Scan, region: Volume) -> Iterator[Reason]:
    """The doubts that come from the scan itself. ``region`` is the mask on the scan's axial view."""
    yield from _cuts(scan, region)
    radius_mm = np.cbrt(3 / (4 * np.pi) * np.count_nonzero(region.voxels) * region.grid.voxel_volume)
    if scan.slice_mm > _THICK_SLICE_MM and radius_mm < scan.slice_mm:
        yield Reason(Code.THICK_SLICES, {"slice_mm": scan.slice_mm})


def _cuts(scan: Scan, region: Volume) -> Iterator[Reason]:
    wider = scan.volume.grid.crop(
        tuple(slice(part.start - 1, part.stop + 1) for part in scan.volume.grid.box_of(region.grid))
    )
    here, there = wider.common_boxes(scan.volume.grid)
    is_outside = np.ones(wider.shape, bool)
    is_outside[here] = False
    values_hu = np.zeros(wider.shape, np.float32)
    values_hu[here] = scan.volume.voxels[there]
    is_known = values_hu > PADDING_HU
    if is_known.all() and not is_outside.any():
        return
    mask = region.on(wider).voxels
    lung_hu = scan.lung_within(scan.from_lps(region.grid.center_lps()))
    nodule_hu = quantile(values_hu[mask & is_known], 0.75) if (mask & is_known).any() else lung_hu
    dense = mask & (values_hu > (lung_hu + nodule_hu) / 2)
    if _is_cut(dense, is_outside):
        yield Reason(Code.CUT_BY_IMAGE_EDGE)
    if _is_cut(dense, ~is_known):
        yield Reason(Code.TOUCHES_PADDING)


def _is_cut(mask: Bools, unseen: Bools) -> bool:
    """Whether the mask, which has a border of zeros, ends against ``unseen`` with a wide face."""
    for axis in range(3):
        widest = mask.sum(axis=tuple({0, 1, 2} - {axis})).max()
        if any(np.count_nonzero(np.roll(mask, step, axis) & unseen) > _MAX_CUT_SHARE * widest for step in (1, -1)):
            return True
    return False
