"""A study in a hidden node, which is saved with the scene, with its undo history, which is not."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING
from uuid import uuid4

import slicer

from meanshiftseg.errors import InputError
from meanshiftseg.store import codec
from meanshiftseg.study.history import History
from meanshiftseg.study.study import Study
from meanshiftseg.translation import tr as _

if TYPE_CHECKING:
    from slicer import vtkMRMLScene, vtkMRMLScriptedModuleNode

SCENE_FORMAT = "2"

_KNOWN_FORMATS = ("", "1", SCENE_FORMAT)
_FINDING_PREFIX = "finding."

_open_nodes: dict[vtkMRMLScriptedModuleNode, StudyNode] = {}


def check_format(node: vtkMRMLScriptedModuleNode) -> None:
    if (version := node.GetParameter("FormatVersion")) not in _KNOWN_FORMATS:
        raise InputError(
            _("This scene's results have format version {version}; update MeanShiftSegmentation.").format(
                version=version
            )
        )


def forget_closed_studies() -> None:
    for node in [node for node in _open_nodes if node.GetScene() is None]:
        del _open_nodes[node]


class StudyNode:
    """Each finding is a parameter of its own, so that a change rewrites only what it touches.

    Attributes
    ----------
    checked_at
        For each scan drawn since the scene was opened: its volume's modification time when it was last looked at.
    """

    def __init__(self, node: vtkMRMLScriptedModuleNode, study: Study) -> None:
        self.node = node
        self.study = study
        self.history = History()
        self.checked_at: dict[int, int] = {}
        self._revision = node.GetParameter("revision")
        forget_closed_studies()
        _open_nodes[node] = self

    @classmethod
    def create(cls, scene: vtkMRMLScene, study: Study) -> StudyNode:
        node = scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", "MeanShiftStudy")
        created = cls(node, Study(study.method, ()))
        created.store(study)
        return created

    @classmethod
    def of(cls, node: vtkMRMLScriptedModuleNode) -> StudyNode:
        """The node's study is parsed again only if something else has rewritten it, as loading a scene does."""
        known = _open_nodes.get(node)
        if known and known._revision == node.GetParameter("revision"):
            return known
        check_format(node)
        names = [name for name in node.GetParameterNames() if name.startswith(_FINDING_PREFIX)]
        document = {
            "method": node.GetParameter("method"),
            "scans": json.loads(node.GetParameter("scans")),
            "findings": [json.loads(node.GetParameter(name)) for name in names],
        }
        return cls(node, codec.study_from(document))

    def store(self, study: Study) -> None:
        before = self.study
        has_other_grids = any(new.grid is not old.grid for new, old in zip(study.scans, before.scans, strict=False))
        self.study = study
        self._revision = uuid4().hex
        with slicer.util.NodeModify(self.node):
            self.node.SetParameter("FormatVersion", SCENE_FORMAT)
            self.node.SetParameter("revision", self._revision)
            self.node.SetParameter("method", study.method.name)
            self.node.SetParameter("scans", json.dumps([codec.scan_document(scan) for scan in study.scans]))
            for number in before.by_number.keys() - study.by_number.keys():
                self.node.UnsetParameter(f"{_FINDING_PREFIX}{number}")
            for finding in study.findings:
                if has_other_grids or finding is not before.by_number.get(finding.number):
                    document = codec.finding_document(finding, study.scans)
                    self.node.SetParameter(f"{_FINDING_PREFIX}{finding.number}", json.dumps(document))

    @property
    def seen(self) -> set[str]:
        """The digests of the observations that came from a folder, or have been exported to one."""
        return set(self.node.GetParameter("seen").split())

    def note_as_seen(self, digests: Iterable[str]) -> None:
        self.node.SetParameter("seen", " ".join(sorted(self.seen.union(digests))))
