"""The self-test behind Reload and Test. It needs no download."""

from collections.abc import Sequence
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from meanshiftseg.slicer_glue.logic import SegmentationLogic
from meanshiftseg.slicer_glue.scene.points import add_points
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from meanshiftseg.slicer_glue.views.visibility import show_volume


class PhantomTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear(False)

    def checkVolumes(
        self, logic: SegmentationLogic, phantom: Any, column: str, truths: Sequence[float], **settings: Any
    ) -> None:
        """Each seed of a phantom gives a segment, a model and a row with the true volume to within 15%."""
        volume = add_volume(phantom.image, "Phantom")
        show_volume(volume)
        seeds = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Seed")
        add_points(seeds, phantom.seeds, [""] * len(truths))

        out = logic.run(volume, seeds, **settings)

        assert out.segmentation.GetSegmentation().GetNumberOfSegments() == len(truths)
        assert len(out.ellipsoids) == len(truths)
        for measured, truth in zip(slicer.util.arrayFromTableColumn(out.table, column), truths, strict=True):
            assert abs(measured / truth - 1) < 0.15, f"Measured {measured:g} for a true volume of {truth:g}"
        self.delayDisplay("Test passed")
