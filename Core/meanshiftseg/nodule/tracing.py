"""From a fitted ellipsoid to the convex outline of the nodule's free surface.

Rays run outwards in the frame where the ellipsoid is a ball, and each ends where the CT falls halfway to lung. The
nodule's own surface faces its rays. Those that enter a wall or a vessel never end, or graze its side, and are
dropped. The convex hull of the rest cuts across the attachments.
"""

from dataclasses import replace

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU, SOLID_CONTRAST_HU, quantile
from meanshiftseg.nodule import kernels, rays
from meanshiftseg.nodule.outline import Guides, Outline
from meanshiftseg.nodule.scan import Patch, Scan

# Distances along a ray, in radii of the ellipsoid.
_INSIDE = (0.45, 0.6)
_CAVITY_WALL = (0.75, 0.9)
_OUTSIDE = (1.2, 1.475, 1.75)
_RAY_START = 0.25
_RAY_STEP = 0.07
_RAY_STOP = 2.0
_TOLERATED_DIP = 0.035
"""Depth times length of the largest dark gap that a ray crosses, such as an airway, over contrast times radius."""

_ROUNDING = 0.3
"""How far the ellipsoid is blended with a ball, so that a poor first shape does not confine the rays."""
_FAINT_EDGE_RISE = 0.1
"""A faint nodule's edge is taken this much higher, clear of the noise."""
_MIN_FACING_COSINE = 0.68
_MAX_SPIKE_RATIO = 1.25
_MIN_FREE_NEIGHBOURS = 4
_MIN_FREE_RAYS = 12
_MIN_CONTRAST_HU = 20.0
_INCLUDE_COSINE = 0.85

_REFINEMENTS = 2
_SAMPLES_PER_RADIUS = 7
_MIN_PITCH_MM = 0.6
_FAINT_BLUR_MM = 1.5
HEADROOM_HU = 70.0
"""How far above a nodule's attenuation the CT is clipped."""


def trace_outline(patch: Patch, prior: Ellipsoid, guides: Guides, height: float = 0.5) -> Outline | None:
    """The outline at ``height`` between lung (0) and nodule (1) around the prior's centre, if there is one."""
    frame_mm = replace(prior, radii=prior.radii * (1 - _ROUNDING) + _ROUNDING * prior.mean_radius).stretch
    spokes_mm = rays.DIRECTIONS @ frame_mm
    lung_hu, nodule_hu = _levels(patch, prior.center, spokes_mm)
    contrast_hu = nodule_hu - lung_hu
    if contrast_hu < _MIN_CONTRAST_HU:
        return None
    level_hu = lung_hu + contrast_hu * (height + _FAINT_EDGE_RISE * (1 - contrast_hu / SOLID_CONTRAST_HU))
    edges = np.empty((len(spokes_mm), 4))
    kernels.find_edges(
        patch.values, patch.index_of(prior.center), spokes_mm / patch.pitch_mm,
        _RAY_START, _RAY_STEP, _RAY_STOP, level_hu, _TOLERATED_DIP * contrast_hu, edges,
    )  # fmt: skip
    ends = edges[:, 0]
    limits = _cut_limits(guides, prior.center, spokes_mm)
    free_ends = _free_ends(ends * (ends <= limits), edges[:, 1:] @ frame_mm)
    is_free = free_ends > 0
    if np.count_nonzero(is_free) < _MIN_FREE_RAYS:
        return None
    for point_mm in guides.include_mm:
        _reach_for(np.linalg.solve(frame_mm, point_mm - prior.center + 1e-9), ends, free_ends)
    radii = np.minimum(rays.convex_hull(free_ends), limits)
    ellipsoid = _moment_ellipsoid(prior.center, spokes_mm, radii)
    return Outline(prior.center, frame_mm, radii, ends, is_free, ellipsoid, nodule_hu, lung_hu, patch)


