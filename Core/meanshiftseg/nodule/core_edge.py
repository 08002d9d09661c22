"""How the edge of a solid core fades into the lung. It is read in one slice, where the scan is sharpest."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy import special

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.numerics.interpolation import interpolate

STEP_MM = 0.25
_TAIL_STEPS = np.arange(2, 37)
TAIL_MM = STEP_MM * _TAIL_STEPS

_ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_RAYS_KJI = np.array([0 * _ANGLES, np.sin(_ANGLES), np.cos(_ANGLES)])
_DARKER_RAYS = slice(2, 18)
"""By rank at each distance. The brighter ones may be in a vessel or a wall."""
_MIN_CONTRAST_HU = 750.0
"""A fainter peak is a small nodule, blurred, whose whole edge is rounded like a halo's."""
_EDGE_HEIGHT = 0.7
"""Of the contrast: above any ground glass."""
_EDGE_SIGMAS = NormalDist().inv_cdf(_EDGE_HEIGHT)
_EDGE_SLOPE = NormalDist().pdf(_EDGE_SIGMAS)


@dataclass(frozen=True, eq=False)
class CoreEdge:
    """Where a core has faded to ``_EDGE_HEIGHT``, and what lies ``TAIL_MM`` farther out.

    Attributes
    ----------
    tail_hu
        The attenuation there.
    blur_hu
        How far above lung that would be if the edge were only blurred, by a Gaussian as steep as it begins.
    """

    radius_mm: float
    tail_hu: Floats
    blur_hu: Floats


def core_edge(scan: Scan, shape: Ellipsoid, lung_hu: float) -> CoreEdge | None:
    """Of anything solid at the centre of ``shape``."""
    distances_mm = STEP_MM * np.arange(int(shape.radii[0] / STEP_MM) + _TAIL_STEPS[-1] + 2)
    rays_hu = _rays_in_slice(scan, shape.center, distances_mm)
    contrast_hu = quantile(rays_hu[:, distances_mm < shape.mean_radius / 2], 0.8) - lung_hu
    if contrast_hu < _MIN_CONTRAST_HU:
        return None
    is_solid = rays_hu[:, : -_TAIL_STEPS[-1]] >= lung_hu + _EDGE_HEIGHT * contrast_hu
    is_edge = is_solid[:, :-1] & ~is_solid[:, 1:]
    edges = np.where(is_edge.any(axis=1), is_edge.argmax(axis=1), is_edge.shape[1])
    rays = np.arange(len(edges))
    tails_hu = rays_hu[rays[:, None], edges[:, None] + _TAIL_STEPS]
    tail_hu = np.minimum.accumulate(np.sort(tails_hu, axis=0)[_DARKER_RAYS].mean(axis=0))
    fall_hu = quantile(rays_hu[rays, edges] - rays_hu[rays, edges + 1], 0.5)
    sigmas_per_step = fall_hu / contrast_hu / _EDGE_SLOPE
    blur_hu = contrast_hu * special.ndtr(_EDGE_SIGMAS - (_TAIL_STEPS - 0.5) * sigmas_per_step)
    return CoreEdge(STEP_MM * quantile(edges, 0.5), tail_hu, blur_hu)


def _rays_in_slice(scan: Scan, center_mm: Floats, distances_mm: Floats) -> Floats:
    """The attenuation, with a row for each ray and a column for each distance."""
    middle = min(max(round(center_mm[0] / scan.spacing_mm[0]), 0), len(scan.volume.voxels) - 1)
    box = (slice(middle, middle + 1), *scan.box(center_mm - distances_mm[-1], center_mm + distances_mm[-1])[1:])
    center_kji = center_mm / scan.spacing_mm - [part.start for part in box]
    points_kji = center_kji[:, None, None] + (_RAYS_KJI / scan.spacing_mm[:, None])[..., None] * distances_mm
    rays_hu = np.empty(points_kji.shape[1:], np.float32)
    plane_hu = scan.hounsfield(box, SOFT_TISSUE_HU)
    interpolate(plane_hu, points_kji.reshape(3, -1).astype(np.float32), rays_hu.reshape(-1), is_extended=True)
    return rays_hu
