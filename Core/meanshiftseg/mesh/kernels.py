"""The loops that move surfaces through a sampled image. Positions are array indices (k, j, i)."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.numerics.interpolation import interpolate
from meanshiftseg.numerics.matrices import principal_axes
from meanshiftseg.runtime.jit import exact_kernel

_WINDOW_SAMPLES = 8
_WINDOW_REACH = 1.8  # in window widths
_MOMENTUM = 0.8
_USUAL_NEIGHBOURS = 6
_ZERO = np.float32(0)


@exact_kernel
def axes_and_radii(frames: Floats) -> tuple[Floats, Floats]:
    """Of the ellipsoids that the frames make of the unit sphere: axes as rows, and radii from the longest."""
    axes, radii = np.empty(frames.shape), np.empty(frames.shape[:2])
    matrix = np.empty((3, 3))
    for n, frame in enumerate(frames):
        for a in range(3):
            for b in range(3):
                matrix[a, b] = frame[a, 0] * frame[b, 0] + frame[a, 1] * frame[b, 1] + frame[a, 2] * frame[b, 2]
        own_axes, own_radii = principal_axes(matrix)
        for a in range(3):
            radii[n, a] = own_radii[a]
            for b in range(3):
                axes[n, a, b] = own_axes[a, b]
    return axes, radii


@exact_kernel
def _place_on_rays(
    spacing: Floats, center: Floats, frame: Floats, directions: Floats, sizes: Floats, points: Floats
) -> None:
    """Fill ``points`` with the indices of the rays' tips, on each scaled copy of an ellipsoid in turn."""
    count = directions.shape[1]
    x, y, z = directions[0], directions[1], directions[2]
    for a in range(3):
        middle = np.float32(center[a] / spacing[a])
        for shell in range(len(sizes)):
            scale = sizes[shell] / spacing[a]
            u, v, w = np.float32(frame[a, 0] * scale), np.float32(frame[a, 1] * scale), np.float32(frame[a, 2] * scale)
            row = points[a, shell * count :]
            for n in range(count):
                row[n] = middle + u * x[n] + v * y[n] + w * z[n]


@exact_kernel
def sample_shells(
    values: Floats, spacing: Floats, centers: Floats, frames: Floats, directions: Floats, sizes: Floats
) -> Floats:
    """The values on scaled copies of the ellipsoids ``center + frame · direction``, as (ellipsoid, size × ray)."""
    points = np.empty((3, len(sizes) * directions.shape[1]), np.float32)
    samples = np.empty((len(centers), points.shape[1]), np.float32)
    for n in range(len(centers)):
        _place_on_rays(spacing, centers[n], frames[n], directions, sizes, points)
        interpolate(values, points, samples[n], is_extended=False)
    return samples


@exact_kernel
def _find_edges(samples: Floats, width: float, falls: Floats, shifts: Floats) -> None:
    """How far the values fall near the tip of each ray, and where they do, in ray lengths beyond the tip."""
    count = len(falls)
    masses = np.empty(count, np.float32)
    for n in range(count):
        falls[n] = shifts[n] = _ZERO
        masses[n] = 1e-30
    for station in range(_WINDOW_SAMPLES):
        offset = _WINDOW_REACH * ((2 * station + 1) / _WINDOW_SAMPLES - 1)
        bell, beyond = np.float32(math.exp(-offset * offset / 2)), np.float32(offset * width)
        inner, outer = samples[station * count :], samples[(station + 1) * count :]
        for n in range(count):
            fall = inner[n] - outer[n] if inner[n] > outer[n] else _ZERO
            falls[n] += bell * fall
            masses[n] += bell * fall * fall
            shifts[n] += bell * fall * fall * beyond
    for n in range(count):
        shifts[n] /= masses[n]


@exact_kernel
def _follow(center: Floats, frame: Floats, directions: Floats, shifts: Floats, dimensions: int) -> None:
    """Move an ellipsoid by the part of the rays' shifts that it can follow: spherical harmonics of degree 0 to 2."""
    change = np.zeros((3, 4))
    for a in range(3 - dimensions, 3):
        total, first, with_k, with_j, with_i = _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
        for n in range(len(shifts)):
            moment = shifts[n] * directions[a, n]
            total += shifts[n]
            first += moment
            with_k += moment * directions[0, n]
            with_j += moment * directions[1, n]
            with_i += moment * directions[2, n]
        change[a, 3] = dimensions * first / len(shifts)
        for b, second in enumerate((with_k, with_j, with_i)):
            change[a, b] = dimensions * ((dimensions + 2) * second - (a == b) * total) / (2 * len(shifts))
    for a in range(3):
        x, y, z = frame[a, 0], frame[a, 1], frame[a, 2]
        center[a] += x * change[0, 3] + y * change[1, 3] + z * change[2, 3]
        for b in range(3):
            frame[a, b] += x * change[0, b] + y * change[1, b] + z * change[2, b]


