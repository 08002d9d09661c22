"""Chest CT phantoms: nodules of known size among a wall, a rib and vessels, blurred and noisy like a scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage, special

from meanshiftseg.geometry.arrays import Floats, Point
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume

_LUNG_HU = -850.0
_TISSUE_HU = 30.0
_BONE_HU = 700.0
_BLUR_MM = 0.45
_SAMPLE_MM = 0.45


@dataclass(frozen=True, eq=False)
class Part:
    """A shape of one attenuation. ``distance_mm`` maps LPS points to their distance outside it, negative inside."""

    distance_mm: Callable[[Floats], Floats]
    hu: float = _TISSUE_HU


@dataclass(frozen=True, eq=False)
class Phantom:
    """A CT, a click in each nodule (LPS) and the nodules' true volumes."""

    image: sitk.Image
    seeds: tuple[tuple[float, float, float], ...]
    volumes_mm3: tuple[float, ...]


def _single(values: ArrayLike) -> Floats:
    return np.asarray(values, np.float32)


def ball(center_lps: Point, radius_mm: float, hu: float = _TISSUE_HU) -> Part:
    return Part(lambda points: np.linalg.norm(points - _single(center_lps), axis=-1) - radius_mm, hu)


def ellipsoid(shape: Ellipsoid, hu: float = _TISSUE_HU) -> Part:
    return Part(lambda points: (shape.relative_distance(points) - 1) * shape.mean_radius, hu)


def tube(through_lps: Point, direction: Point, radius_mm: float, hu: float = _TISSUE_HU) -> Part:
    along = _single(direction) / np.linalg.norm(direction)
    across = _single(np.eye(3) - np.outer(along, along))
    return Part(lambda points: np.linalg.norm((points - _single(through_lps)) @ across, axis=-1) - radius_mm, hu)


def wall(through_lps: Point, outwards: Point, hu: float = _TISSUE_HU) -> Part:
    """All that lies beyond a plane."""
    return Part(
        lambda points: (_single(through_lps) - points) @ _single(np.asarray(outwards) / np.linalg.norm(outwards)), hu
    )


def chest_ct(
    parts: Sequence[Part],
    *,
    extent_mm: ArrayLike = 40.0,
    spacing_mm: ArrayLike = (0.7, 0.7, 1.25),
    direction: ArrayLike = ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    noise_hu: float = 25.0,
    seed: int = 0,
) -> sitk.Image:
    """Scan the parts, each painted over the one before, in lung centred on the LPS origin.

    ``extent_mm``, ``spacing_mm`` and the columns of ``direction`` are in the order i, j, k.
    """
    spacing_kji = np.broadcast_to(np.asarray(spacing_mm, float), 3)[::-1]
    shape = tuple(np.ceil(np.broadcast_to(extent_mm, 3)[::-1] / spacing_kji).astype(int).tolist())
    steps_lps = np.asarray(direction, float)[:, ::-1] * spacing_kji
    grid = Grid(shape, -steps_lps @ np.subtract(shape, 1) / 2, steps_lps)
    # A voxel is the mean of several samples along an axis where it is long.
    splits = np.maximum(np.round(spacing_kji / _SAMPLE_MM / 1.2), 1).astype(int)
    indices = [_single((np.arange(n * split) + 0.5) / split - 0.5) for n, split in zip(shape, splits, strict=True)]
    k, j, i = (axis[..., None] * _single(step) for axis, step in zip(np.ix_(*indices), steps_lps.T, strict=True))
    points = _single(grid.origin_lps) + k + j + i
    values = np.full(points.shape[:3], _LUNG_HU, np.float32)
    edge_mm = _BLUR_MM / 3  # a slightly soft edge keeps the volume exact between samples
    for part in parts:
        values += special.ndtr(-part.distance_mm(points) / edge_mm).astype(np.float32) * (part.hu - values)
    values = ndimage.gaussian_filter(values, _BLUR_MM * splits / spacing_kji, mode="nearest")
    values = values.reshape(np.column_stack([shape, splits]).ravel()).mean(axis=(1, 3, 5))
    values += np.random.default_rng(seed).normal(0, noise_hu, shape)
    return Volume(values.round().astype(np.int16), grid).to_image()


def wall_attached_nodule() -> Phantom:
    """A 12 mm nodule sunk 2 mm into the chest wall, with a rib behind it and a vessel running into it."""
    radius_mm = 6.0
    sunk_mm = 2.0
    parts = [
        tube((0, 0, 0), (-1, 0.5, 0.15), 1.0),
        tube((-14, -12, 0), (0.2, 0.3, 1), 1.4),
        ball((0, 0, 0), radius_mm),
        wall((radius_mm - sunk_mm, 0, 0), (1, 0, 0)),
        tube((12, 0, 0), (0, 1, 0.3), 5.0, _BONE_HU),
    ]
    cap_mm3 = np.pi * sunk_mm**2 * (radius_mm - sunk_mm / 3)
    return Phantom(
        chest_ct(parts, extent_mm=(56, 56, 44)), ((-1.0, 1.0, 0.5),), (4 / 3 * np.pi * radius_mm**3 - cap_mm3,)
    )


def two_nodules() -> Phantom:
    """A 10 mm solid nodule and a 14 mm ground-glass one, beside a wall and a vessel."""
    centers_lps = ((-14.0, -8.0, 0.0), (8.0, 10.0, 0.0))
    radii_mm = (5.0, 7.0)
    parts = [
        tube((4, -16, 0), (0.3, 0.1, 1), 1.5),
        ball(centers_lps[0], radii_mm[0]),
        ball(centers_lps[1], radii_mm[1], hu=-550),
        wall((24, 0, 0), (1, 0, 0)),
    ]
    volumes_mm3 = tuple(4 / 3 * np.pi * radius**3 for radius in radii_mm)
    return Phantom(chest_ct(parts, extent_mm=(64, 56, 36)), centers_lps, volumes_mm3)
