"""Slicer's place mode, in which each click in a view adds a point to the active list."""

from __future__ import annotations

from typing import TYPE_CHECKING

import slicer

if TYPE_CHECKING:
    from slicer import vtkMRMLInteractionNode, vtkMRMLMarkupsNode, vtkMRMLSelectionNode


def interaction_node() -> vtkMRMLInteractionNode:
    return slicer.app.applicationLogic().GetInteractionNode()


def selection_node() -> vtkMRMLSelectionNode:
    return slicer.app.applicationLogic().GetSelectionNode()


def list_being_placed() -> vtkMRMLMarkupsNode | None:
    """The list that a click would add to, if any."""
    interaction = interaction_node()
    if interaction.GetCurrentInteractionMode() != interaction.Place:
        return None
    return interaction.GetScene().GetNodeByID(selection_node().GetActivePlaceNodeID() or "")


def start_placing(node: vtkMRMLMarkupsNode) -> None:
    stop_placing()  # or the point that follows the mouse would stay behind in the former list
    selection_node().SetReferenceActivePlaceNodeClassName(node.GetClassName())
    selection_node().SetActivePlaceNodeID(node.GetID())
    interaction_node().SwitchToPersistentPlaceMode()


def stop_placing() -> None:
    interaction_node().SwitchToViewTransformMode()
