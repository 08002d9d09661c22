"""From a fitted ellipsoid to the convex outline of the nodule's free surface.

Rays run outwards in the frame where the ellipsoid is a ball, and each ends where the CT falls halfway to lung. The
nodule's own surface faces its rays. Those that enter a wall or a vessel never end, or graze its side, and are
dropped. The convex hull of the rest cuts across the attachments.
"""

from collections.abc import Iterator

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.measurement.hounsfield import SOLID_CONTRAST_HU
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.nodule import rays, tuning
from meanshiftseg.nodule.kernels import sampling, shapes
from meanshiftseg.nodule.outline import Outline
from meanshiftseg.nodule.scan import MIN_PITCH_MM, Patch
from meanshiftseg.nodule.surroundings import Reader

# Distances along a ray, in radii of the ellipsoid.
_INSIDE = (0.45, 0.6)
_CAVITY_WALL = (0.75, 0.9)
_OUTSIDE = (1.2, 1.475, 1.75)
_LEVEL_DISTANCES = np.array([*_INSIDE, *_CAVITY_WALL, *_OUTSIDE])
_MIN_FREE_NEIGHBOURS = 4
_MIN_FREE_RAYS = 12
_MIN_CONTRAST_HU = 20.0


def trace_outline(patch: Patch, prior: Ellipsoid, height: float = 0.5) -> Outline | None:
    """The outline at ``height`` between lung (0) and nodule (1) around the prior's centre, if there is one."""
    frame_mm, spokes_mm = shapes.stretched(rays.BY_AXIS, prior.axes, prior.radii, tuning.ROUNDING)
    lung_hu, nodule_hu = _levels(patch, prior, spokes_mm)
    contrast_hu = nodule_hu - lung_hu
    if contrast_hu < _MIN_CONTRAST_HU:
        return None
    level_hu = lung_hu + contrast_hu * (height + tuning.FAINT_EDGE_RISE * (1 - contrast_hu / SOLID_CONTRAST_HU))
    ends, normals = sampling.find_edges(
        patch.values,
        patch.origin_mm,
        patch.pitch_mm,
        prior.center,
        spokes_mm,
        level_hu,
        tuning.TOLERATED_DIP * contrast_hu,
    )
    facing = shapes.facing_ends(rays.BY_AXIS, frame_mm, ends, normals, tuning.MIN_FACING_COSINE)
    free_ends = shapes.without_spikes(facing, rays.NEIGHBOURS, tuning.MAX_SPIKE_RATIO, _MIN_FREE_NEIGHBOURS)
    is_free = free_ends > 0
    if np.count_nonzero(is_free) < _MIN_FREE_RAYS:
        return None
    radii = shapes.convex_hull(rays.BY_AXIS, free_ends)
    ellipsoid = Ellipsoid(*shapes.moment_ellipsoid(prior.center, spokes_mm, radii))
    return Outline(prior.center, frame_mm, radii, ends, is_free, ellipsoid, nodule_hu, lung_hu, patch)


def refinements(reader: Reader, sketch: Outline) -> Iterator[Outline]:
    """Trace again and again in patches fitted to the outline, so that it depends less on where the sketch began."""
    # The sketch saw the CT clipped at the click's attenuation, which is too low after a click on the rim.
    outline = sketch
    nodule_hu = max(sketch.nodule_hu, _inside_hu(reader, sketch.ellipsoid))
    while True:
        outline = trace_outline(reader.around(outline, nodule_hu).detail, outline.ellipsoid) or outline
        nodule_hu = outline.nodule_hu
        yield outline


def _inside_hu(reader: Reader, shape: Ellipsoid) -> float:
    """The attenuation that most of an ellipsoid's inside has at least."""
    patch = reader.scan.patch(shape.center, max(shape.radii[0] / 5, MIN_PITCH_MM), 9, reader.ceiling_hu)
    return quantile(patch.along(shape.center, rays.DIRECTIONS * shape.radii @ shape.axes, _INSIDE), 0.15)


def _levels(patch: Patch, prior: Ellipsoid, spokes_mm: Floats) -> tuple[float, float]:
    """The attenuation of the lung and of the nodule."""
    # Just under half of the directions lead to lung even on a flat wall. A mass meets walls on several sides.
    lung_share = 0.45 - 0.09 * min(max((prior.mean_radius - 15) / 20, 0), 1)
    return sampling.lung_and_nodule_levels(patch.along(prior.center, spokes_mm, _LEVEL_DISTANCES), lung_share)
