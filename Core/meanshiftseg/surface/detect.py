"""Finding objects without seeds: the first paper's mode parsing seeds the second paper's surfaces."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.spatial import KDTree

from meanshiftseg.errors import CancelledError
from meanshiftseg.geometry.arrays import Box, Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.model.neighbours import occupied
from meanshiftseg.runtime.threads import Item, Progress, map_in_threads
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.locate import SIGNS, Blob, locate, locate_any_size
from meanshiftseg.surface.modes import band_passed, searches_in, tiles
from meanshiftseg.surface.patch import covering_cells

_CELLS_PER_RADIUS = 3
_OVERVIEW_CELLS = 300_000
_OVERVIEW_ZOOMS = (1, 2.5, 6)
_SAMPLES = 8
_SURVEY_CLARITY = 2.0  # at some size, noise always offers a blob that is barely clear
_FURTHER_LIKELIHOOD = 1.7
_MIN_EVIDENCE = 0.95
_SURE_CLARITY = 3.0
_MIN_CONTRAST = 0.1  # of the typical object's
_MIN_SIZE = 0.45  # of the radius


def find_seeds(
    image: Volume, parameters: SurfaceParameters, obstacles: Sequence[Image], progress: Progress | None
) -> tuple[list[Floats], SurfaceParameters]:
    """A seed in each object that is not yet an obstacle, and the parameters with radius and polarity filled in."""
    try:
        parameters = _surveyed(image, parameters, progress)
        radius = parameters.radius
        polarity = parameters.polarity
        if radius is None:
            return [], parameters
        cells = covering_cells(image.grid, max(radius / _CELLS_PER_RADIUS, image.grid.spacing_kji.min()))

        def blobs_in(tile: Box) -> list[Blob | None]:
            searches = searches_in(image, cells, tile, *SIGNS[polarity])
            return [blob for modes in searches for blob in _objects_at(image, modes, radius, polarity)]

        blobs = _gather(blobs_in, list(tiles(cells)), progress)
    except CancelledError:
        return [], parameters
    seeds = [image.grid.moved_inside(blob.ellipsoid.center) for blob in _convincing(_distinct(blobs, radius))]
    seeds.sort(key=lambda seed: image.grid.to_kji(seed).round(3).tolist())
    return [seed for seed in seeds if not _is_taken(image.grid, seed, obstacles)], parameters


def shared_radius(image: Volume, seeds: Floats, polarity: str, progress: Progress | None) -> float | None:
    """The radius of the objects at many seeds, which is surer than each one's own; None if the seeds are few."""
    if len(seeds) < _SAMPLES:
        return None
    samples = seeds[np.lexsort(seeds.T)][np.linspace(0, len(seeds) - 1, _SAMPLES).astype(int)]
    try:
        blobs = _gather(lambda seed: [locate_any_size(image, seed, polarity)], list(samples), progress)
    except CancelledError:
        return None
    return _typical_radius(blobs) if blobs else None


def _surveyed(image: Volume, parameters: SurfaceParameters, progress: Progress | None) -> SurfaceParameters:
    """Estimate any missing radius or polarity from the clearest objects in an overview of the whole image."""
    radius = parameters.radius
    if radius and parameters.polarity != "auto":
        return parameters
    finest = (image.grid.voxel_volume * image.voxels.size / _OVERVIEW_CELLS) ** (1 / 3)
    sizes = [max(finest, radius / _CELLS_PER_RADIUS)] if radius else [finest * zoom for zoom in _OVERVIEW_ZOOMS]
    polarities = ("bright", "dark") if parameters.polarity == "auto" else (parameters.polarity,)

    def samples(view: tuple[float, str]) -> list[Blob | None]:
        cells = covering_cells(image.grid, view[0])
        polarity = view[1]
        points = cells.to_lps(band_passed(image, cells, *SIGNS[polarity])[1][:_SAMPLES])
        return [
            locate(image, at, radius, polarity) if radius else locate_any_size(image, at, polarity) for at in points
        ]

    blobs = _gather(samples, [(size, polarity) for size in sizes for polarity in polarities], progress)
    if not any(blob.clarity >= _SURVEY_CLARITY for blob in blobs):
        return replace(parameters, polarity=polarities[0])
    polarity = max(polarities, key=lambda name: sum(blob.likelihood() ** 2 for blob in blobs if blob.polarity == name))
    typical = _typical_radius([blob for blob in blobs if blob.polarity == polarity])
    return replace(parameters, polarity=polarity, radius=radius or typical)


def _typical_radius(blobs: Sequence[Blob]) -> float:
    radii = np.array([blob.ellipsoid.mean_radius for blob in blobs])
    return _weighted_median(radii, radii * [blob.clarity**3 for blob in blobs])  # specks are clear too, but small


def _gather(find: Callable[[Item], list[Blob | None]], items: Sequence[Item], progress: Progress | None) -> list[Blob]:
    """The blobs of all items. The search counts as no progress, since the number of objects is still unknown."""
    found = map_in_threads(find, items, progress and (lambda *_: progress(0, 1)))
    if None in found:
        raise CancelledError
    return [blob for blobs in found for blob in blobs or () if blob]


def _objects_at(image: Volume, modes: Floats, radius: float, polarity: str) -> list[Blob]:
    """The first plausible object at one search's modes, and further ones only if they are very likely."""
    blobs = filter(None, (locate(image, image.grid.moved_inside(mode), radius, polarity) for mode in modes))
    plausible = [blob for blob in blobs if blob.is_clear and blob.ellipsoid.mean_radius >= _MIN_SIZE * radius]
    return plausible[:1] + [blob for blob in plausible[1:] if blob.likelihood(radius) > _FURTHER_LIKELIHOOD]


def _convincing(blobs: Sequence[Blob]) -> list[Blob]:
    """The blobs that pass as objects. The smaller and dimmer one is than most, the clearer its edge must be."""
    if not blobs:
        return []
    contrasts, volumes, clarities = np.array([(blob.contrast, blob.ellipsoid.volume, blob.clarity) for blob in blobs]).T
    light = contrasts * volumes
    contrasts = contrasts / _weighted_median(contrasts, light)
    volumes = volumes / _weighted_median(volumes, light)
    is_evident = (clarities * volumes * np.cbrt(contrasts) >= _MIN_EVIDENCE) | (clarities >= _SURE_CLARITY)
    return list(compress(blobs, is_evident & (contrasts >= _MIN_CONTRAST)))


def _distinct(blobs: Sequence[Blob], radius: float) -> list[Blob]:
    """Of blobs that hold each other's centres, the likeliest."""
    ranked = sorted(blobs, key=lambda blob: -blob.likelihood(radius))
    outlines = [blob.ellipsoid for blob in ranked]
    centers = np.reshape([outline.center for outline in outlines], (-1, 3))
    kept = np.zeros(len(ranked), bool)
    for n, near in enumerate(KDTree(centers).query_ball_point(centers, 3 * radius)):
        kept[n] = not any(
            min(outlines[n].relative_distance(centers[m]), outlines[m].relative_distance(centers[n])) < 1
            for m in near
            if kept[m]
        )
    return list(compress(ranked, kept))


def _weighted_median(values: Sequence[float] | Floats, weights: Sequence[float] | Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _is_taken(grid: Grid, point_lps: Floats, obstacles: Sequence[Image]) -> bool:
    return bool(occupied(obstacles, grid.crop(grid.box_around(point_lps, 0))).any())
