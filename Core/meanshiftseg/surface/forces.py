"""The force field around one object."""

from dataclasses import dataclass

import numpy as np

from meanshiftseg.flow.diffusion import Window, edge_gradient, flow
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.locate import Blob, fitted
from meanshiftseg.surface.patch import cell_grid, in_cells, read_under, resample

_CELLS_PER_RADIUS = 10
_REACH = 1.7
_BLUR = 0.8
_TOP = 1.3
_GAMMA = 0.0
_ITERATIONS = 40
_W0, _W1, _STEPS = 0.15, 0.1, 10
_ROUNDNESS = 0.3
_NORM = 0


@dataclass(frozen=True, eq=False)
class Forces:
    """``vectors`` is (component, k, j, i) on ``cells``; ``start`` is in cell indices."""

    cells: Grid
    vectors: Floats
    start: Ellipsoid


def force_field(image: Volume, blob: Blob, parameters: SurfaceParameters) -> Forces:
    cells = cell_grid(image.grid, blob.ellipsoid, _REACH, blob.ellipsoid.mean_radius / _CELLS_PER_RADIUS)
    source = read_under(image, cells)
    levels = (source.voxels.astype(np.float32) - np.float32(blob.outside)) / np.float32(blob.inside - blob.outside)
    levels = levels.clip(-0.5, _TOP)
    levels = levels / (1 + _GAMMA * np.abs(levels))
    values = resample(source.with_voxels(levels), cells, _BLUR)
    start = fitted(values, in_cells(blob.ellipsoid, cells), np.geomspace(_W0, _W1, _STEPS), _ROUNDNESS)
    slopes = np.array(np.gradient(values))
    if parameters.radial_projection:
        offsets = np.indices(cells.shape, np.float32) - start.center.astype(np.float32)[:, None, None, None]
        outward = np.tensordot(np.linalg.inv(start.matrix).astype(np.float32), offsets, 1)
        edges = -(slopes * outward).sum(axis=0) / (np.linalg.norm(outward, axis=0) + 1e-9)
    else:
        edges = np.linalg.norm(slopes, axis=0)
    window = Window() if parameters.field == "msgvf" else None
    gradient = edge_gradient(np.fmax(edges, 0), np.ones(3))
    return Forces(cells, flow(gradient, np.ones(3), window, mu=0.15, iterations=_ITERATIONS, tolerance=0), start)
