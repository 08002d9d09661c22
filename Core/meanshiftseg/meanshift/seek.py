"""Mean shift to one mode of the scale space, steered by priors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.meanshift.priors import Prior, pack_priors
from meanshiftseg.meanshift.scale_space import build_scales, checked_data, in_3d

_MAX_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class Mode:
    """Where a climb ended. ``path`` has a row per point visited, from the start to ``position``."""

    position: Floats
    path: Floats
    converged: bool


def seek_mode(
    values: ArrayLike,
    start: ArrayLike,
    variance: float = 1.2,
    spacing: ArrayLike = 1.0,
    attract: Sequence[Prior] = (),
    repel: Sequence[Prior] = (),
) -> Mode:
    """Climb the Gaussian scale space of ``values`` to a local maximum.

    The objective is the paper's: the scale space times each attractor (eq. 4) and each inverted repeller (eq. 8).
    No step lowers it. Steps follow eqs. 2, 6 and 10 in direction, with a safeguarded length: as printed, eq. 10
    damps its step by the whole region's intensity and needs thousands of them.

    Parameters
    ----------
    values
        Non-negative data of 1 to 3 dimensions. Coordinates are index × spacing, in the array's axis order.
    start
        Where to begin.
    variance
        The kernel's bandwidth h, in squared length units. A larger one merges nearby modes.
    spacing
        The distance between samples, for all axes or for each.
    attract, repel
        Priors that pull the climb towards, and push it away from, their centres.
    """
    data, point, steps = checked_data(values, start, spacing)
    if data.min() < 0:
        raise InputError(
            f"The values go down to {data.min():g}; they are weights, so subtract the background and clip at 0."
        )
    if not 0 < variance < math.inf:
        raise InputError(f"The variance is {variance}; give a positive number.")
    (scale,) = build_scales(data, steps, [math.sqrt(variance)], pyramid=False)
    priors = pack_priors(attract, repel, data.ndim)
    path = scale.climb(in_3d(point), priors, reach=7.0, tolerance=1e-6, max_steps=_MAX_STEPS)[:, 3 - data.ndim : 3]
    return Mode(path[-1], path, converged=len(path) <= _MAX_STEPS)
