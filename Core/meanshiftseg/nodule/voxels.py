"""From the outline to the scan's own voxels."""

import numpy as np

from meanshiftseg.geometry.arrays import Bools, Box
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.hounsfield import FAINT_HU, PADDING_HU, SOFT_TISSUE_HU
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.nodule import rays, tuning
from meanshiftseg.nodule.contest import Choice
from meanshiftseg.nodule.kernels import masks, shapes
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.tracing import trace_outline
from meanshiftseg.numerics.pieces import largest_piece

_MAX_CALCIUM_HU = 1100.0
_TYPICAL_RADIUS_MM = 5.0
_MASS_RADII_MM = (22.0, 35.0)
_MIN_VOTE = 0.03


def chosen_voxels(scan: Scan, choice: Choice) -> Volume:
    """The voxels that have most of the vote, on a crop of the scan's axial view."""
    voters = [each for each, share in choice.shares.items() if share > _MIN_VOTE or each is choice.lead]
    votes = [outline_voxels(scan, each.outline, each.lung_hu) for each in voters]
    shares = [choice.shares[each] for each in voters]
    boxes = [scan.volume.grid.box_of(mask.grid) for mask in votes]
    box = tuple(
        slice(min(part.start for part in axis), max(part.stop for part in axis)) for axis in zip(*boxes, strict=True)
    )
    grid = scan.volume.grid.crop(box)
    tally = np.zeros(grid.shape)
    for mask, share in zip(votes, shares, strict=True):
        tally[grid.box_of(mask.grid)] += share * mask.voxels
    elected = tally > sum(shares) / 2
    return _largest_piece(scan, box, elected) if elected.any() else votes[voters.index(choice.lead)]


def outline_voxels(scan: Scan, outline: Outline, lung_hu: float) -> Volume:
    """The nodule's mask, on a crop of the scan's axial view. ``lung_hu`` is the level of the lung around it."""
    lung_hu = min(lung_hu, outline.lung_hu)
    foot = trace_outline(outline.patch, outline.ellipsoid, tuning.FOOT_LEVEL) or outline
    spokes_mm = foot.spokes_mm
    radius_mm = outline.ellipsoid.mean_radius
    margin_mm = tuning.MARGIN_MM * np.sqrt(radius_mm / _TYPICAL_RADIUS_MM)
    margin_mm *= np.interp(radius_mm, _MASS_RADII_MM, (1, tuning.MASS_MARGIN))
    box = scan.box(
        foot.center_mm + spokes_mm.min(axis=0) - margin_mm, foot.center_mm + spokes_mm.max(axis=0) + margin_mm
    )
    values_hu = scan.hounsfield(box, _MAX_CALCIUM_HU)
    ray, excess_mm = foot.locate(values_hu.shape, [part.start for part in box] * scan.spacing_mm, scan.spacing_mm)

    calcium_hu = max(quantile(values_hu[excess_mm <= max(excess_mm.min(), 0)], 0.8) - SOFT_TISSUE_HU, 0)
    needed = (
        tuning.MIN_FILL
        + tuning.RISE_PER_CALCIUM_HU * calcium_hu
        + tuning.ATTACHED_RISE * (1 - shapes.local_mean(foot.is_free.astype(np.float32), rays.NEIGHBOURS))
    )
    faintness = max(1 - outline.contrast_hu / FAINT_HU, 0)
    denoise_mm = tuning.DENOISE_MM + tuning.FAINT_DENOISE_IN_RADII * faintness * radius_mm
    filled = masks.smoothed_fill(values_hu, lung_hu, outline.nodule_hu, *(denoise_mm / scan.spacing_mm[1:]))
    lengths_mm = np.sqrt(np.vecdot(spokes_mm, spokes_mm))
    core_mm = (np.minimum(foot.ends / foot.radii, 1) - 1) * lengths_mm - tuning.CORE_DEPTH_MM
    inside = masks.voxels_inside(filled, ray, excess_mm, needed, (1 - tuning.MIN_FILL) / margin_mm, core_mm)
    return _largest_piece(scan, box, inside & ~(scan.volume.voxels[box] <= PADDING_HU))


def _largest_piece(scan: Scan, box: Box, mask: Bools) -> Volume:
    """Of a mask on a box of the scan."""
    piece, first = largest_piece(mask)
    own = tuple(
        slice(part.start + at, part.start + at + n) for part, at, n in zip(box, first, piece.shape, strict=True)
    )
    return Volume(piece, scan.volume.grid.crop(own), scan.volume.unit)
