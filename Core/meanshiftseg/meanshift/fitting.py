"""Robust anisotropic Gaussian fitting from mean shift vectors (Okada, Comaniciu and Krishnan, 2005)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.meanshift.priors import Prior, pack_priors
from meanshiftseg.meanshift.scale_space import Scale, in_3d


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The fit at one scale.

    Attributes
    ----------
    support
        The share of the probing climbs that returned to the mode.
    instability
        The Jensen-Shannon divergence from the fits at the neighbouring scales; infinite where one is missing.
    """

    center: Floats
    covariance: Floats
    scale: Scale
    support: float
    instability: float


def fit_across_scales(
    scales: Sequence[Scale], start: Floats, attract: Sequence[Prior] = (), repel: Sequence[Prior] = ()
) -> list[Gaussian]:
    """The Gaussian around the mode reached from ``start``, at each scale where climbs arrive from all sides."""
    ndim = len(start)
    priors = pack_priors(attract, repel, ndim)
    modes = [scale.climb(in_3d(start), priors, reach=3.0, tolerance=0.01, max_steps=60)[-1, :3] for scale in scales]
    # Attractors choose the mode but say nothing about its shape. Repellers mask what is not part of it.
    probes = [scale.probe(mode, priors[len(attract) :]) for scale, mode in zip(scales, modes, strict=True)]
    products = np.array([products for _, products in probes])
    spans = np.linalg.eigvalsh(products)
    is_fitted = np.asarray((spans[..., 0] > 1e-6 * spans[..., -1]).all(axis=1))
    products[~is_fitted] = np.eye(ndim)
    centers = np.array(modes)[:, -ndim:]
    covariances = _solve_covariances(products[:, 0], products[:, 1])
    instabilities = _divergences(centers, covariances, is_fitted)
    return [
        Gaussian(centers[n], covariances[n], scales[n], probes[n][0], float(instabilities[n]))
        for n in np.flatnonzero(is_fitted).tolist()
    ]


def _solve_covariances(p: Floats, q: Floats) -> Floats:
    """The symmetric positive definite Σ of A Σ ≈ B, which solves Σ P Σ = Q for P = AᵀA and Q = BᵀB."""
    root = np.linalg.cholesky(p)
    squares, directions = np.linalg.eigh(root.mT @ q @ root)
    factor = np.linalg.solve(root.mT, directions)
    return (factor * np.sqrt(np.abs(squares))[:, None]) @ factor.mT


def _divergences(centers: Floats, covariances: Floats, is_fitted: Bools) -> Floats:
    """The Jensen-Shannon divergence of each run of three Gaussians, at the middle one."""
    divergences = np.full(len(centers), np.inf)
    middles = np.flatnonzero(is_fitted[:-2] & is_fitted[1:-1] & is_fitted[2:]) + 1
    runs = middles[:, None] + (-1, 0, 1)
    totals = covariances[runs].sum(axis=1)
    offsets = centers[runs] - centers[runs].mean(axis=1, keepdims=True)
    shape_terms = np.linalg.slogdet(totals / 3)[1] - np.linalg.slogdet(covariances)[1][runs].mean(axis=1)
    divergences[middles] = (shape_terms + (offsets @ np.linalg.inv(totals) * offsets).sum(axis=(1, 2))) / 2
    return divergences
