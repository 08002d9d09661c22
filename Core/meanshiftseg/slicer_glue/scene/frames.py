"""Moving points and voxels between the frames of transformed nodes. Slicer works in RAS, and all here is in LPS."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import slicer
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkImagingCore import vtkImageReslice

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.geometry.grid import Grid, swap_ras_lps
from meanshiftseg.geometry.volume import Volume

if TYPE_CHECKING:
    from slicer import vtkMRMLTransformableNode
_PROBE_GAP_VOXELS = 10
_FLAT_WITHIN_VOXELS = 0.01


def grid_from(ijk_to_ras: vtkMatrix4x4, extent: tuple[int, ...]) -> Grid:
    columns_lps = (
        swap_ras_lps(slicer.util.arrayFromVTKMatrix(ijk_to_ras)[:3].T) + 0.0
    )  # no negative zeros in exported headers
    box = tuple(slice(extent[2 * axis], extent[2 * axis + 1] + 1) for axis in (2, 1, 0))
    return Grid((1, 1, 1), columns_lps[3], columns_lps[2::-1].T).crop(box)


def ijk_to_ras(grid: Grid) -> vtkMatrix4x4:
    return slicer.util.vtkMatrixFromArray(grid.ijk_to_ras())


def sample_points(grid: Grid, per_axis: int) -> Floats:
    """Points spread evenly through a grid, its corner voxels among them."""
    return grid.to_lps(list(product(*(np.linspace(0, max(length - 1, 1), per_axis) for length in grid.shape))))


def covering(lattice: Grid, points_lps: ArrayLike) -> Grid:
    """The smallest crop or extension of a lattice that holds the points."""
    indices = lattice.to_kji(points_lps).round().astype(int)
    return lattice.crop(tuple(map(slice, indices.min(axis=0).tolist(), (indices.max(axis=0) + 1).tolist())))


def on_lattice(volume: Volume, lattice: Grid) -> Volume | None:
    """A view of ``volume`` as a crop of the lattice, if their voxels coincide."""
    oriented = volume.oriented_like(lattice.steps_lps)
    try:
        lattice.box_of(oriented.grid)
    except InputError:
        return None
    return oriented


class FrameChange:
    """From the frame of one node to that of another. None stands for the world."""

    def __init__(self, source: vtkMRMLTransformableNode | None, target: vtkMRMLTransformableNode | None) -> None:
        self._nodes = (source, target)
        self.transform_ras = vtkGeneralTransform()
        parents = (node.GetParentTransformNode() if node else None for node in self._nodes)
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, self.transform_ras)
        self.is_identity = self.transform_ras.GetNumberOfConcatenatedTransforms() == 0
        self.is_linear = bool(slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(self.transform_ras))

    @cached_property
    def inverse(self) -> FrameChange:
        return FrameChange(*reversed(self._nodes))

    def points(self, points_lps: ArrayLike) -> Floats:
        if self.is_identity:
            return np.asarray(points_lps, float)
        moved = [self.transform_ras.TransformDoublePoint(point) for point in swap_ras_lps(points_lps).reshape(-1, 3)]
        return swap_ras_lps(np.reshape(moved, np.shape(points_lps)))

    def grid(self, grid: Grid) -> Grid:
        """The same voxels in the target frame; under a non-linear transform, the lattice that fits their corners."""
        if self.is_identity:
            return grid
        corners = sample_points(grid, 2)
        fit = np.linalg.lstsq(np.c_[grid.to_kji(corners), np.ones(8)], self.points(corners))[0]
        return Grid(grid.shape, fit[3], fit[:3].T)

    def labels(self, labels: Volume, lattice: Grid) -> Volume:
        """A label image as a crop of a lattice in the target frame. It is a view where no resampling is needed."""
        if self.is_linear and (view := on_lattice(replace(labels, grid=self.grid(labels.grid)), lattice)):
            return view
        padded = labels.grid.crop(tuple(slice(-1, length + 1) for length in labels.grid.shape))
        around = covering(lattice, self.points(sample_points(padded, 5)))
        return self.resampled(labels, lattice.crop(lattice.common_boxes(around)[0]))

    def resampled(self, volume: Volume, grid: Grid, *, smooth: bool = False, outside: float = 0) -> Volume:
        """The values of ``volume`` on a grid in the target frame."""
        if 0 in grid.shape:
            return Volume(np.zeros(grid.shape, volume.voxels.dtype), grid, volume.unit)
        voxels = np.ascontiguousarray(volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels)
        source = vtkImageData()
        source.SetDimensions(voxels.shape[::-1])
        source.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel()))

        ras_to_source = ijk_to_ras(volume.grid)
        ras_to_source.Invert()
        to_source = vtkGeneralTransform()
        to_source.PostMultiply()
        for step in (ijk_to_ras(grid), self.inverse.transform_ras, ras_to_source):
            to_source.Concatenate(step)

        reslice = vtkImageReslice()
        reslice.SetInputData(source)
        reslice.SetOutputOrigin(0, 0, 0)
        reslice.SetOutputSpacing(1, 1, 1)
        reslice.SetInterpolate(smooth)
        reslice.SetBackgroundLevel(outside)
        if self.is_linear or (planes := _flat_planes(to_source, grid.shape)) is None:
            reslice.SetResliceTransform(to_source)
            return Volume(_output(reslice, grid.shape).astype(volume.voxels.dtype, copy=False), grid, volume.unit)
        values = np.empty(grid.shape, volume.voxels.dtype)
        reslice.SetEnableSMP(False)  # a plane is too little work to share out
        reslice.SetNumberOfThreads(1)
        for plane, (along_i, along_j, origin) in zip(values, planes, strict=True):
            reslice.SetResliceAxesDirectionCosines(along_i, along_j, np.cross(along_i, along_j))
            reslice.SetResliceAxesOrigin(origin)
            plane[:] = _output(reslice, (1, *plane.shape))[0]
        return Volume(values, grid, volume.unit)


def _output(reslice: vtkImageReslice, shape: tuple[int, ...]) -> Array:
    reslice.SetOutputExtent(*(end for length in shape[::-1] for end in (0, length - 1)))
    reslice.Update()
    return vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars()).reshape(shape)


def _flat_planes(ijk_to_source: vtkGeneralTransform, shape: tuple[int, ...]) -> Floats | None:
    """Each slice's steps along i and j, and its origin, in the source; None if the transform bends a slice.

    The transforms of Slicer's DICOM loader only move whole slices, so they need not be inverted at every voxel.
    """
    rows, columns = (np.linspace(0, max(length - 1, 1), length // _PROBE_GAP_VOXELS + 3) for length in shape[1:])
    k, j, i = np.meshgrid(np.arange(shape[0]), rows, columns, indexing="ij")
    probes = vtkPoints()
    moved = vtkPoints()
    probes.SetData(numpy_to_vtk(np.stack([i, j, k], axis=-1).reshape(-1, 3)))
    moved.SetDataTypeToDouble()
    ijk_to_source.TransformPoints(probes, moved)
    sources = vtk_to_numpy(moved.GetData()).reshape(shape[0], -1, 3)
    in_plane = np.c_[i[0].ravel(), j[0].ravel(), np.ones(i[0].size)]
    planes = np.linalg.pinv(in_plane) @ sources
    return planes if np.abs(in_plane @ planes - sources).max() < _FLAT_WITHIN_VOXELS else None
