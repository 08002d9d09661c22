"""A lung nodule's measurements."""

import numpy as np
from scipy import ndimage

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.diameters import axial_axes, boundary_points, length, longest_segment
from meanshiftseg.measurement.hounsfield import AIR_HU, PADDING_HU, SOLID_THRESHOLD_HU, read_hounsfield
from meanshiftseg.measurement.partial_volume import blur_voxels, estimate_filling
from meanshiftseg.measurement.statistics import point_measurements
from meanshiftseg.translation import tr as _


def measure_nodule(image: Image, mask: Image, *, solid_threshold_hu: float = SOLID_THRESHOLD_HU) -> dict[str, float]:
    """Measure the non-zero voxels of ``mask``, which may be any crop of the CT's grid."""
    scan = Volume.of(image).axial()
    drawn = Volume.of(mask).axial().trimmed()
    reach = np.ceil(3 * blur_voxels(scan.grid.spacing_kji)).astype(int)
    around = tuple(
        slice(part.start - n, part.stop + n) for part, n in zip(scan.grid.box_of(drawn.grid), reach, strict=True)
    )
    crop = scan.crop(scan.grid.common_boxes(scan.grid.crop(around))[0])
    grid = crop.grid
    inside = drawn.on(crop.grid).voxels != 0
    if not inside.any():
        raise InputError(_("The mask has no voxels inside the image; give a mask of the nodule on the image's grid."))
    values_hu = read_hounsfield(crop.voxels, floor_hu=PADDING_HU)
    filling = estimate_filling(values_hu, inside, grid.spacing_kji)
    volume_mm3 = float(filling.fraction.sum()) * grid.voxel_volume
    # The half-filled surface, kept from straying past the mask.
    shape = np.where(inside, filling.fraction, np.minimum(filling.fraction, 0.45)) - 0.5
    body = shape > 0
    body_hu = values_hu[body]
    solid = _solid_measurements(values_hu - solid_threshold_hu, inside, grid)
    return {
        "volume_mm3": volume_mm3,
        "mask_volume_mm3": int(inside.sum()) * grid.voxel_volume,
        "equivalent_diameter_mm": float(np.cbrt(6 * volume_mm3 / np.pi)),
        **_diameter_measurements(shape, grid),
        "mean_hu": float(body_hu.mean()),
        "median_hu": float(np.median(body_hu)),
        "std_hu": float(body_hu.std()),
        "min_hu": float(body_hu.min()),
        "max_hu": float(body_hu.max()),
        "mass_mg": float((filling.fraction * (1 - filling.tissue_hu / AIR_HU)).sum()) * grid.voxel_volume,
        "solid_volume_mm3": min(solid[0], volume_mm3),
        "solid_diameter_mm": solid[1],
        **point_measurements("centroid", grid.to_lps(np.average(np.argwhere(body), 0, filling.fraction[body])), "mm"),
    }


def _diameter_measurements(shape: Floats, grid: Grid) -> dict[str, float]:
    crossings = boundary_points(shape)
    long_axis, short_axis = axial_axes(crossings, grid)
    longest_mm = length(longest_segment(grid.to_lps(np.concatenate(crossings))))
    measurements = {
        "long_axis_mm": length(long_axis),
        "short_axis_mm": length(short_axis),
        "mean_diameter_mm": (length(long_axis) + length(short_axis)) / 2,
        "max_diameter_3d_mm": max(longest_mm, length(long_axis)),
    }
    for name, (start_lps, end_lps) in (("long_axis", long_axis), ("short_axis", short_axis)):
        measurements |= point_measurements(f"{name}_start", start_lps, "mm") | point_measurements(
            f"{name}_end", end_lps, "mm"
        )
    return measurements


def _solid_measurements(excess_hu: Floats, inside: Bools, grid: Grid) -> tuple[float, float]:
    """The volume of all that is solid, and the longest diameter of its largest piece."""
    labels, count = ndimage.label(inside & (excess_hu > 0))
    if not count:
        return 0.0, 0.0
    sizes = np.bincount(labels.ravel())[1:]
    shape = np.where(labels == sizes.argmax() + 1, excess_hu, -np.abs(excess_hu))
    return int(sizes.sum()) * grid.voxel_volume, length(
        longest_segment(grid.to_lps(np.concatenate(boundary_points(shape))))
    )
