"""What a user tells the nodule pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from meanshiftseg.model.parameters import Parameters, setting
from meanshiftseg.translation import tr as _

if TYPE_CHECKING:  # the command line's --help loads this file, and should not wait for numpy
    from meanshiftseg.geometry.arrays import Point
    from meanshiftseg.geometry.ellipsoid import Ellipsoid


@dataclass(frozen=True, kw_only=True)
class NoduleParameters(Parameters):
    """Settings of the nodule pipeline. The defaults serve every kind of nodule."""

    max_candidates: int = setting(
        4, _("Most Gaussian fits to try per click; 1 turns inhibition of return off."), limits=(1, 10), advanced=True
    )
    solid_threshold_hu: float = setting(
        -300.0, _("Attenuation above which a voxel counts as solid."), unit="HU", limits=(-700, 0), advanced=True
    )


@dataclass(frozen=True, eq=False)
class Click:
    """A click on a nodule with its corrections, all in LPS.

    Attributes
    ----------
    include, exclude
        Points that are, and are not, part of the nodule: attractive and repulsive priors.
    candidate
        The index in ``Nodule.candidates`` of the fit to outline; by default the first that does not fail.
    expected
        Where an earlier scan puts the nodule: an attractive prior.
    """

    seed: "Point"
    include: "Sequence[Point]" = ()
    exclude: "Sequence[Point]" = ()
    candidate: int | None = None
    expected: "Ellipsoid | None" = None
