"""Searching a whole image for blobs, a part and a scale at a time, so that memory does not grow with the image."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from meanshiftseg.geometry.arrays import Bools, Box, Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.mesh.ellipsoids import Ellipsoids
from meanshiftseg.surface import tuning
from meanshiftseg.surface.blobs import Blob
from meanshiftseg.surface.patch import covering_cells
from meanshiftseg.surface.view import REACH_RADII, View, cell_sizes

_CELLS_PER_RADIUS = 3.5
_TILE_CELLS = 400_000
_OUTLIER_SHARE = 1e-4  # less than one object in an otherwise empty tile


@dataclass(frozen=True, eq=False)
class Tile:
    """The box ``own`` of the ``cells`` that cover an image at the scale of objects of one radius."""

    radius: float
    cells: Grid
    own: Box

    def view(self, image: Volume) -> View:
        """It reaches far enough past the tile to hold any object that begins in it."""
        margins = np.ceil(REACH_RADII * self.radius / self.cells.spacing_kji).astype(int).tolist()
        parts = zip(self.own, margins, self.cells.shape, strict=True)
        padded = tuple(slice(max(part.start - n, 0), min(part.stop + n, length)) for part, n, length in parts)
        return View(image, self.cells.crop(padded), self.radius, _OUTLIER_SHARE)

    def blobs(self, view: View, search: str, most_peaks: int | None = None) -> list[Blob]:
        peaks_lps = view.peaks_lps(search)
        return view.blobs(peaks_lps[self.holds(peaks_lps)][:most_peaks], search, tuning.SEARCH_SHAPES, _if_enough)

    def holds(self, points_lps: Floats) -> Bools:
        indices = self.cells.to_kji(points_lps).round().clip(0, np.subtract(self.cells.shape, 1))
        starts, stops = np.transpose([(part.start, part.stop) for part in self.own])
        return np.asarray(((indices >= starts) & (indices < stops)).all(axis=-1))


def tiles(image: Grid, radius: float) -> list[Tile]:
    cells = covering_cells(image, cell_sizes(image, radius, _CELLS_PER_RADIUS))
    counts = np.ones(3, int)
    while np.prod(cells.shape / counts) > _TILE_CELLS:
        counts[np.argmax(cells.shape / counts)] += 1
    cuts = [np.linspace(0, length, n + 1).astype(int).tolist() for length, n in zip(cells.shape, counts, strict=True)]
    return [Tile(radius, cells, own) for own in product(*([slice(*ends) for ends in pairwise(each)] for each in cuts))]


def _if_enough(_found: Ellipsoids, evidence: Floats) -> Floats:
    return np.where(evidence >= tuning.LEAST_EVIDENCE, evidence, 0)
