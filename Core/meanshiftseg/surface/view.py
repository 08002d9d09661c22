"""A coarse copy of part of an image, in which objects of about one radius are looked for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import SupportsFloat

import numpy as np

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.mesh.deform import sample
from meanshiftseg.mesh.ellipsoids import Ellipsoids, Search, ray_directions
from meanshiftseg.runtime.jit import exact_kernel
from meanshiftseg.surface import tuning
from meanshiftseg.surface.blobs import LEAST_CONTRAST, Blob, Judgement
from meanshiftseg.surface.patch import normalised, read_under, resample, voxel_noise
from meanshiftseg.surface.shells import SHELLS, medians, plateau_reaches

REACH_RADII = 3.0
"""How far from a point the search for its object looks."""
SEARCHES = {"auto": ("bright", "hollow"), "bright": ("bright",), "dark": ("dark",), "envelope": ("envelope",)}
"""What a view is asked for under each setting of the polarity. A hollow is a dark blob or an envelope."""
_POINT_REACH = 1.15
_PEAK_BLURS = (0.25, 0.35)  # in radii
_MIN_PEAK_TO_NOISE = 4.0
_ROD_STATIONS = 12
_WALL_SHELLS = np.arange(0.5, 2.35, 0.1)
_MAX_OUTWARD_FALL = 1.35
_POSSIBLE_CRESTS = slice(4, 11)
_THIN_WALL_END = 14

Shapes = Sequence[Sequence[float]]
Merit = Callable[[Ellipsoids, Floats], Floats]
"""How likely each of some ellipsoids in LPS is, given their evidence."""


def cell_sizes(image: Grid, radius: float, cells_per_radius: float) -> Floats:
    """Cubes, unless the voxels are so much coarser along an axis that cubes would only repeat them."""
    return np.maximum(radius / cells_per_radius, image.spacing_kji / 2)


class View:
    """Its ``values`` run from 0 to 1. Its own positions are lengths along its axes: index times spacing."""

    def __init__(self, image: Volume, cells: Grid, radius: float, outlier_share: float = 1e-3) -> None:
        source, self._low, self._high = normalised(read_under(image, cells), outlier_share)
        self.cells = cells
        self.values = resample(source, cells, tuning.VIEW_BLUR * radius)
        self._radius = radius
        self._voxel_noise = max(voxel_noise(source.voxels), 1e-9)
        self._voxel_size = source.grid.spacing_kji[int(cells.is_plane) :]

    def intensity(self, value: SupportsFloat) -> float:
        return self._low + float(value) * (self._high - self._low)

    def noise(self, blur_radii: float) -> float:
        """The standard deviation that white noise keeps under a blur."""
        return float(self._standard_error(2 * np.sqrt(np.pi) * blur_radii * self._radius))

    def is_filled(self, blob: Blob) -> bool:
        """Whether its very centre is more like the rest of it than like its surroundings."""
        middle = self.intensity(sample(self.values, self.cells.to_kji(blob.ellipsoid.center[None]))[0])
        return not abs(middle - blob.outside) < abs(middle - blob.inside)

    def peaks_lps(self, search: str) -> Floats:
        """The places that stand out most from their surroundings, clear of the noise; the strongest first."""
        heights = self._band_passed if search == "bright" else -self._band_passed
        floor = max(_MIN_PEAK_TO_NOISE * self.noise(_PEAK_BLURS[0]), LEAST_CONTRAST)
        peaks = np.transpose(np.unravel_index(np.flatnonzero(_are_peaks(heights, floor)), heights.shape))
        return self.cells.to_lps(peaks[np.argsort(-heights[tuple(peaks.T)], kind="stable")])

    def blobs(
        self, points_lps: Floats, search: str, shapes: Shapes, merit: Merit | None = None, subdivisions: int = 1
    ) -> list[Blob]:
        """The likeliest blob around each point that has one.

        Ellipsoids start at each point with the radii in ``shapes``, and one more with the shape that is seen there.
        """
        if not len(points_lps):
            return []
        spacing = self.cells.spacing_kji
        points = self.cells.to_kji(points_lps) * spacing
        sign = 1 if search == "bright" else -1
        values = self.values if sign == 1 else -self.values
        with np.errstate(all="ignore"):  # an ellipsoid that has collapsed or left the image gets no evidence
            found = self._settled(values, points, shapes, subdivisions)
            owners = np.arange(len(found)) % len(points)
            judged = Judgement(
                found,
                found.shells(values, spacing, SHELLS, subdivisions),
                found.frames.astype(np.float32) @ ray_directions(subdivisions, is_plane=self.cells.is_plane),
                self._standard_error(1.6 * found.mean_radii[:, None]),  # the side of a cube of its volume
            )
            found_lps = found.mapped(self.cells.steps_lps / spacing, self.cells.origin_lps)
            holds_point = found.relative_distances(points[owners]) < _POINT_REACH
            merits = np.where(holds_point, merit(found_lps, judged.evidence) if merit else judged.evidence, 0)
        ranked = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits > 0)]
        winners = ranked[np.unique(owners[ranked], return_index=True)[1]]
        levels = self._low + sign * (self._high - self._low) * np.array([judged.inside, judged.outside], float)
        numbers = np.array([*levels, judged.evidence, judged.clarity, judged.open_share, judged.haze, judged.waist])
        blobs = [
            Blob(ellipsoid, "bright" if sign == 1 else "dark", *own)
            for ellipsoid, own in zip(found_lps[winners], numbers.T[winners].tolist(), strict=True)
        ]
        if search in ("bright", "dark") or not blobs:
            return blobs
        hollows = self._as_envelopes(blobs, found[winners])
        return [blob for blob in hollows if search in ("hollow", blob.polarity)]

    def _as_envelopes(self, dark_blobs: Sequence[Blob], ellipsoids: Ellipsoids) -> list[Blob]:
        """Those whose bright surroundings are only a thin wall become envelopes. The others stay as they are."""
        profiles = medians(ellipsoids.shells(self.values, self.cells.spacing_kji, _WALL_SHELLS))
        blobs = []
        for blob, profile in zip(dark_blobs, profiles, strict=True):
            crest = _POSSIBLE_CRESTS.start + int(np.nan_to_num(profile[_POSSIBLE_CRESTS]).argmax())
            lows = (profile[0], *(np.fmin.reduce(profile[crest:end]) for end in (_THIN_WALL_END, None)))
            inward_fall, early_fall, outward_fall = profile[crest] - lows
            # A wall that falls much further outwards is the chromatin around a large nucleolus.
            is_thin = (
                tuning.THIN_WALL_FALL * inward_fall < early_fall and outward_fall < _MAX_OUTWARD_FALL * inward_fall
            )
            wall = replace(blob.ellipsoid, radii=blob.ellipsoid.radii * _WALL_SHELLS[crest])
            crest_level = self.intensity(profile[crest])
            envelope = replace(
                blob, ellipsoid=wall, polarity="envelope", inside=crest_level, outside=blob.inside, haze=0.0
            )
            blobs.append(envelope if is_thin else blob)
        return blobs

    def _settled(self, values: Floats, points: Floats, shapes: Shapes, subdivisions: int) -> Ellipsoids:
        """The fits from every start: all points for the first start, then all for the next."""
        spacing = self.cells.spacing_kji
        frames = self._radius * np.array(shapes)[:, :, None] * np.eye(3)
        shaped = Ellipsoids(np.tile(points, (len(frames), 1)), frames.repeat(len(points), axis=0))
        free = Search(first_width=0.25, last_width=0.15, subdivisions=subdivisions)
        held = replace(free, anchoring=tuning.ROUGH_ANCHORING)
        rods = self._rods(values, points)
        return Ellipsoids.joined(shaped.settled(values, spacing, held), rods.settled(values, spacing, free))

    def _rods(self, values: Floats, points: Floats) -> Ellipsoids:
        """At each point, an ellipsoid along the longest line that stays at the point's own level."""
        directions = ray_directions(1, is_plane=self.cells.is_plane).T
        step = REACH_RADII * self._radius / _ROD_STATIONS
        balls = Ellipsoids(points, np.tile(step * np.eye(3), (len(points), 1, 1)))
        samples = balls.shells(values, self.cells.spacing_kji, np.arange(_ROD_STATIONS) + 1, 1)
        reaches = step * (0.5 + plateau_reaches(samples))
        opposites = (directions @ directions.T).argmin(axis=1)
        spans = (reaches + reaches[:, opposites]) / 2
        longest = spans.argmax(axis=1)
        axes, lengths = directions[longest], spans.max(axis=1)
        widths = np.sort(spans, axis=1)[:, len(directions) // 4, None, None]
        frames = widths * np.eye(3) + (lengths[:, None, None] - widths) * axes[:, :, None] * axes[:, None]
        return Ellipsoids(points + axes * (reaches[np.arange(len(points)), longest] - lengths)[:, None], frames)

    @cached_property
    def _band_passed(self) -> Floats:
        fine_blur, wide_blur = (each * self._radius for each in _PEAK_BLURS)
        smooth = resample(Volume(self.values, self.cells), self.cells, fine_blur)
        return smooth - resample(Volume(smooth, self.cells), self.cells, wide_blur)

    def _standard_error(self, side: Floats | float) -> Floats:
        """That of the mean of the voxels in a cube."""
        return self._voxel_noise / np.sqrt(np.maximum(side / self._voxel_size, 1).prod(axis=-1))


@exact_kernel
def _are_peaks(heights: Floats, floor: float) -> Bools:
    """Whether each cell is above ``floor`` and no lower than its neighbours. Most are settled at a glance."""
    planes, rows, columns = heights.shape
    are_peaks = np.zeros(heights.shape, np.bool_)
    for k in range(planes):
        for j in range(rows):
            for i in range(columns):
                beside = max(heights[k, j, max(i - 1, 0)], heights[k, j, min(i + 1, columns - 1)])
                is_peak = (heights[k, j, i] > floor) & (not beside > heights[k, j, i])
                for near in range(27 if is_peak else 0):
                    a, b, c = k + (near // 9 + 1) % 3 - 1, j + (near // 3 + 1) % 3 - 1, i + near % 3 - 1
                    if 0 <= a < planes and 0 <= b < rows and 0 <= c < columns and heights[a, b, c] > heights[k, j, i]:
                        is_peak = False
                        break
                are_peaks[k, j, i] = is_peak
    return are_peaks
