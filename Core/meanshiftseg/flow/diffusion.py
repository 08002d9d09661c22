"""GVF and MSGVF on arrays. Vectors are stored as (component, k, j, i), with the components in that axis order."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from meanshiftseg.flow import kernels
from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.runtime.threads import thread_count

_SCALE_PERCENTILE = 99
_ITERATIONS_PER_CHECK = 10
_VOXELS_PER_THREAD = 100_000  # with fewer, waking a thread takes longer than its share of a sweep


@dataclass(frozen=True)
class Window:
    """The mean shift bandwidths: ``spatial`` (h_s) in units of the finest spacing, ``range`` (h_r) in vector length."""

    spatial: float = 2.0
    range: float = 0.2


def edge_gradient(edges: Floats, spacing: Floats) -> Floats:
    """∇M, scaled so that its longest vectors have length 1.

    The longest hundredth is shortened to that length, so that a hot pixel or bright spot does not set the scale.
    """
    gradient = np.zeros((3, *edges.shape), np.float32)
    for axis in np.flatnonzero(np.greater(edges.shape, 1)):
        gradient[axis] = np.gradient(edges, float(spacing[axis] / spacing.min()), axis=int(axis))
    lengths = np.sqrt(np.square(gradient).sum(axis=0))
    if lengths.any():
        gradient /= np.maximum(lengths, np.percentile(lengths[lengths > 0], _SCALE_PERCENTILE))
    gradient[np.abs(gradient) < np.sqrt(kernels.NEGLIGIBLE)] = 0
    return gradient


def flow(
    gradient: Floats, spacing: Floats, window: Window | None, *, mu: float, iterations: int, tolerance: float
) -> Floats:
    """The flow of ``gradient``: MSGVF (equation 10) with a window, plain GVF (equation 2) without.

    Stepped as printed, equation 10 is unstable, so each iteration shifts and then diffuses the shifted field.
    It stops early once an iteration changes the vectors by less than ``tolerance``, as a root mean square.
    """
    field = _Field(gradient, spacing, window)
    mu_kji = mu * (spacing.min() / spacing) ** 2 * np.greater(gradient.shape[1:], 1)
    time_step = np.float32(1 / (2 * mu_kji.sum() + 1))  # the longest that keeps the step monotone
    rates = (time_step * mu_kji).astype(np.float32)
    weight = time_step * np.square(field.values).sum(axis=0)
    kept, pull = 1 - weight, weight * field.values
    with field.sweeping() as sweep:
        for done in range(1, iterations + 1):
            before = field.vectors.copy() if tolerance and done % _ITERATIONS_PER_CHECK == 0 else None
            if window:
                sweep(kernels.shift, field.offsets, np.float32(window.range**2))
            sweep(kernels.diffuse, kept, pull, field.strides, rates)
            if before is not None and 3 * np.square(field.vectors - before).mean() < tolerance**2:
                break
    return field.vectors.copy()


def mean_shifted(vectors: Floats, spacing: Floats, window: Window, iterations: int) -> Floats:
    """The field after some mean shift steps (equation 5) in the joint domain of position and vector."""
    field = _Field(vectors, spacing, window)
    with field.sweeping() as sweep:
        for _ in range(iterations):
            sweep(kernels.shift, field.offsets, np.float32(window.range**2))
    return field.vectors.copy()


class _Field:
    """A vector field in the kernels' layout, with a second buffer to sweep into."""

    def __init__(self, vectors: Floats, spacing: Floats, window: Window | None) -> None:
        shape = np.array(vectors.shape[1:])
        neighbours = _neighbours(window.spatial if window else 0, spacing, shape)
        margin = np.abs(neighbours).max(axis=0, initial=1)
        # The margin before one row is also the margin after the last, and so for planes.
        self._shape = (3, *(shape + margin + (margin[0] + 1, 0, 0)))
        self._inside = (slice(None), *(slice(first, first + n) for first, n in zip(margin, shape, strict=True)))
        self.strides = np.array([self._shape[2] * self._shape[3], self._shape[3], 1])
        self.offsets = np.pad(neighbours @ self.strides, (0, -len(neighbours) % kernels.NEIGHBOURS_PER_PASS))
        self._span = (margin @ self.strides, (margin + shape - 1) @ self.strides + 1)
        self.values = np.full(self._shape, np.nan, np.float32).reshape(3, -1)
        self._spare = self.values.copy()
        self.vectors[:] = vectors

    @property
    def vectors(self) -> Floats:
        return self.values.reshape(self._shape)[self._inside]

    @contextmanager
    def sweeping(self) -> Iterator[Callable[..., None]]:
        """A function that applies a kernel to the whole field, with a share for each thread."""
        threads = int(np.clip(self.values.shape[1] // _VOXELS_PER_THREAD, 1, thread_count()))
        own, *others = pairwise(np.linspace(*self._span, threads + 1).astype(int).tolist())
        with ThreadPoolExecutor(threads) as pool:

            def sweep(step: Callable[..., None], *arguments: object) -> None:
                helpers = [pool.submit(step, self.values, self._spare, *share, *arguments) for share in others]
                step(self.values, self._spare, *own, *arguments)
                for helper in helpers:
                    helper.result()
                self.values, self._spare = self._spare, self.values

            yield sweep


def _neighbours(radius: float, spacing: Floats, shape: Array) -> Array:
    """The index offsets to the other voxels in a ball."""
    relative = spacing / spacing.min() * (1 - 1e-6)  # a voxel exactly on the rim counts, whatever the rounding
    reach = np.minimum(radius // relative, shape - 1).astype(int)
    offsets = np.argwhere(np.ones(2 * reach + 1)) - reach
    return offsets[offsets.any(axis=1) & (np.linalg.norm(offsets * relative, axis=1) <= radius)]
