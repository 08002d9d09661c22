"""Keeping a study and the workspaces of its scans in step. Every change to a scene's study comes through here."""

from dataclasses import replace

import slicer

from meanshiftseg.slicer_glue.attributes import MADE_BY
from meanshiftseg.slicer_glue.scene.nodes import add_markups_node, file_under, unused_name
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.store.painter import Painter
from meanshiftseg.slicer_glue.store.segment_edits import (
    SegmentEditReader,
    has_segmentation_moved,
    segmentation_placement,
)
from meanshiftseg.slicer_glue.store.volume_changes import on_its_volume, take_nodes_along
from meanshiftseg.slicer_glue.store.writer import SceneWriter, write_table
from meanshiftseg.slicer_glue.views.visibility import show_each_on_its_scan
from meanshiftseg.slicer_glue.workspace import SEEDS, VOLUME, Workspace
from meanshiftseg.study.study import Study


class SceneSynchronizer:
    """Made from any workspace of a study, it acts on all of them."""

    def __init__(self, workspace: Workspace) -> None:
        self._node = workspace.study_node
        self._workspaces = workspace.siblings()

    @property
    def study(self) -> Study:
        return self._node.study

    def next_number(self) -> int:
        """A number that no finding has, nor any that undo could bring back."""
        return max(self._remembered_numbers(), default=0) + 1

    def refresh(self) -> None:
        """Take in what has been done to the nodes: segments edited, renamed, deleted or brought back, volumes changed.

        Edits are a step of the undo history. Following a volume is not, since undo cannot move it back.
        """
        for workspace in self._workspaces:
            _own_seed_list(workspace)
            self._take_in_edits(workspace)
            self._follow_volume(workspace)

    def commit(self, study: Study, *, joins_last_step: bool = False) -> None:
        """Make ``study`` the present state, as one step of the undo history."""
        if not joins_last_step:
            self._node.history.record(self.study)
        self._write(self._on_volumes(study))

    def undo(self) -> None:
        self.refresh()
        if self._node.history.can_undo:
            self._restore(self._node.history.undo(self.study), is_undo=True)

    def redo(self) -> None:
        self.refresh()
        if self._node.history.can_redo:
            self._restore(self._node.history.redo(self.study), is_undo=False)

    def _take_in_edits(self, workspace: Workspace) -> None:
        """Segments that have moved are compared with outlines that have followed the volume: both may have moved."""
        has_moved = has_segmentation_moved(workspace)
        unedited = on_its_volume(workspace, self.study, check_voxels=False) if has_moved else self.study
        study = SegmentEditReader(workspace, unedited).read(has_moved=has_moved)
        if study is not unedited:
            self._node.history.record(unedited)
        if study is not self.study:
            take_nodes_along(workspace)
            self._write(self._on_volumes(study))
        if has_moved:
            workspace.write("segmentationPlacement", segmentation_placement(workspace))

    def _follow_volume(self, workspace: Workspace) -> None:
        index = workspace.scan_index
        modified_time = PlacedVolume(workspace.get(VOLUME)).modified_time
        if self._node.checked_at.get(index) == modified_time and workspace.scan.unit == _unit_now(workspace):
            return
        is_undrawn = index not in self._node.checked_at
        take_nodes_along(workspace)
        self._node.checked_at[index] = modified_time
        if (study := on_its_volume(workspace, self.study, check_voxels=True)) is not self.study:
            self._write(study)
        if is_undrawn:  # drawings are not saved, and a saved table may have been garbled
            Painter(workspace).redraw(workspace.observations())
            write_table(workspace)
            show_each_on_its_scan(self._workspaces)

    def _restore(self, state: Study, *, is_undo: bool) -> None:
        """A unit is declared on the volume, and so is not undone."""
        for index, scan in enumerate(self.study.scans):
            if hasattr(scan.parameters, "unit"):
                parameters = replace(state.scans[index].parameters, unit=scan.parameters.unit)  # type: ignore[call-arg]
                state = state.with_scan(index, parameters=parameters)
        self._write(self._on_volumes(state, check_voxels=True), is_undo=is_undo)

    def _on_volumes(self, study: Study, *, check_voxels: bool = False) -> Study:
        for workspace in self._workspaces:
            study = on_its_volume(workspace, study, check_voxels=check_voxels)
        return study

    def _write(self, study: Study, *, is_undo: bool = False) -> None:
        before = self.study
        with slicer.util.NodeModify(self._node.node):  # observers hear of it once, when all is consistent again
            self._node.store(study)
            remembered = self._remembered_numbers()
            for workspace in self._workspaces:
                SceneWriter(workspace, before).write(remembered, is_undo=is_undo)
            show_each_on_its_scan(self._workspaces)

    def _remembered_numbers(self) -> set[int]:
        return set(self.study.by_number).union(*(state.by_number for state in self._node.history.states()))


def _unit_now(workspace: Workspace) -> str | None:
    declared = PlacedVolume(workspace.get(VOLUME)).local.unit
    return workspace.study.method.unit_of(workspace.scan.parameters, declared)


def _own_seed_list(workspace: Workspace) -> None:
    """Give a workspace a copy of a seed list that an older one has, or deleting here would delete there too."""
    shared = workspace.get(SEEDS)
    everyone = Workspace.in_scene(workspace.scene, workspace.presentation)
    if shared is None or not any(other.get(SEEDS) is shared for other in everyone[: everyone.index(workspace)]):
        return
    name = unused_name(workspace.scene, workspace.name_for("seeds"))
    copy = add_markups_node(workspace.scene, shared.GetClassName(), name)
    copy.CopyContent(shared)  # the points keep their IDs, and so their links
    copy.SetAndObserveTransformNodeID(shared.GetTransformNodeID())
    copy.CreateDefaultDisplayNodes()
    copy.GetDisplayNode().CopyContent(shared.GetDisplayNode() or copy.GetDisplayNode())
    copy.SetAttribute(MADE_BY, workspace.presentation.module)
    file_under(workspace.folder(), copy)
    workspace.node.SetNodeReferenceID(SEEDS, copy.GetID())
