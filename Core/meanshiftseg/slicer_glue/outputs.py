"""What a logic returns to a script."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from meanshiftseg.model.result import Result
from meanshiftseg.slicer_glue.presentation import ELLIPSOID, SURFACE
from meanshiftseg.slicer_glue.store.painter import Painter
from meanshiftseg.slicer_glue.views.visibility import show_each_on_its_scan
from meanshiftseg.slicer_glue.workspace import SEGMENTATION, TABLE, Workspace

if TYPE_CHECKING:
    from slicer import vtkMRMLModelNode, vtkMRMLSegmentationNode, vtkMRMLTableNode


@dataclass(frozen=True)
class Outputs:
    """What a run put in the scene.

    Attributes
    ----------
    results
        The result for each seed, in the world's LPS.
    numbers
        The numbers of their findings.
    """

    workspace: Workspace
    results: Sequence[Result]
    numbers: Sequence[int]

    @property
    def segmentation(self) -> vtkMRMLSegmentationNode:
        """Like the table, it also holds the objects of earlier runs into the same segmentation."""
        return self.workspace.get(SEGMENTATION)

    @property
    def table(self) -> vtkMRMLTableNode:
        return self.workspace.get(TABLE)

    @cached_property
    def ellipsoids(self) -> list[vtkMRMLModelNode]:
        """A model node for each of this run's objects that did not fail. They are made when first asked for."""
        return self._models(ELLIPSOID)

    @cached_property
    def surfaces(self) -> list[vtkMRMLModelNode]:
        """The same, for a method that fits surfaces."""
        return self._models(SURFACE)

    def _models(self, kind: str) -> list[vtkMRMLModelNode]:
        models = Painter(self.workspace).models(kind, set(self.numbers))
        show_each_on_its_scan([self.workspace])
        return models
