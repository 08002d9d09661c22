"""Convex shapes given by a radius along each of ``directions``, which has a row per axis, in a stretched frame."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.numerics.matrices import composed, determinant, inverse, principal_axes
from meanshiftseg.runtime.jit import exact_kernel

_MIN_SUPPORT = 1e-3
_OPPOSITE_COSINE = -0.5


@exact_kernel
def stretched(directions: Floats, axes: Floats, radii: Floats, rounding: float) -> tuple[Floats, Floats]:
    """The map from the unit sphere to an ellipsoid blended with its ball, and a row for each direction's image."""
    ball_radius = (radii[0] * radii[1] * radii[2]) ** (1 / 3)
    blended = np.empty(3)
    for n in range(3):
        blended[n] = radii[n] * (1 - rounding) + rounding * ball_radius
    frame = composed(axes, blended)
    spokes = np.empty((directions.shape[1], 3))
    for n in range(len(spokes)):
        for a in range(3):
            spokes[n, a] = (
                directions[0, n] * frame[0, a] + directions[1, n] * frame[1, a] + directions[2, n] * frame[2, a]
            )
    return frame, spokes


@exact_kernel
def facing_ends(directions: Floats, frame: Floats, ends: Floats, normals: Floats, min_cosine: float) -> Floats:
    """Each ray's end, or zero where it grazes the surface. ``normals`` are outside the frame, with a row per axis."""
    facing = np.empty(len(ends), np.float32)
    for n in range(len(ends)):
        along = square = 0.0
        for a in range(3):
            component = normals[0, n] * frame[0, a] + normals[1, n] * frame[1, a] + normals[2, n] * frame[2, a]
            along += component * directions[a, n]
            square += component * component
        facing[n] = ends[n] if along > min_cosine * math.sqrt(square) else 0
    return facing


@exact_kernel
def without_spikes(radii: Floats, neighbours: Array, ratio: float, quorum: int) -> Floats:
    """The non-zero radii that have a quorum of non-zero neighbours, and are within ``ratio`` of their median."""
    limits = np.empty(len(radii), np.float32)
    for n in range(len(radii)):
        limits[n] = radii[n] * ratio if radii[n] > 0 else np.inf
    kept = np.zeros(len(radii), np.float32)
    for n in range(len(radii)):
        if radii[n] > 0:
            present = shorter = 0
            for m in range(neighbours.shape[1]):
                present += limits[neighbours[n, m]] < np.float32(np.inf)
                shorter += limits[neighbours[n, m]] < radii[n]
            kept[n] = radii[n] if present >= quorum and 2 * shorter <= present else 0
    return kept


@exact_kernel
def _largest_projections(directions: Floats, lengths: Floats, least: float) -> Floats:
    """For each direction, the longest projection on it of any ray. The second half of them is opposite to the first."""
    half = len(lengths) // 2
    forward, backward = np.full(half, least, np.float32), np.full(half, -least, np.float32)
    ks, js, is_ = directions[0], directions[1], directions[2]
    for n in range(half):
        own, opposite, k, j, i = lengths[n], -lengths[n + half], ks[n], js[n], is_[n]
        for m in range(half):
            cosine = k * ks[m] + j * js[m] + i * is_[m]
            first, second = own * cosine, opposite * cosine
            forward[m] = max(forward[m], first, second)
            backward[m] = min(backward[m], first, second)
    projections = np.empty(len(lengths), np.float32)
    for m in range(half):
        projections[m], projections[m + half] = forward[m], -backward[m]
    return projections


@exact_kernel
def convex_hull(directions: Floats, radii: Floats) -> Floats:
    """The radii of the convex hull of the rays' ends and their centre. It is the polar shape of the polar shape."""
    polar = _largest_projections(directions, radii, _MIN_SUPPORT)
    for n in range(len(polar)):
        polar[n] = np.float32(1) / polar[n]
    inverse_radii = _largest_projections(directions, polar, 0.0)
    hull = np.empty(len(radii))
    for n in range(len(radii)):
        hull[n] = 1 / np.float64(inverse_radii[n])
    return hull