def refine_outline(scan: Scan, sketch: Outline, guides: Guides, ceiling_hu: float = SOFT_TISSUE_HU) -> Outline:
    """Trace again in a patch fitted to the outline, so that the result no longer depends on where the click was."""
    # The sketch saw the CT clipped at the click's attenuation, which is too low after a click on the rim.
    prior = sketch.ellipsoid
    unclipped = scan.patch(prior.center, max(prior.radii[0] / 5, _MIN_PITCH_MM), 9, ceiling_hu)
    floor_hu = quantile(unclipped.along(prior.center, rays.DIRECTIONS * prior.radii @ prior.axes, _INSIDE), 0.15)
    outline = sketch
    nodule_hu = max(sketch.nodule_hu, floor_hu)
    for _ in range(_REFINEMENTS):
        prior = outline.ellipsoid
        pitch_mm = max(prior.mean_radius / _SAMPLES_PER_RADIUS, prior.radii[0] / 15, _MIN_PITCH_MM)
        size = 2 * int(1.9 * np.sqrt(prior.matrix.diagonal().max()) / pitch_mm) + 3
        blur_mm = _FAINT_BLUR_MM * (1 - outline.contrast_hu / SOLID_CONTRAST_HU)
        patch = scan.patch(prior.center, pitch_mm, size, min(nodule_hu + HEADROOM_HU, ceiling_hu), blur_mm)
        outline = trace_outline(patch, prior, guides) or outline
        nodule_hu = outline.nodule_hu
    return outline


def _levels(patch: Patch, center_mm: Floats, spokes_mm: Floats) -> tuple[float, float]:
    """The attenuation of the lung and of the nodule."""
    profiles = patch.along(center_mm, spokes_mm, (*_INSIDE, *_CAVITY_WALL, *_OUTSIDE)).T.copy()
    body = profiles[: -len(_OUTSIDE)]
    outside = profiles[-len(_OUTSIDE) :]
    # Just under half of the directions lead to lung even on a flat wall.
    lung_hu = quantile(outside.sum(axis=0), 0.45) / len(outside)
    return lung_hu, max(quantile(body[: len(_INSIDE)], 0.55), quantile(body.max(axis=0), 0.5))


def _free_ends(ends: Floats, normals: Floats) -> Floats:
    """Each ray's end, or zero if the ray grazes a surface or runs much farther than its neighbours."""
    faces_ray = np.vecdot(normals, rays.DIRECTIONS) > _MIN_FACING_COSINE * np.sqrt(np.vecdot(normals, normals))
    free_ends = np.empty(len(ends))
    kernels.drop_spikes(ends * faces_ray, rays.NEIGHBOURS, _MAX_SPIKE_RATIO, _MIN_FREE_NEIGHBOURS, free_ends)
    return free_ends


def _cut_limits(guides: Guides, center_mm: Floats, spokes_mm: Floats) -> Floats:
    """How far each ray may run before it crosses a cut."""
    limits = np.full(len(spokes_mm), np.inf)
    for normal, offset_mm in guides.cuts:
        limits = np.minimum(limits, max(offset_mm - normal @ center_mm, 0.1) / np.maximum(spokes_mm @ normal, 1e-9))
    return limits


def _reach_for(point: Floats, ends: Floats, free_ends: Floats) -> None:
    """Extend ``free_ends`` in place, so that the outline reaches an included point."""
    distance = np.linalg.norm(point)
    cosines = rays.DIRECTIONS @ point / distance
    towards = (cosines > _INCLUDE_COSINE) & (ends < distance + 0.5)
    free_ends[towards] = ends[towards]
    nearest = rays.NEIGHBOURS[cosines.argmax(), :5]
    free_ends[nearest] = np.maximum(free_ends[nearest], distance)


def _moment_ellipsoid(center_mm: Floats, spokes_mm: Floats, radii: Floats) -> Ellipsoid:
    ends_mm = radii[:, None] * spokes_mm
    volumes = radii * radii * radii  # each ray stands for a thin cone
    shares = volumes / volumes.sum()
    mean_mm = 3 / 4 * shares @ ends_mm
    covariance = 3 / 5 * (ends_mm.T * shares) @ ends_mm - mean_mm[:, None] * mean_mm
    return Ellipsoid.from_matrix(center_mm + mean_mm, 5 * covariance + 0.01 * np.eye(3))
