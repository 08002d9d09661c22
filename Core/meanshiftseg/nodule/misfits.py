"""Shapes that a convex outline gets wrong however well it is traced, and which a person must therefore look at."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.nodule import rays, tuning
from meanshiftseg.nodule.kernels import masks
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.proposals import Hypothesis
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.numerics.matrices import inverse

_SAMPLES_PER_RADIUS = 3.5
_SIZE = 23
_CORNERS_TOO = np.ones((3, 3, 3), bool)
# Shares of the outline's volume.
_MAX_BAY = 0.15
_MAX_ARMS = 0.25
_MAX_VESSEL = 0.08
_THICKEST_ARM = 0.28
"""Of the nodule's cross-section."""
_MIN_ARM_MM2 = 5.0
"""Anything thinner may be a vessel that blur has faded."""
_SAME_CALIBRE = 1.6
"""How much wider a vessel may be at one end than at the other."""
_MIN_OFF_CENTRE_RADII = 0.3
"""A vessel through the middle lies in the nodule anyway."""
_HAZE_DISTANCES_MM = (1.3, 1.6, 2.3)
_MAX_BLUR_MM = 1.1
"""In coarser samples, any edge is as wide as a thin halo."""
_MIN_WIDE_HAZE_HU = 55.0
_MIN_THIN_HAZE_HU = 170.0


def misfits(scan: Scan, hypothesis: Hypothesis) -> Iterator[Reason]:
    tissue = _Tissue(scan, hypothesis.outline)
    if tissue.vessel_share() > _MAX_VESSEL:
        yield Reason(Code.VESSEL_ALONGSIDE)
    if tissue.arms_share() > _MAX_ARMS:
        yield Reason(Code.HAS_ARMS)
    if tissue.bay_share() > _MAX_BAY:
        yield Reason(Code.TAKES_IN_LUNG)
    if _has_halo(scan, hypothesis):
        yield Reason(Code.HAS_HALO)


def _has_halo(scan: Scan, hypothesis: Hypothesis) -> bool:
    """An edge's own blur fades evenly. A wide halo stays level, and a thin one is still high when it ends."""
    outline = hypothesis.outline
    near_hu, middle_hu, far_hu = (outline.level_beyond(each) - hypothesis.lung_hu for each in _HAZE_DISTANCES_MM)
    is_wide = far_hu > max(_MIN_WIDE_HAZE_HU, 0.85 * middle_hu)
    is_resolved = max(outline.patch.pitch_mm, scan.slice_mm / 2) < _MAX_BLUR_MM
    is_thin = is_resolved and near_hu > max(_MIN_THIN_HAZE_HU, 3 * far_hu)
    return (is_wide or is_thin) and near_hu < outline.contrast_hu / 2


class _Tissue:
    """All that is at least half as dense as a nodule within three radii, and the pieces of it outside the outline."""

    def __init__(self, scan: Scan, outline: Outline) -> None:
        self._radius_mm = outline.ellipsoid.mean_radius
        self._pitch_mm = max(self._radius_mm / _SAMPLES_PER_RADIUS, 0.6)
        ceiling_hu = min(outline.nodule_hu + tuning.HEADROOM_HU, SOFT_TISSUE_HU)
        patch = scan.patch(outline.ellipsoid.center, self._pitch_mm, _SIZE, ceiling_hu)
        placement = (np.full(3, self._pitch_mm), patch.origin_mm - outline.center_mm, inverse(outline.frame_mm))
        self._excess_mm = masks.locate_voxels(patch.values.shape, *placement, rays.NEAREST_RAY, outline.radii)[1]
        self._is_dense = patch.values > outline.lung_hu + outline.contrast_hu / 2
        self._inside_count = int(np.count_nonzero(self._excess_mm <= 0)) or 1
        self._rim_mm = max(0.3 * self._radius_mm, 1)
        self._pieces, count = ndimage.label(self._is_dense & (self._excess_mm > self._rim_mm), _CORNERS_TOO)
        self._goes_on = np.zeros(count + 1, bool)
        for axis in range(3):
            self._goes_on[self._pieces.swapaxes(0, axis)[:: _SIZE - 1]] = True

    def bay_share(self) -> float:
        """Of lung that reaches in from outside. A closed cavity is part of a nodule."""
        is_air = ~self._is_dense & (self._excess_mm < -self._rim_mm / 2)
        if np.count_nonzero(is_air) <= _MAX_BAY * self._inside_count:
            return 0.0
        lung = ndimage.binary_propagation(self._excess_mm > 0, mask=~self._is_dense)
        return int(np.count_nonzero(is_air & lung)) / self._inside_count

    def arms_share(self) -> float:
        """Of the thin pieces that touch the outline and come to an end. A thick one is a nodule of its own."""
        is_touching = np.zeros_like(self._goes_on)
        is_touching[self._pieces[self._excess_mm < self._rim_mm + 1.5 * self._pitch_mm]] = True
        count = 0
        for piece in np.flatnonzero((is_touching & ~self._goes_on)[1:]) + 1:
            reaches_mm = self._excess_mm[self._pieces == piece]
            section_mm2 = len(reaches_mm) * self._pitch_mm**3 / (np.ptp(reaches_mm) + self._pitch_mm)
            count += len(reaches_mm) * bool(_MIN_ARM_MM2 < section_mm2 < _THICKEST_ARM * math.pi * self._radius_mm**2)
        return count / self._inside_count

    def vessel_share(self) -> float:
        """Of the largest vessel that runs into the outline's side and straight out again."""
        layer_mm = max(self._radius_mm / 2, 2)
        in_layer = np.flatnonzero((self._pieces > 0) & (self._excess_mm < self._rim_mm + layer_mm))
        owners = self._pieces.ravel()[in_layer]
        places = np.column_stack(np.unravel_index(in_layer, self._pieces.shape))
        counts = np.bincount(owners, minlength=len(self._goes_on))
        stumps = [
            (counts[piece] * self._pitch_mm / layer_mm, places[owners == piece].mean(axis=0))
            for piece in np.flatnonzero(self._goes_on & (counts > 3))
        ]
        shares = [
            min(section, other_section) * self._length_inside(start, end) / self._inside_count
            for (section, start), (other_section, end) in combinations(stumps, 2)
            if _SAME_CALIBRE**-2 < section / other_section < _SAME_CALIBRE**2
        ]
        return float(max(shares, default=0))

    def _length_inside(self, start: Floats, end: Floats) -> float:
        """In samples, of the line between two indices; 0 unless it is dense all along and passes off the centre."""
        line = np.linspace(start, end, 20)
        voxels = tuple(line.round().astype(int).T)
        off_centre = np.linalg.norm(line - _SIZE // 2, axis=1).min() * self._pitch_mm / self._radius_mm
        if off_centre < _MIN_OFF_CENTRE_RADII or not self._is_dense[voxels].all():
            return 0.0
        return math.dist(start, end) * float((self._excess_mm[voxels] <= 0).mean())
