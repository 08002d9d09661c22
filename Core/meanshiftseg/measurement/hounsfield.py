"""What CT values mean, and reading them safely."""

import numpy as np

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Array, Bools, Floats
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.translation import tr as _

AIR_HU = -1000.0
PADDING_HU = -1500.0
"""Below anything that noise makes of air."""
LUNG_HU = -850.0
MAX_LUNG_HU = -450.0
"""Anything denser is not aerated lung."""
SOFT_TISSUE_HU = 100.0
"""The top of soft tissue: bone, calcium and contrast agent are clipped to it when finding a boundary."""

SOLID_CONTRAST_HU = 900.0
"""How far soft tissue stands above lung."""
FAINT_HU = 600.0
"""A nodule with less contrast than this is more or less faint."""

_SAMPLES_PER_AXIS = 24


def read_hounsfield(voxels: Array, ceiling_hu: float = np.inf, floor_hu: float = AIR_HU) -> Floats:
    """A clipped float32 copy. Padding and NaN take a value from nearby, as if the image ended there."""
    values = voxels.astype(np.float32, order="C")
    if not (values.min() > PADDING_HU and (voxels.dtype.kind != "f" or values.max() < np.inf)):
        is_missing = ~((values > PADDING_HU) & (values < np.inf))
        for axis in range(3)[::-1]:
            if is_missing.any():
                _fill_lines(np.moveaxis(values, axis, -1), np.moveaxis(is_missing, axis, -1))
        values[is_missing] = AIR_HU
    return values.clip(floor_hu, ceiling_hu, out=values)


def _fill_lines(lines: Floats, is_missing: Bools) -> None:
    """Along the last axis, give each missing value the last one before it, or else the first one after it."""
    chosen = is_missing.any(axis=-1) & ~is_missing.all(axis=-1)
    is_known = ~is_missing[chosen]
    places = np.arange(lines.shape[-1], dtype=np.int16)
    sources = np.maximum.accumulate(np.where(is_known, places, is_known.argmax(axis=-1).astype(np.int16)[:, None]), -1)
    lines[chosen] = np.take_along_axis(lines[chosen], sources, axis=-1)
    is_missing[chosen] = False


def lung_level(values: Floats) -> float:
    """The median of the aerated voxels that are not clipped to air, or the usual level where there are none."""
    aerated = values[(values > AIR_HU + 1) & (values < MAX_LUNG_HU)]
    return quantile(aerated, 0.5) if aerated.size else float(values.min(initial=LUNG_HU))


def enclosed_lung(values_hu: Array) -> Bools:
    """The aerated voxels of an axial view that have tissue in front and behind, as the air in the room has not."""
    is_tissue = values_hu > MAX_LUNG_HU
    has_behind = np.logical_or.accumulate(is_tissue[:, ::-1], axis=1)[:, ::-1]
    return np.logical_or.accumulate(is_tissue, axis=1) & has_behind & ~is_tissue


def noise_level(values_hu: Floats, where: Bools) -> float:
    """The standard deviation of the noise, from how voxels differ from the mean of their two neighbours."""
    residuals = (values_hu[..., 1:-1] - (values_hu[..., 2:] + values_hu[..., :-2]) / 2)[where[..., 1:-1]]
    return 1.48 / 1.22 * quantile(np.abs(residuals), 0.5) if residuals.size else 0.0


def value_range(image: Volume, above: float = -np.inf) -> tuple[float, float]:
    """From a sparse sample, so that the cost does not grow with the image."""
    sample = image.voxels[tuple(slice(None, None, max(length // _SAMPLES_PER_AXIS, 1)) for length in image.grid.shape)]
    sample = sample[np.isfinite(sample) & (sample > above)]
    return (float(sample.min()), float(sample.max())) if sample.size else (np.nan, np.nan)


def holds_air(image: Volume) -> bool:
    """Whether the image can be a CT of lung."""
    return value_range(image)[0] < MAX_LUNG_HU


def check_hounsfield(image: Volume) -> None:
    """Refuse an image that is plainly not a CT in Hounsfield units and millimetres."""
    if image.unit not in (None, "mm") or not 0.01 < image.grid.spacing_kji.min() <= image.grid.spacing_kji.max() <= 20:
        size = " × ".join(f"{each:g}" for each in image.grid.spacing_kji[::-1])
        raise InputError(
            _("The voxels measure {size} {unit}; nodules need a CT with its spacing in millimetres.").format(
                size=size, unit=image.unit or "mm"
            )
        )
    low, high = value_range(image, above=PADDING_HU)
    if not (low < -50 and high < 100_000):
        raise InputError(
            _(
                "The values run from about {low:g} to {high:g}, which are not Hounsfield units of a chest (air is"
                " -1000); use the original CT, with its rescale slope and intercept applied."
            ).format(low=low, high=high)
        )
