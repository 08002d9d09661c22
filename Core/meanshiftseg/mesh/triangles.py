"""Closed triangle meshes."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import ConvexHull
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from meanshiftseg.geometry.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Mesh:
    """Rows of ``triangles`` index ``vertices``, anticlockwise as seen from outside.

    Row n of ``adjacency`` has a one for each neighbour of vertex n. Moved copies of a mesh share it.
    """

    vertices: Floats
    triangles: Array
    adjacency: sparse.csr_array

    @classmethod
    def of(cls, vertices: Floats, triangles: Array) -> "Mesh":
        starts = triangles.ravel()
        ends = np.roll(triangles, 1, axis=1).ravel()
        links = sparse.csr_array((np.ones(len(starts)), (starts.astype(np.int32), ends.astype(np.int32))))
        return cls(vertices, triangles, links)

    @classmethod
    def from_polydata(cls, polydata: vtkPolyData) -> "Mesh":
        vertices = vtk_to_numpy(polydata.GetPoints().GetData()).astype(float)
        return cls.of(vertices, vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy())

    @cached_property
    def normals(self) -> Floats:
        """A unit vector per vertex, pointing outwards."""
        corners = self.triangles.T.ravel()
        a, b, c = self.vertices.T.take(corners, axis=1).reshape(3, 3, -1).swapaxes(0, 1)
        (u, v, w), (x, y, z) = b - a, c - a
        weighted = (v * z - w * y, w * x - u * z, u * y - v * x)  # np.cross takes three times as long
        sums = np.array([np.bincount(corners, np.concatenate([each] * 3)) for each in weighted])
        return (sums / np.maximum(np.sqrt(np.square(sums).sum(axis=0)), np.finfo(float).tiny)).T

    def neighbour_mean(self, values: Floats) -> Floats:
        """For rows of values, one per vertex."""
        return self.adjacency @ values / np.diff(self.adjacency.indptr)[:, None]

    def local_radii(self) -> Floats:
        """The radius of the sphere that best fits each vertex and its neighbours; infinite where flat."""
        squares = np.vecdot(self.vertices, self.vertices)
        means = self.neighbour_mean(np.column_stack([self.vertices, squares]))
        spread = means[:, 3] + squares - 2 * np.vecdot(means[:, :3], self.vertices)
        with np.errstate(divide="ignore"):
            return spread / (2 * np.abs(np.vecdot(means[:, :3] - self.vertices, self.normals)))

    def with_vertices(self, vertices: Floats) -> "Mesh":
        return replace(self, vertices=vertices)

    def mapped(self, linear: Floats, offset: ArrayLike) -> "Mesh":
        """The image under x → linear · x + offset, still facing outwards if that is a mirror image."""
        triangles = self.triangles if np.linalg.det(linear) > 0 else self.triangles[:, ::-1]
        return Mesh(self.vertices @ linear.T + np.asarray(offset), triangles, self.adjacency)

    def to_polydata(self) -> vtkPolyData:
        return triangle_polydata(self.vertices, self.triangles)


def triangle_polydata(vertices: Floats, triangles: Array) -> vtkPolyData:
    points = vtkPoints()
    points.SetData(numpy_to_vtk(vertices, deep=True))
    cells = vtkCellArray()
    cells.SetData(3, numpy_to_vtkIdTypeArray(triangles.astype(np.int64).ravel(), deep=True))
    polydata = vtkPolyData()
    polydata.SetPoints(points)
    polydata.SetPolys(cells)
    return polydata


@cache
def unit_sphere(subdivisions: int) -> Mesh:
    """A subdivided icosahedron, with 10 · 4ⁿ + 2 vertices."""
    if subdivisions:
        coarse = unit_sphere(subdivisions - 1)
        starts, ends = sparse.triu(coarse.adjacency).nonzero()
        points = np.vstack([coarse.vertices, coarse.vertices[starts] + coarse.vertices[ends]])
    else:
        golden = (1 + 5**0.5) / 2
        points = np.array([np.roll((0, a, b), n) for a, b, n in product((-1, 1), (-golden, golden), range(3))])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    triangles = ConvexHull(points).simplices
    return Mesh.of(points, np.where(np.linalg.det(points[triangles])[:, None] > 0, triangles, triangles[:, ::-1]))


@cache
def unit_circle(count: int) -> Mesh:
    """A closed ring of vertices in the plane where the first coordinate is 0. It has no triangles."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    steps = np.roll(np.eye(count), 1, axis=1)
    vertices = np.column_stack([np.zeros(count), np.cos(angles), np.sin(angles)])
    return Mesh(vertices, np.empty((0, 3), int), sparse.csr_array(steps + steps.T))


def prism(ring: Floats, center: Floats) -> Mesh:
    """The closed solid from -0.5 to 0.5 in the first coordinate, over a ring that runs as ``unit_circle`` does."""
    count = len(ring)
    vertices = np.tile(np.vstack([ring, center]), (2, 1))
    vertices[:, 0] = np.repeat((-0.5, 0.5), count + 1)
    low, next_low, low_center = np.arange(count), np.roll(np.arange(count), -1), np.full(count, count)
    high, next_high, high_center = low + count + 1, next_low + count + 1, low_center + count + 1
    faces = (
        (low, next_low, high),
        (next_low, next_high, high),
        (low_center, next_low, low),
        (high_center, high, next_high),
    )
    return Mesh.of(vertices, np.hstack(faces).T)
