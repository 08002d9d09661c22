"""From a fitted ellipsoid to the convex outline of the nodule's free surface.

Rays run outwards in the frame where the ellipsoid is a ball, and each ends where the CT falls halfway to lung. The
nodule's own surface faces its rays. Those that enter a wall or a vessel never end, or graze its side, and are
dropped. The convex hull of the rest cuts across the attachments.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU, SOLID_CONTRAST_HU, quantile
from meanshiftseg.nodule import kernels, rays
from meanshiftseg.nodule.scan import Patch, Scan

# Distances along a ray are in radii of the ellipsoid.
_INSIDE = (0.45, 0.6)
_OUTSIDE = (1.2, 1.475, 1.75)
_RAY_START, _RAY_STEP, _RAY_STOP = 0.25, 0.07, 1.7
_INSIDE_QUANTILE = 0.75
_OUTSIDE_QUANTILE = 0.45
_ROUNDING = 0.3
"""How far the ellipsoid is blended with a ball, so that a poor first shape does not confine the rays."""
_EDGE_LEVEL = 0.5
_FAINT_EDGE_RISE = 0.1
_TOLERATED_DIP = 0.035
_MIN_FACING_COSINE = 0.68
_MAX_SPIKE_RATIO = 1.25
_MIN_FREE_NEIGHBOURS = 4
_MIN_FREE_RAYS = 12
_MIN_CONTRAST_HU = 20.0

_REFINEMENTS = 2
_SAMPLES_PER_RADIUS = 7
_MIN_PITCH_MM = 0.6
_HEADROOM_HU = 70.0
_FAINT_BLUR_MM = 1.5
_INCLUDE_COSINE = 0.85
EDGE_DEPTH = 0.0


@dataclass(frozen=True, eq=False)
class Outline:
    """A convex shape in the scan frame: ray n ends at ``center_mm + radii[n] * frame_mm @ DIRECTIONS[n]``.

    Attributes
    ----------
    is_free
        Which rays end on a surface that faces lung.
    coverage
        The share of the outline that such a surface supports.
    ellipsoid
        The ellipsoid with the same moments.
    nodule_hu, lung_hu
        The attenuation just inside and outside.
    patch
        The samples that it was traced in.
    """

    center_mm: Floats
    frame_mm: Floats
    radii: Floats
    is_free: Bools
    coverage: float
    ellipsoid: Ellipsoid
    nodule_hu: float
    lung_hu: float
    patch: Patch

    @property
    def contrast_hu(self) -> float:
        return self.nodule_hu - self.lung_hu

    @property
    def spokes_mm(self) -> Floats:
        """From the centre to each ray's end."""
        return self.radii[:, None] * (rays.DIRECTIONS @ self.frame_mm)

    def distance_mm(self, point_mm: Floats) -> float:
        """How far outside a point lies, along its ray; negative inside."""
        offset_mm = point_mm - self.center_mm + 1e-9
        offset = np.linalg.solve(self.frame_mm, offset_mm)
        radius = self.radii[(rays.DIRECTIONS @ offset).argmax()]
        return float(np.linalg.norm(offset_mm) * (1 - radius / np.linalg.norm(offset)))


@dataclass(frozen=True, eq=False)
class Guides:
    """A user's corrections in the scan frame: points to reach, and half-spaces (normal, offset) to stay in."""

    include_mm: Sequence[Floats] = ()
    cuts: Sequence[tuple[Floats, float]] = ()


def sample_along(patch: Patch, center_mm: Floats, spokes_mm: Floats, distances: Sequence[float]) -> Floats:
    """The patch at each multiple of each spoke: a row per spoke."""
    profiles = np.empty((len(spokes_mm), len(distances)))
    kernels.sample_rays(
        patch.values, patch.index_of(center_mm), spokes_mm / patch.pitch_mm, np.array(distances), profiles
    )
    return profiles


