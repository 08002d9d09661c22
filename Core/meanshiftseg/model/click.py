"""What a person asks for: one object, by a point in it, with any corrections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meanshiftseg.geometry.arrays import Floats, Point
from meanshiftseg.geometry.ellipsoid import Ellipsoid


def same_place(first: Point, second: Point) -> bool:
    """Equal but for the rounding of a saved file."""
    return math.dist(first, second) <= 1e-6 * max(math.hypot(*first), math.hypot(*second)) + 1e-9


@dataclass(frozen=True, eq=False)
class Click:
    """A point in an object, with its corrections. All points are in LPS.

    Attributes
    ----------
    include, exclude
        Points that are, and are not, part of a nodule: attractive and repulsive priors.
    candidate
        The index in ``Nodule.candidates`` of the fit to outline; by default the first that does not fail.
    expected
        Where an earlier scan puts a nodule: an attractive prior.
    radius
        A surface's own rough radius, in place of the setting.
    refines_outline
        Whether a surface starts from the outline that the object already has.
    """

    seed: Point
    include: Sequence[Point] = ()
    exclude: Sequence[Point] = ()
    candidate: int | None = None
    expected: Ellipsoid | None = None
    radius: float | None = None
    refines_outline: bool = False

    @property
    def is_corrected(self) -> bool:
        return bool(len(self.include) or len(self.exclude)) or self.candidate is not None

    def has_points_of(self, other: "Click") -> bool:
        """Whether the seed and the correction points are the same, in any order."""
        return (
            same_place(self.seed, other.seed)
            and _same_points(self.include, other.include)
            and _same_points(self.exclude, other.exclude)
        )

    def asks_the_same_as(self, other: "Click") -> bool:
        return self.has_points_of(other) and (self.candidate, self.radius) == (other.candidate, other.radius)

    def mapped(self, linear: Floats, offset: Floats) -> Self:
        """The same click after x → linear · x + offset."""
        return replace(
            self,
            seed=linear @ np.asarray(self.seed) + offset,
            include=[linear @ np.asarray(point) + offset for point in self.include],
            exclude=[linear @ np.asarray(point) + offset for point in self.exclude],
            expected=self.expected and self.expected.mapped(linear, offset),
        )


def _same_points(first: Sequence[Point], second: Sequence[Point]) -> bool:
    return len(first) == len(second) and all(any(same_place(one, other) for other in second) for one in first)
