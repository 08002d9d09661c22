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
    [(5, 7.5, -550), (3, 5.5, -550), (3.6, 8, -670), (6.5, 10.3, -480), (6, 10, -690), (4, 15, -600)],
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


@pytest.mark.parametrize(
    ("core_mm", "whole_mm", "halo_hu"), [(5.8, 7.2, -690), (3.7, 5.4, -670), (7, 8.2, -580), (4, 7.3, -785)]
)
def test_a_halo_as_thin_as_the_blur_or_as_faint_as_the_noise_is_a_doubt(core_mm, whole_mm, halo_hu):
    nodule = clicked(core_mm, whole_mm, halo_hu)
    assert (nodule.status, nodule.has_reason(Code.HAS_HALO, Code.CLOSE_CONTEST)) == ("doubtful", True)


@pytest.mark.parametrize(("core_mm", "whole_mm", "halo_hu"), [(5, 7.2, -550), (5, 7, -680), (7, 9, -690)])
def test_a_narrow_halo_in_thick_slices_is_on_offer_with_an_interval_that_reaches_it(core_mm, whole_mm, halo_hu):
    first, second = (clicked(core_mm, whole_mm, halo_hu, each, spacing_mm=(0.7, 0.7, 2.5)) for each in (None, 1))
    assert first.has_reason(Code.CLOSE_CONTEST)
    assert second.measurements["mask_volume_mm3"] == pytest.approx(4 / 3 * np.pi * whole_mm**3, rel=0.1)
    assert second.measurements["volume_high_mm3"] > 0.97 * 4 / 3 * np.pi * whole_mm**3


@pytest.mark.parametrize(("core_mm", "whole_mm"), [(2.7, 6), (4.5, 9), (4.7, 10.5)])
def test_a_core_at_the_rim_of_its_halo_is_not_accepted_alone(core_mm, whole_mm):
    center = (1.08 * (whole_mm - core_mm), 0, 0)
    image = chest_ct([ball(ORIGIN, whole_mm, -640), ball(center, core_mm)], extent_mm=50)
    first, second = (ms.segment_nodule(image, center, candidate=each) for each in (None, 1))
    assert first.has_reason(Code.CLOSE_CONTEST)
    assert second.ellipsoid.mean_radius == pytest.approx(whole_mm, abs=0.7)


def test_an_alternative_that_is_picked_is_checked_for_a_halo_too():
    aside = (0, 0, 12)
    image = chest_ct([ball(aside, 7.2, -690), ball(aside, 5.8), ball(ORIGIN, 4.5)], extent_mm=54)
    picked = ms.segment_nodule(image, (0, 0, 4.35), candidate=1)
    assert picked.ellipsoid.center == pytest.approx(aside, abs=1)
    assert picked.has_reason(Code.HAS_HALO)


@pytest.mark.parametrize("rim_mm", [0, 0.5, 1])
def test_the_steep_edge_of_calcium_is_no_halo(rim_mm):
    image = chest_ct([ball(ORIGIN, 5), ball(ORIGIN, 5 - rim_mm, 1500)])
    assert ms.segment_nodule(sitk.SmoothingRecursiveGaussian(image, 0.5), ORIGIN).status == "accepted"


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
