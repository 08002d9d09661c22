"""Which volume, seed list and segmentation the panel is on: three references of the parameter node."""

from typing import Any

import slicer

from meanshiftseg.slicer_glue.logic import SegmentationLogic
from meanshiftseg.slicer_glue.workspace import SEEDS, SEGMENTATION, VOLUME, Workspace

ROLES = (VOLUME, SEEDS, SEGMENTATION)


class Selection:
    """Choosing other nodes never changes results: it goes to the workspace that has those nodes, or to a new one."""

    def __init__(self, logic: SegmentationLogic) -> None:
        self._logic = logic

    def get(self, role: str) -> Any:
        return self._logic.getParameterNode().GetNodeReference(role)

    def workspace(self) -> Workspace | None:
        """The workspace of the chosen nodes; None until they have been used together."""
        if self.get(VOLUME) is None:
            return None
        matching = self._logic.workspaces({role: self.get(role) for role in ROLES})
        return matching[-1] if matching else None

    def ensure_workspace(self, role: str = SEEDS) -> Workspace:
        """The workspace, with a point list in the given role."""
        nodes = {each: self.get(each) for each in ROLES}
        workspace = self.workspace() or Workspace.create(self._logic.method.naming, nodes)
        self._logic.refresh(workspace).restore_seeds()
        workspace.ensure(SEGMENTATION)
        workspace.ensure(role)
        self.show(workspace)
        return workspace

    def choose(self, role: str, node: Any) -> None:
        if node is self.get(role):
            return
        known = self._logic.workspaces({VOLUME: self.get(VOLUME), role: node}) if node and role in ROLES else []
        if known:
            self.show(known[-1])
        elif role == VOLUME:
            self._set({VOLUME: node, SEEDS: None, SEGMENTATION: None})
        elif role == SEGMENTATION and (current := self.workspace()) and current.records():
            self._set({SEEDS: None, SEGMENTATION: node})  # its seeds stay with the results that they made
        else:
            self._set({role: node})

    def show(self, workspace: Workspace) -> None:
        self._set({role: workspace.get(role) for role in ROLES})

    def _set(self, nodes: dict[str, Any]) -> None:
        parameter_node = self._logic.getParameterNode()
        with slicer.util.NodeModify(parameter_node):
            for role, node in nodes.items():
                parameter_node.SetNodeReferenceID(role, node.GetID() if node else None)
