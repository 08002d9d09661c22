"""One object from a click."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from vtkmodules.vtkFiltersCore import vtkMassProperties

import meanshiftseg as ms
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.compact import measure_compact
from meanshiftseg.mesh.ellipsoids import ball
from meanshiftseg.model.reasons import Code
from meanshiftseg.phantoms.microscopy import centred_grid, confocal_nuclei
from meanshiftseg.surface import forces, pipeline
from meanshiftseg.surface.outline import mesh_around
from support.nuclei import (
    NUCLEUS,
    bean,
    confocal,
    crosses_itself,
    dice,
    enclosed_volume,
    is_closed,
    noisy_image,
    nuclei_and_a_speck,
    phantom_dice,
    voxels_of,
    widefield,
)


def segmented(phantom, **options):
    return ms.segment_surface(phantom.image, phantom.seeds[0], **{"radius": phantom.radius, **options})


def test_a_confocal_nucleus_has_its_analytic_values():
    surface = segmented(confocal())
    found = surface.measurements
    assert (surface.status, surface.reason, surface.unit) == ("accepted", "", "um")
    assert found["volume_um3"] == pytest.approx(NUCLEUS.volume, rel=0.03)
    assert surface.ellipsoid.radii == pytest.approx(NUCLEUS.radii, rel=0.03)
    assert surface.ellipsoid.center == pytest.approx(NUCLEUS.center, abs=0.05)
    assert found["local_radius_central_um"] == pytest.approx(2.7, rel=0.15)
    assert found["regular_share_lower"] == 1
    of_mask = measure_compact(confocal().image, surface.mask)
    assert {key: found[key] for key in of_mask} == pytest.approx(of_mask, rel=0, abs=0, nan_ok=True)


def test_the_mesh_is_closed_and_encloses_the_mask():
    surface, mass = segmented(confocal()), vtkMassProperties()
    mass.SetInputData(surface.mesh)
    assert is_closed(surface.outline)
    assert mass.GetVolume() == pytest.approx(surface.measurements["volume_um3"], rel=0.01)
    assert mass.GetSurfaceArea() == pytest.approx(surface.measurements["surface_area_um2"], rel=0.02)
    assert surface.mesh.GetCenter() == pytest.approx(NUCLEUS.center, abs=0.1)


def test_under_widefield_blur_msgvf_is_accurate_and_beats_gvf():
    phantoms = [widefield(seed) for seed in range(4)]
    surfaces = [segmented(phantom) for phantom in phantoms]
    for surface, phantom in zip(surfaces, phantoms, strict=True):
        planes = sitk.GetArrayViewFromImage(phantom.labels).any(axis=(1, 2)).sum()
        assert surface.status == "accepted"
        assert surface.region.voxels.any(axis=(1, 2)).sum() == pytest.approx(planes, rel=0.15)
        assert surface.measurements["volume_um3"] == pytest.approx(phantom.volumes_um3[0], rel=0.06)
    error = 1 - np.mean(list(map(phantom_dice, surfaces, phantoms)))
    assert error < 0.05
    assert error < 0.9 * (1 - np.mean([phantom_dice(segmented(each, field="gvf"), each) for each in phantoms]))


@pytest.mark.parametrize("make", [confocal, widefield])
@pytest.mark.parametrize("factor", [0.7, 1.3, None])
def test_the_radius_is_only_a_hint(make, factor):
    phantom = make()
    surface = segmented(phantom, radius=factor and factor * phantom.radius)
    assert surface.measurements["volume_um3"] == pytest.approx(segmented(phantom).measurements["volume_um3"], rel=0.03)
    assert surface.parameters.radius == pytest.approx((factor or 1) * phantom.radius, rel=0.15)


@pytest.mark.parametrize("offset", [(2.4, 0, 0), (0, -2.1, 0), (1, 1, 1.5)])
def test_where_the_click_lands_hardly_matters(offset):
    assert phantom_dice(ms.segment_surface(confocal().image, NUCLEUS.center + offset, radius=3), confocal()) > 0.97


@pytest.mark.parametrize("radii", [(5, 4.4, 1.2), (5.5, 2.3, 2.1)], ids=["flat", "long"])
def test_a_nucleus_need_not_be_round(radii):
    nucleus = Ellipsoid(NUCLEUS.center, np.eye(3), np.array(radii))
    phantom = confocal_nuclei([nucleus], centred_grid((16, 14, 10), (0.25, 0.25, 0.3)))
    assert phantom_dice(segmented(phantom), phantom) > 0.94


def test_dark_objects_are_detected_unless_the_user_says_bright():
    phantom = confocal()
    negative = 2000 - phantom.image
    assert phantom_dice(ms.segment_surface(negative, phantom.seeds[0], radius=3), phantom) > 0.97
    assert ms.segment_surface(negative, phantom.seeds[0], radius=3, polarity="bright").status == "failed"


def test_a_concave_shape_is_flagged_until_radial_projection_is_off():
    shape, seed = bean()
    image = noisy_image(shape)
    assert "radial projection" in ms.segment_surface(image, seed, radius=13).reason
    surface = ms.segment_surface(image, seed, radius=13, radial_projection=False)
    assert surface.status == "accepted"
    assert dice(voxels_of(surface, image), shape) > 0.95
    assert is_closed(surface.outline)
    assert not crosses_itself(surface.outline)


@pytest.mark.parametrize("spoil", [ndimage.binary_erosion, ndimage.binary_dilation])
def test_a_rough_segment_is_refined(spoil):
    phantom = confocal()
    truth = Volume.of(phantom.labels)
    rough = truth.with_voxels(spoil(truth.voxels, iterations=2))
    assert dice(rough.voxels, truth.voxels > 0) < 0.8
    surface = segmented(phantom, initial=rough.trimmed().to_image(), radius=None)
    assert surface.status == "accepted"
    assert phantom_dice(surface, phantom) > 0.96


def painted_mask(painted):
    mask = Volume.of(confocal().labels).with_voxels(np.zeros((28, 56, 56), bool))
    mask.voxels[painted] = True
    return mask


@pytest.mark.parametrize("painted", [np.s_[10:19, 18:38, 18:38], np.s_[8:21, 14:42, 14:42], np.s_[11:19, 22:42, 18:34]])
def test_a_painted_box_is_refined_to_the_nucleus(painted):
    surface = segmented(confocal(), initial=painted_mask(painted))
    assert surface.status == "accepted"
    assert phantom_dice(surface, confocal()) > 0.9


@pytest.mark.parametrize("painted", [np.s_[14, 28, 28], np.s_[14, 20:36, 20:36], np.s_[14, 28, :], np.s_[:]])
def test_a_shape_that_is_nothing_like_the_nucleus_is_flagged_and_can_be_meshed(painted):
    mask = painted_mask(painted)
    surface = segmented(confocal(), initial=mask)
    assert surface.status != "accepted"
    assert surface.reason
    assert is_closed(mesh_around(mask))
    assert enclosed_volume(mesh_around(mask)) > 0


def test_smoothness_changes_without_a_new_field(monkeypatch):
    phantom = widefield()
    first, direct = segmented(phantom), segmented(phantom, smoothness=1)
    monkeypatch.delattr(forces, "flow")
    (smoother,) = pipeline.resmooth(phantom.image, [first], 1)
    assert smoother.measurements == direct.measurements != first.measurements
    assert smoother.parameters.smoothness == 1


def test_a_large_run_keeps_no_fields_and_can_still_be_smoothed(monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_KEPT_FIELDS", 0)
    surface = segmented(confocal())
    with pytest.raises(ms.InputError, match="no field"):
        pipeline.field_image(surface)
    assert (
        pipeline.resmooth(confocal().image, [surface], 0)[0].measurements
        == segmented(confocal(), smoothness=0).measurements
    )


def test_the_field_image_points_at_the_edge():
    field = pipeline.field_image(segmented(confocal()))
    for ray in NUCLEUS.axes * NUCLEUS.radii[:, None]:
        inside, outside = (field.EvaluateAtPhysicalPoint(NUCLEUS.center + along * ray) @ ray for along in (0.85, 1.15))
        assert inside > 0 > outside


def test_the_unit_is_never_guessed():
    image = sitk.Image(confocal().image)
    with pytest.raises(ms.InputError, match="is in µm"):
        ms.segment_surface(image, (0, 0, 0), radius=3, unit="mm")
    image.EraseMetaData("unit")
    assert "volume_mm3" in ms.segment_surface(image, (0, 0, 0), radius=3, unit="mm").measurements
    surface = ms.segment_surface(image, (0, 0, 0), radius=3)
    assert surface.unit is None
    assert "volume" in surface.measurements


def test_a_nucleus_cut_by_the_first_slice_is_segmented_and_flagged():
    phantom = confocal()
    image, truth = phantom.image[:, :, 12:], sitk.GetArrayFromImage(phantom.labels)[12:] > 0
    surface = ms.segment_surface(image, (0, 0, 0.5), radius=3)
    assert (surface.status, "border" in surface.reason) == ("doubtful", True)
    assert dice(voxels_of(surface, image), truth) > 0.95


@pytest.mark.parametrize(("radius", "word"), [(1.4, "leaked"), (6.5, "collapsed")])
def test_a_size_far_from_the_radius_is_flagged(radius, word):
    assert word in segmented(confocal(), radius=radius, initial=confocal().labels).reason


@pytest.mark.parametrize("radius", [3, 8, None])
@pytest.mark.parametrize("content", ["flat", "nan", "ramp", "noise"])
def test_nothing_is_accepted_where_there_is_no_object(content, radius):
    rng, shape = np.random.default_rng(1), (40, 40, 40)
    voxels = {"flat": 5.0, "nan": np.nan, "ramp": np.arange(40.0), "noise": rng.normal(size=shape)}[content]
    image = sitk.GetImageFromArray(np.broadcast_to(voxels, shape))
    assert not any(
        ms.segment_surface(image, seed, radius=radius).status == "accepted" for seed in rng.uniform(10, 30, (6, 3))
    )
    found = ms.segment_surfaces(image, radius=radius)
    assert all("border" in each.reason for each in found) if content == "ramp" else found == []


def test_a_failed_result_is_empty():
    surface = ms.segment_surface(sitk.Image(20, 20, 20, sitk.sitkUInt8), (9, 9, 9), radius=4)
    assert (surface.status, surface.measurements, surface.mesh.GetNumberOfPoints()) == ("failed", {}, 0)
    assert not sitk.GetArrayViewFromImage(surface.mask).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 0.003}, "from a voxel"),
        ({"radius": 3000}, "image's size"),
        ({"radius": float("nan")}, "radius is nan"),
        ({"field": "snake"}, "msgvf, gvf"),
        ({"raduis": 3}, "use radius"),
        ({"radii": [3, 3]}, "2 radii for 1 seeds"),
        ({"radii": [3000]}, "image's size"),
        ({"initial": confocal().labels * 0}, "no voxels"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ms.InputError, match=message):
        segmented(confocal(), **options)


@pytest.mark.parametrize(("slice_um", "is_enough"), [(1.5, True), (2.5, False), (4, False)])
def test_a_nucleus_in_three_slices_or_fewer_is_flagged(slice_um, is_enough):
    phantom = confocal_nuclei(
        [ball(np.array([0, 0, slice_um / 4]), 3)], centred_grid((14, 14, 20), (0.25, 0.25, slice_um))
    )
    for image in (phantom.image, sitk.PermuteAxes(phantom.image, (2, 0, 1))):
        surface = ms.segment_surface(image, (0, 0, 0), radius=3.0)
        assert [each.code for each in surface.reasons] == ([] if is_enough else [Code.FEW_SLICES])


def test_a_bright_patch_of_chromatin_is_flagged_until_the_radius_is_given():
    grid = centred_grid((22, 22, 18), (0.2, 0.2, 0.4))
    nucleus, patch = (each.relative_distance(grid.points_lps()) < 1 for each in (ball(0, 5.5), ball((2, 0, 0), 2.2)))
    light = 100 * ndimage.gaussian_filter(nucleus + 1.5 * patch, 0.8) + 20
    image = Volume(np.random.default_rng(0).poisson(light).astype(np.uint16), grid, "um")
    assert ms.segment_surface(image, (2, 0, 0)).has_reason(Code.INSIDE_LARGER)
    whole = ms.segment_surface(image, (2, 0, 0), radius=5.0)
    assert whole.status == "accepted"
    assert whole.measurements["volume_um3"] == pytest.approx(4 / 3 * np.pi * 5.5**3, rel=0.05)


def test_a_speck_among_nuclei_is_flagged_as_debris_until_its_size_is_asked_for():
    image = nuclei_and_a_speck()
    found = ms.segment_surfaces(image, radius=3.0)
    again = ms.segment_surfaces(image, [ms.Click(each.seed, radius=each.parameters.radius) for each in found])
    for surfaces in (found, again):
        (speck,) = (each for each in surfaces if each.status != "accepted")
        assert (speck.ellipsoid.center[0], speck.has_reason(Code.MAY_BE_DEBRIS)) == (pytest.approx(6, abs=0.3), True)
    assert [each.status for each in ms.segment_surfaces(image, radius=3.0, min_radius=1.0)] == ["accepted"] * 7
