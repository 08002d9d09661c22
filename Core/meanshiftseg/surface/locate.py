"""Finding the ellipsoid that a surface starts from: its place, size and polarity."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.compact import equivalent_ellipsoid
from meanshiftseg.mesh.deform import sample
from meanshiftseg.mesh.ellipsoids import Search, ball, settle_on_edges, shells
from meanshiftseg.surface.patch import cell_grid, normalised, occupancy, resample, voxel_noise

SIGNS = {"bright": (1,), "dark": (-1,), "auto": (1, -1)}

_CELLS_PER_RADIUS = 5
_REACH = 3.0
_BLUR_CELLS = 0.5
_HAZE_BLUR_CELLS = 1.25
_HAZE_SHARE = 0.8
_SEARCH = Search(first_width=0.25, last_width=0.15, steps=12, roundness=5.0, anchoring=0.6)
_FLAT_START = (0.45, 1.5, 1.5)
"""Radii along k, j and i, as shares of the expected radius: the nucleus of a cell that has spread on glass."""
_STARTS = np.array([(0.55,) * 3, (0.75,) * 3, (1.0,) * 3, (1.3,) * 3, _FLAT_START])
_LADDER_STARTS = np.array([(0.8,) * 3, (1.0,) * 3, _FLAT_START])
_LADDER_STEP = 1.6
_SHELLS = (0.5, 0.75, 0.85, 1.15, 1.25, 1.5)  # two inside, two across the edge, two outside
# Like the shells, relative to an ellipsoid's size.
_RIM = 0.85
_SEED_REACH = 1.15
_MIN_RAYS = 10
_MIN_STANDARD_ERRORS = 12  # the contrast must exceed what a search finds in pure noise
_ROUNDING = 1e-4  # of the range of intensities
_CLEAR = 1.3
_CLEAREST = 10.0
_SIZE_SPREAD = 0.4
"""How far off the radius is expected to be, as a standard deviation of its logarithm."""
_DARK_ODDS = 0.5
_SHARED_ODDS = 0.3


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
    mottling
        The standard deviation of the intensity inside, over the contrast. It is high for a clump of objects.
    open_share
        The share of directions in which the intensity stays at the object's level, well past the outline.
    """

    ellipsoid: Ellipsoid
    inside: float
    outside: float
    clarity: float = _CLEAREST
    mottling: float = 0.0
    open_share: float = 0.0

    @property
    def contrast(self) -> float:
        return abs(self.inside - self.outside)

    @property
    def is_clear(self) -> bool:
        return self.clarity >= _CLEAR

    @property
    def polarity(self) -> str:
        return "bright" if self.inside > self.outside else "dark"

    def likelihood(self, radius: float | None = None) -> float:
        """A relative score for being one object, of about this radius if one is given.

        A long or mottled blob may be several objects. A dark one may be a nucleolus, or a gap between nuclei.
        """
        size_error = math.log(self.ellipsoid.mean_radius / radius) / _SIZE_SPREAD if radius else 0
        odds = math.exp(-(size_error**2) / 2) * (_DARK_ODDS if self.polarity == "dark" else 1)
        elongation = self.ellipsoid.radii[0] / self.ellipsoid.radii[1]
        return odds / math.sqrt(elongation) * self.clarity / (1 + self.mottling) ** 2


def locate(image: Volume, seed: Floats, radius: float, polarity: str, seeds: Floats | None = None) -> Blob | None:
    """The likeliest object around ``seed``. One that would also swallow another of ``seeds`` is less likely."""
    others = np.empty((0, 3)) if seeds is None else seeds
    distances = np.linalg.norm(others - seed, axis=1) / radius
    is_near = (distances > 0) & (distances < _REACH)
    others = others[is_near]
    is_far = distances[is_near] > 1

    def merit(blob: Blob) -> float:
        is_swallowed = blob.ellipsoid.relative_distance(others) < _RIM
        # Two seeds that are close together, and both well inside, are more likely a double click.
        is_shared = is_swallowed.any() and (is_far[is_swallowed].any() or blob.ellipsoid.relative_distance(seed) > _RIM)
        return blob.likelihood(radius) * (_SHARED_ODDS if is_shared else 1)

    view = _View(image, ball(seed, radius))
    best = None
    for sign in SIGNS[polarity]:
        if best is None or best.likelihood(radius) < _CLEAR:  # a clear bright object needs no second opinion
            best = max(filter(None, (best, *view.blobs(sign, _STARTS))), key=merit, default=None)
    return best


