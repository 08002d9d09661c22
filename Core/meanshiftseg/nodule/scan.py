"""Reading small pieces of a CT in one frame, whatever the size, type and order of its voxels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Bools, Box, Floats, Point
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.hounsfield import AIR_HU, PADDING_HU, SOFT_TISSUE_HU, lung_level, read_hounsfield
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.kernels import cubes, sampling
from meanshiftseg.numerics.matrices import principal_axes, sandwiched

MIN_PITCH_MM = 0.6
"""Finer samples show no more of a CT."""
_MIN_LUNG_REACH_MM = 12.6
_BODY_PITCH_MM = 4.0
"""Samples this coarse reach past the skin. They also average lung with its vessels, to above the level of air."""
_ROOM_AIR_HU = -965.0


@dataclass(frozen=True, eq=False)
class Patch:
    """A cube of samples: ``values[index]`` lies at ``origin_mm + index * pitch_mm``."""

    values: Floats
    origin_mm: Floats
    pitch_mm: float

    def points_mm(self) -> Floats:
        """Where each sample lies, along the last axis."""
        return self.origin_mm + self.pitch_mm * np.moveaxis(np.indices(self.values.shape), 0, -1)

    def along(self, center_mm: Floats, spokes_mm: Floats, multiples: Sequence[float] | Floats) -> Floats:
        """The values at each multiple of each spoke: a row per multiple."""
        return sampling.profiles(
            self.values, self.origin_mm, self.pitch_mm, center_mm, spokes_mm, np.asarray(multiples)
        )


class Scan:
    """A CT in its scan frame: millimetres along the k, j and i of its axial view, from the first voxel."""

    def __init__(self, image: Volume) -> None:
        self.volume = image.axial()
        self.spacing_mm = self.volume.grid.spacing_kji
        self.slice_mm = image.slice_mm
        self.kernel = image.source.kernel

    def from_lps(self, point_lps: Point) -> Floats:
        return self.volume.grid.to_kji(point_lps) * self.spacing_mm

    def ellipsoid_to_lps(self, ellipsoid: Ellipsoid) -> Ellipsoid:
        linear = self.volume.grid.steps_lps / self.spacing_mm
        center_lps = linear @ ellipsoid.center + self.volume.grid.origin_lps
        return Ellipsoid(center_lps, *principal_axes(sandwiched(linear, ellipsoid.matrix)))

    def ellipsoid_from_lps(self, ellipsoid: Ellipsoid) -> Ellipsoid:
        linear = self.spacing_mm[:, None] * self.volume.grid.lps_to_kji
        return ellipsoid.mapped(linear, -linear @ self.volume.grid.origin_lps)

    def positions_mm(self, box: Box) -> Floats:
        """Where each voxel of a box lies, along the last axis."""
        return np.moveaxis(np.mgrid[box], 0, -1) * self.spacing_mm

    def box(self, low_mm: Floats, high_mm: Floats) -> Box:
        """The voxels that cover the range; the nearest ones where it is outside."""
        ends = map(cubes.covering, low_mm, high_mm, self.spacing_mm, self.volume.grid.shape)
        return tuple(starmap(slice, ends))

    def hounsfield(self, box: Box, ceiling_hu: float) -> Floats:
        """As ``read_hounsfield``, which is needed only where voxels are missing."""
        values = self.volume.voxels[box].astype(np.float32, order="C")
        if cubes.clip_and_count_missing(values.ravel(), PADDING_HU, AIR_HU, float(ceiling_hu)):
            return read_hounsfield(self.volume.voxels[box], ceiling_hu)
        return values

    def lung_around(self, nodule: Ellipsoid) -> float:
        """The attenuation of the lung within a few radii."""
        reach_mm = max(3 * nodule.mean_radius, _MIN_LUNG_REACH_MM)
        return self.lung_within(nodule.center, reach_mm)

    def lung_within(self, center_mm: Floats, reach_mm: float = _MIN_LUNG_REACH_MM) -> float:
        return lung_level(self.patch(center_mm, reach_mm / 9, 19, SOFT_TISSUE_HU).values)

    def patch(self, center_mm: Floats, pitch_mm: float, size: int, ceiling_hu: float) -> Patch:
        """A ``cube`` in which a search for a nodule can take all that is dark for lung."""
        patch = self.cube(center_mm, pitch_mm, size, ceiling_hu)
        if pitch_mm >= _BODY_PITCH_MM:
            patch.values[_room_air(patch.values)] = patch.values.max()
        return patch

    def cube(self, center_mm: Floats, pitch_mm: float, size: int, ceiling_hu: float) -> Patch:
        """A resampled cube of the CT, clipped at ``ceiling_hu`` first so that bone does not blur into a nodule."""
        spans, firsts, steps = cubes.placement(center_mm, self.spacing_mm, self.volume.grid.shape, pitch_mm, size)
        values = self.hounsfield(tuple(starmap(slice, spans)), ceiling_hu)
        return Patch(cubes.resample(values, firsts, steps, size), center_mm - (size - 1) / 2 * pitch_mm, pitch_mm)


def ceiling_above(level_hu: float, highest_hu: float = SOFT_TISSUE_HU) -> float:
    """Where to clip the CT, so that nothing weighs much more than a nodule of that attenuation."""
    return min(level_hu + tuning.HEADROOM_HU, highest_hu)


def _room_air(values_hu: Floats) -> Bools:
    """The air around the patient, and the blur of the skin. Seen as lung, it would make the chest wall a mass."""
    is_air = values_hu < _ROOM_AIR_HU
    at_border = is_air.copy()
    at_border[1:-1, 1:-1, 1:-1] = False
    if not at_border.any():
        return at_border
    return ndimage.binary_dilation(ndimage.binary_propagation(at_border, mask=is_air), iterations=3)
