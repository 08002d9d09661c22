"""The CT around an outline, read once for all the outlines that are much alike."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.scan import MIN_PITCH_MM, Patch, Scan, ceiling_above
from meanshiftseg.nodule.search import PATCH_SIZE, prominence

_SAMPLES_PER_RADIUS = 7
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
        pitch_mm = max(shape.mean_radius / _SAMPLES_PER_RADIUS, shape.radii[0] / 15, MIN_PITCH_MM)
        size = 2 * int(1.9 * math.sqrt(shape.matrix.diagonal().max()) / pitch_mm) + 3
        return self.scan.patch(shape.center, pitch_mm, size, self.ceiling_hu)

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
        ceiling_hu = ceiling_above(nodule_hu, self.ceiling_hu)
        for known in reversed(self._read):
            is_as_dense = abs(known.ceiling_hu - ceiling_hu) < _SAME_CEILING_HU
            if is_as_dense and outline.difference(known.outline) < tuning.REALLY_DIFFERENT:
                return known
        self._read.append(Surroundings(self.scan, outline, ceiling_hu))
        return self._read[-1]
