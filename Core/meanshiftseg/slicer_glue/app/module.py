"""Registering a module with the application. This runs at Slicer's start-up, so it loads nothing heavy."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule
from slicer.util import VTKObservationMixin
from vtkmodules.util.misc import calldata_type
from vtkmodules.util.vtkConstants import VTK_OBJECT

from meanshiftseg.slicer_glue.attributes import WORKSPACE_OF

if TYPE_CHECKING:
    from slicer import qSlicerScriptedLoadableModule, vtkMRMLNode, vtkMRMLScalarVolumeNode, vtkMRMLScene

    from meanshiftseg.slicer_glue.app.follower import SceneFollower

SAMPLE_CATEGORY = "MeanShiftSegmentation"


def load_phantom(name: str, maker: str, _source: object = None) -> vtkMRMLScalarVolumeNode:
    """Add the phantom that ``maker`` ("chest.two_nodules") makes to the scene, and show it."""
    from meanshiftseg.slicer_glue.scene.volumes import add_volume
    from meanshiftseg.slicer_glue.views.visibility import show_volume

    file, function = maker.split(".")
    node = add_volume(getattr(import_module(f"meanshiftseg.phantoms.{file}"), function)().image, name)
    show_volume(node)
    return node


class SegmentationModule(ScriptedLoadableModule, VTKObservationMixin):
    """Base of the two module classes. ``samples`` gives the phantom behind each Sample Data entry."""

    samples: ClassVar[Mapping[str, str]]

    def __init__(self, parent: qSlicerScriptedLoadableModule) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        VTKObservationMixin.__init__(self)
        self.parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        self.parent.dependencies = ["Markups", "Segmentations"]
        self.parent.contributors = [_("The MeanShiftSegmentation contributors")]
        self._follower: SceneFollower | None = None
        self.addObserver(slicer.mrmlScene, slicer.vtkMRMLScene.NodeAddedEvent, self._onNodeAdded)
        slicer.app.connect("startupCompleted()", self.registerSamples)
        slicer.app.connect("aboutToQuit()", self.stopFollowing)

    def follower(self) -> SceneFollower:
        """It starts when the panel opens, or when the scene first has results of this module."""
        if self._follower is None:
            logic = getattr(sys.modules[self.moduleName], f"{self.moduleName}Logic")()
            self._follower = import_module("meanshiftseg.slicer_glue.app.follower").SceneFollower(logic)
        return self._follower

    def stopFollowing(self) -> None:
        if self._follower:
            self._follower.stop()
        self._follower = None

    def registerSamples(self) -> None:
        import SampleData

        for name, maker in self.samples.items():
            SampleData.SampleDataLogic.registerCustomSampleDataSource(
                category=SAMPLE_CATEGORY,
                sampleName=name,
                uris=[],
                fileNames=[],
                customDownloader=partial(load_phantom, name, maker),
                thumbnailFileName=str(Path(self.parent.path).parent / "Resources" / "Icons" / f"{name}.png"),
            )

    @calldata_type(VTK_OBJECT)  # type: ignore[untyped-decorator]
    def _onNodeAdded(self, _scene: vtkMRMLScene, _event: str, node: vtkMRMLNode) -> None:
        if node.GetAttribute(WORKSPACE_OF) == self.moduleName:
            self.follower()
