"""Markups point lists."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import slicer
from numpy.typing import ArrayLike

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.slicer_glue.scene.frames import FrameChange

if TYPE_CHECKING:
    from slicer import vtkMRMLMarkupsNode


@dataclass(frozen=True, eq=False)
class ControlPoint:
    index: int
    label: str
    position_lps: Floats


def placed_points(node: vtkMRMLMarkupsNode | None) -> dict[str, ControlPoint]:
    """The points of a list in the world, by a lasting key. A point that only follows the mouse is left out."""
    if node is None:
        return {}
    count = node.GetNumberOfControlPoints()
    placed = [n for n in range(count) if node.GetNthControlPointPositionStatus(n) == node.PositionDefined]
    own_ras = np.reshape([node.GetNthControlPointPosition(n) for n in placed], (-1, 3))
    positions_lps = FrameChange(node, None).points(swap_ras_lps(own_ras))
    points = {}
    seen = Counter[str]()
    for index, position_lps in zip(placed, positions_lps, strict=True):
        point_id = node.GetNthControlPointID(index)
        seen[point_id] += 1  # lists read from files may repeat an ID
        points[f"{point_id}#{seen[point_id]}"] = ControlPoint(index, node.GetNthControlPointLabel(index), position_lps)
    return points


def add_points(node: vtkMRMLMarkupsNode, positions_lps: ArrayLike, labels: list[str]) -> list[str]:
    """Append points of the world and return their keys. An empty label gets the list's next automatic one."""
    if not labels:
        return []
    with slicer.util.NodeModify(node):
        for position_ras, label in zip(_own_ras(node, positions_lps), labels, strict=True):
            node.AddControlPoint(position_ras.tolist(), label)
    return list(placed_points(node))[-len(labels) :]


def move_point(node: vtkMRMLMarkupsNode, point: ControlPoint, position_lps: ArrayLike) -> None:
    node.SetNthControlPointPosition(point.index, _own_ras(node, position_lps)[0].tolist())


def remove_points(node: vtkMRMLMarkupsNode, points: list[ControlPoint]) -> None:
    if points:
        with slicer.util.NodeModify(node):
            for index in sorted((point.index for point in points), reverse=True):
                node.RemoveNthControlPoint(index)


def _own_ras(node: vtkMRMLMarkupsNode, positions_lps: ArrayLike) -> Floats:
    return swap_ras_lps(FrameChange(None, node).points(np.reshape(positions_lps, (-1, 3))))
