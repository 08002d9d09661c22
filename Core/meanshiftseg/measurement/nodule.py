"""A lung nodule's measurements."""

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.compact import region_in, surface_measurements
from meanshiftseg.measurement.defaults import SOLID_THRESHOLD_HU
from meanshiftseg.measurement.diameters import boundary_points, length, longest_segment, planar_axes
from meanshiftseg.measurement.hounsfield import AIR_HU, PADDING_HU, read_hounsfield
from meanshiftseg.measurement.location import left_of_midline_mm, wall_contact
from meanshiftseg.measurement.partial_volume import Filling, blur_voxels, estimate_filling
from meanshiftseg.measurement.statistics import median_of, point_measurements
from meanshiftseg.measurement.tissue import calcified_voxels, is_solid, solid_core
from meanshiftseg.measurement.uncertainty import volume_interval

_PLANES = ("axial", "coronal", "sagittal")
_MIN_SLICES_SPANNED = 2.5
"""The length of a nodule across fewer slices is mostly their thickness."""
_SCRAP_SHARE = 0.05
"""A piece under this share of the largest is a stray stroke, and no second lesion."""


def measure_nodule(image: Image, mask: Image, *, solid_threshold_hu: float = SOLID_THRESHOLD_HU) -> dict[str, float]:
    """Measure the non-zero voxels of ``mask``, which may be any crop of the CT's grid."""
    scan = Volume.of(image)
    crop, whole = _filled(scan, mask)
    grid = crop.grid
    volume_mm3 = float(whole.fraction.sum()) * grid.voxel_volume
    body = whole.shape > 0
    body_hu = crop.voxels[body]
    centroid_lps = grid.to_lps(np.array(body.nonzero()) @ whole.fraction[body] / whole.fraction[body].sum(dtype=float))
    largest, piece_count = _largest_piece(whole)
    sizes = _diameters(largest, grid, scan.slice_mm)
    solid = _solid_part(crop, whole, scan.slice_mm, solid_threshold_hu)
    solid_sizes = sizes if solid is whole else solid and _diameters(solid.shape, grid, scan.slice_mm)
    low, high = volume_interval(crop, whole, scan.slice_mm)
    offset_mm = left_of_midline_mm(scan, centroid_lps)
    return {
        "volume_mm3": volume_mm3,
        "volume_low_mm3": low * volume_mm3,
        "volume_high_mm3": high * volume_mm3,
        "mask_volume_mm3": int(whole.mask.sum()) * grid.voxel_volume,
        "equivalent_diameter_mm": float(np.cbrt(6 * volume_mm3 / np.pi)),
        **sizes,
        **surface_measurements(crop.with_voxels(body).trimmed(), "mm"),
        "piece_count": piece_count,
        "mean_hu": float(body_hu.mean()),
        "median_hu": median_of(np.sort(body_hu)),
        "std_hu": float(body_hu.std()),
        "min_hu": float(body_hu.min()),
        "max_hu": float(body_hu.max()),
        "mass_mg": float((whole.fraction * (1 - whole.tissue_hu / AIR_HU)).sum()) * grid.voxel_volume,
        "solid_volume_mm3": min(float(solid.fraction.sum()) * grid.voxel_volume, volume_mm3) if solid else 0.0,
        **{
            name: min(solid_sizes[key], sizes[key]) if solid_sizes else 0.0
            for name, key in (
                ("solid_diameter_mm", "max_diameter_3d_mm"),
                ("solid_guideline_diameter_mm", "guideline_diameter_mm"),
            )
        },
        "calcified_volume_mm3": min(int(calcified_voxels(crop, body).sum()) * grid.voxel_volume, volume_mm3),
        "wall_contact_percent": 100 * wall_contact(scan.axial(), crop.with_voxels(whole.mask)),
        **({} if offset_mm is None else {"left_of_midline_mm": offset_mm}),
        **point_measurements("centroid", centroid_lps, "mm"),
    }


def solid_part(image: Image, mask: Image, *, solid_threshold_hu: float = SOLID_THRESHOLD_HU) -> Volume | None:
    """The voxels that are measured as a part-solid nodule's solid part; None for a nodule of another type."""
    scan = Volume.of(image)
    crop, whole = _filled(scan, mask)
    solid = _solid_part(crop, whole, scan.slice_mm, solid_threshold_hu)
    return crop.with_voxels(solid.shape > 0).trimmed() if solid and solid is not whole else None


def _filled(scan: Volume, mask: Image) -> tuple[Volume, Filling]:
    """The CT around the mask, in the axial view, and how much of each of its voxels the nodule fills."""
    axial = scan.axial()
    region = region_in(axial, mask)
    crop = axial.around(region.grid, np.ceil(3 * blur_voxels(axial.grid.spacing_kji)).astype(int).tolist())
    crop = crop.with_voxels(read_hounsfield(crop.voxels, floor_hu=PADDING_HU))
    return crop, estimate_filling(crop.voxels, region.on(crop.grid).voxels, crop.grid.spacing_kji)


def _solid_part(crop: Volume, whole: Filling, slice_mm: float, threshold_hu: float) -> Filling | None:
    return whole if is_solid(crop, whole, slice_mm, threshold_hu) else solid_core(crop, whole, threshold_hu)


def _largest_piece(filling: Filling) -> tuple[Floats, float]:
    """The shape of the mask's largest piece, so that no axis runs between two lesions; and the count of pieces."""
    labels, count = ndimage.label(filling.mask, np.ones((3, 3, 3)))
    if count == 1:
        return filling.shape, 1.0
    sizes = np.bincount(labels[filling.shape > 0], minlength=count + 1)
    is_other: Bools = filling.mask & (labels != sizes.argmax())
    return np.where(is_other, -0.5, filling.shape), float(np.count_nonzero(sizes > _SCRAP_SHARE * sizes.max()))


def _diameters(shape: Floats, grid: Grid, slice_mm: float) -> dict[str, float]:
    crossings = boundary_points(shape)
    points_kji = np.concatenate(crossings)
    axes = {plane: planar_axes(crossings, grid, normal) for normal, plane in enumerate(_PLANES)}
    means_mm = {plane: (length(long) + length(short)) / 2 for plane, (long, short) in axes.items()}
    is_resolved = np.ptp(points_kji[:, 0]) * grid.spacing_kji[0] > _MIN_SLICES_SPANNED * slice_mm
    long_axis, short_axis = axes["axial"]
    longest_mm = length(longest_segment(grid.to_lps(points_kji)))
    measurements = {
        "long_axis_mm": length(long_axis),
        "short_axis_mm": length(short_axis),
        "mean_diameter_mm": means_mm["axial"],
        "coronal_mean_diameter_mm": means_mm["coronal"],
        "sagittal_mean_diameter_mm": means_mm["sagittal"],
        "guideline_diameter_mm": max(means_mm.values()) if is_resolved else means_mm["axial"],
        "max_diameter_3d_mm": max(longest_mm, *(length(long) for long, _short in axes.values())),
    }
    for name, (start_lps, end_lps) in (("long_axis", long_axis), ("short_axis", short_axis)):
        measurements |= point_measurements(f"{name}_start", start_lps, "mm")
        measurements |= point_measurements(f"{name}_end", end_lps, "mm")
    return measurements
