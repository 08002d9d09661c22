"""Foci and nucleoli: the spots inside an object, found by the first paper's mode parsing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Array, Bools, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.meanshift.parsing import parse_modes
from meanshiftseg.measurement.compact import channel_names, region_in
from meanshiftseg.measurement.statistics import with_unit
from meanshiftseg.numerics.distances import signed_depths
from meanshiftseg.surface.inputs import SurfaceParameters

# In radii of the object's widest section.
_FOCUS_RADII = (0.03, 0.25)
_NUCLEOLUS_RADII = (0.14, 0.55)
_MIN_HEIGHT_IN_DEVIATIONS = {False: 5.0, True: 2.0}
"""How far a bright spot, and a dark one, must stand out from the texture of the rest of the object."""
_MIN_NUCLEOLUS_DEPTH = 0.15
_MIN_DARKNESS = 0.3
"""A nucleolus lacks at least this share of its nucleus's contrast."""
_UNRESOLVED_VOXELS = 1.7
_MODES_PER_PEAK = 3
# In half widths of a peak.
_KERNEL_WIDTHS = np.geomspace(0.4, 0.8, 5)
_REACH = 6.0
# In sizes of a fit's ellipsoid.
_CORE = 0.3
_EXTENT = 1.6


@dataclass(frozen=True, eq=False)
class Spot:
    """A focus or a nucleolus.

    Attributes
    ----------
    center
        In LPS.
    region
        Its voxels beyond half its height, on a crop of the image's grid.
    size
        Their volume, or their area in a 2D image.
    mean_intensity
        Their mean, as the image has it.
    envelope_distance
        From its centre to the object's outline.
    """

    center: Floats
    region: Volume
    size: float
    mean_intensity: float
    envelope_distance: float


def find_spots(image: Image, mask: Image, *, dark: bool = False) -> list[Spot]:
    """The bright spots inside ``mask``, or the dark ones; the strongest first. It may be a crop of the image."""
    volume = Volume.of(image)
    region = region_in(volume, mask)
    crop = volume.around(region.grid, (2, 2, 2))
    values = crop.voxels.astype(float)
    inside = region.on(crop.grid).voxels & np.isfinite(values)
    if not inside.any():
        return []
    spacing = crop.grid.spacing_kji
    radius = math.sqrt(inside.sum(axis=(1, 2)).max() * spacing[1] * spacing[2] / math.pi)
    smallest, largest = np.maximum(
        radius * np.array(_NUCLEOLUS_RADII if dark else _FOCUS_RADII), spacing.min() * np.array([1.2, 3])
    )
    # The outline lies about half way to the nearest voxel outside.
    depths = np.maximum(signed_depths(inside, spacing, is_plane=volume.grid.is_plane) - spacing.min() / 2, 0)
    heights, floor = _heights(values, inside, depths, smallest / 2 / spacing, dark=dark)
    fits = list(_parsed(heights, floor, spacing, smallest, largest))
    spots = []
    for center, voxels in _shared_out(heights, fits, spacing):
        index = center / spacing
        # What is dark and lies along the outline is a dent in it, or the outline is too loose there.
        if voxels.any() and not (dark and np.median(depths[voxels]) < _MIN_NUCLEOLUS_DEPTH * radius):
            spots.append(
                Spot(
                    crop.grid.to_lps(index),
                    crop.with_voxels(voxels).trimmed(),
                    float(voxels.sum() * crop.grid.voxel_volume / (spacing[0] if volume.grid.is_plane else 1)),
                    float(values[voxels].mean()),
                    float(ndimage.map_coordinates(depths, index[:, None], order=1, mode="nearest")[0]),
                )
            )
    return spots


def counted_spots(
    image: Volume, region: Volume, channels: Sequence[Volume], parameters: SurfaceParameters
) -> Iterator[tuple[str, str, list[Spot]]]:
    """Each set that ``parameters`` ask for: "nucleoli" or "foci", what ends its channel's keys, and its spots."""
    if parameters.count_nucleoli:
        yield "nucleoli", "", find_spots(image, region, dark=True)
    if parameters.count_foci:
        endings = [f"_{name}" for name in channel_names(channels)] or [""]
        for channel, ending in zip(channels or [image], endings, strict=True):
            yield "foci", ending, find_spots(channel, region)


def spot_measurements(
    image: Volume, region: Volume, channels: Sequence[Volume], parameters: SurfaceParameters
) -> dict[str, float]:
    sets = counted_spots(image, region, channels, parameters)
    return {key: value for each in sets for key, value in _summary(image, *each).items()}


def _summary(image: Volume, kind: str, ending: str, spots: Sequence[Spot]) -> dict[str, float]:
    sizes = [spot.size for spot in spots]
    size_name, power = ("area", 2) if image.grid.is_plane else ("volume", 3)
    mean = np.average([spot.mean_intensity for spot in spots], weights=sizes) if spots else math.nan
    distance = np.mean([spot.envelope_distance for spot in spots]) if spots else math.nan
    return {
        f"{kind}_count{ending}": float(len(spots)),
        with_unit(f"{kind}_{size_name}{ending}", image.unit, power): float(sum(sizes)),
        f"{kind}_mean_intensity{ending}": float(mean),
        with_unit(f"{kind}_envelope_distance{ending}", image.unit): float(distance),
    }


