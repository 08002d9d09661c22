"""A force field in the scene."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.slicer_glue.scene.nodes import unused_name
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from meanshiftseg.surface.result import Surface

if TYPE_CHECKING:
    from slicer import vtkMRMLGridTransformNode, vtkMRMLScene, vtkMRMLVectorVolumeNode, vtkOrientedGridTransform
_ARROWS_PER_RADIUS = 5


def add_field(
    scene: vtkMRMLScene, surface: Surface, name: str
) -> tuple[vtkMRMLVectorVolumeNode, vtkMRMLGridTransformNode]:
    """The field as a vector volume, and as a grid transform, which Slicer draws as arrows on any slice."""
    from meanshiftseg.surface.pipeline import field_image

    image = field_image(surface)
    vectors_ras = swap_ras_lps(sitk.GetArrayViewFromImage(image))
    grid = Volume.of(sitk.VectorIndexSelectionCast(image, 0)).grid
    vectors = add_volume(Volume(vectors_ras, grid, surface.unit), name, scene)
    vectors.SetVoxelVectorType(vectors.VoxelVectorTypeSpatial)

    assert surface.ellipsoid is not None
    gap = surface.ellipsoid.mean_radius / _ARROWS_PER_RADIUS
    # The square root of each length is drawn, so that the weak field far from edges shows too.
    lengths = np.linalg.norm(vectors_ras, axis=-1)
    scales = gap / np.sqrt(lengths.max() * np.maximum(lengths, 1e-12))
    arrows = scene.AddNewNodeByClass("vtkMRMLGridTransformNode", unused_name(scene, f"{name} arrows"))
    arrows.SetAndObserveTransformToParent(_displacements(vectors, scales))
    arrows.CreateDefaultDisplayNodes()
    display = arrows.GetDisplayNode()
    display.SetVisualizationMode(display.VIS_MODE_GLYPH)
    display.SetGlyphSpacingMm(gap)
    display.SetGlyphScalePercent(100)
    display.SetGlyphDisplayRangeMinMm(gap / 50)
    display.SetGlyphDisplayRangeMaxMm(2 * gap)
    colors = display.GetColorMap()
    colors.RemoveAllPoints()
    colors.AddRGBPoint(0, 0.2, 0.6, 1.0)
    colors.AddRGBPoint(gap, 1.0, 0.9, 0.2)
    display.SetVisibility(True)
    display.SetVisibility2D(True)
    display.SetVisibility3D(False)
    return vectors, arrows


def _displacements(vectors: vtkMRMLVectorVolumeNode, scales: Floats) -> vtkOrientedGridTransform:
    field = vtkImageData()
    field.DeepCopy(vectors.GetImageData())
    field.SetOrigin(vectors.GetOrigin())
    field.SetSpacing(vectors.GetSpacing())
    directions = vtkMatrix4x4()
    vectors.GetIJKToRASDirectionMatrix(directions)
    values = vtk_to_numpy(field.GetPointData().GetScalars()).reshape(*field.GetDimensions()[::-1], 3)
    # The rim becomes zero, since a transform repeats its edge values without end.
    values *= np.pad(scales[1:-1, 1:-1, 1:-1], 1)[..., None]
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(field)
    transform.SetGridDirectionMatrix(directions)
    return transform
