"""The CT around an outline, read once for all the outlines that are much alike."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.nodule import rays, tuning
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.scan import Patch, Scan
from meanshiftseg.nodule.search import PATCH_SIZE, prominence

INSIDE = (0.45, 0.6)
"""Distances from the centre, in radii, that lie well inside."""
_SAMPLES_PER_RADIUS = 7
_MIN_PITCH_MM = 0.6
_SAME_CEILING_HU = 40.0


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Views of the CT around an outline, clipped at ``ceiling_hu``. Each is read when first asked for."""

    scan: Scan
    outline: Outline
    ceiling_hu: float

    @cached_property
    def detail(self) -> Patch:
        """Fine enough to trace in, and as wide as the rays are long."""
        shape = self.outline.ellipsoid
        pitch_mm = max(shape.mean_radius / _SAMPLES_PER_RADIUS, shape.radii[0] / 15, _MIN_PITCH_MM)
        size = 2 * int(1.9 * math.sqrt(shape.matrix.diagonal().max()) / pitch_mm) + 3
        return self.scan.patch(shape.center, pitch_mm, size, self.ceiling_hu)

    @cached_property
    def inside_hu(self) -> float:
        """The attenuation that most of its inside has at least."""
        shape = self.outline.ellipsoid
        patch = self.scan.patch(shape.center, max(shape.radii[0] / 5, _MIN_PITCH_MM), 9, self.ceiling_hu)
        return quantile(patch.along(shape.center, rays.DIRECTIONS * shape.radii @ shape.axes, INSIDE), 0.15)

    @cached_property
    def lung_hu(self) -> float:
        """The attenuation of the lung within a few radii."""
        return self.scan.lung_around(self.outline.ellipsoid)

    @cached_property
    def prominent(self) -> Patch:
        """The height above lung of all within a few radii that is not wall."""
        shape = self.outline.ellipsoid
        patch = self.scan.patch(shape.center, max(shape.mean_radius / 3.5, 0.7), PATCH_SIZE, self.ceiling_hu)
        return prominence(patch, self.lung_hu)


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads a scan that is clipped at ``ceiling_hu``, and remembers what it has read."""

    scan: Scan
    ceiling_hu: float = SOFT_TISSUE_HU
    _read: list[Surroundings] = field(default_factory=list, init=False)

    def around(self, outline: Outline, nodule_hu: float) -> Surroundings:
        ceiling_hu = min(nodule_hu + tuning.HEADROOM_HU, self.ceiling_hu)
        for known in reversed(self._read):
            is_as_dense = abs(known.ceiling_hu - ceiling_hu) < _SAME_CEILING_HU
            if is_as_dense and outline.difference(known.outline) < tuning.REALLY_DIFFERENT:
                return known
        self._read.append(Surroundings(self.scan, outline, ceiling_hu))
        return self._read[-1]
