"""Rough objects: ellipsoids that have settled on edges, and how much each looks like one whole object."""

from dataclasses import dataclass

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.mesh.ellipsoids import Ellipsoids
from meanshiftseg.surface import shells, tuning

LEAST_CONTRAST = 1e-4
"""Of the range of intensities. Less is rounding."""
_CLEAR = 1.3
_CLEAREST = 10.0
_MIN_KNOWN_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Blob:
    """An object as first found. The defaults are those of one that a person drew.

    Attributes
    ----------
    ellipsoid
        Its rough outline in LPS. That of an envelope follows the crest of the stain.
    polarity
        "bright", "dark" or "envelope".
    inside, outside
        Its typical intensity, or that of an envelope's crest, and that of its surroundings.
    evidence
        How much it looks like one whole object, whatever its size and brightness. It is about 0.5 for a nucleus in a
        good confocal stack, and seldom over 0.1 for the best that smooth noise offers.
    clarity
        The fall in intensity across the outline: its mean over all directions, over its standard deviation.
    open_share
        The share of directions in which the intensity stays at the object's level, well past the outline.
    haze
        The share of its contrast that is left well above and below it.
    waist
        For a long blob, the edge around its middle over that nearer its ends. It is low for two objects that touch.
    is_enclosed
        Whether a search at every size found a good, larger object around it.
    """

    ellipsoid: Ellipsoid
    polarity: str
    inside: float
    outside: float
    evidence: float = 1.0
    clarity: float = _CLEAREST
    open_share: float = 0.0
    haze: float = 0.0
    waist: float = 1.0
    is_enclosed: bool = False

    @property
    def contrast(self) -> float:
        return abs(self.inside - self.outside)

    @property
    def is_clear(self) -> bool:
        return self.clarity >= _CLEAR

    @property
    def likelihood(self) -> float:
        """The evidence, made comparable between polarities."""
        return self.evidence * tuning.POLARITY_ODDS[self.polarity]


class Judgement:
    """The numbers of a ``Blob`` as arrays, for many ellipsoids. The evidence is 0 where there is no object.

    ``samples`` is (ellipsoid, shell, ray) on ``SHELLS``, with objects bright. ``rays`` is (ellipsoid, axis, ray).
    ``errors`` are the standard errors that white noise gives the mean inside each ellipsoid.
    """

    def __init__(self, ellipsoids: Ellipsoids, samples: Floats, rays: Floats, errors: Floats) -> None:
        self.inside, self.outside, inner_spread, outer_spread = shells.levels(samples)
        known_share, mean_fall, fall_deviation, median_fall, steep_fall = shells.falls(samples)
        self.open_share, self.haze, self.waist = shells.flaws(
            samples, rays, ellipsoids.axes, ellipsoids.radii, self.inside, self.outside
        )
        contrast = self.inside - self.outside
        sharpness = np.minimum(steep_fall / contrast, 1)  # 0.4 for a Gaussian; the poles often blur
        self.clarity = 1 / np.hypot(fall_deviation / mean_fall, 1 / _CLEAREST)

        # A clump of objects is uneven inside, and a lump in noise is uneven outside.
        unevenness = inner_spread / contrast + np.minimum(outer_spread / contrast, 1)
        significance = contrast * np.sqrt(known_share) / errors
        evidence = (
            sharpness**2
            * self.clarity**tuning.CLARITY_POWER
            * np.sqrt(known_share)
            * np.minimum(self.waist / tuning.PINCHED_WAIST, 1) ** 2
            / (1 + unevenness) ** tuning.UNEVENNESS_POWER
            / (1 + tuning.OPEN_COST * self.open_share)
        )
        is_object = (
            (known_share >= _MIN_KNOWN_SHARE)
            & (np.minimum(median_fall, contrast) > LEAST_CONTRAST)
            & (significance > tuning.LEAST_SIGNIFICANCE)
        )
        self.evidence = np.where(is_object & (evidence > 0), evidence, 0)
