"""Visiting the modes near a point one by one, by inhibition of return (section 4 of the paper)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.meanshift.fitting import Gaussian, fit_across_scales, most_stable
from meanshiftseg.meanshift.goodness import GoodnessTest
from meanshiftseg.meanshift.priors import Prior
from meanshiftseg.meanshift.scale_space import Scale, build_scales, checked_data

_SCALES_PER_OCTAVE = 4
_BALL_RADIUS_IN_SIGMAS = 2.0
"""A uniform ball's radius over the standard deviation fitted to it."""
_REPELLER_WIDENING = 3.0
"""Makes a repeller halve the objective on the fit's outline, so that the search does not settle on its flank."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A Gaussian fitted to one mode.

    Attributes
    ----------
    ellipsoid
        The outline, sized so that a uniform ball gets its own radius.
    covariance
        The Gaussian's.
    sigma
        The kernel width at which the fit was most stable.
    accepted
        Whether it passed the goodness-of-fit test.
    """

    ellipsoid: Ellipsoid
    covariance: Floats
    sigma: float
    accepted: bool


def outline_of(gaussian: Gaussian) -> Ellipsoid:
    return Ellipsoid.from_matrix(gaussian.center, gaussian.covariance * _BALL_RADIUS_IN_SIGMAS**2)


def inhibit_return(
    scales: Iterable[Scale],
    start: Floats,
    choose: Callable[[Iterator[Gaussian]], Gaussian | None],
    attract: Sequence[Prior] = (),
    repel: Sequence[Prior] = (),
) -> Iterator[Gaussian]:
    """Fit a Gaussian from ``start``, turn it into a repeller and fit again, until there is nothing to fit.

    ``choose`` picks one from the fits at the scales. Those that it does not ask for are not computed.
    """
    repellers = list(repel)
    while gaussian := choose(fit_across_scales(scales, start, attract, repellers)):
        yield gaussian
        repellers.append(Prior(gaussian.center, _REPELLER_WIDENING * gaussian.covariance))


def parse_modes(
    values: ArrayLike,
    start: ArrayLike,
    spacing: ArrayLike = 1.0,
    *,
    sigmas: Sequence[float] | None = None,
    max_modes: int = 8,
    attract: Sequence[Prior] = (),
    repel: Sequence[Prior] = (),
) -> Iterator[Fit]:
    """Yield the bright structures near ``start`` in the order visited. Each is computed only when asked for.

    Parameters
    ----------
    values
        Data of 1 to 3 dimensions. Coordinates are index × spacing, in the array's axis order.
    start
        Where every search begins.
    spacing
        The distance between samples, for all axes or for each.
    sigmas
        The kernel widths to choose from. By default, from one sample to an eighth of the array.
    max_modes
        The most fits to yield.
    attract, repel
        Priors that hold in every search.
    """
    data, point, steps = checked_data(values, start, spacing)
    if sigmas is None:
        octaves = max(np.log2((steps * data.shape).max() / 8 / steps.min()), 1)
        sigmas = (steps.min() * 2 ** np.arange(0, octaves + 1e-9, 1 / _SCALES_PER_OCTAVE)).tolist()
    if not len(sigmas) or not all(0 < sigma < np.inf for sigma in sigmas):
        raise InputError(f"The sigmas are {list(sigmas)}; give one or more positive kernel widths.")
    test = GoodnessTest.of(data, steps)
    # A constant under the blobs would inflate every covariance.
    scales = build_scales(np.maximum(data - test.background, 0), steps, sigmas)
    gaussians = inhibit_return(scales, point, partial(most_stable, scales=scales), attract, repel)
    return _tested(islice(gaussians, max_modes), test)


def _tested(gaussians: Iterator[Gaussian], test: GoodnessTest) -> Iterator[Fit]:
    accepted: list[Gaussian] = []
    for each in gaussians:
        if has_passed := test.accepts(each, accepted):
            accepted.append(each)
        yield Fit(outline_of(each), each.covariance, each.scale.sigma, has_passed)
