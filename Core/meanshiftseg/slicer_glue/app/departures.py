"""Keeping a segmentation that leaves the scene from hiding a segment of another.

A slice controller lists the visible segments of one segmentation. When that one goes, it applies the same list to the
next: it hides a segment there or, in a scene that is closing, logs errors. An empty list is never applied.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from slicer.util import NodeModify, VTKObservationMixin
from vtkmodules.util.misc import calldata_type
from vtkmodules.util.vtkConstants import VTK_OBJECT

from meanshiftseg.slicer_glue.attributes import MADE_BY
from meanshiftseg.slicer_glue.scene.nodes import nodes_of_class
from meanshiftseg.slicer_glue.scene.segments import discard_voxels

if TYPE_CHECKING:
    from slicer import vtkMRMLNode, vtkMRMLScene

_BEFORE_THE_APPLICATION = 100.0


class DepartureWatcher(VTKObservationMixin):
    """Hides the segments of a module's own segmentations just before they leave the scene."""

    def __init__(self, scene: vtkMRMLScene, module: str) -> None:
        super().__init__()
        self._module = module
        self.addObserver(scene, scene.StartCloseEvent, self._on_closing, priority=_BEFORE_THE_APPLICATION)
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._on_removing, priority=_BEFORE_THE_APPLICATION)

    def _on_closing(self, scene: vtkMRMLScene, _event: str) -> None:
        for node in nodes_of_class(scene, "vtkMRMLSegmentationNode"):
            self._hide_segments(node)
            if node.GetAttribute(MADE_BY) == self._module:
                discard_voxels(node)

    @calldata_type(VTK_OBJECT)  # type: ignore[untyped-decorator]
    def _on_removing(self, scene: vtkMRMLScene, _event: str, node: vtkMRMLNode) -> None:
        if node.IsA("vtkMRMLSegmentationNode") and not scene.IsClosing():
            self._hide_segments(node)
        elif node.IsA("vtkMRMLSegmentationDisplayNode") and node.GetDisplayableNode() and not scene.IsClosing():
            self._hide_segments(node.GetDisplayableNode())  # Data deletes the display node first

    def _hide_segments(self, node: vtkMRMLNode) -> None:
        if node.GetAttribute(MADE_BY) == self._module and (display := node.GetDisplayNode()):
            with NodeModify(display):
                display.SetAllSegmentsVisibility(False)
