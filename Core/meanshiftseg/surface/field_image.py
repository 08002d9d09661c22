"""The force fields of a run as one vector image, to look at."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.surface.forces import Forces
from meanshiftseg.surface.patch import resample
from meanshiftseg.surface.result import Surface
from meanshiftseg.translation import tr as _

_MAX_CELLS = 8_000_000


def field_image(surfaces: Surface | Sequence[Surface]) -> sitk.Image:
    """The fields that the surfaces came to rest in, with LPS components, on a grid of its own that covers them all.

    Each object has its own field. Where two overlap, the image shows that of the nearer object.
    """
    surfaces = [surfaces] if isinstance(surfaces, Surface) else surfaces
    fields = [surface.forces for surface in surfaces if surface.forces]
    if not fields:
        raise InputError(
            _("There is no field to show: every seed failed, or the run had too many to keep their fields.")
        )
    grid = _common_grid([field.cells for field in fields])
    vectors = np.zeros((*grid.shape, 3), np.float32)
    nearest = np.full(grid.shape, np.inf, np.float32)
    for field in fields:
        _paste(field, Volume(vectors, grid), nearest)
    return Volume(vectors, grid, surfaces[0].unit).to_image()


def _common_grid(parts: Sequence[Grid]) -> Grid:
    finest = min(parts, key=lambda part: part.voxel_volume)
    corners = finest.to_kji([part.to_lps(end) for part in parts for end in ((0, 0, 0), np.subtract(part.shape, 1))])
    first = corners.min(axis=0)
    counts = np.ptp(corners, axis=0).round() + 1
    coarsening = max((counts.prod() / _MAX_CELLS) ** (1 / 3), 1)
    shape = np.ceil(counts / coarsening).astype(int)
    return Grid(tuple(shape.tolist()), finest.to_lps(first), finest.steps_lps * coarsening)


def _paste(field: Forces, target: Volume, nearest: Floats) -> None:
    ellipsoid = field.blob.ellipsoid
    box = target.grid.box_around(ellipsoid.center, (field.cells.spacing_kji * field.cells.shape).max() / 2)
    grid = target.grid.crop(box)
    vectors_kji = np.stack([resample(Volume(each, field.cells), grid, 0.0) for each in field.vectors], axis=-1)
    distances = ellipsoid.relative_distance(grid.points_lps())
    wins = np.isfinite(vectors_kji[..., 0]) & (distances < nearest[box])
    nearest[box][wins] = distances[wins]
    target.voxels[box][wins] = vectors_kji[wins] @ (grid.steps_lps / grid.spacing_kji).T
