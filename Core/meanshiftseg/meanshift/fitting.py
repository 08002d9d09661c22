"""Robust anisotropic Gaussian fitting from mean shift vectors (Okada, Comaniciu and Krishnan, 2005)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.meanshift.kernels import solve_covariance
from meanshiftseg.meanshift.priors import Prior, pack_priors
from meanshiftseg.meanshift.scale_space import Scale, in_3d


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The fit at one scale.

    Attributes
    ----------
    support
        The share of the probing climbs that returned to the mode.
    """

    center: Floats
    covariance: Floats
    scale: Scale
    support: float


def fit_across_scales(
    scales: Iterable[Scale], start: Floats, attract: Sequence[Prior] = (), repel: Sequence[Prior] = ()
) -> Iterator[Gaussian]:
    """The Gaussian around the mode reached from ``start``, at each scale where climbs arrive from all sides."""
    ndim = len(start)
    priors = pack_priors(attract, repel, ndim)
    start_3d = in_3d(start)
    for scale in scales:
        mode = scale.climb(start_3d, priors, reach=3.0, tolerance=0.01, max_steps=60)[-1, :3]
        # Attractors choose the mode but say nothing about its shape. Repellers mask what is not part of it.
        support, products = scale.probe(mode, priors[len(attract) :])
        if len(covariance := solve_covariance(products, ndim)):
            yield Gaussian(mode[-ndim:], covariance[-ndim:, -ndim:], scale, support)


def most_stable(gaussians: Iterable[Gaussian], scales: Sequence[Scale]) -> Gaussian | None:
    """The fit that differs least from those at the two neighbouring scales; failing those, the best supported."""
    by_scale = {each.scale: each for each in gaussians}
    runs = [[by_scale.get(scale) for scale in scales[n : n + 3]] for n in range(len(scales) - 2)]
    divergences = {
        middle: _divergence([finer, middle, coarser]) for finer, middle, coarser in runs if finer and middle and coarser
    }
    return min(by_scale.values(), key=lambda each: (divergences.get(each, np.inf), -each.support), default=None)


def _divergence(gaussians: Sequence[Gaussian]) -> float:
    """Their Jensen-Shannon divergence."""
    centers = np.array([each.center for each in gaussians])
    covariances = np.array([each.covariance for each in gaussians])
    offsets = centers - centers.mean(axis=0)
    shape_term = np.linalg.slogdet(covariances.mean(axis=0))[1] - np.linalg.slogdet(covariances)[1].mean()
    return float(shape_term + (offsets @ np.linalg.inv(covariances.sum(axis=0)) * offsets).sum()) / 2
