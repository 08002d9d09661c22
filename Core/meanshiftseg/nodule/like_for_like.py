"""Comparing two scans at a nodule in ways that their outlines and their protocols do not decide."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.source import Source
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.hounsfield import (
    MAX_LUNG_HU,
    PADDING_HU,
    SOFT_TISSUE_HU,
    lung_level,
    noise_level,
    read_hounsfield,
)
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.model.result import Result
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.tracking import DIAMETER, MASS, SOLID_PART, VOLUME, ImageChange, Sizes, combined, sizes_of

_RIM_MM = 1.5
_CONTEXT_MM = 15.0
_CLEAR_SHARE = 0.25
"""Of the nodule's contrast: what may be left in its place, or be added to the lung around it."""
_UNLIKE_SLICES = 1.4
_THIN_SLICE_MM = 1.5
_UNLIKE_NOISE = 1.8
_QUIET_HU = 25.0
_SMOOTHINGS_VOXELS = (0.4, 0.5, 0.6, 0.7, 0.85, 1.0)
_DENSE_RAMP_HU = (-500.0, -50.0)
_LEAST_TISSUE_RATIO = 0.05


@dataclass(frozen=True, eq=False)
class Site:
    """The CT around a nodule, or around the place where it is expected."""

    scan: Scan
    ellipsoid: Ellipsoid

    def crop(self, radii: float) -> Volume:
        volume = self.scan.volume
        reach_mm = radii * self.ellipsoid.radii[0] + _CONTEXT_MM
        crop = volume.crop(volume.grid.box_around(self.ellipsoid.center, reach_mm))
        return crop.with_voxels(read_hounsfield(crop.voxels, floor_hu=PADDING_HU))

    def levels_hu(self) -> tuple[float, float]:
        """The median attenuation inside it, and that of the lung around it."""
        shape = self.scan.ellipsoid_from_lps(self.ellipsoid)
        patch = self.scan.cube(shape.center, shape.radii[0] / 6, 13, SOFT_TISSUE_HU)
        inside_hu = patch.values[shape.relative_distance(patch.points_mm()) < 0.9]
        return quantile(inside_hu, 0.5), self.scan.lung_around(shape)


def is_clear(place: Site, nodule: Site) -> bool:
    """Whether there is plain lung where a nodule of the other scan would lie."""
    inside_hu, lung_hu = place.levels_hu()
    nodule_hu, usual_lung_hu = nodule.levels_hu()
    allowed_hu = _CLEAR_SHARE * (nodule_hu - usual_lung_hu)
    return inside_hu - lung_hu < allowed_hu and inside_hu < min((nodule_hu + usual_lung_hu) / 2, MAX_LUNG_HU)


def image_change(source: Site, found: Site, shift_lps: Floats) -> ImageChange | None:
    """Tissue is summed around both outlines, since blur and the choice of outline only move it about in there.

    What is dense is counted within both, which keeps out the wall.
    """
    shapes = [source.ellipsoid, found.ellipsoid.mapped(np.eye(3), -shift_lps)]
    rim_mm = _RIM_MM + max(source.scan.slice_mm, found.scan.slice_mm) / 2
    before = _contents(source.scan, shapes, rim_mm)
    after = _contents(found.scan, [each.mapped(np.eye(3), shift_lps) for each in shapes], rim_mm)
    nodule_hu, lung_hu = source.levels_hu()
    if nodule_hu <= lung_hu:
        return None
    ratio = 1 + (after[0] - before[0]) / ((nodule_hu - lung_hu) * source.ellipsoid.volume)
    return ImageChange(math.log(max(ratio, _LEAST_TISSUE_RATIO)), float(after[1] - before[1]))