@exact_kernel
def fit_ellipsoids(
    values: Floats,
    spacing: Floats,
    centers: Floats,
    frames: Floats,
    directions: Floats,
    widths: Floats,
    roundness: float,
    anchoring: float,
) -> None:
    """Move each ellipsoid ``center + frame · direction``, in place, to where the values fall outwards.

    Each step is a mean shift along every ray, in a window of the next of ``widths``. The columns of ``directions``
    must cover the sphere evenly, or the circle for a single plane.
    """
    count = directions.shape[1]
    points = np.empty((3, (_WINDOW_SAMPLES + 1) * count), np.float32)
    samples = np.empty(points.shape[1], np.float32)
    sizes = np.empty(_WINDOW_SAMPLES + 1)
    per_ray = np.empty((4, count), np.float32)
    falls, shifts, lengths, first_lengths = per_ray[0], per_ray[1], per_ray[2], per_ray[3]
    for which in range(len(centers)):
        for step, width in enumerate(widths):
            for station in range(len(sizes)):
                sizes[station] = 1 + width * _WINDOW_REACH * (2 * station / _WINDOW_SAMPLES - 1)
            _place_on_rays(spacing, centers[which], frames[which], directions, sizes, points)
            interpolate(values, points, samples, is_extended=False)
            _find_edges(samples, width, falls, shifts)
            for n in range(count):
                k = (points[0, n + count] - points[0, n]) * spacing[0]
                j = (points[1, n + count] - points[1, n]) * spacing[1]
                i = (points[2, n + count] - points[2, n]) * spacing[2]
                lengths[n] = math.sqrt(k * k + j * j + i * i)  # of a step along the ray, which is in proportion
                first_lengths[n] = first_lengths[n] if step else lengths[n] / width
            fall_sum, length_sum = 1e-30, 0.0
            for n in range(count):
                fall_sum += falls[n]
                length_sum += lengths[n]
            for n in range(count):
                trust = 3 * falls[n] / (falls[n] + 2 * fall_sum / count)  # 1 for an average edge, and at most 3
                to_round = roundness * max(1 - trust, 0.0) * min(1 - lengths[n] * (count / length_sum), 0.0)
                to_start = anchoring * (1 - lengths[n] / (width * first_lengths[n]))
                shifts[n] = trust * shifts[n] + width * (to_round + to_start)
            _follow(centers[which], frames[which], directions, shifts, 3 if len(values) > 1 else 2)


@exact_kernel
def sample_tracks(field: Floats, vertices: Floats, tracks: Floats, half_count: int) -> Floats:
    """The field at stations from vertex − track to vertex + track, as (component, vertex × station); 0 outside it."""
    count = 2 * half_count + 1
    points = np.empty((3, len(vertices) * count), np.float32)
    for a in range(3):
        for n in range(len(vertices)):
            for station in range(count):
                points[a, n * count + station] = vertices[n, a] + tracks[n, a] * (station / half_count - 1)
    samples = np.empty(points.shape, np.float32)
    for a in range(3):
        interpolate(field[a], points, samples[a], is_extended=False)
        for n in range(samples.shape[1]):
            samples[a, n] = samples[a, n] if samples[a, n] == samples[a, n] else _ZERO
    return samples


@exact_kernel
def _umbrella(values: Floats, first_neighbour: Array, neighbours: Array, out: Floats) -> None:
    """The mean over each vertex's neighbours, less its own value."""
    for n in range(len(values)):
        first, stop = np.uint64(first_neighbour[n]), np.uint64(first_neighbour[n + 1])
        total = 0.0
        if stop - first == _USUAL_NEIGHBOURS:  # a loop of known length is unrolled
            for at in range(_USUAL_NEIGHBOURS):
                total += values[np.uint32(neighbours[first + np.uint64(at)])]
            out[n] = total * (1 / _USUAL_NEIGHBOURS) - values[n]
        else:
            for at in range(first, stop):
                total += values[np.uint32(neighbours[np.uint64(at)])]
            out[n] = total / (stop - first) - values[n]


@exact_kernel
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
            station = np.uint32(min(int(positions[n]), stations - 2))
            beyond = positions[n] - station
            force = forces[n, station] * (1 - beyond) + forces[n, station + np.uint32(1)] * beyond
            push = _MOMENTUM * velocity[n] + force + elasticity * bend[n] - rigidity * bend_change[n]
            moved = min(max(positions[n] + push, 0.0), stations - 1.0)
            velocity[n] = moved - positions[n]
            positions[n] = moved
            fastest = max(fastest, abs(velocity[n]))
        if fastest < tolerance:
            return True
    return False


@exact_kernel
def mark_crossings(vertices: Floats, triangles: Array, crossings: Array) -> None:
    """Add 1 at the first voxel after each row enters a closed mesh, and -1 after it leaves; or the other way round.

    VTK's stencil does this too, but takes ten times as long and holds the GIL.
    """
    planes, rows, columns = crossings.shape
    for corners in triangles:
        a, b, c = vertices[corners[0]], vertices[corners[1]], vertices[corners[2]]
        first_k, last_k = math.floor(min(a[0], b[0], c[0])), math.floor(max(a[0], b[0], c[0]))
        first_j, last_j = math.floor(min(a[1], b[1], c[1])), math.floor(max(a[1], b[1], c[1]))
        for k in range(max(first_k, 0), min(last_k + 1, planes)):
            for j in range(max(first_j, 0), min(last_j + 1, rows)):
                y, x = k + 1.3e-7, j + 0.7e-7  # so that no row runs exactly through an edge
                at_a = (b[0] - y) * (c[1] - x) - (c[0] - y) * (b[1] - x)
                at_b = (c[0] - y) * (a[1] - x) - (a[0] - y) * (c[1] - x)
                at_c = (a[0] - y) * (b[1] - x) - (b[0] - y) * (a[1] - x)
                if min(at_a, at_b, at_c) > 0 or max(at_a, at_b, at_c) < 0:
                    i = (at_a * a[2] + at_b * b[2] + at_c * c[2]) / (at_a + at_b + at_c)
                    crossings[k, j, min(max(math.ceil(i), 0), columns - 1)] += 1 if at_a > 0 else -1
