"""Gaussian spatial priors (eqs. 3 and 7)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats


@dataclass(frozen=True, eq=False, init=False)
class Prior:
    """A Gaussian that attracts or repels the mean shift.

    ``covariance`` is a variance, a variance per axis, or a matrix. The smaller it is, the surer an attractor and the
    narrower a repeller.
    """

    center: Floats
    covariance: Floats

    def __init__(self, center: ArrayLike, covariance: ArrayLike) -> None:
        mean = np.array(center, float, ndmin=1)
        matrix = np.array(covariance, float)
        if matrix.shape in ((), mean.shape):
            matrix = np.eye(len(mean)) * matrix
        if mean.ndim != 1 or not np.isfinite(mean).all():
            raise InputError(f"A prior's center is {mean.tolist()}; give one finite number per axis.")
        if matrix.shape != mean.shape * 2 or not _is_covariance(matrix):
            raise InputError(
                f"A prior's covariance is {matrix.tolist()}; give a positive variance, one per axis, "
                f"or a symmetric positive definite {len(mean)}×{len(mean)} matrix."
            )
        object.__setattr__(self, "center", mean)
        object.__setattr__(self, "covariance", matrix)


def _is_covariance(matrix: Floats) -> bool:
    is_symmetric = np.isfinite(matrix).all() and np.abs(matrix - matrix.T).max() <= 1e-6 * np.abs(matrix).max()
    return bool(is_symmetric and np.linalg.eigvalsh(matrix)[0] > 0)


def pack_priors(attract: Sequence[Prior], repel: Sequence[Prior], ndim: int) -> Floats:
    """The rows that the kernels take."""
    rows = np.zeros((len(attract) + len(repel), 13))
    for row, prior in zip(rows, (*attract, *repel), strict=True):
        if len(prior.center) != ndim:
            raise InputError(
                f"A prior is centred on {prior.center.tolist()}; give {ndim} coordinates, as the data has."
            )
        row[3 - ndim : 3] = prior.center
        row[3:12].reshape(3, 3)[-ndim:, -ndim:] = np.linalg.inv(prior.covariance)
    rows[len(attract) :, 12] = 1
    return rows
