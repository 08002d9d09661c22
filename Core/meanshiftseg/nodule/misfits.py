"""Shapes that a convex outline gets wrong however well it is traced, and which a person must therefore look at."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Array, Bools, Floats
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.reasons import Code
from meanshiftseg.nodule.contest import Choice
from meanshiftseg.nodule.halo import MIN_HALO_MM, halo_around
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.scan import MIN_PITCH_MM, Scan, ceiling_above
from meanshiftseg.numerics.pieces import BY_CORNERS, labelled

_SAMPLES_PER_RADIUS = 3.5
_SIZE = 23
# Shares of the outline's volume.
_MAX_BAY = 0.15
_MAX_ARMS = 0.11
_MAX_VESSEL = 0.05
_THICKEST_ARM = 0.28
"""Of the nodule's cross-section."""
_MIN_ROOT = 0.7
"""Of the arm's cross-section."""
_MIN_ARM_MM2 = 5.0
"""Anything thinner may be a vessel that blur has faded."""
_SAME_CALIBRE = 1.8
"""How much wider a vessel may be at one end than at the other."""
_MIN_OFF_CENTRE_RADII = 0.3
"""A vessel through the middle lies in the nodule anyway."""


@dataclass(frozen=True, eq=False)
class Misfit:
    """A reason for doubt, and the points in the scan frame that the outline has on the wrong side."""

    code: Code
    points_mm: Floats
    belong_inside: bool

    def is_mended(self, scan: Scan, before: Volume, after: Volume) -> bool:
        """Whether a correction has moved at least half of those points across. The masks are crops of the scan."""
        return self._count_wrong(scan, after) <= self._count_wrong(scan, before) / 2

    def _count_wrong(self, scan: Scan, mask: Volume) -> int:
        indices = self.points_mm / scan.spacing_mm - [part.start for part in scan.volume.grid.box_of(mask.grid)]
        is_inside = ndimage.map_coordinates(mask.voxels, indices.T, order=0, mode="grid-constant")
        return int(np.count_nonzero(is_inside != self.belong_inside))


def misfits(scan: Scan, choice: Choice) -> Iterator[Misfit]:
    outline = choice.lead.outline
    tissue = _Tissue(scan, outline)
    for code, samples, belong_inside in (
        (Code.VESSEL_ALONGSIDE, tissue.vessel(), False),
        (Code.HAS_ARMS, tissue.arms(), True),
        (Code.TAKES_IN_LUNG, tissue.bay(), False),
    ):
        if samples is not None:
            yield Misfit(code, tissue.points_mm(samples), belong_inside)
    if choice.may_have_halo and (halo := halo_around(scan, choice.lead)) and halo.is_distinct:
        yield Misfit(Code.HAS_HALO, outline.center_mm + outline.spokes_to(MIN_HALO_MM), belong_inside=True)


