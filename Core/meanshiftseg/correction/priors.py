"""The paper's priors, applied to an outline.

Each point adds an attracting or a repelling Gaussian to a field that is positive inside the outline. It is just strong
enough to put that point clearly on its side, so it changes nothing far away.
"""

from collections.abc import Mapping

import numpy as np

from meanshiftseg.geometry.arrays import Box, Floats

_WIDTH_IN_RADII = {True: 0.78, False: 0.44}
"""Of an include point's prior, and an exclude point's."""
_WIDTH_PER_DISTANCE = 1.3
"""A point far from the outline stands for a larger mistake."""
_WIDTH_PER_GAP = 0.7
"""Of the distance to the nearest point of the other kind, so that the two do not fight."""
_WIDTH_BY_AXIS = np.array([0.68, 1, 1])
"""A person looks at one slice, so a point says less about the others."""
_REACH_IN_WIDTHS = 2.5
_LIKENESS_FILL = 1.5
_MARGIN = 0.04
_MARGIN_PER_DEPTH = 0.5
_SWEEPS = 30

Voxel = tuple[int, ...]


def add_priors(
    field: Floats, fill: Floats, depth: Floats, spacing: Floats, radius: float, is_inside: Mapping[Voxel, bool]
) -> None:
    """Add to ``field`` the weakest priors that put each point on its side."""
    points = sorted(is_inside)
    at = tuple(np.transpose(points))
    signs = np.array([1.0 if is_inside[point] else -1.0 for point in points])
    offsets = (np.array(points)[:, None] - points) * spacing
    gaps = np.where(signs[:, None] == signs, np.inf, np.sqrt(np.vecdot(offsets, offsets))).min(axis=1)
    is_wrong = signs * field[at] <= 0
    widths = radius * np.array([_WIDTH_IN_RADII[is_inside[point]] for point in points])
    widths = np.maximum(widths, _WIDTH_PER_DISTANCE * np.abs(depth[at]) * is_wrong)
    widths_kji = np.minimum(widths, _WIDTH_PER_GAP * gaps)[:, None] * _WIDTH_BY_AXIS
    effects = np.outer(signs, signs) * _prior(
        np.square(offsets / widths_kji).sum(axis=-1), fill[at][:, None] - fill[at]
    )
    shortfalls = np.where(is_wrong, _MARGIN + (1 + _MARGIN_PER_DEPTH) * np.abs(field[at]), 1e-3 - np.abs(field[at]))
    for point, weight, width_kji in zip(points, signs * _weights(effects, shortfalls), widths_kji, strict=True):
        if weight:
            box = box_around(point, _REACH_IN_WIDTHS * width_kji / spacing, field.shape)
            squares = squared_distances(box, point, spacing / width_kji)
            field[box] += np.float32(weight) * _prior(squares, fill[box] - fill[point])


def box_around(point: Voxel, reach_kji: Floats, shape: tuple[int, ...]) -> Box:
    """The voxels of an array that lie within reach along each axis."""
    parts = zip(point, reach_kji.astype(int).tolist(), shape, strict=True)
    return tuple(slice(max(index - reach, 0), min(index + reach + 1, length)) for index, reach, length in parts)


def squared_distances(box: Box, point: Voxel, steps: Floats) -> Floats:
    along_k, along_j, along_i = (
        np.square(np.arange(part.start - index, part.stop - index) * step, dtype=np.float32)
        for part, index, step in zip(box, point, steps, strict=True)
    )
    return along_k[:, None, None] + along_j[:, None] + along_i


def _prior(squares: Floats, fill_differences: Floats) -> Floats:
    """A Gaussian that is 1 at its point and ends at its reach, times each voxel's likeness to the point."""
    return np.exp(-0.5 * (squares + np.square(fill_differences / _LIKENESS_FILL))) * (squares < _REACH_IN_WIDTHS**2)


def _weights(effects: Floats, shortfalls: Floats) -> Floats:
    """The least that make up each point's shortfall. ``effects[n, m]`` is what prior m does for point n."""
    weights = np.zeros(len(shortfalls))
    for _sweep in range(_SWEEPS):
        before = weights.tolist()
        for n in range(len(weights)):
            weights[n] = max(weights[n] + shortfalls[n] - effects[n] @ weights, 0)
        if weights.tolist() == before:
            break
    return weights
