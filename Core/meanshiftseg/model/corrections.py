"""A person's corrections to an outline of either method: points that are in or out, and a tighter or looser fit.

These are the paper's priors, applied to the outline. The mask becomes a field that is positive inside it, and whose
size says how hard a voxel is to move across the outline. Each point adds an attracting or a repelling Gaussian, just
strong enough to put that point clearly on its side, so it changes nothing far away.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Array, Bools, Floats, Point
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.morphology import depths_in
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.click import Click

_WIDTH_IN_RADII = {True: 0.7, False: 0.44}
"""Of an include point's prior, and an exclude point's."""
_WIDTH_PER_DISTANCE = 1.3
"""A point far from the outline stands for a larger mistake."""
_WIDTH_PER_GAP = 0.7
"""Of the distance to the nearest point of the other kind, so that the two do not fight."""
_WIDTH_BY_AXIS = np.array([0.75, 1, 1])
"""A person looks at one slice, so a point says less about the others."""
_REACH_IN_WIDTHS = 2.5
_FILL_WEIGHT = 0.3
_LIKENESS_FILL = 0.8
_MARGIN = 0.04
_MARGIN_PER_DEPTH = 0.5
_MIN_LOBE_VOXELS = 3
_LOBE_REACH = 1.6
_LOOSEST_RADII = 0.3
_SWEEPS = 30

Voxel = tuple[int, ...]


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
        mask |= ndimage.distance_transform_edt(~mask, spacing) <= radius / 2
    fill = _fill(crop.voxels, mask)
    if click.looseness:
        mask = _shifted(mask, fill, click.looseness * _loosest_shift(radius, spacing), spacing)
    mask |= _lobes(mask, fill, [each for each in wanted if wanted[each] and not mask[each]], spacing)
    depth = _depth(mask, spacing)
    field = depth / radius + _FILL_WEIGHT * (fill - ~mask)
    anchor = seed if mask[seed] else _deepest(depth, [each for each in wanted if not wanted[each]])
    field = _with_priors(field, fill, np.abs(depth), spacing, radius, wanted, anchor)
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
    values = voxels.astype(np.float32)
    is_known = np.isfinite(values)
    rim = values[ndimage.maximum_filter(mask, 5) & ~mask & is_known]
    if not rim.size or not (mask & is_known).any():
        return mask.astype(np.float32)
    inside = np.median(values[mask & is_known])
    # A wall may take up half of the rim, so its level is read from the side that is away from the object's.
    outside = np.quantile(rim, 0.25 if inside >= rim.mean() else 0.75)
    fill = np.nan_to_num((values - outside) / (inside - outside or 1)).clip(0, 1)
    return ndimage.gaussian_filter(fill, 0.75, axes=(1, 2))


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
        distance = np.sqrt(_squared_distances(mask.shape, point, spacing))
        thickness = distance[~is_tissue].min()
        if thickness > _MIN_LOBE_VOXELS * spacing.min():
            lobes |= is_tissue & (distance <= _LOBE_REACH * thickness)
    return lobes


def _squared_distances(shape: Sequence[int], point: Voxel, steps: Floats) -> Floats:
    offsets = np.ogrid[tuple(slice(-index, length - index) for index, length in zip(point, shape, strict=True))]
    along_k, along_j, along_i = (
        np.square(each * step, dtype=np.float32) for each, step in zip(offsets, steps, strict=True)
    )
    return along_k + along_j + along_i


def _depth(mask: Bools, spacing: Floats) -> Floats:
    """The distance to the nearest voxel on the outline's other side; negative outside."""
    inside = depths_in(mask, spacing, is_plane=len(mask) == 1)
    return np.where(mask, inside, -ndimage.distance_transform_edt(~mask, spacing)).astype(np.float32)


def _deepest(depth: Floats, excluded: Sequence[Voxel]) -> Voxel:
    depth = depth.copy()
    for point in excluded:
        depth[point] = -np.inf
    return tuple(int(each) for each in np.unravel_index(depth.argmax(), depth.shape))


def _body_around(point: Voxel, depth: Floats, spacing: Floats) -> Voxel:
    """The centre of the largest ball in the mask that reaches the point."""
    reaches = np.sqrt(_squared_distances(depth.shape, point, spacing)) <= depth + spacing.max()
    return _deepest(np.where(reaches, depth, -np.inf), []) if reaches.any() else point


def _with_priors(
    field: Floats,
    fill: Floats,
    distance: Floats,
    spacing: Floats,
    radius: float,
    wanted: dict[Voxel, bool],
    anchor: Voxel,
) -> Floats:
    """The field plus the weakest priors that put each point on its side. The anchor only has to stay inside."""
    points = sorted(wanted.keys() | {anchor})
    at = tuple(np.transpose(points))
    signs = np.array([1.0 if wanted.get(point, True) else -1.0 for point in points])
    gaps = np.linalg.norm((np.array(points)[:, None] - points) * spacing, axis=-1)
    is_wrong = signs * field[at] <= 0
    widths = radius * np.array([_WIDTH_IN_RADII[sign > 0] for sign in signs.tolist()])
    widths = np.maximum(widths, _WIDTH_PER_DISTANCE * distance[at] * is_wrong)
    widths = np.minimum(widths, _WIDTH_PER_GAP * np.where(signs[:, None] == signs, np.inf, gaps).min(axis=1))
    priors = [
        sign * _prior(fill, point, spacing / (width * _WIDTH_BY_AXIS))
        for point, sign, width in zip(points, signs, widths, strict=True)
    ]
    effects = signs[:, None] * np.transpose([prior[at] for prior in priors])
    shortfalls = np.where(is_wrong, _MARGIN + (1 + _MARGIN_PER_DEPTH) * np.abs(field[at]), 1e-3 - np.abs(field[at]))
    weights = np.zeros(len(points))
    for n in list(range(len(points))) * _SWEEPS:
        weights[n] = max(weights[n] + shortfalls[n] - effects[n] @ weights, 0)
    return field + sum(np.float32(weight) * prior for weight, prior in zip(weights, priors, strict=True))


def _prior(fill: Floats, point: Voxel, widths_per_voxel: Floats) -> Floats:
    """A Gaussian that is 1 at the point and ends at its reach, times each voxel's likeness to the point."""
    squares = _squared_distances(fill.shape, point, widths_per_voxel)
    likeness = ((fill - fill[point]) / _LIKENESS_FILL) ** 2
    return np.exp(-(squares + likeness) / 2) * (squares < _REACH_IN_WIDTHS**2)


def _one_piece(field: Floats, kept: Sequence[Voxel], wanted: dict[Voxel, bool], spacing: Floats) -> Bools:
    """The piece that holds the first kept voxel. Each further one is joined to it by the shortest line."""
    mask = field > 0
    for point, is_in in (dict.fromkeys(kept, True) | wanted).items():
        mask[point] = is_in
    labels = ndimage.label(mask)[0]
    whole = labels == labels[kept[0]]
    for point in sorted(kept[1:]):
        if not whole[point]:
            members = np.argwhere(whole)
            nearest = members[np.linalg.norm((members - point) * spacing, axis=1).argmin()]
            line = np.zeros_like(whole)
            line[tuple(np.linspace(nearest, point, 2 * np.abs(nearest - point).max() + 1).round().astype(int).T)] = True
            whole |= ndimage.binary_dilation(line) | (labels == labels[point])
    for point, is_in in wanted.items():
        whole[point] = is_in
    return whole
