"""Models and lines that show results. They are drawn from the study, and so are not saved with the scene."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import slicer
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkFiltersGeneral import vtkTransformPolyDataFilter

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.slicer_glue.scene.frames import FrameChange
from meanshiftseg.slicer_glue.scene.nodes import add_markups_node

if TYPE_CHECKING:
    from slicer import vtkMRMLDisplayableNode, vtkMRMLModelNode, vtkMRMLScene

_LINE_REACH_MM = 0.6
_LINE_BRIGHTNESS = 0.75
"""A line lies on its object, which is often white."""


@dataclass(frozen=True, eq=False)
class Drawing:
    """A mesh, or the two ends of a line, in world LPS. Without a colour, it takes that of its segment."""

    kind: str
    shape: vtkPolyData | Floats
    color: Sequence[float] | None = None
    opacity: float = 1.0
    in_slices: bool = True
    in_3d: bool = True
    is_shown: bool = True


def add_drawing(scene: vtkMRMLScene, drawing: Drawing, name: str) -> vtkMRMLDisplayableNode:
    """An empty node with the drawing's look. ``update_drawing`` gives it its shape and colour."""
    is_mesh = isinstance(drawing.shape, vtkPolyData)
    if is_mesh:
        node = scene.AddNewNodeByClass("vtkMRMLModelNode", name)
        node.SetSelectable(False)  # a click in a 3D view must not land on it
    else:
        node = add_markups_node(scene, "vtkMRMLMarkupsLineNode", name)
        node.SetLocked(True)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetOpacity(drawing.opacity)
        display.SetVisibility(drawing.is_shown)
        display.SetVisibility2D(drawing.in_slices)
        display.SetVisibility3D(drawing.in_3d)
        if not is_mesh:
            display.SetPropertiesLabelVisibility(False)
            display.SetGlyphScale(1.0)
            display.SetLineThickness(0.4)
            # Away from its slice, Slicer would tint a line red and blue over several millimetres.
            display.SetLineColorFadingStart(_LINE_REACH_MM)
            display.SetLineColorFadingEnd(_LINE_REACH_MM * 1.01)
    leave_unsaved(node)
    return node


def update_drawing(node: vtkMRMLDisplayableNode, drawing: Drawing, color: Sequence[float]) -> None:
    display = node.GetDisplayNode()
    display.SetColor(*(drawing.color or color))
    display.SetSelectedColor(*(_LINE_BRIGHTNESS * each for each in drawing.color or color))
    if isinstance(drawing.shape, vtkPolyData):
        to_own = vtkGeneralTransform()
        to_own.Concatenate(FrameChange(None, node).transform_ras)
        to_own.Scale(-1, -1, 1)
        node.SetAndObservePolyData(_transformed(drawing.shape, to_own))
    else:
        slicer.util.updateMarkupsControlPointsFromArray(node, swap_ras_lps(drawing.shape), world=True)


def leave_unsaved(node: vtkMRMLDisplayableNode) -> None:
    for each in (node, node.GetDisplayNode(), node.GetStorageNode()):
        if each is not None:
            each.SetSaveWithScene(False)


def world_mesh_lps(model: vtkMRMLModelNode) -> vtkPolyData:
    to_world = vtkGeneralTransform()
    to_world.Scale(-1, -1, 1)
    to_world.Concatenate(FrameChange(model, None).transform_ras)
    return _transformed(model.GetPolyData(), to_world)


def _transformed(mesh: vtkPolyData, transform: vtkGeneralTransform) -> vtkPolyData:
    mover = vtkTransformPolyDataFilter()
    mover.SetInputData(mesh)
    mover.SetTransform(transform)
    mover.Update()
    return mover.GetOutput()
