"""The force field around one object: from intensities to an edge map, and from that to its vector flow."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meanshiftseg.flow.diffusion import Window, edge_gradient, flow
from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.mesh.deform import main_body, sample
from meanshiftseg.mesh.ellipsoids import Search, settle_on_edges, shells
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.locate import Blob
from meanshiftseg.surface.patch import cell_grid, in_cells, occupancy, read_under, resample, rescaled

_CELLS_PER_RADIUS = 10
_REACH = 1.7
_CONCAVE_REACH = 2.6
_BLUR_CELLS = 0.4
_BLUR_PER_GRAIN = 0.8
_DARKEST = -0.5
_BRIGHTEST = 1.5
"""Levels are clipped to these, with the surroundings at 0 and the object at 1, which tames bright spots."""
_COMPRESSION = {"tight": 0.9, "generous": 40.0}
"""c in log(1 + c · level), which moves the outline down a blurred edge. A little offsets the surface's own tension."""
_HAZE_WIDTH = 1.5  # times the blur
_SEARCH = Search(first_width=0.15, last_width=0.1, steps=12, roundness=3.0, anchoring=0.5)
_MU = 0.15
_ITERATIONS = 100
"""Relative to the radius, these spread the field further than the paper's 300 iterations at 31 pixels per radius."""
_CELL = np.ones(3)


@dataclass(frozen=True, eq=False)
class Forces:
    """All that a surface needs to find its shape. Positions are indices of ``cells``.

    Attributes
    ----------
    vectors
        The field as (component, k, j, i), in half precision since results keep it.
    start
        An ellipsoid, or the share of each cell that a freer shape fills.
    """

    blob: Blob
    cells: Grid
    vectors: Floats
    start: Ellipsoid | Floats


def force_field(image: Volume, blob: Blob, parameters: SurfaceParameters, initial: Volume | None = None) -> Forces:
    """The field around ``blob``, and the shape to start from: ``initial``, if a mask is given."""
    reach = _REACH if parameters.radial_projection and initial is None else _CONCAVE_REACH
    cells = cell_grid(image.grid, blob.ellipsoid, reach, blob.ellipsoid.mean_radius / _CELLS_PER_RADIUS)
    rough = in_cells(blob.ellipsoid, cells)
    source = rescaled(read_under(image, cells), blob.outside, blob.inside)
    levels, blur = _levels(source, cells, rough, _COMPRESSION[parameters.outline])
    # Out-of-focus light varies slowly. Without it, the edges above and below an object no longer lie too far out.
    haze = resample(Volume(levels, cells), cells, _HAZE_WIDTH * blur)
    sharp = levels - haze
    ellipsoid = rough if initial else settle_on_edges(sharp, rough, _SEARCH)
    normals, distances = _ellipsoid_normals(ellipsoid, cells.shape)
    # Radial projection: only edges that darken outwards count, which leaves out nucleoli and neighbours.
    outwards = normals if parameters.radial_projection else -np.array(np.gradient(haze))
    edges = -(np.gradient(sharp) * outwards).sum(axis=0) / (np.linalg.norm(outwards, axis=0) + 1e-9)
    start: Ellipsoid | Floats = ellipsoid
    if initial:
        start = occupancy(initial, cells)
    elif not parameters.radial_projection:
        start = _thresholded(haze, distances)
    gradient = _gradient(np.fmax(edges, 0), start, distances)
    window = Window() if parameters.field == "msgvf" else None
    vectors = flow(gradient, _CELL, window, mu=_MU, iterations=_ITERATIONS, tolerance=0)
    return Forces(blob, cells, vectors.astype(np.float16), start)


def _gradient(edges: Floats, start: Ellipsoid | Floats, distances: Floats) -> Floats:
    """∇M, scaled by the object's own edge. A free shape meets more foreign edges, so takes a lower percentile."""
    if isinstance(start, Ellipsoid):
        return edge_gradient(edges, _CELL, np.abs(distances - 1) < 0.3, percentile=95)
    near = ndimage.maximum_filter(start > 0.5, 7) & ~ndimage.minimum_filter(start > 0.5, 7)
    return edge_gradient(edges, _CELL, near, percentile=85)


def _thresholded(levels: Floats, distances: Floats) -> Floats:
    """The body above half the contrast, or the ellipsoid if that body runs on into the surroundings."""
    body = main_body(ndimage.binary_opening(levels > 0.5, iterations=2), distances < 0.7)
    is_closed = body.any() and distances[body].max() < _CONCAVE_REACH - 0.2
    return (body if is_closed else distances < 1).astype(np.float32)


def _levels(source: Volume, cells: Grid, rough: Ellipsoid, compression: float) -> tuple[Floats, float]:
    """The denoised image, from 0 around the object to 1 inside it, and the blur that its noise called for."""
    voxels = source.voxels.clip(-3, 4, out=source.voxels)  # keeps the noise, but no hot pixel
    blur = _BLUR_CELLS + _BLUR_PER_GRAIN * min(_grain(source, cells, rough), 1)
    voxels.clip(_DARKEST, _BRIGHTEST, out=voxels)
    compressed = np.log1p(compression * np.maximum(voxels, 0)) / math.log1p(compression) + np.minimum(voxels, 0)
    return resample(source.with_voxels(compressed), cells, blur), blur


def _grain(source: Volume, cells: Grid, rough: Ellipsoid) -> float:
    """The typical difference between neighbouring voxels inside the object."""
    finest = int(np.argmin(source.grid.spacing_kji[::-1].round(12)))
    steps = np.abs(source.voxels - np.roll(source.voxels, 1, 2 - finest))
    samples = sample(resample(source.with_voxels(steps), cells, 0.8), shells(rough, (0.5, 0.7)))
    known = samples[np.isfinite(samples)]
    return float(np.median(known)) if len(known) else 0.0


def _ellipsoid_normals(ellipsoid: Ellipsoid, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """At each cell, an outward vector of any length, and the distance relative to the ellipsoid's size."""
    offsets = np.indices(shape, np.float32) - ellipsoid.center.astype(np.float32)[:, None, None, None]
    normals = np.einsum("ab,b...->a...", np.linalg.inv(ellipsoid.matrix).astype(np.float32), offsets)
    return normals, np.sqrt(np.abs((normals * offsets).sum(axis=0)))