def locate_any_size(image: Volume, seed: Floats, polarity: str) -> Blob | None:
    """The most striking object around ``seed``, from a few voxels across to the size of the image."""
    smallest = 3 * image.grid.spacing_kji.min()
    largest = (image.grid.spacing_kji * image.grid.shape).max() / 2
    radii = smallest * _LADDER_STEP ** np.arange(max(math.log(largest / smallest, _LADDER_STEP), 1))
    views = (_View(image, ball(seed, radius)) for radius in radii)
    blobs = [blob for view in views for sign in SIGNS[polarity] for blob in view.blobs(sign, _LADDER_STARTS)]
    return max(blobs, key=lambda blob: blob.likelihood() * blob.contrast, default=None)


def blob_of(image: Volume, mask: Volume, polarity: str) -> Blob | None:
    """The object that a boolean mask roughly covers. It counts as clear, since a person drew it."""
    ellipsoid = equivalent_ellipsoid(mask)
    view = _View(image, ellipsoid)
    covered = occupancy(mask, view.cells) > 0.5
    around = ndimage.binary_dilation(covered, iterations=_CELLS_PER_RADIUS) & ~covered
    inner, outer = (view.values[part & np.isfinite(view.values)] for part in (covered, around))
    if not (len(inner) and len(outer)):
        return None
    # A mask that is too small leaves some of the object in its surroundings, so their median will not do.
    inside = np.median(inner)
    outside = {1: np.percentile(outer, 20), -1: np.percentile(outer, 80)}
    contrast, sign = max((sign * (inside - outside[sign]), sign) for sign in SIGNS[polarity])
    return Blob(ellipsoid, view.intensity(inside), view.intensity(outside[sign])) if contrast > _ROUNDING else None


class _View:
    """A coarse copy of the image around an expected object, with values from 0 to 1."""

    def __init__(self, image: Volume, expected: Ellipsoid) -> None:
        self.cells = cell_grid(image.grid, expected, _REACH, expected.mean_radius / _CELLS_PER_RADIUS)
        source, self._low, self._high = normalised(image, self.cells)
        self.values = resample(source, self.cells, _BLUR_CELLS)
        self._cell_noise = voxel_noise(source) * math.sqrt(source.grid.voxel_volume / self.cells.voxel_volume)
        self._sharpened = self.values - _HAZE_SHARE * resample(source, self.cells, _HAZE_BLUR_CELLS)

    def intensity(self, value: SupportsFloat) -> float:
        return self._low + float(value) * (self._high - self._low)

    def blobs(self, sign: int, starts: Floats) -> Iterator[Blob]:
        """The blobs that ellipsoids of several shapes converge to, from the middle; ``sign`` is -1 for dark objects."""
        middle = np.subtract(self.cells.shape, 1) / 2
        sharpened = sign * self._sharpened
        for radii in starts * _CELLS_PER_RADIUS:
            found = settle_on_edges(sharpened, Ellipsoid(middle, np.eye(3), radii), _SEARCH)
            if found.radii[-1] > 0 and found.relative_distance(middle) < _SEED_REACH:
                yield from self._judged(sign, found)

    def _judged(self, sign: int, ellipsoid: Ellipsoid) -> Iterator[Blob]:
        """The blob that an ellipsoid outlines, if any."""
        samples = sign * sample(self.values, shells(ellipsoid, _SHELLS))
        parts = (samples[:2], samples[2] - samples[3], samples[4:])
        inner, falls, outer = (np.sort(part[np.isfinite(part)]) for part in parts)
        if min(len(inner), len(falls), len(outer)) < _MIN_RAYS:
            return
        inside = inner[len(inner) // 2]
        outside = outer[len(outer) // 4]
        fall = falls.mean()
        standard_error = self._cell_noise / math.sqrt(ellipsoid.volume)
        if fall > _ROUNDING and inside - outside > max(_ROUNDING, _MIN_STANDARD_ERRORS * standard_error):
            yield Blob(
                ellipsoid.mapped(self.cells.steps_lps, self.cells.origin_lps),
                self.intensity(sign * inside),
                self.intensity(sign * outside),
                clarity=1 / math.hypot(falls.std() / fall, 1 / _CLEAREST),
                mottling=float(inner.std() / (inside - outside)),
                open_share=float(np.mean(samples[2:5].min(axis=0) > inside - (inside - outside) / 4)),
            )