def _heights(values: Floats, inside: Bools, depths: Floats, blur: Floats, *, dark: bool) -> tuple[Floats, float]:
    """How far each voxel stands out from the object's usual level, and how far a spot must."""
    weights = ndimage.gaussian_filter(inside.astype(float), blur)
    smooth = ndimage.gaussian_filter(np.where(inside, values, 0), blur) / np.maximum(weights, 1e-9)
    core = smooth[depths >= np.quantile(depths[inside], 0.4)]
    level = np.median(core)
    heights = np.where(inside, level - smooth if dark else smooth - level, 0)
    # Spots lie on one side of the level, so the other side shows the texture alone.
    other_side = core[core >= level] - level if dark else level - core[core <= level]
    floor = _MIN_HEIGHT_IN_DEVIATIONS[dark] * 1.48 * np.median(other_side)
    if dark and (outside := ~inside & np.isfinite(values)).any():
        floor = max(floor, _MIN_DARKNESS * (level - np.quantile(values[outside], 0.25)))
    return heights, float(max(floor, 0.02 * heights.max(), 1e-9 * abs(level)))


def _parsed(heights: Floats, floor: float, spacing: Floats, smallest: float, largest: float) -> Iterator[Ellipsoid]:
    """A fit for each spot. Inhibition of return also visits a peak's neighbours that have none of their own."""
    peaks = np.argwhere((heights == ndimage.maximum_filter(heights, 3)) & (heights > floor))
    axes = np.flatnonzero(np.greater(heights.shape, 1))
    found: list[Ellipsoid] = []
    for peak in peaks[np.argsort(-heights[tuple(peaks.T)], kind="stable")]:
        if any(each.relative_distance(peak * spacing) < 1 for each in found):
            continue
        radius = max(_half_width(heights, peak, spacing), smallest)
        if radius > largest:
            continue
        sigmas = (radius * _KERNEL_WIDTHS).tolist()
        reach = np.ceil(_REACH * radius / spacing).astype(int)
        starts = np.maximum(peak - reach, 0)
        around = np.maximum(heights[tuple(map(slice, starts, peak + reach + 1))] - floor / 4, 0)
        modes = parse_modes(
            around.squeeze(), ((peak - starts) * spacing)[axes], spacing[axes], sigmas=sigmas, max_modes=_MODES_PER_PEAK
        )
        for fit in modes:
            center, matrix = starts * spacing, np.diag(spacing**2)
            center[axes] += fit.ellipsoid.center
            matrix[np.ix_(axes, axes)] = fit.ellipsoid.matrix
            is_new = all(each.relative_distance(center) > 1 for each in found)
            height = ndimage.map_coordinates(heights, (center / spacing)[:, None], order=1, mode="nearest")[0]
            if fit.accepted and is_new and height > floor:
                found.append(Ellipsoid.from_matrix(center, matrix + np.diag((_UNRESOLVED_VOXELS * spacing) ** 2)))
                yield found[-1]


def _half_width(heights: Floats, peak: Array, spacing: Floats) -> float:
    """At half a peak's height, along the narrower of the two axes of its plane."""
    k, j, i = peak
    widths = []
    for line, at, step in ((heights[k, :, i], j, spacing[1]), (heights[k, j], i, spacing[2])):
        runs = ndimage.label(line > line[at] / 2)[0]
        widths.append(np.count_nonzero(runs == runs[at]) * step)
    return float(min(widths) / 2)


def _shared_out(heights: Floats, fits: Sequence[Ellipsoid], spacing: Floats) -> Iterator[tuple[Floats, Bools]]:
    """Each fit's centre, and the voxels that are nearest to it and beyond half its height."""
    nearest = np.full(heights.shape, _EXTENT)
    owners = np.full(heights.shape, -1)
    for n, fit in enumerate(fits):
        reach = _EXTENT * np.sqrt(np.diag(fit.matrix))
        starts = np.maximum(np.floor((fit.center - reach) / spacing), 0).astype(int)
        box = tuple(map(slice, starts, np.ceil((fit.center + reach) / spacing).astype(int) + 1))
        distances = fit.relative_distance((np.moveaxis(np.indices(nearest[box].shape), 0, -1) + starts) * spacing)
        owners[box][distances < nearest[box]] = n
        nearest[box] = np.minimum(nearest[box], distances)
    for n, fit in enumerate(fits):
        own = owners == n
        tops = heights[own & (nearest < _CORE)]
        top = tops.mean() if len(tops) else heights.max(where=own, initial=0)
        yield fit.center, own & (heights >= top / 2) & (heights > 0)
