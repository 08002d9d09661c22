"""Data at one kernel width, and the climbs that can be made in it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.meanshift import kernels

_PROBE_RADIUS = 1.5
"""How far from a mode the climbs that probe its shape start, in kernel widths."""
_PROBE_REACH = 3.0
_IDENTITY = np.eye(3)


def _probe_offsets(ndim: int) -> Floats:
    """Along the axes and the space diagonals, which keeps a cube's symmetry."""
    steps = np.array(
        [step for step in itertools.product((-1, 0, 1), repeat=ndim) if np.count_nonzero(step) in (1, ndim)]
    )
    return np.pad(_PROBE_RADIUS * steps / np.linalg.norm(steps, axis=1, keepdims=True), ((0, 0), (3 - ndim, 0)))


_PROBE_OFFSETS = {ndim: _probe_offsets(ndim) for ndim in (1, 2, 3)}


@dataclass(frozen=True, eq=False)
class Scale:
    """Non-negative float32 ``values`` seen through a Gaussian kernel of standard deviation ``sigma``.

    Sample ``index`` lies at ``origin + index * spacing``. All three are 3D; data of fewer dimensions leads with
    axes of length one.
    """

    values: Floats
    origin: Floats
    spacing: Floats
    sigma: float
    ndim: int = 3

    def climb(self, start: Floats, priors: Floats, *, reach: float, tolerance: float, max_steps: int) -> Floats:
        """A row per point visited: the point, the gradient of the log objective there, and the log objective."""
        path = np.zeros((max_steps + 1, 7))
        path[0, :3] = start - self.origin
        priors, fusion = self._localised(priors)
        if len(priors) and (priors[:, :3] == path[0, :3]).all(axis=1) @ priors[:, 12]:
            path[0, 2] += 1e-6 * self.sigma  # a repeller has no slope at its very centre
        path = path[: kernels.climb(self.values, self.spacing, self.sigma, reach, priors, fusion, tolerance, path)]
        path[:, :3] += self.origin
        return path

    def probe(self, mode: Floats, priors: Floats) -> tuple[float, Floats]:
        """The share of climbs from around a mode that return to it, and their AᵀA and BᵀB (see the kernel)."""
        products = np.zeros((2, 3, 3))
        offsets = _PROBE_OFFSETS[self.ndim]
        returned = kernels.gather_vectors(
            self.values,
            self.spacing,
            self.sigma,
            _PROBE_REACH,
            *self._localised(priors),
            mode - self.origin,
            offsets,
            products,
        )
        return returned / len(offsets), products

    def _localised(self, priors: Floats) -> tuple[Floats, Floats]:
        """The priors in the array's frame, and eq. 6's (H⁻¹ + Σ S⁻¹)⁻¹ over the attractors."""
        if not len(priors):
            return priors, _IDENTITY * self.sigma**2
        priors = priors.copy()
        priors[:, :3] -= self.origin
        return priors, np.linalg.inv(_IDENTITY / self.sigma**2 + ((1 - priors[:, 12]) @ priors[:, 3:12]).reshape(3, 3))


def in_3d(vector: Floats, fill: float = 0.0) -> Floats:
    return np.concatenate([np.full(3 - len(vector), fill), vector])


def checked_data(values: ArrayLike, start: ArrayLike, spacing: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The public functions' arguments as arrays."""
    data = np.asarray(values, float)
    point = np.array(start, float, ndmin=1)
    steps = np.array(spacing, float, ndmin=1)
    if not 1 <= data.ndim <= 3 or not data.size:
        raise InputError(f"The values have shape {data.shape}; give a non-empty array of 1 to 3 dimensions.")
    if not np.isfinite(data).all():
        raise InputError("The values hold NaN or infinity; replace those with the background level.")
    if steps.shape not in ((1,), (data.ndim,)) or not (np.isfinite(steps) & (steps > 0)).all():
        raise InputError(f"The spacing is {steps.tolist()}; give one positive number, or one per axis.")
    steps = np.broadcast_to(steps, data.ndim)
    extent = steps * np.subtract(data.shape, 1)
    if point.shape != (data.ndim,) or not (np.abs(point - extent / 2) <= (extent + steps) / 2).all():
        raise InputError(
            f"The start is {point.tolist()}; give a point (index × spacing) between 0 and {extent.tolist()}."
        )
    return data, point, steps


def build_scales(weights: Floats, spacing: Floats, sigmas: Sequence[float], *, pyramid: bool = True) -> list[Scale]:
    """``weights`` at each width, in rising order. With ``pyramid``, wide kernels get coarser copies to save time."""
    values = np.array(weights / (weights.max() or 1), np.float32, order="C", ndmin=3)
    steps = in_3d(spacing, fill=spacing.max())
    scales = []
    for sigma in sorted(sigmas):
        for axis in range(3):
            while pyramid and sigma >= 4 * steps[axis] and values.shape[axis] > 4:
                smooth = ndimage.convolve1d(values, [0.25, 0.5, 0.25], axis, mode="constant")
                values = smooth.take(range(0, values.shape[axis], 2), axis)
                steps = np.where(np.arange(3) == axis, 2 * steps, steps)
        scales.append(Scale(values, np.zeros(3), steps, float(sigma), weights.ndim))
    return scales
