"""Active surfaces: a mesh comes to rest between an external force field and its own elasticity and rigidity.

Each vertex slides along a straight track through its starting point. The internal forces act on the displacement, so
they smooth the surface without shrinking it. Positions are indices of the field's array.
"""

import numpy as np
from scipy import ndimage

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.mesh import kernels
from meanshiftseg.mesh.triangles import Mesh, unit_sphere
from meanshiftseg.mesh.voxels import contour, voxels_inside

_STATIONS = 21
_RADIAL_REACH = 0.5
"""How far a vertex may leave the ellipsoid, as a share of its distance from the centre."""
_FREE_REACH = 2.0
_FREE_ROUNDS = 8
_ELASTICITY, _RIGIDITY = 0.05, 0.8
_FORCE = 0.02
_REST, _MAX_STEPS = 2e-3, 1000


def sample(values: Floats, points: Floats) -> Floats:
    """Trilinear samples of a float32 array, for points along the last axis; NaN outside it."""
    return kernels.interpolate(values, np.ascontiguousarray(points.reshape(-1, 3), float)).reshape(points.shape[:-1])


def deform_radially(start: Ellipsoid, field: Floats, smoothness: float) -> tuple[Mesh, bool]:
    """The surface at rest, and whether it converged. Its tracks are rays from one centre, so it cannot cross itself."""
    sphere = unit_sphere(3)
    mesh = sphere.mapped((start.axes.T * start.radii) @ start.axes, start.center)
    moved, converged = _slide(mesh, _RADIAL_REACH * (mesh.vertices - start.center), field, smoothness)
    return mesh.with_vertices(moved), converged


def deform_freely(start: Floats, field: Floats, smoothness: float) -> tuple[Mesh | None, bool]:
    """The surface at rest (None if it vanished) from a start of any shape, given as an occupancy from 0 to 1.

    Its tracks are short and follow the normals. After each slide it is rebuilt from the space that it encloses,
    which samples it evenly again and removes any fold.
    """
    mesh, occupancy = contour(start), start
    for _ in range(_FREE_ROUNDS):
        if mesh is None:
            break
        moved, _ = _slide(mesh, _FREE_REACH * mesh.normals, field, smoothness)
        before, occupancy = occupancy, _occupancy(mesh.with_vertices(moved), start.shape)
        mesh = contour(occupancy)
        if np.abs(occupancy - before).sum() < 0.01 * occupancy.sum():
            return mesh, True
    return mesh, False


def _slide(mesh: Mesh, tracks: Floats, field: Floats, smoothness: float) -> tuple[Floats, bool]:
    """The vertices at rest on tracks that run from vertex − track to vertex + track."""
    stations = mesh.vertices[:, None] + np.linspace(-1, 1, _STATIONS)[:, None] * tracks[:, None]
    lengths = np.linalg.norm(tracks, axis=1, keepdims=True)
    along = sum(sample(field[axis], stations) * tracks[:, axis, None] for axis in range(3)) / lengths
    stations_per_cell = (_STATIONS // 2) / lengths.mean()
    forces = np.nan_to_num(along) * _FORCE * 100 ** (0.5 - smoothness) * stations_per_cell
    positions = np.full(len(tracks), _STATIONS // 2, float)
    links = mesh.adjacency
    converged = kernels.slide(forces, links.indptr, links.indices, positions, _ELASTICITY, _RIGIDITY, _REST, _MAX_STEPS)
    return mesh.vertices + (positions[:, None] / (_STATIONS // 2) - 1) * tracks, converged


def _occupancy(mesh: Mesh, shape: tuple[int, ...]) -> Floats:
    """The share of each cell that lies inside the largest body that the mesh encloses."""
    fine = Grid(tuple(3 * length for length in shape), np.full(3, -1 / 3), np.eye(3) / 3)
    inside = voxels_inside(mesh, fine).on(fine).voxels
    occupancy = ndimage.uniform_filter(inside.astype(np.float32), 5)[1::3, 1::3, 1::3]
    bodies, _ = ndimage.label(occupancy > 0.5)
    body = ndimage.binary_fill_holes(bodies == np.argmax(np.bincount(bodies.ravel(), bodies.ravel() > 0)))
    return np.where(body == (occupancy > 0.5), occupancy, body) if bodies.any() else occupancy
