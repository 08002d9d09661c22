"""The module's self-test."""

from meanshiftseg.phantoms.chest import two_nodules
from meanshiftseg.slicer_glue.app import self_test
from PriorMeanShiftLib.logic import PriorMeanShiftLogic


class PriorMeanShiftTest(self_test.PhantomTest):
    def test_twoNodules(self) -> None:
        phantom = two_nodules()
        self.checkVolumes(PriorMeanShiftLogic(), phantom, "volume_mm3", phantom.volumes_mm3)
