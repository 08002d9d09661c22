"""The module's self-test."""

from meanshiftseg.phantoms.microscopy import nuclei_cluster
from meanshiftseg.slicer_glue.app import self_test
from MSGVFSurfaceLib.logic import MSGVFSurfaceLogic


class MSGVFSurfaceTest(self_test.PhantomTest):
    def test_touchingNuclei(self) -> None:
        phantom = nuclei_cluster()
        self.checkVolumes(MSGVFSurfaceLogic(), phantom, "volume_um3", phantom.volumes_um3, radius=phantom.radius)
