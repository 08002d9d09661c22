"""From the outline to the scan's own voxels."""

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Array, Bools, Box, Floats
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.hounsfield import PADDING_HU, SOFT_TISSUE_HU, quantile
from meanshiftseg.nodule import kernels, rays
from meanshiftseg.nodule.outline import Guides, Outline
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.tracing import trace_outline

# Radiologists outline the whole blurred rim, so the mask follows the foot of the edge and not its half height.
_FOOT_HEIGHT = 0.33
# A voxel must be filled to this share of the contrast: more where the nodule is attached, with each mm past the
# outline, and around calcium, whose blur reaches farther.
_MIN_FILL = 0.385
_ATTACHED_RISE = 0.22
_RISE_PER_MM = 0.28
_RISE_PER_CALCIUM_HU = 0.15e-3
_MAX_CALCIUM_HU = 1100.0
# Slices are smoothed by this much, and more for ground glass, which is mottled.
_DENOISE_MM = 0.5
_FAINT_HU = 600.0
_FAINT_DENOISE_IN_RADII = 0.2
# Every voxel counts within this part of the outline's radius, or this deep under a ray's end, which keeps cavities.
_CORE_SHARE = 0.6
_CORE_DEPTH_MM = 1.0


def outline_voxels(scan: Scan, outline: Outline, guides: Guides, lung_hu: float) -> Volume:
    """The nodule's mask, on a crop of the scan's axial view. ``lung_hu`` is the level of the lung around it."""
    lung_hu = min(lung_hu, outline.lung_hu)
    foot = trace_outline(outline.patch, outline.ellipsoid, guides, _FOOT_HEIGHT) or outline
    spokes_mm = foot.spokes_mm
    margin_mm = (1 - _MIN_FILL) / _RISE_PER_MM
    box = scan.box(
        foot.center_mm + spokes_mm.min(axis=0) - margin_mm, foot.center_mm + spokes_mm.max(axis=0) + margin_mm
    )
    values_hu = scan.hounsfield(box, _MAX_CALCIUM_HU)
    ray, excess_mm = _locate(scan, box, foot)

    calcium_hu = max(quantile(values_hu[excess_mm <= max(excess_mm.min(), 0)], 0.8) - SOFT_TISSUE_HU, 0)
    needed = _MIN_FILL + _RISE_PER_CALCIUM_HU * calcium_hu + _ATTACHED_RISE * (1 - rays.local_mean(foot.is_free))
    filled = (np.minimum(values_hu, outline.nodule_hu) - lung_hu) / (outline.nodule_hu - lung_hu)
    faintness = max(1 - outline.contrast_hu / _FAINT_HU, 0)
    denoise_mm = _DENOISE_MM + _FAINT_DENOISE_IN_RADII * faintness * outline.ellipsoid.mean_radius
    filled = ndimage.gaussian_filter(filled, denoise_mm / scan.spacing_mm[1:], axes=(1, 2), truncate=3)
    inside = filled > needed.astype(np.float32).take(ray) + _RISE_PER_MM * np.maximum(excess_mm, 0)

    lengths_mm = np.linalg.norm(spokes_mm, axis=1)
    core_mm = np.maximum(_CORE_SHARE * lengths_mm, np.minimum(foot.ends / foot.radii, 1) * lengths_mm - _CORE_DEPTH_MM)
    inside |= excess_mm < (core_mm - lengths_mm).astype(np.float32).take(ray)
    if guides.cuts or guides.include_mm:
        inside = _guided(inside, scan.positions_mm(box), foot.center_mm, guides, scan.spacing_mm)
    labels = ndimage.label(inside & ~(scan.volume.voxels[box] <= PADDING_HU))[0]
    largest = np.bincount(labels[inside], minlength=2)[1:].argmax() + 1
    return scan.volume.crop(box).with_voxels(labels == largest).trimmed()


def _locate(scan: Scan, box: Box, outline: Outline) -> tuple[Array, Floats]:
    """For each voxel of the box, its ray and how far it lies outside the outline."""
    shape = [part.stop - part.start for part in box]
    ray = np.empty(shape, np.intp)
    excess_mm = np.empty(shape, np.float32)
    offset_mm = np.array([part.start for part in box]) * scan.spacing_mm - outline.center_mm
    to_frame = np.linalg.inv(outline.frame_mm)
    kernels.locate_voxels(
        to_frame @ offset_mm, to_frame * scan.spacing_mm, scan.spacing_mm, offset_mm,
        rays.NEAREST_RAY, outline.radii, ray, excess_mm,
    )  # fmt: skip
    return ray, excess_mm


def _guided(inside: Bools, positions_mm: Floats, center_mm: Floats, guides: Guides, spacing_mm: Floats) -> Bools:
    for point_mm in guides.include_mm:
        # However dark the way there is, an included point is joined to the centre.
        spoke_mm = point_mm - center_mm
        offsets_mm = positions_mm - center_mm
        along = (offsets_mm @ spoke_mm / (spoke_mm @ spoke_mm + 1e-9)).clip(0, 1)
        inside = inside | (np.linalg.norm((offsets_mm - along[..., None] * spoke_mm) / spacing_mm, axis=-1) <= 1)
    for normal, offset_mm in guides.cuts:
        inside = inside & (positions_mm @ normal <= offset_mm)
    return inside
