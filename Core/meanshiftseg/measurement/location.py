"""Where in the chest a nodule lies: in which lung, and whether against its wall."""

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.morphology import dilated
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.defaults import SOLID_THRESHOLD_HU
from meanshiftseg.measurement.hounsfield import enclosed_lung

_WALL_SAMPLE_MM = 1.3
_WALL_WINDOW_MM = 9.0
_WALL_SHARE = 0.3
"""Of the window around a point on it. A flat wall fills half, and a 5 mm vessel a quarter."""
_CHEST_SAMPLE_MM = 5.0
_SLAB_MM = 20.0
_MIN_LUNG_DEPTH_MM = 20.0
_MIN_LUNG_DISTANCE_MM = 60.0
"""Between the deepest parts of the two lungs, at the apices."""
_MIN_CHEST_WIDTH_MM = 200.0


def wall_contact(axial: Volume, region: Volume) -> float:
    """The share of a mask's surface that lies against tissue thicker than a vessel. A fissure does not count."""
    spacing_mm = axial.grid.spacing_kji
    crop = axial.around(region.trimmed().grid, np.ceil(_WALL_WINDOW_MM / spacing_mm / 1.5).astype(int).tolist())
    strides = np.maximum(_WALL_SAMPLE_MM // spacing_mm, 1).astype(int)
    sparse = tuple(slice(None, None, stride) for stride in strides.tolist())
    mask = region.on(crop.grid).voxels[sparse]
    is_other_tissue = (crop.voxels[sparse] > SOLID_THRESHOLD_HU) & ~mask
    shell = dilated(mask) & ~mask
    if not is_other_tissue[shell].any():
        return 0.0
    window = 2 * np.round(_WALL_WINDOW_MM / 2 / (strides * spacing_mm) - 0.5).astype(int) + 1
    is_wall = is_other_tissue & (ndimage.uniform_filter(is_other_tissue, window, np.float32) > _WALL_SHARE)
    return float(is_wall[shell].mean())


def left_of_midline_mm(scan: Volume, point_lps: Floats) -> float | None:
    """How far a point lies to the patient's left of the gap between the lungs; None unless both are in the image."""
    axial = scan.axial()
    spacing_mm = axial.grid.spacing_kji
    if axial.grid.shape[2] * spacing_mm[2] < _MIN_CHEST_WIDTH_MM:
        return None
    strides = np.maximum(_CHEST_SAMPLE_MM // spacing_mm, 1).astype(int)
    slices = axial.grid.box_around(point_lps, _SLAB_MM)[0]
    is_lung = enclosed_lung(axial.voxels[slices][:: strides[0], :: strides[1], :: strides[2]])
    lung_depths_mm = is_lung.sum(axis=1).mean(axis=0) * strides[1] * spacing_mm[1]
    column_mm = strides[2] * spacing_mm[2]
    lung_depths_mm = ndimage.gaussian_filter1d(lung_depths_mm, _CHEST_SAMPLE_MM * 2 / column_mm)
    humps_mm = np.minimum(np.maximum.accumulate(lung_depths_mm), np.maximum.accumulate(lung_depths_mm[::-1])[::-1])
    gap = int((humps_mm - lung_depths_mm).argmax())
    distance_mm = (gap + lung_depths_mm[gap:].argmax() - lung_depths_mm[: gap + 1].argmax()) * column_mm
    has_two_lungs = humps_mm[gap] > max(_MIN_LUNG_DEPTH_MM, 1.5 * lung_depths_mm[gap])
    if not has_two_lungs or distance_mm < _MIN_LUNG_DISTANCE_MM:
        return None
    return float(axial.grid.to_kji(point_lps)[2] * spacing_mm[2] - gap * column_mm)