def trace_outline(patch: Patch, prior: Ellipsoid, guides: Guides) -> Outline | None:
    """The outline that rays from the prior's centre find, if there is one."""
    frame_mm = (prior.axes.T * (prior.radii * (1 - _ROUNDING) + _ROUNDING * prior.mean_radius)) @ prior.axes
    spokes_mm = rays.DIRECTIONS @ frame_mm
    grow = max(1 - EDGE_DEPTH / prior.mean_radius - _INSIDE[-1], 0) if EDGE_DEPTH else 0
    profiles = sample_along(patch, prior.center, spokes_mm, (*(x + grow for x in _INSIDE), *_OUTSIDE))
    nodule_hu = quantile(profiles[:, : len(_INSIDE)], _INSIDE_QUANTILE)
    lung_hu = quantile(profiles[:, len(_INSIDE) :].sum(axis=1), _OUTSIDE_QUANTILE) / len(_OUTSIDE)
    if nodule_hu - lung_hu < _MIN_CONTRAST_HU:
        return None
    ends, free_ends = _find_ends(patch, prior.center, frame_mm, spokes_mm, lung_hu, nodule_hu - lung_hu)
    limits = _cut_limits(guides, prior.center, spokes_mm)
    free_ends[free_ends > limits] = 0
    is_free = free_ends > 0
    if np.count_nonzero(is_free) < _MIN_FREE_RAYS:
        return None
    for point_mm in guides.include_mm:
        _reach_for(np.linalg.solve(frame_mm, point_mm - prior.center + 1e-9), ends, free_ends)
    radii = np.minimum(rays.convex_hull(free_ends), limits)
    coverage = np.count_nonzero(is_free & (ends > 0.8 * radii)) / len(radii)
    ellipsoid = _moment_ellipsoid(prior.center, spokes_mm, radii)
    return Outline(prior.center, frame_mm, radii, is_free, coverage, ellipsoid, nodule_hu, lung_hu, patch)


def refine_outline(scan: Scan, outline: Outline, guides: Guides) -> Outline:
    """Trace again in samples centred, scaled and clipped to suit the outline, which frees it from the click."""
    for _ in range(_REFINEMENTS):
        prior = outline.ellipsoid
        pitch_mm = max(prior.mean_radius / _SAMPLES_PER_RADIUS, prior.radii[0] / 15, _MIN_PITCH_MM)
        size = 2 * int(1.9 * np.sqrt(prior.matrix.diagonal().max()) / pitch_mm) + 3
        ceiling_hu = min(outline.nodule_hu + _HEADROOM_HU, SOFT_TISSUE_HU)
        blur_mm = _FAINT_BLUR_MM * (1 - outline.contrast_hu / SOLID_CONTRAST_HU)
        outline = trace_outline(scan.patch(prior.center, pitch_mm, size, ceiling_hu, blur_mm), prior, guides) or outline
    return outline


def _find_ends(
    patch: Patch, center_mm: Floats, frame_mm: Floats, spokes_mm: Floats, lung_hu: float, contrast_hu: float
) -> tuple[Floats, Floats]:
    """Where each ray ends, and the same for the free ends only; 0 for none."""
    level_hu = lung_hu + contrast_hu * (_EDGE_LEVEL + _FAINT_EDGE_RISE * (1 - contrast_hu / SOLID_CONTRAST_HU))
    edges, free_ends = np.empty((len(spokes_mm), 4)), np.empty(len(spokes_mm))
    kernels.find_edges(
        patch.values, patch.index_of(center_mm), spokes_mm / patch.pitch_mm,
        _RAY_START, _RAY_STEP, _RAY_STOP, level_hu, _TOLERATED_DIP * contrast_hu, edges,
    )  # fmt: skip
    ends, normals = edges[:, 0], edges[:, 1:] @ frame_mm
    faces_ray = np.vecdot(normals, rays.DIRECTIONS) > _MIN_FACING_COSINE * np.sqrt(np.vecdot(normals, normals))
    kernels.drop_spikes(ends * faces_ray, rays.NEIGHBOURS, _MAX_SPIKE_RATIO, _MIN_FREE_NEIGHBOURS, free_ends)
    return ends, free_ends


def _cut_limits(guides: Guides, center_mm: Floats, spokes_mm: Floats) -> Floats:
    """How far each ray may run before it crosses a cut."""
    limits = np.full(len(spokes_mm), np.inf)
    for normal, offset_mm in guides.cuts:
        limits = np.minimum(limits, max(offset_mm - normal @ center_mm, 0.1) / np.maximum(spokes_mm @ normal, 1e-9))
    return limits


def _reach_for(point: Floats, ends: Floats, free_ends: Floats) -> None:
    """Trust every end on the way to an included point, and take the hull at least that far."""
    distance = np.linalg.norm(point)
    cosines = rays.DIRECTIONS @ point / distance
    towards = (cosines > _INCLUDE_COSINE) & (ends < distance + 0.5)
    free_ends[towards] = ends[towards]
    nearest = rays.NEIGHBOURS[cosines.argmax(), :5]
    free_ends[nearest] = np.maximum(free_ends[nearest], distance)


def _moment_ellipsoid(center_mm: Floats, spokes_mm: Floats, radii: Floats) -> Ellipsoid:
    ends_mm, shares = radii[:, None] * spokes_mm, radii**3 / (radii**3).sum()
    mean_mm = 3 / 4 * shares @ ends_mm  # each ray stands for a thin cone
    covariance = 3 / 5 * (ends_mm.T * shares) @ ends_mm - np.outer(mean_mm, mean_mm)
    return Ellipsoid.from_matrix(center_mm + mean_mm, 5 * covariance + 0.01 * np.eye(3))
