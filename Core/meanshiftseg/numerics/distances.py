"""How deep each voxel lies in a mask, or how far outside it (Felzenszwalb and Huttenlocher, 2012)."""

import numpy as np

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.runtime.jit import exact_kernel

_PLACE, _AT_ZERO, _START = range(3)
"""A parabola's columns: where its vertex is, its value at zero, and from where on it is the lowest."""
_ONE = np.uint64(1)  # unsigned indices spare numba's test for negative ones


def signed_depths(mask: Bools, spacing_kji: Floats, *, is_plane: bool) -> Floats:
    """The distance to the nearest voxel on the outline's other side; negative outside.

    All around the array is outside, except above and below a 2D image. It equals two of scipy's distance transforms,
    at a tenth of their time.
    """
    inner = np.s_[:, 1:-1, 1:-1] if is_plane else np.s_[1:-1, 1:-1, 1:-1]
    squares = np.full(np.add(mask.shape, (0 if is_plane else 2, 2, 2)), -np.inf, np.float32)
    squares[inner][mask] = np.inf
    # Squared distances add up over the axes, so the search goes along one after the other.
    _search_lines(squares.reshape(1, len(squares), -1), spacing_kji[0])
    _search_lines(squares, spacing_kji[1])
    _search_lines(squares.reshape(-1, squares.shape[-1], 1), spacing_kji[2])
    return np.copysign(np.sqrt(np.abs(squares[inner])), squares[inner])


@exact_kernel
def _search_lines(squares: Floats, step: float) -> None:
    """Lower the signed squared distances by a search along the middle axis, for one run of like voxels at a time.

    Each voxel offers the others a parabola. The voxels that end a run are of the other kind, so theirs start from zero.
    """
    length = squares.shape[1]
    parabolas = np.empty((length, 3))
    for before in range(squares.shape[0]):
        for after in range(squares.shape[2]):
            first = 0
            while first < length:
                sign = np.copysign(1.0, squares[before, first, after])
                count = _add_parabola(parabolas, np.uint64(0), first - 1, 0.0) if first else np.uint64(0)
                stop = first
                while stop < length:
                    square = sign * squares[before, np.uint64(stop), after]
                    if square < np.inf:
                        count = _add_parabola(parabolas, count, stop, max(square, 0.0) * (1 / step**2))
                    if square < 0:
                        break
                    stop += 1
                if count:
                    lowest = count - _ONE
                    for n in range(stop - 1, first - 1, -1):
                        while parabolas[lowest, _START] > n:
                            lowest -= _ONE
                        in_steps = parabolas[lowest, _AT_ZERO] + n * (n - 2 * parabolas[lowest, _PLACE])
                        squares[before, np.uint64(n), after] = sign * step**2 * in_steps
                first = stop


@exact_kernel
def _add_parabola(parabolas: Floats, count: np.uint64, place: int, height: float) -> np.uint64:
    """Add (n - place)² + height, drop those that are then nowhere the lowest, and return how many are left."""
    at_zero = height + place * place
    start = -np.inf
    while count:
        last = count - _ONE
        start = (at_zero - parabolas[last, _AT_ZERO]) / (2 * (place - parabolas[last, _PLACE]))
        if start > parabolas[last, _START]:
            break
        count = last
    parabolas[count, _PLACE], parabolas[count, _AT_ZERO], parabolas[count, _START] = place, at_zero, start
    return count + _ONE
