"""The light in one channel of a compact object, and in its surroundings."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Array, Bools, Box, Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.morphology import dilated
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.statistics import median_of, quantile

PLAIN_STATISTICS = ("mean", "std", "min", "max", "total")

# In the object's radii.
_RING = (0.15, 0.5)
_BACKGROUND_REACH = 2.0
_BLOCK = 0.5
_SAMPLES_PER_BLOCK = 4
_DARKEST_BLOCKS = 0.1
_PILE_UP = 5
"""How many times commoner than the next value the highest must be, to be a ceiling that no bit depth explains."""
_FILL_GAP_IN_NOISE = 3.0
_MIN_CUT_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class Places:
    """Where an object's light is measured, in any channel of its stack.

    Attributes
    ----------
    box, inside
        The object's part of the image, and its voxels there.
    plane_box, section, ring
        Its widest plane, and there its own pixels and a band around them.
    samples, block_shape
        A strided box far around it, and how many of those samples are averaged at a time.
    """

    box: Box
    inside: Bools
    plane_box: Box
    section: Bools
    ring: Bools
    samples: Box
    block_shape: tuple[int, ...]

    @classmethod
    def of(cls, image: Grid, region: Volume) -> "Places":
        box = image.box_of(region.grid)
        spacing = image.spacing_kji
        areas = np.count_nonzero(region.voxels, axis=(1, 2))
        k = int(areas.argmax())
        radius = math.sqrt(areas[k] * spacing[1] * spacing[2] / math.pi)
        gap, reach = max(_RING[0] * radius, spacing[1:].max()), max(_RING[1] * radius, 3 * spacing[1:].max())
        around = _widened(box, np.ceil(reach / spacing), image)
        plane_box = (slice(box[0].start + k, box[0].start + k + 1), *around[1:])
        section = region.on(image.crop(plane_box)).voxels
        distances = ndimage.distance_transform_edt(~section[0], spacing[1:])[None]

        far = _widened(box, np.ceil(max(_BACKGROUND_REACH * radius, 2 * reach) / spacing) * (0, 1, 1), image)
        block_voxels = np.maximum(np.round(_BLOCK * radius / spacing), 1).astype(int)
        strides = np.maximum(block_voxels // _SAMPLES_PER_BLOCK, 1)
        samples = tuple(slice(part.start, part.stop, n) for part, n in zip(far, strides.tolist(), strict=True))
        ring = (distances > gap) & (distances <= reach)
        return cls(box, region.voxels, plane_box, section, ring, samples, tuple((block_voxels // strides).tolist()))


def intensities(voxels: Array, places: Places) -> dict[str, float]:
    """By names without a channel. Voxels that are NaN are left out."""
    values = np.sort(_finite(voxels[places.box][places.inside]))
    if not len(values):
        return {f"{name}_intensity": math.nan for name in PLAIN_STATISTICS}
    mean, total = values.mean(), values.sum()
    background = _background(voxels[places.samples], places.block_shape)
    plane = voxels[places.plane_box]
    section, ring = _finite(plane[places.section]), _finite(plane[places.ring])
    ring_level = median_of(np.sort(ring))
    ring_error = ring.std() / math.sqrt(len(ring)) if len(ring) else math.nan
    is_ring_lit = ring_level - background > max(5 * ring_error, 0.02 * abs(mean - background))
    section_light = median_of(np.sort(section)) - background
    found = {
        "mean_intensity": mean,
        "std_intensity": values.std(),
        "min_intensity": values[0],
        "max_intensity": values[-1],
        "total_intensity": total,
        "median_intensity": median_of(values),
        "background_intensity": background,
        "corrected_mean_intensity": mean - background,
        "corrected_total_intensity": total - background * len(values),
        "ring_intensity": ring_level,
        "ring_ratio": section_light / (ring_level - background) if is_ring_lit else math.nan,
        "saturated_share": _saturated_share(values, is_noisy=ring_error > 0),
    }
    return {name: float(value) for name, value in found.items()}


def touches_fill(image: Volume, region: Volume) -> bool:
    """Whether voxels that were filled in, as by deskewing or stitching, lie against a boolean mask."""
    around = image.around(region.grid, (2, 2, 2))
    if (fill := _fill_value(around.voxels[:, ::2, ::2])) is None:
        return False
    is_filled = around.voxels == fill
    inside = region.on(around.grid).voxels & ~is_filled
    if not (inside.any() and (~is_filled & ~inside).any()):
        return False
    if not (against := inside & dilated(is_filled)).any():
        return False
    # Where a threshold has merely zeroed the background, the object has already faded.
    if not len(own := _finite(around.voxels[inside])):
        return False
    at_full_level = around.voxels[against] >= quantile(own, 0.4)
    rim = inside & dilated(~inside)
    return bool(at_full_level.sum() > _MIN_CUT_SHARE * rim.sum())


def _fill_value(samples: Array) -> float | None:
    """The lowest value, if many voxels have exactly that and all the others lie far above it for their noise."""
    lowest = np.fmin.reduce(samples, axis=None)
    is_lowest = samples == lowest
    if np.count_nonzero(is_lowest) < 0.01 * samples.size:
        return None
    if not len(rest := np.sort(_finite(samples[~is_lowest]))):
        return None
    darkest, dark = rest[len(rest) // 50], rest[len(rest) // 10]
    return float(lowest) if 0 < _FILL_GAP_IN_NOISE * (dark - darkest) < darkest - lowest else None


def _background(samples: Array, block_shape: tuple[int, ...]) -> float:
    """The level of the darkest parts nearby, which hold no cell. Averaging first keeps noise from lowering it."""
    fill = _fill_value(samples)
    values = samples.astype(float) if fill is None else np.where(samples == fill, np.nan, samples)
    sizes = np.minimum(block_shape, values.shape)
    counts = values.shape // sizes
    blocks = values[tuple(map(slice, counts * sizes))].reshape(np.column_stack([counts, sizes]).ravel())
    values = np.einsum("aibjck->abc", blocks) / sizes.prod()
    means = np.sort(_finite(values))
    if not len(means):
        return math.nan
    # The darkest tenth still lies low in the noise. The blocks that are as dark as it, to within that noise, do not.
    steps = np.sort(_finite(np.abs(np.diff(values))))
    noise = 3 * steps[len(steps) // 5] if len(steps) else 0.0
    return median_of(means[means <= means[int(_DARKEST_BLOCKS * len(means))] + 3 * noise])


def _saturated_share(ordered: Floats, *, is_noisy: bool) -> float:
    """The share at the detector's ceiling: the top of a bit depth, or any value on which noisy voxels pile up."""
    first_at_top = int(ordered.searchsorted(ordered[-1]))
    count = len(ordered) - first_at_top
    next_count = first_at_top - int(ordered.searchsorted(ordered[first_at_top - 1])) if first_at_top else 0
    is_bit_depth = ordered[-1] >= 255 and math.log2(ordered[-1] + 1).is_integer()
    return count / len(ordered) if is_bit_depth or (is_noisy and count > _PILE_UP * max(next_count, 1)) else 0.0


def _widened(box: Box, margins: Array, image: Grid) -> Box:
    parts = zip(box, margins.astype(int).tolist(), image.shape, strict=True)
    return tuple(slice(max(part.start - n, 0), min(part.stop + n, length)) for part, n, length in parts)


def _finite(values: Array) -> Floats:
    return (values[np.isfinite(values)] if values.dtype.kind == "f" else values.ravel()).astype(float)
