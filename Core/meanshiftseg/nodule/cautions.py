"""Ways in which the scan itself, and not the outline, makes a nodule's numbers doubtful."""

from collections.abc import Iterator

import numpy as np

from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.hounsfield import PADDING_HU
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.scan import Scan

_MAX_CUT_SHARE = 0.3
"""Of the largest cross-section. A ball that is cut no wider than this loses 2% of its volume."""
_MAX_MISSING_SHARE = 0.05
_THICK_SLICE_MM = 3.0


def scan_cautions(scan: Scan, region: Volume, outline: Outline) -> Iterator[Reason]:
    """The doubts that come from the scan itself. ``region`` is the mask on the scan's axial view."""
    grid = scan.volume.grid
    radius_mm = outline.ellipsoid.mean_radius
    box = grid.box_of(region.grid)
    dense = region.voxels & (scan.volume.voxels[box] > (outline.lung_hu + outline.nodule_hu) / 2)
    for axis, (part, length) in enumerate(zip(box, grid.shape, strict=True)):
        if part.start == 0 or part.stop == length:
            areas = dense.sum(axis=tuple({0, 1, 2} - {axis}))
            if max(areas[0] * (part.start == 0), areas[-1] * (part.stop == length)) > _MAX_CUT_SHARE * areas.max():
                yield Reason(Code.CUT_BY_IMAGE_EDGE)
                break
    around = scan.volume.voxels[tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in box)]
    if np.count_nonzero(~(around > PADDING_HU)) > _MAX_MISSING_SHARE * around.size:
        yield Reason(Code.TOUCHES_PADDING)
    slice_mm = scan.spacing_mm.max()
    if slice_mm > _THICK_SLICE_MM and radius_mm < slice_mm:
        yield Reason(Code.THICK_SLICES, {"slice_mm": float(slice_mm)})
