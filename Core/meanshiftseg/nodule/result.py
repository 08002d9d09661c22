"""What the nodule pipeline returns."""

from dataclasses import dataclass, field

from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.model.result import Result


@dataclass(frozen=True, eq=False)
class Candidate:
    """One Gaussian fit, in LPS, and whether it passed for a nodule."""

    ellipsoid: Ellipsoid
    accepted: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Nodule(Result):
    """A segmented nodule.

    Attributes
    ----------
    candidates
        The Gaussian fits in the order visited. Each one passed over became a repulsive prior for the next.
    candidate
        The index of the fit that was outlined; None when failed. Ask for ``candidate + 1`` to get the next.
    """

    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    candidate: int | None = None