@exact_kernel
def moment_ellipsoid(center: Floats, spokes: Floats, radii: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, axes and radii of the ellipsoid with the shape's moments. Each ray stands for a thin cone."""
    volume = 0.0
    mean, matrix = np.zeros(3), np.zeros((3, 3))
    for n in range(len(radii)):
        cone = radii[n] * radii[n] * radii[n]
        volume += cone
        for a in range(3):
            mean[a] += 3 / 4 * cone * radii[n] * spokes[n, a]
            for b in range(3):
                matrix[a, b] += 3 / 5 * cone * radii[n] * radii[n] * spokes[n, a] * spokes[n, b]
    for a in range(3):
        for b in range(3):
            matrix[a, b] = 5 * (matrix[a, b] / volume - mean[a] * mean[b] / volume**2) + 0.01 * (a == b)
    for a in range(3):
        mean[a] = center[a] + mean[a] / volume
    axes, semi_axes = principal_axes(matrix)
    return mean, axes, semi_axes


@exact_kernel
def bhattacharyya_distance(
    center: Floats, axes: Floats, radii: Floats, other_center: Floats, other_axes: Floats, other_radii: Floats
) -> float:
    """That of the Gaussians with the moments of two filled ellipsoids."""
    offset = center - other_center
    matrix, other_matrix = composed(axes, radii * radii), composed(other_axes, other_radii * other_radii)
    mean = np.empty((3, 3))
    for a in range(3):
        for b in range(3):
            mean[a, b] = (matrix[a, b] + other_matrix[a, b]) / 2
    precision = inverse(mean)
    apart = 0.0
    for a in range(3):
        for b in range(3):
            apart += 5 / 8 * offset[a] * precision[a, b] * offset[b]
    return apart + math.log(determinant(mean) / math.sqrt(determinant(matrix) * determinant(other_matrix))) / 2


@exact_kernel
def distance_outside(directions: Floats, center: Floats, frame: Floats, radii: Floats, point: Floats) -> float:
    """How far outside the shape a point lies, along its nearest ray; negative inside."""
    to_frame = inverse(frame)
    k, j, i = point[0] - center[0] + 1e-9, point[1] - center[1] + 1e-9, point[2] - center[2] + 1e-9
    a = to_frame[0, 0] * k + to_frame[0, 1] * j + to_frame[0, 2] * i
    b = to_frame[1, 0] * k + to_frame[1, 1] * j + to_frame[1, 2] * i
    c = to_frame[2, 0] * k + to_frame[2, 1] * j + to_frame[2, 2] * i
    longest, radius = -np.inf, 0.0
    for n in range(len(radii)):
        projection = a * directions[0, n] + b * directions[1, n] + c * directions[2, n]
        if projection > longest:
            longest, radius = projection, radii[n]
    return math.sqrt(k * k + j * j + i * i) * (1 - radius / math.sqrt(a * a + b * b + c * c))


@exact_kernel
def local_mean(values: Floats, neighbours: Array) -> Floats:
    """Each ray's value averaged with those of the eight around it, which are the first of its ``neighbours``."""
    means = np.zeros(len(values))
    for n in range(len(values)):
        for m in range(9):
            means[n] += values[neighbours[n, m]] / 9
    return means


@exact_kernel
def continuation(beyond: Floats, empty: float, full: float, neighbours: Array, cosines: Floats) -> float:
    """How full the tissue is opposite to where it is fullest. Each ray counts by the emptier of two rows ``beyond``."""
    filled = np.empty(beyond.shape[1], np.float32)
    for n in range(len(filled)):
        filled[n] = min(max((min(beyond[0, n], beyond[1, n]) - empty) / (full - empty), 0), 1)
    means = local_mean(filled, neighbours)
    fullest = 0
    for n in range(len(means)):
        fullest = n if means[n] > means[fullest] else fullest
    opposite = 0.0
    for n in range(len(means)):
        opposite = max(opposite, means[n]) if cosines[fullest, n] < _OPPOSITE_COSINE else opposite
    return opposite


@exact_kernel
def unexplained_shares(radii: Floats, ends: Floats, leftover: Floats, on_edge: float) -> tuple[float, float, float]:
    """The lobes' volume over the outline's; and by area, the mean leftover and the share that lies off any edge."""
    area = volume = lobes = left = loose = 0.0
    for n in range(len(radii)):
        square, overshoot = radii[n] * radii[n], ends[n] / radii[n]
        area += square
        volume += square * radii[n]
        lobes += square * radii[n] * min(max(overshoot * overshoot * overshoot - 1, 0), 7)
        left += square * leftover[n]
        loose += square * (abs(overshoot - 1) > on_edge)
    return lobes / volume, left / area, loose / area


@exact_kernel
def neck_share(sections: Floats, empty: float, full: float) -> float:
    """The narrowest of the cross-sections, a row each, over the widest on its narrower side."""
    areas = np.full(len(sections), 1e-6)
    for n in range(len(sections)):
        for value in sections[n]:
            areas[n] += min(max((value - empty) / (full - empty), 0), 1)
    narrowest = 1.0
    for n in range(len(areas)):
        before = after = areas[n]
        for m in range(len(areas)):
            before, after = (max(before, areas[m]), after) if m < n else (before, max(after, areas[m]))
        narrowest = min(narrowest, areas[n] / min(before, after))
    return narrowest
