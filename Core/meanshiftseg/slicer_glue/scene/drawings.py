"""The models and lines that show an object, and the folders that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkFiltersGeneral import vtkTransformPolyDataFilter

from meanshiftseg.geometry.arrays import Point
from meanshiftseg.slicer_glue.scene.frames import FrameChange
from meanshiftseg.slicer_glue.scene.points import add_markups_node, add_points


@dataclass(frozen=True, eq=False)
class Drawing:
    """A mesh, or the two ends of a line, in world LPS. Without a colour, it takes that of its segment."""

    kind: str
    shape: vtkPolyData | Sequence[Point]
    color: Sequence[float] | None = None
    opacity: float = 1.0
    in_slices: bool = True
    shown: bool = True


def add_drawing(drawing: Drawing, name: str, color: Sequence[float], volume_node: Any) -> Any:
    """A new node under the volume's transform, so that the two move together."""
    is_mesh, name = isinstance(drawing.shape, vtkPolyData), unused_name(name)
    if is_mesh:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelNode", name)
    else:
        node = add_markups_node("vtkMRMLMarkupsLineNode", name)
    node.SetAndObserveTransformNodeID(volume_node.GetTransformNodeID())
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetColor(*(drawing.color or color))
        display.SetOpacity(drawing.opacity)
        display.SetVisibility(drawing.shown)
        display.SetVisibility2D(drawing.in_slices)
        if not is_mesh:
            display.SetSelectedColor(*(drawing.color or color))
            display.SetPropertiesLabelVisibility(False)
            display.SetGlyphScale(1.0)
    if is_mesh:
        to_local = _swapping_ras_lps()
        to_local.Concatenate(FrameChange(None, node).transform_ras)
        node.SetAndObservePolyData(_transformed(drawing.shape, to_local))
        node.SetSelectable(False)  # a click in a 3D view must not land on it
    else:
        add_points(node, np.array(drawing.shape), ["", ""])
        node.SetLocked(True)
    return node


def unused_name(name: str) -> str:
    """Slicer saves a node to a file of its name. Asked every time, it would also number a name that is free again."""
    return slicer.mrmlScene.GenerateUniqueName(name) if slicer.mrmlScene.GetFirstNodeByName(name) else name


def world_mesh_lps(model: Any) -> vtkPolyData:
    to_world = _swapping_ras_lps()
    to_world.PreMultiply()
    to_world.Concatenate(FrameChange(model, None).transform_ras)
    return _transformed(model.GetPolyData(), to_world)


def _swapping_ras_lps() -> vtkGeneralTransform:
    transform = vtkGeneralTransform()
    transform.Scale(-1, -1, 1)
    transform.PostMultiply()
    return transform


def _transformed(mesh: vtkPolyData, transform: vtkGeneralTransform) -> vtkPolyData:
    mover = vtkTransformPolyDataFilter()
    mover.SetInputData(mesh)
    mover.SetTransform(transform)
    mover.Update()
    return mover.GetOutput()


def file_under(parent_item: int, node: Any) -> None:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(node):
        hierarchy.SetItemParent(item, parent_item)
    else:  # the application makes items itself, except during batch processing
        hierarchy.CreateItem(parent_item, node)


def subfolder(parent_item: int, name: str) -> int:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if not (item := hierarchy.GetItemChildWithName(parent_item, name)):
        item = hierarchy.CreateFolderItem(parent_item, name)
        hierarchy.SetItemExpanded(item, False)
    return item
