"""A mask with a person's points and looseness honoured.

The mask becomes a field that is positive inside it, and whose size says how hard a voxel is to move across the outline.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meanshiftseg.correction.priors import Voxel, add_priors, box_around, squared_distances
from meanshiftseg.geometry.arrays import Array, Bools, Floats, Point
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.morphology import dilated, widened
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.statistics import quantile
from meanshiftseg.model.click import Click
from meanshiftseg.numerics.distances import signed_depths
from meanshiftseg.numerics.filters import blurred_in_planes
from meanshiftseg.numerics.pieces import BY_FACES, labelled

_FILL_WEIGHT = 0.3
_FILL_BLUR_VOXELS = 0.75
_MIN_LOBE_VOXELS = 3
_LOBE_REACH = 1.6
_LOOSEST_RADII = 0.3


def corrected(image: Volume, region: Volume, click: Click) -> Volume:
    """The region with the click's points and looseness honoured. It is one piece, and is never empty.

    ``region`` is a mask on a crop of the image's lattice. An empty one grows from the seed and the include points.
    """
    is_empty = not region.voxels.any()
    spacing = image.grid.spacing_kji
    radius = _radius(region, click, image.grid)
    crop = _crop_around(image, region, [click.seed, *click.include, *click.exclude], radius)
    mask = region.on(crop.grid).voxels != 0
    seed, *points = (tuple(each) for each in _voxels_of(crop, [click.seed, *click.include, *click.exclude]).tolist())
    wanted = dict(zip(points, [True] * len(click.include) + [False] * len(click.exclude), strict=True))
    if is_empty:
        for point in (seed, *(each for each in wanted if wanted[each])):
            mask[point] = True
        mask |= _depth(mask, spacing) >= -radius / 2
    fill = _fill(crop.voxels, mask)
    if click.looseness:
        mask = _shifted(mask, fill, click.looseness * _loosest_shift(radius, spacing), spacing)
    mask |= _lobes(mask, fill, [each for each in wanted if wanted[each] and not mask[each]], spacing)
    depth = _depth(mask, spacing)
    field = depth / radius + _FILL_WEIGHT * (fill - ~mask)
    anchor = seed if mask[seed] else _deepest(depth, [each for each in wanted if not wanted[each]])
    add_priors(field, fill, depth, spacing, radius, {anchor: True} | wanted)
    # An exclude point beside a click on the rim may leave the click an island, and its body must not be dropped.
    body = _body_around(anchor, np.where(field > 0, depth, -np.inf), spacing)
    kept = [body, anchor, *(each for each in wanted if wanted[each])]
    return replace(crop.with_voxels(_one_piece(field, kept, wanted, spacing)).trimmed(), unit=region.unit)


def _radius(region: Volume, click: Click, image: Grid) -> float:
    spacing = image.spacing_kji
    if size := np.count_nonzero(region.voxels) * region.grid.voxel_volume:
        return float(np.sqrt(size / spacing[0] / np.pi) if image.is_plane else np.cbrt(3 / (4 * np.pi) * size))
    distances = [np.linalg.norm(np.subtract(point, click.seed)) for point in click.include]
    return float(max(*distances, 3 * spacing.min(), spacing.max()))


def _crop_around(image: Volume, region: Volume, points_lps: Sequence[Point], radius: float) -> Volume:
    """All that a correction can reach."""
    own = image.grid.box_of(region.grid)
    corners_kji = np.array([[part.start for part in own], [part.stop - 1 for part in own]])
    points_kji = image.grid.to_kji(np.array(points_lps))
    beyond = np.linalg.norm((points_kji - points_kji.clip(*corners_kji)) * image.grid.spacing_kji, axis=1)
    reach_kji = (radius + beyond[:, None]) / image.grid.spacing_kji
    margin_kji = _loosest_shift(radius, image.grid.spacing_kji) / image.grid.spacing_kji + 2
    low = np.minimum((points_kji - reach_kji).min(axis=0), corners_kji[0] - margin_kji)
    high = np.maximum((points_kji + reach_kji).max(axis=0), corners_kji[1] + margin_kji)
    ranges = zip(low.round().astype(int).tolist(), high.round().astype(int).tolist(), image.grid.shape, strict=True)
    return image.crop(tuple(slice(max(start, 0), min(stop + 1, length)) for start, stop, length in ranges))


def _voxels_of(crop: Volume, points_lps: Sequence[Point]) -> Array:
    return np.floor(crop.grid.to_kji(np.array(points_lps)) + 0.5).astype(int).clip(0, np.subtract(crop.grid.shape, 1))


def _fill(voxels: Array, mask: Bools) -> Floats:
    """Each voxel's intensity, from 0 for the object's surroundings to 1 for the object."""
    values = voxels.astype(np.float32, order="C")
    is_known = np.isfinite(values)
    own = values[mask & is_known]
    rim = values[widened(mask, (2, 2, 2)) & ~mask & is_known]
    if not rim.size or not own.size:
        return mask.astype(np.float32)
    inside = quantile(own, 0.5)
    # A wall may take up half of the rim, so its level is read from the side that is away from the object's.
    outside = quantile(rim, 0.25 if inside >= rim.mean() else 0.75)
    values[~is_known] = outside
    fill = ((values - outside) / (inside - outside or 1)).clip(0, 1)
    return blurred_in_planes(fill, _FILL_BLUR_VOXELS, _FILL_BLUR_VOXELS)


def _loosest_shift(radius: float, spacing: Floats) -> float:
    return float(max(_LOOSEST_RADII * radius, 2 * spacing.min()))


def _shifted(mask: Bools, fill: Floats, shift: float, spacing: Floats) -> Bools:
    """The mask with its outline moved out by ``shift``. Within a layer of voxels, the fuller ones come first."""
    depth = _depth(mask, spacing)
    inside = depth + (fill - 0.5 - np.sign(depth)) * spacing.min() + shift > 0
    return mask | inside if shift > 0 else (mask & inside) | (depth == depth.max())


def _lobes(mask: Bools, fill: Floats, points: Sequence[Voxel], spacing: Floats) -> Bools:
    """The tissue around include points that lie deep in it. A prior alone would fade before a lobe's far side."""
    lobes = np.zeros_like(mask)
    is_tissue = (fill > 0.5) & ~mask
    for point in filter(is_tissue.__getitem__, points):
        distance = np.sqrt(squared_distances(tuple(slice(0, n) for n in mask.shape), point, spacing))
        thickness = distance[~is_tissue].min()
        if thickness > _MIN_LOBE_VOXELS * spacing.min():
            lobes |= is_tissue & (distance <= _LOBE_REACH * thickness)
    return lobes


