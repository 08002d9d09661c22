"""Where an array's voxels lie in physical space. All conversion between frames is here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Box, Floats
from meanshiftseg.translation import tr as _

_LATTICE_TOLERANCE_VOXELS = 0.01
_OF_STEPS_ALONE = ("spacing_kji", "voxel_volume", "lps_to_kji", "is_axial")
"""Cached properties that a crop need not work out again."""


def swap_ras_lps(points: ArrayLike) -> Floats:
    """RAS to LPS or back, for points along the last axis."""
    return np.asarray(points, float) * (-1, -1, 1)


@dataclass(frozen=True, eq=False)
class Grid:
    """A voxel lattice, indexed (k, j, i) like its numpy array. Column n of ``steps_lps`` is one step along axis n.

    The steps may be oblique, left-handed or sheared.
    """

    shape: tuple[int, ...]
    origin_lps: Floats
    steps_lps: Floats

    @cached_property
    def spacing_kji(self) -> Floats:
        return np.sqrt(np.vecdot(self.steps_lps.T, self.steps_lps.T))

    @cached_property
    def voxel_volume(self) -> float:
        return abs(float(np.linalg.det(self.steps_lps)))

    @cached_property
    def lps_to_kji(self) -> Floats:
        """The linear part of ``to_kji``."""
        return np.linalg.inv(self.steps_lps)

    @cached_property
    def is_axial(self) -> bool:
        """Whether k, j and i run exactly along S, P and L, as in most images."""
        return bool((np.sign(self.steps_lps) == np.eye(3)[::-1]).all())

    @property
    def is_plane(self) -> bool:
        """Whether it is that of a 2D image. Only a whole image's grid can tell: a crop may be one slice thin."""
        return self.shape[0] == 1

    @property
    def is_sheared(self) -> bool:
        directions = self.steps_lps / self.spacing_kji
        return bool(np.abs(directions.T @ directions - np.eye(3)).max() > 1e-3)

    def to_lps(self, index_kji: ArrayLike) -> Floats:
        return np.asarray(index_kji) @ self.steps_lps.T + self.origin_lps

    def to_kji(self, points_lps: ArrayLike) -> Floats:
        return (np.asarray(points_lps) - self.origin_lps) @ self.lps_to_kji.T

    def ijk_to_ras(self) -> Floats:
        """The 4×4 matrix by which Slicer places a volume."""
        return np.vstack([swap_ras_lps([*self.steps_lps.T[::-1], self.origin_lps]).T, (0, 0, 0, 1)])

    def scaled(self, factor: float) -> "Grid":
        """The same voxels in another unit."""
        return Grid(self.shape, factor * self.origin_lps, factor * self.steps_lps)

    def center_lps(self) -> Floats:
        return self.to_lps(np.subtract(self.shape, 1) / 2)

    def points_lps(self) -> Floats:
        """The centre of every voxel, along the last axis."""
        return self.to_lps(np.moveaxis(np.indices(self.shape), 0, -1))

    def moved_inside(self, point_lps: ArrayLike) -> Floats:
        """The point, moved along the grid's axes to lie among its voxels' centres."""
        return self.to_lps(self.to_kji(point_lps).clip(0, np.subtract(self.shape, 1)))

    def corners_lps(self) -> Floats:
        """The centres of the eight corner voxels."""
        return self.to_lps(np.indices((2, 2, 2)).reshape(3, 8).T * np.subtract(self.shape, 1))

    def contains(self, point_lps: ArrayLike) -> bool:
        index_kji = self.to_kji(point_lps)
        return bool(((index_kji >= -0.5) & (index_kji < np.subtract(self.shape, 0.5))).all())

    def box_around(self, center_lps: ArrayLike, radius: float) -> Box:
        """The part of the grid that covers a ball."""
        center_kji = self.to_kji(center_lps)
        reach_kji = radius * np.linalg.norm(self.lps_to_kji, axis=1)
        starts = np.clip(np.floor(center_kji - reach_kji), 0, self.shape)
        stops = np.clip(np.ceil(center_kji + reach_kji) + 1, 0, self.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))

    def crop(self, box: Box) -> "Grid":
        """The grid of ``array[box]``. A box that reaches past the edges extends the lattice."""
        shape = tuple(part.stop - part.start for part in box)
        crop = Grid(shape, self.to_lps([part.start for part in box]), self.steps_lps)
        vars(crop).update({name: vars(self)[name] for name in _OF_STEPS_ALONE if name in vars(self)})
        return crop

    def coincides_with(self, other: "Grid") -> bool:
        """Whether each index is the same place in both grids."""
        if self.shape != other.shape:
            return False
        corners_kji = np.indices((2, 2, 2)).reshape(3, 8).T * self.shape
        return bool(np.abs(self.to_kji(other.to_lps(corners_kji)) - corners_kji).max() <= _LATTICE_TOLERANCE_VOXELS)

    def has_voxels_of(self, other: "Grid") -> bool:
        """Whether both grids have the same voxels, in whichever order and direction their axes run."""
        if sorted(self.shape) != sorted(other.shape):
            return False
        outer_corners = np.indices((2, 2, 2)).reshape(3, 8).T
        own_kji = outer_corners * self.shape - 0.5
        other_kji = self.to_kji(other.to_lps(outer_corners * other.shape - 0.5))
        gaps = np.abs(own_kji[:, None] - other_kji).max(axis=-1).min(axis=1)
        return bool(gaps.max() <= _LATTICE_TOLERANCE_VOXELS)

    def box_of(self, other: "Grid") -> Box:
        """Where another crop of the same lattice lies in this one; it may reach past the edges."""
        start_kji = self.to_kji(other.origin_lps).tolist()
        error = max(abs(start - round(start)) for start in start_kji)
        if other.steps_lps is not self.steps_lps:  # a crop shares them
            error += (np.abs(self.lps_to_kji @ other.steps_lps - np.eye(3)) @ other.shape).max()
        if error > _LATTICE_TOLERANCE_VOXELS:
            raise InputError(_("The mask's voxels do not line up with the image's; resample it onto the image's grid."))
        return tuple(slice(round(start), round(start) + n) for start, n in zip(start_kji, other.shape, strict=True))

    def common_boxes(self, other: "Grid") -> tuple[Box, Box]:
        """The voxels shared with another crop of the same lattice: as a box here, and as a box there."""
        here = []
        there = []
        for part, length in zip(self.box_of(other), self.shape, strict=True):
            start = max(part.start, 0)
            count = max(min(part.stop, length) - start, 0)
            here.append(slice(start, start + count))
            there.append(slice(start - part.start, start - part.start + count))
        return tuple(here), tuple(there)
