"""Finding the ellipsoid that a surface starts from: its place, size and polarity."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.compact import equivalent_ellipsoid
from meanshiftseg.mesh.deform import sample
from meanshiftseg.mesh.ellipsoids import Search, ball, settle_on_edges, shells
from meanshiftseg.surface.patch import cell_grid, normalised, occupancy, resample

_CELLS_PER_RADIUS = 5
_REACH = 3.0
_BLUR_CELLS = 0.5
_HAZE_SHARE = 0.8
_START_SIZES = (0.55, 0.75, 1.0, 1.3)
_SEARCH = Search(first_width=0.25, last_width=0.15, steps=12, roundness=3.0, anchoring=0.4)
SIGNS = {"bright": (1,), "dark": (-1,), "auto": (1, -1)}
_SHELLS = (0.5, 0.75, 0.85, 1.15, 1.25, 1.5)
_MIN_RAYS = 10
_SEED_REACH = 1.15
_SIZE_SPREAD = 0.6
"""How far off the radius is expected to be, as a standard deviation of its logarithm."""
_DARK_ODDS, _SHARED_ODDS = 0.5, 0.3
_UNEVEN = 0.1
_LADDER = 1.6


@dataclass(frozen=True, eq=False)
class Blob:
    """An object as first found.

    Attributes
    ----------
    ellipsoid
        Its rough outline in LPS.
    inside, outside
        Its typical intensity, and that of its surroundings.
    clarity
        The fall in intensity across the outline: its mean over all directions, over its standard deviation. It is
        high for an object with an edge all round, however dim, and near 1 for the best outline that noise offers.
    """

    ellipsoid: Ellipsoid
    inside: float
    outside: float
    clarity: float

    @property
    def contrast(self) -> float:
        return abs(self.inside - self.outside)

    @property
    def polarity(self) -> str:
        return "bright" if self.inside > self.outside else "dark"

    @property
    def prominence(self) -> float:
        """How striking it is, whatever its size."""
        return self.likelihood(self.ellipsoid.mean_radius) * self.contrast

    def likelihood(self, radius: float) -> float:
        """A relative score for being an object of about this radius.

        Nucleoli and the gaps between nuclei are dark blobs too, so a dark one must be much clearer to win.
        """
        size_odds = math.exp(-((math.log(self.ellipsoid.mean_radius / radius) / _SIZE_SPREAD) ** 2) / 2)
        return self.clarity * size_odds * (_DARK_ODDS if self.polarity == "dark" else 1)


def locate(image: Volume, seed: Floats, radius: float, polarity: str, seeds: Floats | None = None) -> Blob | None:
    """The likeliest object around ``seed``. One that would also swallow another of ``seeds`` is less likely."""
    rivals = np.empty((0, 3)) if seeds is None else seeds
    distances = np.linalg.norm(rivals - seed, axis=1) / radius
    rivals = rivals[(distances > 1) & (distances < _REACH)]

    def merit(blob: Blob) -> float:
        is_shared = (blob.ellipsoid.relative_distance(rivals) < 0.9).any()
        return blob.likelihood(radius) * (_SHARED_ODDS if is_shared else 1)

    return max(_candidates(image, seed, radius, polarity, _START_SIZES), key=merit, default=None)


def locate_any_size(image: Volume, seed: Floats, polarity: str) -> Blob | None:
    """The likeliest object around ``seed``, from a few voxels across to half the image."""
    smallest, largest = 3 * image.grid.spacing_kji.min(), (image.grid.spacing_kji * image.grid.shape).max() / 2
    radii = smallest * _LADDER ** np.arange(max(math.log(largest / smallest, _LADDER), 1))
    blobs = [blob for radius in radii for blob in _candidates(image, seed, radius, polarity, (0.8, 1.0))]
    return max(blobs, key=lambda blob: blob.prominence, default=None)


def _candidates(image: Volume, seed: Floats, radius: float, polarity: str, sizes: tuple[float, ...]) -> list[Blob]:
    """What balls of some sizes around the seed settle on."""
    cells = cell_grid(image.grid, ball(seed, radius), _REACH, radius / _CELLS_PER_RADIUS)
    source, low, high = normalised(image, cells)
    values = resample(source, cells, _BLUR_CELLS)
    sharp = values - _HAZE_SHARE * resample(source, cells, 2.5 * _BLUR_CELLS)
    seed_kji, blobs = cells.to_kji(seed), []
    for sign, size in product(SIGNS[polarity], sizes):
        found = settle_on_edges(sign * sharp, ball(seed_kji, size * _CELLS_PER_RADIUS), _SEARCH)
        if found.relative_distance(seed_kji) < _SEED_REACH and (blob := _judged(sign * values, found)):
            inside, outside = (low + sign * level * (high - low) for level in (blob.inside, blob.outside))
            outline = found.mapped(cells.steps_lps, cells.origin_lps)
            blobs.append(replace(blob, ellipsoid=outline, inside=inside, outside=outside))
    return blobs


def _judged(values: Floats, ellipsoid: Ellipsoid) -> Blob | None:
    """The bright blob that an ellipsoid outlines, if any."""
    samples = sample(values, shells(ellipsoid, _SHELLS))
    falls, inner, outer = (
        np.sort(each[np.isfinite(each)]) for each in (samples[2] - samples[3], samples[:2], samples[4:])
    )
    if min(len(falls), len(inner), len(outer)) < _MIN_RAYS:
        return None
    inside, outside, fall = inner[len(inner) // 2], outer[len(outer) // 4], falls.mean()
    if min(fall, inside - outside) < 1e-4:  # rounding errors on a flat image
        return None
    return Blob(ellipsoid, inside, outside, float(fall / math.hypot(falls.std(), _UNEVEN * fall)))


def blob_of(image: Volume, mask: Volume, polarity: str) -> Blob | None:
    """The object that a boolean mask roughly covers. The mask vouches for it, so its clarity is not in question."""
    ellipsoid = equivalent_ellipsoid(mask)
    cells = cell_grid(image.grid, ellipsoid, _REACH, ellipsoid.mean_radius / _CELLS_PER_RADIUS)
    source, low, high = normalised(image, cells)
    values, covered = resample(source, cells, _BLUR_CELLS), occupancy(mask, cells) > 0.5
    around = ndimage.binary_dilation(covered, iterations=_CELLS_PER_RADIUS) & ~covered
    inner, outer = (values[part & np.isfinite(values)] for part in (covered, around))
    if not (len(inner) and len(outer)):
        return None
    inside, outside = (low + float(np.median(levels)) * (high - low) for levels in (inner, outer))
    return Blob(ellipsoid, inside, outside, math.inf) if np.sign(inside - outside) in SIGNS[polarity] else None
