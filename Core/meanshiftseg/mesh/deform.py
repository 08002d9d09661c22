"""Active surfaces: a mesh comes to rest between an external force field and its own elasticity and rigidity.

Each vertex slides along a straight track through its starting point. The internal forces act on the displacement, so
they smooth the surface without shrinking it. Positions are indices of the field's array, called cells.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Bools, Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.mesh import kernels
from meanshiftseg.mesh.ellipsoids import ellipsoid_mesh
from meanshiftseg.mesh.filling import voxels_inside
from meanshiftseg.mesh.triangles import Mesh, prism, unit_circle
from meanshiftseg.mesh.voxels import contour
from meanshiftseg.numerics.interpolation import interpolate
from meanshiftseg.runtime.threads import out_of_turn

_RING_VERTICES = 48  # as far apart as those of the surface
_HALF_TRACK = 10  # stations on each side of a vertex
_RADIAL_REACH = 0.3
"""How far a vertex may leave the ellipsoid, as a share of its distance from the centre."""
_FREE_REACH_CELLS = 2.0
_COLUMN_CELLS = 5
_FREE_ROUNDS = 10
_FREE_REST = 0.0085
"""A free surface is at rest once a round moves it by less than this share of its radius."""
_ELASTICITY = 0.05
_RIGIDITY = 0.8
_FRICTION = 0.1
"""Shorter vectors do not move a free surface, which would otherwise creep towards far edges where it has none."""
_FORCE = 0.1
"""Cells moved per step by a vector of length one, at a smoothness of one half."""
_REST_STATIONS = 0.02
_MAX_STEPS = 2000


@dataclass(frozen=True, eq=False)
class Rest:
    """Where a surface stopped; ``mesh`` is None if it vanished. Strained vertices are at the end of their track."""

    mesh: Mesh | None
    converged: bool
    strained_share: float = 0.0


def sample(values: Floats, points: Floats) -> Floats:
    """Trilinear samples of a float32 array, for points along the last axis; NaN outside it."""
    samples = np.empty(points.shape[:-1], np.float32)
    columns = np.ascontiguousarray(points.reshape(-1, 3).T, np.float32)
    interpolate(np.require(values, np.float32, ["C", "W"]), columns, samples.ravel(), is_extended=False)
    return samples


def deform_radially(start: Ellipsoid, field: Floats, smoothness: float) -> Rest:
    """Deform an ellipsoid. The tracks are rays from its centre, so the surface cannot cross itself.

    In a single plane it is a ring, which comes back as a prism one cell high.
    """
    is_plane = field.shape[1] == 1
    mesh = unit_circle(_RING_VERTICES).mapped(start.stretch, start.center) if is_plane else ellipsoid_mesh(start)
    rest = _slide(mesh, _RADIAL_REACH * (mesh.vertices - start.center), field, smoothness)
    return replace(rest, mesh=prism(rest.mesh.vertices, start.center)) if is_plane and rest.mesh else rest


def deform_freely(occupancy: Floats, field: Floats, smoothness: float) -> Rest:
    """Deform any shape, given as the share of each cell that it fills.

    The tracks are short and follow the normals. After each slide the mesh is rebuilt from the space that it
    encloses, which samples it evenly again and removes any fold.
    """
    field = field * np.clip(1 - _FRICTION / (np.linalg.norm(field, axis=0) + 1e-9), 0, 1)
    for _ in range(_FREE_ROUNDS):
        mesh = _contour_to_slide(ndimage.gaussian_filter(occupancy, 2 * smoothness))
        moved = mesh and _slide(mesh, _FREE_REACH_CELLS * mesh.normals, field, smoothness).mesh
        if moved is None:
            return Rest(None, converged=True)
        before = occupancy
        occupancy = _occupancy(moved, occupancy.shape)
        if np.abs(occupancy - before).sum() < _FREE_REST * (3 if len(occupancy) > 1 else 2) * occupancy.sum():
            return Rest(contour(occupancy), converged=True)
    return Rest(contour(occupancy), converged=False)


def main_body(inside: Bools, weights: Floats | Bools) -> Bools:
    """The connected part with the most weight, and its cavities."""
    parts, _ = ndimage.label(inside)
    return ndimage.binary_fill_holes(
        inside & (parts == np.bincount(parts.ravel(), (weights * inside).ravel()).argmax())
    )


def _contour_to_slide(occupancy: Floats) -> Mesh | None:
    """A single plane gives a column, or its two faces would hold its rim back."""
    if len(occupancy) > 1:
        return contour(occupancy)
    column = contour(occupancy.repeat(2 * _COLUMN_CELLS + 1, axis=0))
    return column and column.mapped(np.eye(3), (-_COLUMN_CELLS, 0, 0))


def _slide(mesh: Mesh, tracks: Floats, field: Floats, smoothness: float) -> Rest:
    """The mesh at rest on tracks that run from vertex − track to vertex + track."""
    samples = kernels.sample_tracks(
        field, np.ascontiguousarray(mesh.vertices), np.ascontiguousarray(tracks), _HALF_TRACK
    )
    lengths = np.linalg.norm(tracks, axis=1)
    directions = (tracks.T / np.maximum(lengths, 1e-9)).astype(np.float32)
    along = (samples.reshape(3, len(tracks), -1) * directions[..., None]).sum(axis=0).astype(float)
    softness = 10 ** float(np.interp(smoothness, (0, 0.5, 1), (0.8, 0, -1.8)))
    gain = _FORCE * _HALF_TRACK / lengths.mean()
    # Only the ratio of the forces matters at rest; neither may exceed what an explicit step can bear.
    stiffness = min(1 / softness, 1.0)
    links = mesh.adjacency
    positions = np.full(len(tracks), float(_HALF_TRACK))
    with out_of_turn():
        converged = kernels.slide(
            along * (gain * softness * stiffness),
            links.indptr,
            links.indices,
            positions,
            _ELASTICITY * stiffness,
            _RIGIDITY * stiffness,
            _REST_STATIONS * min(softness, 1.0),
            _MAX_STEPS,
        )
    travel = positions / _HALF_TRACK - 1
    return Rest(mesh.with_vertices(mesh.vertices + travel[:, None] * tracks), converged, (np.abs(travel) == 1).mean())


def _occupancy(mesh: Mesh, shape: tuple[int, ...]) -> Floats:
    """The share of each cell that lies inside the largest body that the mesh encloses."""
    splits = np.array([1 if shape[0] == 1 else 3, 3, 3])
    fine = Grid(tuple((splits * shape).tolist()), (1 / splits - 1) / 2, np.diag(1 / splits))
    occupancy = voxels_inside(mesh, fine).on(fine).voxels.astype(np.float32)
    for axis in np.flatnonzero(splits > 1).tolist():
        occupancy = ndimage.uniform_filter1d(occupancy, 5, axis).take(range(1, fine.shape[axis], 3), axis)
    inside = occupancy > 0.5
    body = main_body(inside, inside)
    return np.where(body == inside, occupancy, body)
