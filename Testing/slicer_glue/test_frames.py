import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation

from meanshiftseg.geometry.volume import Volume
from meanshiftseg.phantoms.chest import chest_ct
from meanshiftseg.slicer_glue.scene import frames
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume, add_volume
from slicer_host import user


def tilt(volume, k):
    user.acquisition_transform(volume, np.outer(k, (0, 0.3, 0)))


def missing_slice(volume, k):
    user.acquisition_transform(volume, np.outer(k > 12, (0, 0.2, 1.0)))


def bend(volume, k):
    volume.SetAndObserveTransformNodeID(user.grid_transform(lambda p: np.cos(p[..., ::-1] / 9)).GetID())


@pytest.mark.parametrize("degrees", [0, 20])
@pytest.mark.parametrize(("transform", "by_slice"), [(tilt, True), (missing_slice, True), (bend, False)])
def test_resampling_slice_by_slice_gives_what_the_exact_inverse_does(transform, by_slice, degrees, monkeypatch):
    scan = Volume.of(chest_ct([], direction=Rotation.from_euler("x", degrees, degrees=True).as_matrix()))
    noise = np.random.default_rng(0).random(scan.grid.shape, np.float32)
    volume = add_volume(scan.with_voxels(noise), "CT")
    transform(volume, np.arange(len(slicer.util.arrayFromVolume(volume))))
    planes, flat_planes = [], frames._flat_planes
    monkeypatch.setattr(frames, "_flat_planes", lambda *given: planes.append(flat_planes(*given)) or planes[-1])
    quick = PlacedVolume(volume).image((0, 0, 0), 12)

    monkeypatch.setattr(frames, "_flat_planes", lambda *_: None)
    assert np.abs(quick.voxels - PlacedVolume(volume).image((0, 0, 0), 12).voxels).max() < 0.01
    assert (planes[0] is not None) == by_slice
