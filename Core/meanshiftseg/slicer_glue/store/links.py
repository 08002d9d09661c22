"""Which segment and which seed point stand for each finding of a workspace."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from meanshiftseg.model.click import same_place
from meanshiftseg.slicer_glue.scene.layers import Footprint
from meanshiftseg.slicer_glue.scene.segments import new_segment_id

if TYPE_CHECKING:
    from slicer import vtkMRMLScriptedModuleNode


@dataclass
class Link:
    """A link outlives its finding for as long as undo can bring that back.

    Attributes
    ----------
    seed_key
        The key of its point in the seed list.
    digest, center_lps
        Of its segment's voxels, in the segmentation's own frame, when they were last written or read.
    was_waiting
        Whether its seed was in the list beforehand, and so stays there when the run is undone.
    is_released
        Whether the finding was deleted, and its hand-edited segment left as an ordinary one.
    """

    segment_id: str = field(default_factory=new_segment_id)
    seed_key: str = ""
    digest: str = ""
    center_lps: list[float] = field(default_factory=list)
    was_waiting: bool = False
    is_released: bool = False

    def note(self, footprint: Footprint | None) -> None:
        self.digest = footprint.digest if footprint else ""
        self.center_lps = footprint.grid.center_lps().tolist() if footprint else []

    def matches(self, footprint: Footprint | None) -> bool:
        if footprint is None or footprint.digest != self.digest:
            return footprint is None and not self.digest
        return same_place(footprint.grid.center_lps(), self.center_lps)


class Links(dict[int, Link]):
    """By the number of their finding. A missing link is made when it is asked for."""

    def __init__(self, node: vtkMRMLScriptedModuleNode) -> None:
        stored = json.loads(node.GetParameter("links") or "{}")
        super().__init__({int(number): Link(**values) for number, values in stored.items()})
        self._node = node

    def __missing__(self, number: int) -> Link:
        self[number] = Link()
        return self[number]

    def save(self, numbers: Collection[int] | None = None) -> None:
        """Store them in the workspace's node: all, or only those of these findings."""
        kept = {number: vars(link) for number, link in self.items() if numbers is None or number in numbers}
        self._node.SetParameter("links", json.dumps(kept))