def _depth(mask: Bools, spacing: Floats) -> Floats:
    return signed_depths(mask, spacing, is_plane=len(mask) == 1)


def _deepest(depth: Floats, excluded: Sequence[Voxel]) -> Voxel:
    depth = depth.copy()
    for point in excluded:
        depth[point] = -np.inf
    return tuple(int(each) for each in np.unravel_index(depth.argmax(), depth.shape))


def _body_around(point: Voxel, depth: Floats, spacing: Floats) -> Voxel:
    """The centre of the largest ball in the mask that reaches the point."""
    box = box_around(point, (max(depth.max(), 0) + spacing.max()) / spacing, depth.shape)
    reaches = np.sqrt(squared_distances(box, point, spacing)) <= depth[box] + float(spacing.max())
    if not reaches.any():
        return point
    in_box = _deepest(np.where(reaches, depth[box], -np.inf), [])
    return tuple(part.start + index for part, index in zip(box, in_box, strict=True))


def _one_piece(field: Floats, kept: Sequence[Voxel], wanted: dict[Voxel, bool], spacing: Floats) -> Bools:
    """The piece that holds the first kept voxel. Each further one is joined to it by the shortest line."""
    mask = field > 0
    for point, is_in in (dict.fromkeys(kept, True) | wanted).items():
        mask[point] = is_in
    labels = labelled(mask, BY_FACES)[0]
    whole = labels == labels[kept[0]]
    for point in sorted(kept[1:]):
        if not whole[point]:
            members = np.argwhere(whole)
            nearest = members[np.linalg.norm((members - point) * spacing, axis=1).argmin()]
            line = np.zeros_like(whole)
            line[tuple(np.linspace(nearest, point, 2 * np.abs(nearest - point).max() + 1).round().astype(int).T)] = True
            whole |= dilated(line) | (labels == labels[point])
    for point, is_in in wanted.items():
        whole[point] = is_in
    return whole
