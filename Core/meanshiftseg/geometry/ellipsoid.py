"""Ellipsoids in one to three dimensions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from meanshiftseg.geometry.arrays import Floats


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """``radii`` are the semi-axis lengths, longest first; row n of ``axes`` is the unit direction of ``radii[n]``."""

    center: Floats
    axes: Floats
    radii: Floats

    @classmethod
    def from_matrix(cls, center: ArrayLike, matrix: ArrayLike) -> "Ellipsoid":
        """The points x with (x - center)ᵀ matrix⁻¹ (x - center) ≤ 1."""
        squares, directions = np.linalg.eigh(np.asarray(matrix, float))
        return cls(np.array(center, float), directions.T[::-1].copy(), np.sqrt(np.maximum(squares[::-1], 0)))

    @cached_property
    def matrix(self) -> Floats:
        """The inverse of ``from_matrix``."""
        return (self.axes.T * self.radii**2) @ self.axes

    @cached_property
    def stretch(self) -> Floats:
        """The map from the unit sphere that does not rotate, and so does not depend on the signs of the axes."""
        return (self.axes.T * self.radii) @ self.axes

    @cached_property
    def mean_radius(self) -> float:
        """Radius of the ball of equal volume."""
        return math.prod(self.radii.tolist()) ** (1 / len(self.radii))

    @property
    def volume(self) -> float:
        """Length in 1D, area in 2D."""
        return (2, math.pi, 4 / 3 * math.pi)[len(self.radii) - 1] * float(self.radii.prod())

    def relative_distance(self, points: ArrayLike) -> Floats:
        """0 at the centre and 1 on the surface, for points along the last axis."""
        offsets = (np.asarray(points) - self.center) @ self.axes.T / self.radii
        return np.sqrt(np.vecdot(offsets, offsets))

    def mapped(self, linear: Floats, offset: ArrayLike) -> "Ellipsoid":
        """The image under x → linear · x + offset."""
        return Ellipsoid.from_matrix(linear @ self.center + np.asarray(offset), linear @ self.matrix @ linear.T)
