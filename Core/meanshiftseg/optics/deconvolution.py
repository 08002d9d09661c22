"""The dye that best explains a blurred image, given that no dye is negative.

A widefield microscope records nothing of edges that face along its axis. That dye cannot be negative brings them back.
The least squares are solved by the alternating direction method of multipliers (ADMM).
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.runtime.threads import out_of_turn

_OVERSHOOT = np.float32(1.7)
_AVERAGED_STEPS = 6  # the steps swing about the solution
_MISFIT_BLUR = 1.0  # in samples; it takes out the noise
_SMOOTHING = np.float32(0.3)
"""The cost of roughness in the dye, relative to a solver's ``dye_weight``."""


@dataclass(frozen=True)
class Solver:
    """How many steps are taken, and how firmly each holds to the last estimates of the light and of the dye.

    Low weights give a sharper dye. High ones settle sooner, and so give misfits that can be compared.
    """

    iterations: int
    light_weight: float
    dye_weight: float


@dataclass(frozen=True, eq=False)
class Restored:
    """``misfit`` is the root mean square of the light that the ``dye`` leaves unexplained."""

    dye: Floats
    misfit: float


@out_of_turn()
def deconvolve(light: Floats, transfer: Floats, padded_shape: tuple[int, ...], solver: Solver) -> Restored:
    """The dye under float32 ``light``, which is 0 where none falls and NaN where it is unknown.

    ``transfer`` is for ``padded_shape``. The padding may hold dye too, which stands for neighbours out of sight.
    """
    box = tuple(map(slice, light.shape))
    recorded = np.zeros(padded_shape, np.float32)
    recorded[box] = np.nan_to_num(light)
    trust = np.zeros(padded_shape, np.float32)
    trust[box] = np.isfinite(light) / (1 + solver.light_weight)
    roughness = sum(2 - 2 * np.cos(2 * np.pi * each) for each in frequencies(padded_shape))
    total_weight = solver.light_weight * transfer**2 + solver.dye_weight * (1 + _SMOOTHING * roughness)
    from_light = solver.light_weight * transfer / total_weight
    from_dye = solver.dye_weight / total_weight
    # Each of the two is held before its constraint is applied, which makes ADMM's multipliers implicit.
    free_light, free_dye = recorded.copy(), recorded.copy()
    settled_light = np.zeros(light.shape, np.float32)
    for steps_left in range(solver.iterations, 0, -1):
        shown = free_light + trust * (recorded - free_light)
        dye = np.maximum(free_dye, 0)
        spectrum = from_light * fft.rfftn(2 * shown - free_light) + from_dye * fft.rfftn(np.abs(free_dye))
        blurred = fft.irfftn(transfer * spectrum, padded_shape)
        free_light += _OVERSHOOT * (blurred - shown)
        free_dye += _OVERSHOOT * (fft.irfftn(spectrum, padded_shape) - dye)
        if steps_left <= _AVERAGED_STEPS:
            settled_light += blurred[box] / _AVERAGED_STEPS
    unexplained = ndimage.gaussian_filter(np.nan_to_num(settled_light - light), _MISFIT_BLUR)
    return Restored(np.maximum(free_dye[box], 0), float(np.sqrt(np.mean(unexplained**2))))


def frequencies(shape: tuple[int, ...]) -> tuple[Floats, ...]:
    """Those of ``scipy.fft.rfftn`` along each axis, in cycles per sample."""
    along_axes = (*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1]))
    return np.ix_(*(each.astype(np.float32) for each in along_axes))
