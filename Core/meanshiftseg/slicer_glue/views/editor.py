"""Handing a workspace over to Segment Editor."""

from __future__ import annotations

from typing import TYPE_CHECKING

import slicer

from meanshiftseg.slicer_glue.workspace import SEGMENTATION, VOLUME, Workspace

if TYPE_CHECKING:
    from slicer import vtkMRMLSegmentEditorNode

_SINGLETON_TAG = "SegmentEditor"


def prepare_editor(workspace: Workspace, segment_id: str | None = None) -> None:
    """Have Segment Editor open on a workspace's segmentation and scan, and on one of its segments."""
    node = _editor_node(workspace)
    with slicer.util.NodeModify(node):
        node.SetAndObserveSegmentationNode(workspace.get(SEGMENTATION))
        node.SetAndObserveSourceVolumeNode(workspace.get(VOLUME))
    if segment_id:
        node.SetSelectedSegmentID(segment_id)


def edited_segmentation(workspace: Workspace) -> object:
    """The segmentation that Segment Editor is on, if any."""
    node = workspace.scene.GetSingletonNode(_SINGLETON_TAG, "vtkMRMLSegmentEditorNode")
    return node and node.GetSegmentationNode()


def _editor_node(workspace: Workspace) -> vtkMRMLSegmentEditorNode:
    node = workspace.scene.GetSingletonNode(_SINGLETON_TAG, "vtkMRMLSegmentEditorNode")
    if node is None:
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag(_SINGLETON_TAG)
        node = workspace.scene.AddNode(node)
    return node
