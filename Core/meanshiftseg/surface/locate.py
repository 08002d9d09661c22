"""Finding the ellipsoid that a surface starts from, around a seed: its place, size and polarity."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.compact import equivalent_ellipsoid
from meanshiftseg.mesh.ellipsoids import Ellipsoids, ball
from meanshiftseg.surface import tuning
from meanshiftseg.surface.blobs import LEAST_CONTRAST, Blob
from meanshiftseg.surface.patch import cell_grid, occupancy
from meanshiftseg.surface.view import REACH_RADII, SEARCHES, View, cell_sizes

LADDER_STEP = 1.6
_CELLS_PER_RADIUS = 4
_RIM = 0.85
_SHARED_ODDS = 0.03
_SMALLEST_VOXELS = 3.0
_LARGER = 1.25


def locate(image: Volume, seed: Floats, radius: float, polarity: str, seeds: Floats | None = None) -> Blob | None:
    """The likeliest object around ``seed``. One that would also swallow another of ``seeds`` is less likely."""
    others = np.empty((0, 3)) if seeds is None else seeds
    distances = np.linalg.norm(others - seed, axis=1) / radius
    is_near = (distances > 0) & (distances < REACH_RADII)

    def merit(found: Ellipsoids, evidence: Floats) -> Floats:
        merits = evidence * size_odds(found.mean_radii, radius)
        if not is_near.any():
            return merits
        swallows = found.relative_distances(others[is_near, None]) < tuning.OTHER_SEED_DISTANCE
        # Two seeds in what is surely one object, or close together and well inside, are more likely a double click.
        is_apart = (distances[is_near, None] > 1) | (found.relative_distances(seed) > _RIM)
        is_shared = (swallows & is_apart).any(axis=0) & (evidence < tuning.BEYOND_DOUBT)
        return np.where(is_shared, _SHARED_ODDS * merits, merits)

    view = _view(image, ball(seed, radius))
    blobs: list[Blob] = []
    for search in SEARCHES[polarity]:  # a good bright blob needs no second opinion
        if not any(blob.evidence >= tuning.GOOD_EVIDENCE and view.is_filled(blob) for blob in blobs):
            blobs += view.blobs(seed[None], search, tuning.CLICK_SHAPES, merit, subdivisions=2)
    if len(blobs) < 2:
        return next(iter(blobs), None)
    return max(blobs, key=lambda blob: merit(Ellipsoids.of(blob.ellipsoid), np.array([blob.likelihood]))[0])


def locate_any_size(image: Volume, seed: Floats, polarity: str) -> Blob | None:
    """The most striking object around ``seed``, from a few voxels across to the size of the image."""
    views = (_view(image, ball(seed, radius)) for radius in ladder(image.grid))
    searches = SEARCHES[polarity]
    blobs = [blob for view in views for each in searches for blob in view.blobs(seed[None], each, tuning.CLICK_SHAPES)]
    if not blobs:
        return None
    best = max(blobs, key=lambda blob: blob.likelihood * blob.contrast)
    return replace(best, is_enclosed=any(_encloses(each, best) for each in blobs))


def _encloses(whole: Blob, part: Blob) -> bool:
    """Whether a good, larger object lies around another, whose surroundings are that one's inside."""
    is_larger = whole.ellipsoid.mean_radius > _LARGER * part.ellipsoid.mean_radius
    is_good = whole.polarity == part.polarity and whole.evidence >= tuning.BEYOND_DOUBT
    is_around = abs(part.outside - whole.inside) < abs(part.outside - whole.outside)
    return bool(is_larger and is_good and is_around and whole.ellipsoid.relative_distance(part.ellipsoid.center) < 1)


def ladder(grid: Grid) -> Sequence[float]:
    """Radii from a few voxels to half the image, close enough that a search at one of them finds any object."""
    smallest = _SMALLEST_VOXELS * grid.spacing_kji.min()
    largest = (grid.spacing_kji * grid.shape).max() / 2
    return (smallest * LADDER_STEP ** np.arange(max(math.log(largest / smallest, LADDER_STEP), 1))).tolist()


def size_odds(radii: Floats, expected: float) -> Floats:
    return np.exp(-((np.log(radii / expected) / tuning.SIZE_SPREAD) ** 2) / 2)


def blob_of(image: Volume, mask: Volume, polarity: str) -> Blob | None:
    """The object that a boolean mask roughly covers. It counts as clear, since a person drew it."""
    ellipsoid = equivalent_ellipsoid(mask, is_plane=image.grid.is_plane)
    view = _view(image, ellipsoid)
    covered = occupancy(mask, view.cells) > 0.5
    around = ndimage.binary_dilation(covered, iterations=_CELLS_PER_RADIUS) & ~covered
    inner, outer = (view.values[part & np.isfinite(view.values)] for part in (covered, around))
    if not (len(inner) and len(outer)):
        return None
    # A mask that is too small leaves some of the object in its surroundings, so their median will not do.
    inside = np.median(inner)
    darker, brighter, brightest = np.percentile(outer, (20, 80, 95))
    levels = {"bright": (inside, darker), "dark": (inside, brighter), "envelope": (brightest, inside)}
    contrasts = {"bright": inside - darker, "dark": brighter - inside, "envelope": brightest - inside}
    chosen = max(("bright", "dark"), key=contrasts.__getitem__) if polarity == "auto" else polarity
    least_contrast = max(LEAST_CONTRAST, 2 * view.noise(tuning.VIEW_BLUR))  # a dab inside an object has less
    own, other = map(view.intensity, levels[chosen])
    return Blob(ellipsoid, chosen, own, other) if contrasts[chosen] > least_contrast else None


def _view(image: Volume, expected: Ellipsoid) -> View:
    radius = expected.mean_radius
    cells = cell_grid(image.grid, expected, REACH_RADII, cell_sizes(image.grid, radius, _CELLS_PER_RADIUS))
    return View(image, cells, radius)
