"""The work on one volume: its seeds, segmentation, table and drawings, and a record of each object."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import slicer

from meanshiftseg.errors import InputError
from meanshiftseg.slicer_glue.records import Record
from meanshiftseg.slicer_glue.scene.drawings import Drawing, add_drawing, file_under, subfolder
from meanshiftseg.slicer_glue.scene.frames import FrameChange
from meanshiftseg.slicer_glue.scene.points import ControlPoint, add_markups_node, placed_points

VOLUME, SEEDS, SEGMENTATION, TABLE = "Volume", "Seeds", "Segmentation", "Table"
FORMAT_VERSION = "1"

_MODULE, _OBJECT, _KIND = (f"MeanShiftSegmentation.{name}" for name in ("WorkspaceOf", "Object", "Kind"))
_OWNER_ROLE = "MeanShiftWorkspace"
_RECORD_PREFIX = "record."
_FOLDER_UID = "MeanShiftWorkspace"

# By node ID and text: every change to the panel reads all records.
_parsed: dict[str, dict[str, Record]] = {}


@dataclass(frozen=True)
class Naming:
    """What a module calls its nodes. ``corrections`` gives the colour of each further point list, by role."""

    module: str
    one: str
    many: str
    corrections: Mapping[str, Sequence[float]]


def check_format(node: Any) -> None:
    if (version := node.GetParameter("FormatVersion")) not in ("", FORMAT_VERSION):
        raise InputError(f"This scene's results have format version {version}; update MeanShiftSegmentation.")


@dataclass(frozen=True)
class Workspace:
    """A view of a hidden scripted-module node, which is saved with the scene."""

    node: Any
    naming: Naming

    @classmethod
    def create(cls, naming: Naming, nodes: Mapping[str, Any]) -> "Workspace":
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", f"{naming.module}Workspace")
        node.SetAttribute(_MODULE, naming.module)
        node.SetParameter("FormatVersion", FORMAT_VERSION)
        for role, each in nodes.items():
            node.SetNodeReferenceID(role, each.GetID() if each else None)
        return cls(node, naming)

    @classmethod
    def in_scene(cls, naming: Naming) -> list["Workspace"]:
        """Those whose volume still exists, oldest first."""
        nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        ours = [node for node in nodes if node.GetAttribute(_MODULE) == naming.module]
        return [cls(node, naming) for node in ours if node.GetNodeReference(VOLUME)]

    def get(self, role: str) -> Any:
        return self.node.GetNodeReference(role)

    def ensure(self, role: str) -> Any:
        """The node in a role, made if there is none."""
        if self.get(role) is None:
            node = self._make(role)
            self.node.SetNodeReferenceID(role, node.GetID())
            file_under(self.folder(), node)
        return self.get(role)

    def points(self, role: str) -> dict[str, ControlPoint]:
        """A list's points in the volume's own frame."""
        return placed_points(self.get(role), self.get(VOLUME))

    @property
    def point_roles(self) -> tuple[str, ...]:
        return (SEEDS, *self.naming.corrections)

    def read(self, name: str, default: Any = None) -> Any:
        return json.loads(self.node.GetParameter(name) or "null") or default

    def write(self, name: str, value: Any) -> None:
        self.node.SetParameter(name, json.dumps(value))

    def records(self, *, retired: bool = False) -> list[Record]:
        check_format(self.node)
        names = [name for name in self.node.GetParameterNames() if name.startswith(_RECORD_PREFIX)]
        known, texts = _parsed.get(self.node.GetID(), {}), map(self.node.GetParameter, names)
        _parsed[self.node.GetID()] = {text: known.get(text) or Record.from_text(text) for text in texts}
        records = _parsed[self.node.GetID()].values()
        return sorted((each for each in records if (each.point is None) == retired), key=lambda each: each.number)

    def record(self, record_id: str) -> Record:
        return Record.from_text(self.node.GetParameter(_RECORD_PREFIX + record_id))

    def store(self, record: Record) -> None:
        self.node.SetParameter(_RECORD_PREFIX + record.id, record.to_text())

    def forget(self, record_id: str) -> None:
        self.node.UnsetParameter(_RECORD_PREFIX + record_id)

    def limit_retired(self, newly_retired: Sequence[str], steps_kept: int) -> None:
        """Forget the retired records that are older than Segment Editor's history."""
        steps = [*self.read("retired", []), list(newly_retired)]
        self.write("retired", steps[-steps_kept:])
        kept = {record_id for step in steps[-steps_kept:] for record_id in step}
        for record in self.records(retired=True):
            if record.id not in kept:
                self.forget(record.id)

    def draw(self, record: Record, drawings: Iterable[Drawing], color: Sequence[float]) -> None:
        for drawing in drawings:
            self.adopt(
                add_drawing(drawing, f"{record.name} {drawing.kind}", color, self.get(VOLUME)), record, drawing.kind
            )

    def adopt(self, node: Any, record: Record, kind: str) -> None:
        """Make a node one of an object's drawings, which go when the object does."""
        with slicer.util.NodeModify(node):
            node.SetAttribute(_OBJECT, record.id)
            node.SetAttribute(_KIND, kind)
            node.SetNodeReferenceID(_OWNER_ROLE, self.node.GetID())
        file_under(subfolder(self.folder(), kind.capitalize()), node)

    def drawings(self, record_ids: Collection[str], kind: str | None = None) -> list[tuple[str, Any]]:
        """The nodes that show these objects, each with its record's ID."""
        nodes = slicer.util.getNodesByClass("vtkMRMLDisplayableNode") if record_ids else []
        return [
            (record_id, node)
            for node in nodes
            if (record_id := node.GetAttribute(_OBJECT)) in record_ids
            and kind in (None, node.GetAttribute(_KIND))
            and node.GetNodeReference(_OWNER_ROLE) is self.node
        ]

    def erase_drawings(self, record_ids: Collection[str], kind: str | None = None) -> None:
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        for _, node in self.drawings(record_ids, kind):
            if item := hierarchy.GetItemByDataNode(node):
                hierarchy.RemoveItem(item, False)
            for helper in (node.GetDisplayNode(), node.GetStorageNode(), node):
                if helper is not None and helper.GetScene():
                    slicer.mrmlScene.RemoveNode(helper)

    def folder(self) -> int:
        """The subject-hierarchy folder of the outputs, beside the volume."""
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        if not (item := hierarchy.GetItemByUID(_FOLDER_UID, self.read("folder", "none"))):
            volume_item = hierarchy.GetItemByDataNode(self.get(VOLUME))
            parent = hierarchy.GetItemParent(volume_item) if volume_item else hierarchy.GetSceneItemID()
            item = hierarchy.CreateFolderItem(parent, self._name(""))
            self.write("folder", uuid4().hex)
            hierarchy.SetItemUID(item, _FOLDER_UID, self.read("folder"))
        return item

    def _name(self, suffix: str) -> str:
        return f"{self.get(VOLUME).GetName()} {self.naming.many} {suffix}".strip()

    def _make(self, role: str) -> Any:
        classes = {SEGMENTATION: "vtkMRMLSegmentationNode", TABLE: "vtkMRMLTableNode"}
        name = slicer.mrmlScene.GenerateUniqueName(self._name(role.lower()))
        if role in classes:
            node = slicer.mrmlScene.AddNewNodeByClass(classes[role], name)
        else:
            node = add_markups_node("vtkMRMLMarkupsFiducialNode", name)
        if role == TABLE:
            node.SetLocked(True)
            node.SetUseColumnTitleAsColumnHeader(True)
            return node
        # Masks are made in the world, and a way back through a non-linear transform would resample them.
        if role != SEGMENTATION or FrameChange(self.get(VOLUME), None).is_linear:
            node.SetAndObserveTransformNodeID(self.get(VOLUME).GetTransformNodeID())
        node.CreateDefaultDisplayNodes()
        if role == SEGMENTATION:
            node.GetDisplayNode().SetOpacity2DFill(0.15)
        else:
            node.SetControlPointLabelFormat(f"{self.naming.one if role == SEEDS else role} %d")
            node.GetDisplayNode().SetSelectedColor(*self.naming.corrections.get(role, (1.0, 1.0, 1.0)))
            node.GetDisplayNode().SetPointLabelsVisibility(False)
            node.GetDisplayNode().SetGlyphScale(1.5)
        return node
