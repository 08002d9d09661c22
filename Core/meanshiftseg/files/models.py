"""Surface models."""

from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersSources import vtkSphereSource
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter

from meanshiftseg.geometry.ellipsoid import Ellipsoid


def ellipsoid_polydata(ellipsoid: Ellipsoid) -> vtkPolyData:
    """A closed triangle mesh with outward normals, in the ellipsoid's own frame."""
    source = vtkSphereSource()
    source.SetRadius(1)
    source.SetThetaResolution(32)
    source.SetPhiResolution(24)
    source.Update()
    mesh = source.GetOutput()
    axes = ellipsoid.axes * np.sign(np.linalg.det(ellipsoid.axes))  # a mirror image would be inside out
    points = vtk_to_numpy(mesh.GetPoints().GetData())
    normals = vtk_to_numpy(mesh.GetPointData().GetNormals())
    outward = points * (ellipsoid.radii[[1, 2, 0]] * ellipsoid.radii[[2, 0, 1]]) @ axes
    normals[:] = outward / np.linalg.norm(outward, axis=1, keepdims=True)
    points[:] = points * ellipsoid.radii @ axes + ellipsoid.center
    return mesh


def write_model(path: Path, mesh_lps: vtkPolyData) -> None:
    """Write a .vtk file whose header tells Slicer its coordinate system."""
    writer = vtkPolyDataWriter()
    writer.SetInputData(mesh_lps)
    writer.SetHeader("meanshiftseg SPACE=LPS")
    writer.SetFileVersion(42)  # the version that other programs read
    writer.SetFileTypeToBinary()
    writer.WriteToOutputStringOn()  # VTK only logs a full disk; Python raises
    writer.Write()
    path.write_bytes(writer.GetOutputStdString())
