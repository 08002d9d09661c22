"""Whether an outline is a nodule: the goodness-of-fit test that drives inhibition of return on a CT."""

from dataclasses import dataclass

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.measurement.hounsfield import FAINT_HU, MAX_LUNG_HU
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Status
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.outline import Outline

_CLICK_TOLERANCE_MM = 2.0
_MAX_SPUR_IN_RADII = 0.7
_MAX_MISS_IN_RADII = 0.6
_MIN_SPUR_HEIGHT = 0.35
_MIN_CONTRAST_HU = 50.0
SURE_CONTRAST_HU = 100.0
"""The volume of anything fainter is too uncertain to accept."""
_DARKEST_LUNG_HU = -900.0
"""Against anything darker, a blanket in the air or healthy lung amid emphysema would stand out."""
_DIAMETER_RANGE_MM = (2.4, 110.0)
"""Of the half-height outline, for nodules of 3 to 100 mm."""
_WIDEST_VESSEL_MM = 45.0
_MASS_DIAMETER_MM = 30.0
_MAX_MASS_ATTACHMENT = 0.35
"""Past this, much of a mass's border is a guess, and the pulmonary artery at the hilum looks the same."""


@dataclass(frozen=True)
class Shape:
    """Three ways in which an outline can be unlike a nodule, each 0 for a free ball.

    Attributes
    ----------
    attachment
        The share of the outline that does not border on lung.
    continuation
        How fully the tissue goes on at two opposite sides, as a vessel does.
    elongation
        From the ratio of the longest radius to the shortest.
    """

    attachment: float
    continuation: float
    elongation: float

    @classmethod
    def of(cls, outline: Outline) -> "Shape":
        longest, _middle, shortest = outline.ellipsoid.radii.tolist()
        return cls(1 - outline.coverage, outline.continuation, tuning.ELONGATION_WEIGHT * (longest / shortest - 1))

    @property
    def distinctness(self) -> float:
        """A vessel both goes on and is long, so the two together count for more than each alone."""
        continuation = self.continuation * min((self.attachment + self.elongation) / tuning.FREE_BALL, 1)
        return 1 - self.attachment - continuation - self.elongation * (1 + 1.5 * continuation)

    @property
    def worst_flaw(self) -> Reason:
        if self.attachment > max(self.continuation, self.elongation):
            return Reason(Code.ATTACHED)
        if self.continuation > self.elongation:
            return Reason(Code.TUBULAR)
        return Reason(Code.ELONGATED)


def holds(outline: Outline, seed_mm: Floats) -> bool:
    """Whether the click is in the outline, or on its blurred rim."""
    return outline.distance_mm(seed_mm) <= _CLICK_TOLERANCE_MM


def reaches(outline: Outline, seed_mm: Floats) -> bool:
    """Whether the click is in the outline, or in a spur or attachment that dense tissue joins to it."""
    distance_mm = outline.distance_mm(seed_mm)
    if distance_mm <= _CLICK_TOLERANCE_MM:
        return True
    if distance_mm > _CLICK_TOLERANCE_MM + _MAX_SPUR_IN_RADII * outline.ellipsoid.mean_radius:
        return False
    way_hu = outline.patch.along(
        outline.center_mm, (seed_mm - outline.center_mm)[None], np.linspace(0.5, 1, 8).tolist()
    )
    return bool(way_hu.min() > outline.lung_hu + _MIN_SPUR_HEIGHT * outline.contrast_hu)


def judge(outline: Outline, seed_mm: Floats) -> tuple[Status, Reason | None]:
    """The status, with the reason unless it is accepted."""
    shape = Shape.of(outline)
    diameter_mm = 2 * outline.ellipsoid.mean_radius
    if not reaches(outline, seed_mm) and outline.distance_mm(seed_mm) > _MAX_MISS_IN_RADII * diameter_mm / 2:
        return Status.FAILED, Reason(Code.MISSES_CLICK)
    if outline.lung_hu > MAX_LUNG_HU / 2:
        return Status.FAILED, Reason(Code.NO_AERATED_LUNG)
    if outline.contrast_hu < _MIN_CONTRAST_HU:
        return Status.FAILED, Reason(Code.FAINT, {"contrast_hu": float(outline.contrast_hu)})
    sure = tuning.SURE_DISTINCTNESS + tuning.FAINT_DISTINCTNESS * max(1 - outline.contrast_hu / FAINT_HU, 0)
    if shape.distinctness < sure and diameter_mm > _WIDEST_VESSEL_MM:
        return Status.DOUBTFUL, Reason(Code.ATTACHED)
    if shape.distinctness < sure:
        return Status.FAILED if shape.distinctness < tuning.MIN_DISTINCTNESS else Status.DOUBTFUL, shape.worst_flaw
    if diameter_mm > _MASS_DIAMETER_MM and shape.attachment > _MAX_MASS_ATTACHMENT:
        return Status.DOUBTFUL, Reason(Code.ATTACHED)
    if outline.lung_hu > MAX_LUNG_HU:
        return Status.DOUBTFUL, Reason(Code.DENSE_SURROUNDINGS, {"lung_hu": float(outline.lung_hu)})
    if (over_lung_hu := outline.nodule_hu - max(outline.lung_hu, _DARKEST_LUNG_HU)) < SURE_CONTRAST_HU:
        return Status.DOUBTFUL, Reason(Code.FAINT, {"contrast_hu": max(float(over_lung_hu), 0.0)})
    if not _DIAMETER_RANGE_MM[0] <= diameter_mm <= _DIAMETER_RANGE_MM[1]:
        return Status.DOUBTFUL, Reason(Code.SIZE_OUT_OF_RANGE, {"diameter_mm": diameter_mm})
    if not holds(outline, seed_mm):
        return Status.DOUBTFUL, Reason(Code.CLICK_OUTSIDE)
    return Status.ACCEPTED, None
