"""From the outline to the scan's own voxels."""

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Box, Floats
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU, SOLID_CONTRAST_HU
from meanshiftseg.nodule import kernels, rays
from meanshiftseg.nodule.outline import Guides, Outline
from meanshiftseg.nodule.scan import Scan

# A voxel belongs to the nodule if it is filled to this share of the contrast. Radiologists outline the whole blurred
# rim, so the share is well under a half; it rises where the nodule is attached, and with each mm past the outline.
_FAINT_SHARE, _SOLID_SHARE = 0.15, 0.29
_ATTACHED_RISE = 0.3
_RISE_PER_MM = 0.36
_DENOISE_MM = 0.5
_CORE = 0.6
"""Within this part of the outline's radius every voxel counts, which keeps cavities."""


def outline_voxels(scan: Scan, outline: Outline, guides: Guides) -> Volume:
    """The nodule's mask, on a crop of the scan's axial view."""
    spokes_mm, margin_mm = outline.spokes_mm, (1 - _FAINT_SHARE) / _RISE_PER_MM
    box = scan.box(
        outline.center_mm + spokes_mm.min(axis=0) - margin_mm, outline.center_mm + spokes_mm.max(axis=0) + margin_mm
    )
    values = scan.hounsfield(box, min(outline.nodule_hu, SOFT_TISSUE_HU))
    values = ndimage.gaussian_filter(values, _DENOISE_MM / scan.spacing_mm[1:], axes=(1, 2), truncate=3)
    first_mm = np.array([part.start for part in box]) * scan.spacing_mm
    ray, excess_mm = np.empty(values.shape, np.uint16), np.empty(values.shape, np.float32)
    to_frame, offset_mm = np.linalg.inv(outline.frame_mm), first_mm - outline.center_mm
    kernels.locate_voxels(
        to_frame @ offset_mm, to_frame * scan.spacing_mm, scan.spacing_mm, offset_mm,
        rays.NEAREST_RAY, outline.radii, ray, excess_mm,
    )  # fmt: skip

    attached = 1 - outline.is_free[rays.NEIGHBOURS[:, :9]].mean(axis=1)
    shares = (
        _FAINT_SHARE
        + (_SOLID_SHARE - _FAINT_SHARE) * outline.contrast_hu / SOLID_CONTRAST_HU
        + _ATTACHED_RISE * attached
    )
    filled = (values - outline.lung_hu) / outline.contrast_hu
    inside = filled > shares.astype(np.float32)[ray] + _RISE_PER_MM * excess_mm.clip(0)
    inside |= excess_mm < ((_CORE - 1) * np.linalg.norm(spokes_mm, axis=1)).astype(np.float32)[ray]
    if guides.cuts or guides.include_mm:
        _follow_guides(inside, scan.positions_mm(box), outline, guides, scan.spacing_mm)
    labels = ndimage.label(inside)[0]
    largest = np.bincount(labels.ravel(), minlength=2)[1:].argmax() + 1
    return scan.volume.crop(box).with_voxels(labels == largest).trimmed()


def _follow_guides(inside, positions_mm: Floats, outline: Outline, guides: Guides, spacing_mm: Floats) -> None:
    for normal, offset_mm in guides.cuts:
        inside &= positions_mm @ normal <= offset_mm
    for point_mm in guides.include_mm:
        # However dark the way there is, an included point is joined to the centre.
        spoke_mm, offsets_mm = point_mm - outline.center_mm, positions_mm - outline.center_mm
        along = (offsets_mm @ spoke_mm / max(spoke_mm @ spoke_mm, 1e-9)).clip(0, 1)
        inside |= np.linalg.norm((offsets_mm - along[..., None] * spoke_mm) / spacing_mm, axis=-1) <= 1
