"""A module's parameter node, bound to the core's parameter dataclass."""

import json
from dataclasses import asdict
from typing import Any

import slicer

from meanshiftseg.errors import InputError
from meanshiftseg.model.parameters import Parameters
from meanshiftseg.slicer_glue.workspace import FORMAT_VERSION, check_format
from meanshiftseg.translation import tr as _


def parameter_node(module: str) -> Any:
    """The module's one parameter node, made if needed."""
    node = slicer.mrmlScene.GetSingletonNode(module, "vtkMRMLScriptedModuleNode")
    if node is None:
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(module)
        node.SetName(module)
        node = slicer.mrmlScene.AddNode(node)
    node.SetAttribute("ModuleName", module)  # closing the scene clears it
    return node


def read_parameters(node: Any, kind: type[Parameters]) -> Any:
    """Each setting is a node parameter of the same name, in JSON; one that is absent has its default."""
    check_format(node)
    texts = {each.name: node.GetParameter(each.name) for each in kind.settings()}
    try:
        values = {name: json.loads(text) for name, text in texts.items() if text}
    except json.JSONDecodeError as error:
        raise InputError(
            _("The parameter node holds {doc!r}; set it with the logic's setSettings.").format(doc=error.doc)
        ) from None
    return kind(**values)


def write_parameters(node: Any, parameters: Parameters) -> None:
    with slicer.util.NodeModify(node):
        node.SetParameter("FormatVersion", FORMAT_VERSION)
        for name, value in asdict(parameters).items():
            node.SetParameter(name, json.dumps(value))
