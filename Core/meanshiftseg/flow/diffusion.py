"""GVF and MSGVF on arrays. Vectors are stored as (component, k, j, i), with the components in that axis order."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import as_strided

from meanshiftseg.flow import kernels
from meanshiftseg.geometry.arrays import Array, Bools, Floats
from meanshiftseg.runtime.threads import out_of_turn, thread_count

_ITERATIONS_PER_CHECK = 20
_SHIFT_BURST = 8
_DIFFUSION_BURST = 20
"""How many sweeps move through the field together. More would not stay in the cache."""
_VOXELS_PER_THREAD = 100_000  # with fewer, waking a thread takes longer than its share of a sweep


@dataclass(frozen=True)
class Window:
    """The mean shift bandwidths: ``spatial`` (h_s) in units of the finest spacing, ``range`` (h_r) in vector length."""

    spatial: float = 2.0
    range: float = 0.2


def edge_gradient(edges: Floats, spacing: Floats, of_interest: Bools | bool = True, percentile: float = 99) -> Floats:
    """∇M, scaled so that its longest vectors have length 1.

    That length is a ``percentile`` of those among the voxels ``of_interest``, and longer vectors are shortened to it.
    If a hot pixel or a stronger edge nearby set the scale, the mean shift would average across the object's edge.
    """
    gradient = kernels.slopes(np.require(edges, np.float32, ["C", "W"]), spacing / spacing.min())
    lengths = np.sqrt(np.einsum("a...,a...->...", gradient, gradient))
    if len(counted := lengths[(lengths > 0) & of_interest]):
        rank, beyond = divmod(percentile / 100 * (len(counted) - 1), 1)
        longer = np.partition(counted, int(rank))[int(rank) :]
        longest = np.interp(beyond, (0, 1), (longer[0], longer[1:].min(initial=longer[-1])))
        gradient /= np.maximum(lengths, np.float32(longest))
    for component in gradient:
        component *= np.abs(component) >= np.sqrt(kernels.NEGLIGIBLE)
    return gradient


def flow(
    gradient: Floats, spacing: Floats, window: Window | None, *, mu: float, iterations: int, tolerance: float
) -> Floats:
    """The flow of ``gradient``: MSGVF (equation 10) with a window, plain GVF (equation 2) without.

    Stepped as printed, equation 10 is unstable, so each iteration shifts and then diffuses the shifted field.
    It stops early once the iterations each change the vectors by less than ``tolerance``, as a root mean square.
    """
    field = _Field(gradient, spacing, window, mu)
    for done in range(0, iterations, _ITERATIONS_PER_CHECK):
        count = min(_ITERATIONS_PER_CHECK, iterations - done)
        before = field.vectors.copy() if tolerance else None
        field.sweep(np.tile((True, False) if window else False, count))
        if before is not None and 3 * np.square(field.vectors - before).mean() < (count * tolerance) ** 2:
            break
    return field.vectors.copy()


def mean_shifted(vectors: Floats, spacing: Floats, window: Window, iterations: int) -> Floats:
    """The field after some mean shift steps (equation 5) in the joint domain of position and vector."""
    field = _Field(vectors, spacing, window)
    for done in range(0, iterations, _ITERATIONS_PER_CHECK):
        field.sweep(np.ones(min(_ITERATIONS_PER_CHECK, iterations - done), bool))
    return field.vectors.copy()


class _Field:
    """A vector field in the kernels' layout, which diffusion pulls back towards its first values."""

    def __init__(self, vectors: Floats, spacing: Floats, window: Window | None, mu: float = 0.0) -> None:
        shape = np.array(vectors.shape[1:])
        neighbours = _neighbours(window.spatial if window else 0, spacing, shape)
        margin = np.maximum(np.abs(neighbours).max(axis=0, initial=0), (shape[0] > 1, 1, 1))
        # The margin after a row also serves the next row, and so for planes.
        row = int(shape[2] + margin[2])
        strides = np.array([_whole_lines(row * (shape[1] + margin[1])) * (shape[0] > 1), row, 1])
        self._reach = _whole_lines(margin @ strides)
        self._span = (self._reach, self._reach + _whole_lines((shape - 1) @ strides + 1))
        self._shape = vectors.shape
        self._strides = strides
        self._values, self._spare, pull = (_margin_rows(3, self._span[1] + self._reach) for _ in range(3))
        (kept,) = _margin_rows(1, self._values.shape[1])
        self.vectors[:] = vectors
        offsets = np.zeros(
            kernels.NEIGHBOURS_PER_PASS * max(math.ceil(len(neighbours) / kernels.NEIGHBOURS_PER_PASS), 1), int
        )
        offsets[: len(neighbours)] = neighbours @ strides
        self._window = (offsets, np.float32(window.range**2 if window else 0))
        mu_kji = mu * (spacing.min() / spacing) ** 2 * (shape > 1)
        time_step = np.float32(1 / (2 * mu_kji.sum() + 1))  # the longest that keeps the step monotone
        weight = time_step * np.einsum("an,an->n", self._values, self._values)
        kept[:] = 1 - weight
        np.multiply(weight, self._values, out=pull)
        self._diffusion = (kept, pull, strides, (time_step * mu_kji).astype(np.float32))

    @property
    def vectors(self) -> Floats:
        strides = self._values.itemsize * np.array([self._values.shape[1], *self._strides])
        return as_strided(self._values[:, self._reach :], self._shape, strides.tolist())

    @out_of_turn()
    def sweep(self, is_shift: Bools) -> None:
        """A mean shift for each true value, and a diffusion step for each false one.

        Each thread takes its part through several sweeps, and stays ``reach`` further from the next part with each.
        The wedges left between the parts follow. The result is the same for any number of threads.
        """
        length = self._span[1] - self._span[0]
        threads = max(min(length // max(_VOXELS_PER_THREAD, 4 * self._reach), thread_count()), 1)
        longest = _SHIFT_BURST if is_shift.any() else _DIFFUSION_BURST
        burst = longest if threads == 1 else min(longest, length // (threads * 2 * self._reach))
        bursts = np.split(is_shift, range(burst, len(is_shift), burst))
        stages = {count: self._stages(threads, count) for count in set(map(len, bursts))}
        with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
            for some in bursts:
                for pieces in stages[len(some)]:
                    helpers = [pool.submit(self._advance, some, pieces[n::threads]) for n in range(1, threads)]
                    self._advance(some, pieces[::threads])
                    for helper in helpers:
                        helper.result()
                self._swap_after(some)

    def _stages(self, threads: int, sweep_count: int) -> list[Array]:
        """The parts, and then the wedges between them: each with a start and a stop for each sweep.

        The first thread has half a part at either end, so that there is a wedge for every thread.
        """
        if threads == 1:
            return [np.tile(self._span, (1, sweep_count, 1))]
        start, stop = self._span
        shares = ((np.arange(threads + 2) - 0.5) / threads).clip(0, 1)
        cuts = start + (shares * ((stop - start) // kernels.LINE)).astype(int) * kernels.LINE
        retreats = np.outer(np.arange(sweep_count) * self._reach, (cuts > start) & (cuts < stop))
        parts = np.dstack([(cuts + retreats)[:, :-1], (cuts - retreats)[:, 1:]])
        wedges = np.dstack([cuts - retreats, cuts + retreats])[:, 1:-1]
        return [each.swapaxes(0, 1).copy() for each in (parts, wedges)]

    def _advance(self, is_shift: Bools, pieces: Array) -> None:
        kept, pull, strides, rates = self._diffusion
        # Only the mean shift couples the components, and one at a time needs a third of the cache.
        groups = [np.s_[:]] if is_shift.any() else [np.s_[n : n + 1] for n in range(3)]
        for rows, bounds in product(groups, pieces):
            diffusion = (kept, pull[rows], strides, rates)
            kernels.advance(
                self._values[rows], self._spare[rows], bounds, is_shift, self._reach, diffusion, self._window
            )

    def _swap_after(self, sweeps: Bools) -> None:
        if len(sweeps) % 2:
            self._values, self._spare = self._spare, self._values


def _whole_lines(count: int) -> int:
    return int(count + -count % kernels.LINE)


def _margin_rows(count: int, length: int) -> Floats:
    """Rows of NaN that each start on a cache line."""
    memory = np.full(count * length + kernels.LINE, np.nan, np.float32)
    first = -memory.ctypes.data // memory.itemsize % kernels.LINE
    return memory[first : first + count * length].reshape(count, length)


def _neighbours(radius: float, spacing: Floats, shape: Array) -> Array:
    """The index offsets to the other voxels in a ball."""
    relative = spacing / spacing.min() * (1 - 1e-6)  # a voxel exactly on the rim counts, whatever the rounding
    reach = np.minimum(radius // relative, shape - 1).astype(int)
    offsets = np.argwhere(np.ones(2 * reach + 1)) - reach
    return offsets[offsets.any(axis=1) & (np.linalg.norm(offsets * relative, axis=1) <= radius)]
