"""The goodness-of-fit test: is the data around a fit a blob that stands on the background?

The paper fits α·Gaussian + β and tests the residual and β. Here both tests are one-sided, because an attached wall
only ever adds intensity and should not fail the nodule on it. The limits are calibrated on the phantoms in the tests.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.meanshift.fitting import Gaussian

_BACKGROUND_PERCENTILE = 20
# In standard deviations of the fit.
_CORE = 1.0
_RIM_START = 1.9
_RIM_END = 2.6
_FREE_SHARE = 0.4
"""This much of the rim must be background: a little under the half that a nodule on a flat wall leaves."""
_MAX_PEDESTAL = 0.12
_MAX_SHORTFALL = 0.25
_MIN_CONTRAST_TO_NOISE = 1.5


@dataclass(frozen=True, eq=False)
class GoodnessTest:
    """Judges fits to one array. ``background`` is its dark level, and ``contrast`` the denoised data above that."""

    contrast: Floats
    spacing: Floats
    background: float
    noise: float

    @classmethod
    def of(cls, data: Floats, spacing: Floats) -> "GoodnessTest":
        smooth = ndimage.gaussian_filter(data, spacing.min() / spacing)
        background = float(np.percentile(smooth, _BACKGROUND_PERCENTILE))
        return cls(smooth - background, spacing, background, 1.48 * float(np.median(np.abs(data - smooth))))

    def accepts(self, gaussian: Gaussian) -> bool:
        if 2 * _RIM_START * np.sqrt(np.diag(gaussian.covariance)).max() > (self.spacing * self.contrast.shape).max():
            return False  # the array is too small to show what it stands on
        values, distances = self._samples(gaussian)
        bell = np.exp(-(distances**2) / 2)
        in_core = distances <= max(_CORE, distances.min(initial=np.inf))
        on_rim = distances >= _RIM_START
        if not on_rim.any() or values[in_core].mean() <= _MIN_CONTRAST_TO_NOISE * self.noise:
            return False
        residuals = values * (bell[in_core].mean() / values[in_core].mean()) - bell
        pedestal = np.quantile(residuals[on_rim], _FREE_SHARE)
        shortfall = np.sqrt(np.mean(np.minimum(residuals[~on_rim], 0) ** 2))
        return bool(pedestal <= _MAX_PEDESTAL and shortfall <= _MAX_SHORTFALL)

    def _samples(self, gaussian: Gaussian) -> tuple[Floats, Floats]:
        """The contrast and Mahalanobis distance of each sample out to the rim's end."""
        covariance = gaussian.covariance + np.eye(len(self.spacing)) * self.spacing.min() ** 2  # as denoising blurs
        reach = _RIM_END * np.sqrt(np.diag(covariance))
        starts = np.maximum(np.floor((gaussian.center - reach) / self.spacing), 0).astype(int)
        stops = np.maximum(np.ceil((gaussian.center + reach) / self.spacing) + 1, 0).astype(int)
        crop = self.contrast[tuple(map(slice, starts, stops))]
        offsets = (np.indices(crop.shape).reshape(crop.ndim, -1).T + starts) * self.spacing - gaussian.center
        distances = np.sqrt((offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1))
        return crop.ravel()[distances <= _RIM_END], distances[distances <= _RIM_END]
