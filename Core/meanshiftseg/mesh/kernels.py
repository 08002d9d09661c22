"""The loops that move surfaces through a sampled image. Positions are array indices (k, j, i)."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.runtime.jit import kernel

_WINDOW_SAMPLES = 10
_WINDOW_REACH = 2.0  # in window widths
_MOMENTUM = 0.8


@kernel
def _interpolate(values: Floats, k: float, j: float, i: float) -> float:
    """Trilinear; NaN outside the array."""
    planes, rows, columns = values.shape
    if not (0 <= k < planes - 1 and 0 <= j < rows - 1 and 0 <= i < columns - 1):
        return math.nan
    plane, row, column = np.uint64(k), np.uint64(j), np.uint64(i)
    next_plane, next_row, next_column = np.uint64(k + 1), np.uint64(j + 1), np.uint64(i + 1)
    k, j, i = k - plane, j - row, i - column
    a = values[plane, row, column] * (1 - i) + values[plane, row, next_column] * i
    b = values[plane, next_row, column] * (1 - i) + values[plane, next_row, next_column] * i
    c = values[next_plane, row, column] * (1 - i) + values[next_plane, row, next_column] * i
    d = values[next_plane, next_row, column] * (1 - i) + values[next_plane, next_row, next_column] * i
    return (a * (1 - j) + b * j) * (1 - k) + (c * (1 - j) + d * j) * k


@kernel
def interpolate(values: Floats, points: Floats) -> Floats:
    """The values at rows of (k, j, i); NaN outside the array."""
    samples = np.empty(len(points))
    for n in range(len(points)):
        samples[n] = _interpolate(values, points[n, 0], points[n, 1], points[n, 2])
    return samples


@kernel
def _edge_on_ray(values: Floats, center: Floats, ray: Floats, width: float, bell: Floats) -> tuple[float, float]:
    """How far the values fall near the tip of a ray, and where they do, in ray lengths beyond the tip."""
    step = 2 * _WINDOW_REACH * width / _WINDOW_SAMPLES
    fall = 0.0
    mass = 1e-30
    moment = 0.0
    inner = math.nan
    for n in range(_WINDOW_SAMPLES + 1):
        along = 1 - _WINDOW_REACH * width + n * step
        outer = _interpolate(values, center[0] + along * ray[0], center[1] + along * ray[1], center[2] + along * ray[2])
        if inner > outer:
            weighted = (inner - outer) * bell[n]
            fall += weighted
            mass += weighted * (inner - outer)
            moment += weighted * (inner - outer) * (along - step / 2 - 1)
        inner = outer
    return fall, moment / mass


@kernel
def _follow(center: Floats, frame: Floats, directions: Floats, shifts: Floats) -> None:
    """Move an ellipsoid by the part of the rays' shifts that it can follow: spherical harmonics of degree 0 to 2."""
    change = np.zeros((3, 4))
    for n in range(len(shifts)):
        shift = shifts[n] / len(shifts)
        for a in range(3):
            change[a, 3] += 3 * shift * directions[n, a]
            change[a, a] -= 1.5 * shift
            for b in range(3):
                change[a, b] += 7.5 * shift * directions[n, a] * directions[n, b]
    for a in range(3):
        x, y, z = frame[a, 0], frame[a, 1], frame[a, 2]
        center[a] += x * change[0, 3] + y * change[1, 3] + z * change[2, 3]
        for b in range(3):
            frame[a, b] += x * change[0, b] + y * change[1, b] + z * change[2, b]


@kernel
def fit_ellipsoid(
    values: Floats,
    center: Floats,
    frame: Floats,
    directions: Floats,
    widths: Floats,
    roundness: float,
    anchoring: float,
) -> None:
    """Move the ellipsoid ``center + frame · direction``, in place, to where the values fall outwards.

    Each step is a mean shift along every ray, in a window of the next of ``widths``. ``directions`` must cover the
    sphere evenly.
    """
    count = len(directions)
    falls = np.empty(count)
    shifts = np.empty(count)
    lengths = np.empty(count)
    first_lengths = np.empty(count)
    ray = np.empty(3)
    bell = np.empty(_WINDOW_SAMPLES + 1)
    for n in range(_WINDOW_SAMPLES + 1):
        bell[n] = math.exp(-((_WINDOW_REACH * ((2 * n - 1) / _WINDOW_SAMPLES - 1)) ** 2) / 2)
    for step, width in enumerate(widths):
        mean_fall = 1e-30
        mean_length = 0.0
        for n in range(count):
            x, y, z = directions[n, 0], directions[n, 1], directions[n, 2]
            for a in range(3):
                ray[a] = frame[a, 0] * x + frame[a, 1] * y + frame[a, 2] * z
            falls[n], shifts[n] = _edge_on_ray(values, center, ray, width, bell)
            lengths[n] = math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2)
            if step == 0:
                first_lengths[n] = lengths[n]
            mean_fall += falls[n] / count
            mean_length += lengths[n] / count
        for n in range(count):
            trust = 3 * falls[n] / (falls[n] + 2 * mean_fall)  # 1 for an average edge, and at most 3
            to_round = roundness * max(1 - trust, 0.0) * min(1 - lengths[n] / mean_length, 0.0)
            to_start = anchoring * (1 - lengths[n] / first_lengths[n])
            shifts[n] = trust * shifts[n] + width * (to_round + to_start)
        _follow(center, frame, directions, shifts)


@kernel
def _umbrella(values: Floats, first_neighbour: Array, neighbours: Array, out: Floats) -> None:
    """The mean over each vertex's neighbours, less its own value."""
    for n in range(len(values)):
        total = 0.0
        for at in range(first_neighbour[n], first_neighbour[n + 1]):
            total += values[np.uint64(neighbours[np.uint64(at)])]
        out[n] = total / (first_neighbour[n + 1] - first_neighbour[n]) - values[n]


@kernel
def slide(
    forces: Floats,
    first_neighbour: Array,
    neighbours: Array,
    positions: Floats,
    elasticity: float,
    rigidity: float,
    tolerance: float,
    max_steps: int,
) -> bool:
    """Let each vertex slide along its own track, in place; returns whether they came to rest.

    ``forces[n]`` is the external force along the track of vertex n, at evenly spaced stations. ``positions`` count
    stations.
    """
    count, stations = forces.shape
    bend = np.empty(count)
    bend_change = np.empty(count)
    velocity = np.zeros(count)
    for _ in range(max_steps):
        _umbrella(positions, first_neighbour, neighbours, bend)
        _umbrella(bend, first_neighbour, neighbours, bend_change)
        fastest = 0.0
        for n in range(count):
            station = min(int(positions[n]), stations - 2)
            beyond = positions[n] - station
            force = forces[n, station] * (1 - beyond) + forces[n, station + 1] * beyond
            push = _MOMENTUM * velocity[n] + force + elasticity * bend[n] - rigidity * bend_change[n]
            moved = min(max(positions[n] + push, 0.0), stations - 1.0)
            velocity[n] = moved - positions[n]
            positions[n] = moved
            fastest = max(fastest, abs(velocity[n]))
        if fastest < tolerance:
            return True
    return False
