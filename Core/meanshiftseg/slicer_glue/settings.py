"""A module's parameter node, bound to the core's parameter dataclass."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import slicer

from meanshiftseg.errors import InputError
from meanshiftseg.model.parameters import Parameters
from meanshiftseg.slicer_glue.store.study_node import SCENE_FORMAT, check_format
from meanshiftseg.translation import tr as _

if TYPE_CHECKING:
    from slicer import vtkMRMLScene, vtkMRMLScriptedModuleNode


def parameter_node(scene: vtkMRMLScene, module: str) -> vtkMRMLScriptedModuleNode:
    """The module's one parameter node, made if needed."""
    node = scene.GetSingletonNode(module, "vtkMRMLScriptedModuleNode")
    if node is None:
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(module)
        node.SetName(module)
        node = scene.AddNode(node)
    node.SetAttribute("ModuleName", module)  # closing the scene clears it
    return node


def read_parameters(node: vtkMRMLScriptedModuleNode, kind: type[Parameters]) -> Any:
    """Each setting is a node parameter of the same name, in JSON; one that is absent has its default."""
    check_format(node)
    texts = {each.name: node.GetParameter(each.name) for each in kind.settings()}
    try:
        values = {name: json.loads(text) for name, text in texts.items() if text}
    except json.JSONDecodeError as error:
        raise InputError(
            _("The parameter node holds {text!r}; set it with the logic's setSettings.").format(text=error.doc)
        ) from None
    return kind(**values)


def write_parameters(node: vtkMRMLScriptedModuleNode, parameters: Parameters) -> None:
    with slicer.util.NodeModify(node):
        node.SetParameter("FormatVersion", SCENE_FORMAT)
        for name, value in asdict(parameters).items():
            node.SetParameter(name, json.dumps(value))
