"""Diameters of a shape, finer than a voxel. A shape is where an array is positive; a segment is two end points."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.grid import Grid

_ANGLES = np.linspace(0, np.pi, 36, endpoint=False)
_PLANE_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)


def _hemisphere(count: int) -> Floats:
    heights = (np.arange(count) + 0.5) / count
    turns = np.arange(count) * np.pi * (3 - np.sqrt(5))
    widths = np.sqrt(1 - heights**2)
    return np.column_stack([widths * np.cos(turns), widths * np.sin(turns), heights]).astype(np.float32)


_SPACE_DIRECTIONS = _hemisphere(96)


def boundary_points(shape: Floats) -> list[Floats]:
    """For each axis, the indices (k, j, i) where the shape's surface crosses between neighbours along it."""
    padded = np.full(np.add(shape.shape, 2), -0.5, np.float32)
    padded[1:-1, 1:-1, 1:-1] = shape
    flat = padded.ravel()
    inside = padded.ravel() > 0
    crossings = []
    for axis, stride in enumerate(np.array(padded.strides) // padded.itemsize):
        before = np.flatnonzero(inside[:-stride] != inside[stride:])
        points = np.column_stack(np.unravel_index(before, padded.shape)) - 1.0
        points[:, axis] += flat[before] / (flat[before] - flat[before + stride])
        crossings.append(points)
    return crossings


def length(segment: Floats) -> float:
    return math.dist(*segment.tolist())


def longest_segment(points: Floats, directions: Floats = _SPACE_DIRECTIONS) -> Floats:
    """The farthest pair among the points that are outermost along some direction."""
    heights = directions @ (points - points[0]).T.astype(np.float32)
    outermost = points[sorted({*heights.argmax(axis=1).tolist(), *heights.argmin(axis=1).tolist()})]
    offsets = outermost - outermost[0]
    squares = np.vecdot(offsets, offsets)
    pair = divmod(int((squares[:, None] + squares - 2 * offsets @ offsets.T).argmax()), len(squares))
    return outermost[list(pair)]


def planar_axes(crossings: list[Floats], grid: Grid, normal: int = 0) -> tuple[Floats, Floats]:
    """In LPS: the longest segment in any slice across axis ``normal``, and the longest perpendicular to it there."""
    in_plane = [axis for axis in range(3) if axis != normal]
    points_kji = np.concatenate([crossings[axis] for axis in in_plane])
    points_kji = points_kji[points_kji[:, normal].argsort(kind="stable")]
    basis_lps, to_plane = _plane_frame(*grid.steps_lps.T[in_plane])
    points = points_kji[:, in_plane] @ to_plane.T
    slices, starts = np.unique(points_kji[:, normal], return_index=True)
    heights = _PLANE_DIRECTIONS @ points.T
    widths = np.maximum.reduceat(heights, starts, axis=1) - np.minimum.reduceat(heights, starts, axis=1)
    widest = slices[widths.max(axis=0).argmax()]
    outline = points[points_kji[:, normal] == widest]
    long_axis = longest_segment(outline, _PLANE_DIRECTIONS)
    origin_lps = grid.origin_lps + widest * grid.steps_lps[:, normal]
    return origin_lps + long_axis @ basis_lps.T, origin_lps + _widest_across(outline, long_axis) @ basis_lps.T


def _plane_frame(first_lps: Floats, second_lps: Floats) -> tuple[Floats, Floats]:
    """Perpendicular unit vectors in the plane of two steps, and the steps in their frame; all as columns."""
    along = first_lps / math.hypot(*first_lps)
    across = second_lps - along * (along @ second_lps)
    basis = np.array([along, across / math.hypot(*across)])
    return basis.T, basis @ np.array([first_lps, second_lps]).T


def _widest_across(outline: Floats, axis: Floats) -> Floats:
    along = (axis[1] - axis[0]) / max(length(axis), 1e-12)
    frame = np.array([along, (-along[1], along[0])])
    stations, heights = frame @ (outline[(outline @ along).argsort()] - axis[0]).T
    sides = [np.interp(stations, stations[side], heights[side]) for side in (heights <= 1e-9, heights >= -1e-9)]
    widest = (sides[1] - sides[0]).argmax()
    return axis[0] + np.array([(stations[widest], side[widest]) for side in sides]) @ frame