class _Tissue:
    """All that is at least half as dense as a nodule within three radii, and the pieces of it outside the outline.

    ``vessel``, ``arms`` and ``bay`` give the indices of their samples, or None if there is too little to matter.
    """

    def __init__(self, scan: Scan, outline: Outline) -> None:
        self._radius_mm = outline.ellipsoid.mean_radius
        self._pitch_mm = max(self._radius_mm / _SAMPLES_PER_RADIUS, MIN_PITCH_MM)
        patch = scan.patch(outline.ellipsoid.center, self._pitch_mm, _SIZE, ceiling_above(outline.nodule_hu))
        self._origin_mm = patch.origin_mm
        _rays, self._excess_mm = outline.locate(patch.values.shape, patch.origin_mm, np.full(3, self._pitch_mm))
        self._is_dense = patch.values > outline.lung_hu + outline.contrast_hu / 2
        self._inside_count = int(np.count_nonzero(self._excess_mm <= 0)) or 1
        self._rim_mm = max(0.3 * self._radius_mm, 1)
        self._pieces, self._goes_on = self._pieces_beyond(self._rim_mm)

    def points_mm(self, samples: Floats) -> Floats:
        return self._origin_mm + self._pitch_mm * samples

    def _pieces_beyond(self, rim_mm: float) -> tuple[Array, Bools]:
        """Their labels, and for each label whether it goes on out of the patch."""
        pieces, sizes = labelled(self._is_dense & (self._excess_mm > rim_mm), BY_CORNERS)
        goes_on = np.zeros(len(sizes), bool)
        for axis in range(3):
            goes_on[pieces.swapaxes(0, axis)[:: _SIZE - 1]] = True
        return pieces, goes_on

    def bay(self) -> Array | None:
        """Lung that reaches in from outside. A closed cavity is part of a nodule."""
        is_air = ~self._is_dense & (self._excess_mm < -self._rim_mm / 2)
        if np.count_nonzero(is_air) <= _MAX_BAY * self._inside_count:
            return None
        lung = ndimage.binary_propagation(self._excess_mm > 0, mask=~self._is_dense)
        samples = np.argwhere(is_air & lung)
        return samples if len(samples) > _MAX_BAY * self._inside_count else None

    def arms(self) -> Array | None:
        """The thin pieces that grow out of the outline and come to an end.

        A thick one is a nodule of its own, and so is one that only touches.
        """
        arms = []
        root_mm = 1.5 * self._pitch_mm
        roots = np.bincount(self._pieces[self._excess_mm < self._rim_mm + root_mm], minlength=len(self._goes_on))
        for piece in np.flatnonzero(((roots > 0) & ~self._goes_on)[1:]) + 1:
            reaches_mm = self._excess_mm[self._pieces == piece]
            section_mm2 = len(reaches_mm) * self._pitch_mm**3 / (np.ptp(reaches_mm) + self._pitch_mm)
            root_mm2 = roots[piece] * self._pitch_mm**3 / root_mm
            is_arm = root_mm2 > _MIN_ARM_MM2 and section_mm2 < min(
                _THICKEST_ARM * math.pi * self._radius_mm**2, root_mm2 / _MIN_ROOT
            )
            if is_arm:
                arms.append(piece)
        if not arms:
            return None
        samples = np.argwhere(np.isin(self._pieces, arms))
        return samples if len(samples) > _MAX_ARMS * self._inside_count else None

    def vessel(self) -> Floats | None:
        """The axis of any vessel that runs into the outline's side and straight out again."""
        stumps = self._stumps(self._rim_mm, self._pieces, self._goes_on)
        if len(stumps) == 1:  # both ends may hang together by the vessel's far side
            stumps = self._stumps(2 * self._rim_mm, *self._pieces_beyond(2 * self._rim_mm))
        axes = []
        for (section, start), (other_section, end) in combinations(stumps, 2):
            if _SAME_CALIBRE**-2 < section / other_section < _SAME_CALIBRE**2:
                line = np.linspace(start, end, 20)
                if min(section, other_section) * self._length_inside(line) > _MAX_VESSEL * self._inside_count:
                    axes.append(line)
        return np.concatenate(axes) if axes else None

    def _stumps(self, rim_mm: float, pieces: Array, goes_on: Bools) -> list[tuple[float, Floats]]:
        """The cross-section and the place, in samples, of each piece that goes on, where it leaves the rim."""
        layer_mm = max(self._radius_mm / 2, 2)
        in_layer = np.flatnonzero((pieces > 0) & (self._excess_mm < rim_mm + layer_mm))
        owners = pieces.ravel()[in_layer]
        places = np.column_stack(np.unravel_index(in_layer, pieces.shape))
        counts = np.bincount(owners, minlength=len(goes_on))
        return [
            (counts[piece] * self._pitch_mm / layer_mm, places[owners == piece].mean(axis=0))
            for piece in np.flatnonzero(goes_on & (counts > 3))
        ]

    def _length_inside(self, line: Floats) -> float:
        """In samples, of a straight line of indices; 0 unless it is dense all along and passes off the centre."""
        voxels = tuple(line.round().astype(int).T)
        off_centre = np.linalg.norm(line - _SIZE // 2, axis=1).min() * self._pitch_mm / self._radius_mm
        if off_centre < _MIN_OFF_CENTRE_RADII or not self._is_dense[voxels].all():
            return 0.0
        return math.dist(line[0], line[-1]) * float((self._excess_mm[voxels] <= 0).mean())
