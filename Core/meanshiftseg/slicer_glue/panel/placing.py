"""Slicer's place mode, in which each click in a view adds a point to the active list."""

from typing import Any

import slicer


def interaction_node() -> Any:
    return slicer.app.applicationLogic().GetInteractionNode()


def selection_node() -> Any:
    return slicer.app.applicationLogic().GetSelectionNode()


def active_volume() -> Any:
    """The volume that was loaded or shown last."""
    return slicer.mrmlScene.GetNodeByID(selection_node().GetActiveVolumeID() or "")


def list_being_placed() -> Any:
    """The list that a click would add to, if any."""
    interaction = interaction_node()
    if interaction.GetCurrentInteractionMode() != interaction.Place:
        return None
    return slicer.mrmlScene.GetNodeByID(selection_node().GetActivePlaceNodeID() or "")


def start_placing(node: Any) -> None:
    selection_node().SetReferenceActivePlaceNodeClassName(node.GetClassName())
    selection_node().SetActivePlaceNodeID(node.GetID())
    interaction_node().SwitchToPersistentPlaceMode()


def stop_placing() -> None:
    interaction_node().SwitchToViewTransformMode()