def protocol_effect(
    source: Site, found: Site, results: Sequence[Result], segment: Callable[[Volume, Floats], Result]
) -> Sizes | None:
    """What unlike protocols alone add to the change between ``results``; None where they are alike.

    Each scan is given the thicker slices and the smoother look of the two, and is segmented again.
    """
    sites = (source, found)
    crops = [each.crop(2.0) for each in sites]
    slices_mm = [each.scan.slice_mm for each in sites]
    noises_hu = [_noise_hu(crop) for crop in crops]
    kernels = {each.scan.kernel.casefold() for each in sites}
    is_thicker = [each > max(_UNLIKE_SLICES * min(slices_mm), _THIN_SLICE_MM) for each in slices_mm]
    is_noisier = [each > max(_UNLIKE_NOISE * min(noises_hu), min(noises_hu) + _QUIET_HU) for each in noises_hu]
    if not (any(is_thicker) or any(is_noisier) or (len(kernels) > 1 and "" not in kernels)):
        return None
    effects: list[Sizes] = []
    for own, other in ((0, 1), (1, 0)):
        coarse = crops[own]
        if is_thicker[other]:
            offset_lps = sites[own].ellipsoid.center - sites[other].ellipsoid.center
            coarse = _thickened(coarse, sites[other].scan, offset_lps)
        if _noise_hu(coarse) > max(_UNLIKE_NOISE * noises_hu[other], noises_hu[other] + _QUIET_HU):
            coarse = _smoothed(coarse, noises_hu[other])
        effects.append({})
        if coarse is not crops[own] and results[own].measurements:
            again = segment(coarse, sites[own].ellipsoid.center).measurements or results[own].measurements
            effects[own] = combined(sizes_of(again), sizes_of(results[own].measurements), -1)
    return {
        name: effects[0].get(name, 0.0) - effects[1].get(name, 0.0) for name in (VOLUME, MASS, DIAMETER, SOLID_PART)
    }


def _contents(scan: Scan, shapes_lps: Sequence[Ellipsoid], rim_mm: float) -> tuple[float, float]:
    """The attenuation above lung times the volume around either shape, and the dense volume within both."""
    shapes = [scan.ellipsoid_from_lps(each) for each in shapes_lps]
    reach_mm = max(np.linalg.norm(each.center - shapes[0].center) + each.radii[0] for each in shapes) + rim_mm
    patch = scan.cube(shapes[0].center, reach_mm / 12, 29, SOFT_TISSUE_HU)
    points_mm = patch.points_mm()
    is_around = np.logical_or(
        *(replace(each, radii=each.radii + rim_mm).relative_distance(points_mm) <= 1 for each in shapes)
    )
    is_within = np.logical_and(*(each.relative_distance(points_mm) <= 1 for each in shapes))
    tissue_hu = patch.values[is_around] - lung_level(patch.values[~is_around])
    dense = np.interp(patch.values[is_within], _DENSE_RAMP_HU, (0, 1))
    return float(tissue_hu.sum()) * patch.pitch_mm**3, float(dense.sum()) * patch.pitch_mm**3


def _noise_hu(crop: Volume) -> float:
    return noise_level(crop.voxels, crop.voxels < MAX_LUNG_HU)


def _thickened(crop: Volume, like: Scan, offset_lps: Floats) -> Volume:
    """The crop in slices as thick as another scan's, and as these would cut its nodule."""
    spacing_mm = crop.grid.spacing_kji[0]
    step = max(like.spacing_mm[0] / spacing_mm, 1.0)
    nearest_k = round(like.volume.grid.to_kji(crop.grid.center_lps() - offset_lps)[0])
    on_slice_lps = like.volume.grid.to_lps(
        [nearest_k, *like.volume.grid.to_kji(crop.grid.center_lps() - offset_lps)[1:]]
    )
    first = crop.grid.to_kji(on_slice_lps + offset_lps)[0] % step
    count = crop.grid.shape[0]
    middles = np.arange(min(first, count - 1), count, step)
    half_width = like.slice_mm / spacing_mm / 2
    weights = (half_width + 0.5 - np.abs(middles[:, None] - np.arange(count))).clip(0, 1)
    voxels = np.tensordot(weights / weights.sum(axis=1, keepdims=True), crop.voxels, 1).astype(np.float32)
    grid = Grid(voxels.shape, crop.grid.to_lps((middles[0], 0, 0)), crop.grid.steps_lps * (step, 1, 1))
    return Volume(voxels, grid, source=Source(slice_thickness_mm=like.slice_mm))


def _smoothed(crop: Volume, noise_hu: float) -> Volume:
    for sigma in _SMOOTHINGS_VOXELS:
        smooth = crop.with_voxels(ndimage.gaussian_filter(crop.voxels, sigma, axes=(1, 2)))
        if _noise_hu(smooth) <= noise_hu:
            break
    return smooth
