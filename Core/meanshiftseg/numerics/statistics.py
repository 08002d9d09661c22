"""Statistics of a few hundred float32 samples. NaN is a sample that is missing, and does not count."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.runtime.jit import exact_kernel

_SCRAMBLER = 7919
"""A prime. Stepping by it visits every element of a smaller array, in no order."""


@exact_kernel
def known_count(values: Floats) -> int:
    count = np.int32(0)
    for n in range(len(values)):
        count += np.int32(values[n] == values[n])
    return int(count)


@exact_kernel
def at_rank(values: Floats, rank: int) -> float:
    """The value that sorting would put at ``rank``. Each that may still be the one is ranked by counting: no branch."""
    low, high = np.float32(-np.inf), np.float32(np.inf)
    place = 0
    for _ in range(len(values)):
        place += _SCRAMBLER % len(values)
        place -= len(values) * (place >= len(values))
        value = values[place]
        if low < value < high:
            below = np.int32(0)
            for n in range(len(values)):
                below += np.int32(values[n] < value)
            if below == rank:
                return float(value)
            low, high = (value, high) if below < rank else (low, value)
    return float(low)


@exact_kernel
def known_quantile(values: Floats, share: float) -> float:
    """The value with that share of the others below it; NaN if there is none."""
    count = known_count(values)
    return at_rank(values, int(share * count)) if count else np.nan


@exact_kernel
def mean_and_deviation(values: Floats) -> tuple[float, float]:
    total = squares = 0.0
    for value in values:
        if value == value:
            total += value
            squares += np.float64(value) * value
    count = known_count(values)
    return total / count, math.sqrt(max(squares / count - (total / count) ** 2, 0.0))
