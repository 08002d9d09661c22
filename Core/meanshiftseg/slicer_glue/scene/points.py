"""Markups point lists."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from numpy.typing import ArrayLike

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.slicer_glue.scene.frames import FrameChange


@dataclass(frozen=True, eq=False)
class ControlPoint:
    index: int
    label: str
    position_lps: Floats


def add_markups_node(class_name: str, name: str) -> Any:
    """A new markups node, without Slicer making it the one that the user's next click goes to."""
    selection = slicer.modules.markups.logic().GetApplicationLogic().GetSelectionNode()
    active_class, active_id = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
    with slicer.util.NodeModify(selection):
        node = slicer.mrmlScene.AddNewNodeByClass(class_name, name)
        selection.SetActivePlaceNodeClassName(active_class)
        selection.SetActivePlaceNodeID(active_id)
    return node


def placed_points(node: Any, frame: Any = None) -> dict[str, ControlPoint]:
    """The points of a list by a lasting key, in the frame of another node or else the world.

    A point that only follows the mouse is left out.
    """
    if node is None:
        return {}
    count = node.GetNumberOfControlPoints()
    placed = [n for n in range(count) if node.GetNthControlPointPositionStatus(n) == node.PositionDefined]
    own_ras = np.reshape([node.GetNthControlPointPosition(n) for n in placed], (-1, 3))
    positions_lps = FrameChange(node, frame).points(swap_ras_lps(own_ras))
    points, seen = {}, Counter[str]()
    for index, position_lps in zip(placed, positions_lps, strict=True):
        point_id = node.GetNthControlPointID(index)
        seen[point_id] += 1  # lists read from files may repeat an ID
        points[f"{point_id}#{seen[point_id]}"] = ControlPoint(index, node.GetNthControlPointLabel(index), position_lps)
    return points


def add_points(node: Any, positions_lps: ArrayLike, labels: list[str], frame: Any = None) -> list[str]:
    """Append points and return their keys. An empty label gets the list's next automatic one."""
    positions_ras = swap_ras_lps(FrameChange(frame, node).points(np.reshape(positions_lps, (-1, 3))))
    was_modifying = node.StartModify()
    for position_ras, label in zip(positions_ras, labels, strict=True):
        node.AddControlPoint(position_ras.tolist(), label)
    node.EndModify(was_modifying)
    return list(placed_points(node))[-len(labels) :] if labels else []


def remove_points(node: Any, points: list[ControlPoint]) -> None:
    if points:
        was_modifying = node.StartModify()
        for index in sorted((point.index for point in points), reverse=True):
            node.RemoveNthControlPoint(index)
        node.EndModify(was_modifying)
