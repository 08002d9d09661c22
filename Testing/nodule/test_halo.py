"""A click on the solid core of a part-solid nodule."""

import numpy as np
import pytest
import SimpleITK as sitk

import meanshiftseg as ms
from meanshiftseg.model.reasons import Code
from meanshiftseg.phantoms.chest import ball, chest_ct

ORIGIN = (0, 0, 0)


def clicked(core_mm, whole_mm, halo_hu, candidate=None, **scanning):
    image = chest_ct([ball(ORIGIN, whole_mm, halo_hu), ball(ORIGIN, core_mm)], extent_mm=2 * whole_mm + 26, **scanning)
    return ms.segment_nodule(image, ORIGIN, candidate=candidate)


@pytest.mark.parametrize("slice_mm", [0.8, 2.5])
@pytest.mark.parametrize(
    ("core_mm", "whole_mm", "halo_hu"),
    [(5, 7.2, -550), (3, 5.5, -550), (3.6, 8, -670), (6.5, 10.3, -480), (6, 10, -690), (4, 15, -600)],
)
def test_it_gives_the_whole_nodule(core_mm, whole_mm, halo_hu, slice_mm):
    nodule = clicked(core_mm, whole_mm, halo_hu, spacing_mm=(0.7, 0.7, slice_mm))
    assert (nodule.status, nodule.description["type"]) == ("accepted", "part-solid")
    assert nodule.ellipsoid.mean_radius == pytest.approx(whole_mm, rel=0.1)
    assert nodule.measurements["mask_volume_mm3"] == pytest.approx(4 / 3 * np.pi * whole_mm**3, rel=0.2)
    assert nodule.measurements["volume_high_mm3"] > 0.9 * 4 / 3 * np.pi * whole_mm**3


@pytest.mark.parametrize(("core_mm", "whole_mm", "halo_hu"), [(4, 9, -750), (4, 15, -690)])
def test_a_faint_halo_is_a_close_contest_with_both_outlines_on_offer(core_mm, whole_mm, halo_hu):
    first, second = (clicked(core_mm, whole_mm, halo_hu, candidate) for candidate in (None, 1))
    assert first.has_reason(Code.CLOSE_CONTEST)
    assert [each.ellipsoid.mean_radius for each in (first, second)] == pytest.approx([core_mm, whole_mm], abs=1)


@pytest.mark.parametrize("slice_mm", [0.8, 2.5])
@pytest.mark.parametrize(
    ("core_mm", "whole_mm", "halo_hu"), [(6, 9, -775), (5, 9, -780), (4, 7.5, -770), (7, 19, -745)]
)
def test_a_halo_that_is_barely_visible_is_a_doubt(core_mm, whole_mm, halo_hu, slice_mm):
    nodule = clicked(core_mm, whole_mm, halo_hu, spacing_mm=(0.7, 0.7, slice_mm))
    assert nodule.status == "doubtful"
    # Which of the two depends on whether the noise lets the whole be outlined.
    assert {reason.code for reason in nodule.reasons} <= {Code.HAS_HALO, Code.CLOSE_CONTEST}


@pytest.mark.parametrize("blur_mm", [0.6, 0.8, 1.0])
@pytest.mark.parametrize("radius_mm", [4, 8])
def test_the_blur_of_a_soft_kernel_is_no_halo(radius_mm, blur_mm):
    image = sitk.SmoothingRecursiveGaussian(chest_ct([ball(ORIGIN, radius_mm)]), blur_mm)
    nodule = ms.segment_nodule(image, ORIGIN)
    assert (nodule.status, nodule.description["type"]) == ("accepted", "solid")


@pytest.mark.parametrize("lung_hu", [-850, -700])
def test_lung_that_is_evenly_dense_is_no_halo(lung_hu):
    nodule = ms.segment_nodule(chest_ct([ball(ORIGIN, 99, lung_hu), ball(ORIGIN, 5)], extent_mm=70), ORIGIN)
    assert (nodule.status, nodule.description["type"]) == ("accepted", "solid")
