"""Verdicts on growth, and when there must be none."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

import meanshiftseg as ms
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.reasons import Code
from meanshiftseg.nodule.registration import _Correlator
from support import dicom
from support.patients import HERE, THERE, scan_of

MOVED = {"shift": (3, -4, 2), "seed": 1}


def growth(before, after, days=180, **settings):
    parameters = ms.NoduleParameters(**settings)
    return ms.follow_up(before, [ms.segment_nodule(before, HERE)], after, days, parameters=parameters)[0]


def part_solid(whole_mm, core_mm, **scanning):
    return scan_of((HERE, whole_mm, -550), *([(HERE, core_mm)] if core_mm else []), **scanning)


def sharpened(image):
    voxels = sitk.GetArrayFromImage(image).astype(np.float32)
    noise = np.random.default_rng(0).normal(0, 60, voxels.shape)
    return Volume.of(image).with_voxels(2 * voxels - ndimage.gaussian_filter(voxels, (0, 1, 1)) + noise)


@pytest.mark.parametrize(("before", "after"), [((18, 4), (18, 10)), ((18, 0), (18, 6)), ((18, 4), (15, 8))])
def test_a_growing_core_is_growth_whatever_the_ground_glass_does(before, after):
    found = growth(part_solid(*before), part_solid(*after, **MOVED))
    assert (found.verdict, found.later.status) == ("grown", "accepted")
    assert "solid part" in found.changed
    assert found.later.measurements["volume_mm3"] == pytest.approx(np.pi / 6 * after[0] ** 3, rel=0.15)
    assert found.measurements["solid_diameter_change_mm"] == pytest.approx(after[1] - before[1], abs=0.6)


def test_ground_glass_that_thickens_has_grown_in_mass():
    found = growth(scan_of((HERE, 14, -660)), scan_of((HERE, 14, -500), **MOVED))
    assert (found.verdict, found.changed) == ("grown", ("mass",))
    assert "doubling_time_days" not in found.measurements


def test_a_large_nodule_grows_by_its_diameter_before_its_volume_says_so():
    found = growth(scan_of((HERE, 24)), scan_of((HERE, 25.7), **MOVED), days=90)
    assert (found.verdict, found.changed, found.later.status) == ("grown", ("diameter",), "accepted")


@settings(max_examples=8)
@given(st.tuples(*[st.floats(-2.5, 2.5)] * 3))
def test_a_scan_against_itself_is_stable_with_no_doubling_time(offset):
    image = scan_of((HERE, 8), ((-5.0, 3.0, 0.0), 6))
    (found,) = ms.follow_up(image, [ms.segment_nodule(image, np.add(HERE, offset))], image, 100)
    assert (found.verdict, found.changed) == ("stable", ())
    assert "doubling_time_days" not in found.measurements


@pytest.mark.parametrize("diameter_mm", [4.5, 6, 10])
@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("protocol", ["thick", "sharp"])
def test_another_protocol_alone_is_no_change(diameter_mm, is_reversed, protocol):
    other = scan_of((HERE, diameter_mm), slice_mm=3.0 if protocol == "thick" else 1.0, seed=1)
    scans = [scan_of((HERE, diameter_mm)), other if protocol == "thick" else sharpened(other)]
    found = growth(*(scans[::-1] if is_reversed else scans))
    assert found.verdict == "stable"
    assert "protocol_effect_percent" in found.measurements
    assert found.measurements["volume_change_percent"] == pytest.approx(0, abs=15)


def test_growth_is_still_seen_under_another_protocol():
    found = growth(scan_of((HERE, 8)), scan_of((HERE, 10), slice_mm=3.0, **MOVED))
    assert (found.verdict, found.later.status) == ("grown", "accepted")
    assert found.measurements["volume_change_percent"] == pytest.approx(95, abs=10)


def test_a_change_within_the_uncertainty_is_doubtful():
    found = growth(scan_of((HERE, 5), slice_mm=3.0), scan_of((HERE, 5.9), slice_mm=3.0, seed=1))
    assert (found.verdict, found.later.status) == ("stable", "doubtful")
    assert found.later.has_reason(Code.CHANGE_WITHIN_UNCERTAINTY)


def test_outlines_that_differ_on_the_same_image_are_doubted():
    image = scan_of((HERE, 12))
    bitten = ms.segment_nodule(image, HERE, looseness=-1)
    (found,) = ms.follow_up(image, [bitten], image)
    assert found.later.has_reason(Code.ONLY_OUTLINES_DIFFER)


@pytest.mark.parametrize("later", [(), ((HERE, 6), (THERE, 8))])
def test_another_patient_gets_no_verdict_for_any_nodule(later):
    before = scan_of((HERE, 9), (THERE, 8))
    found = ms.follow_up(before, ms.segment_nodules(before, [HERE, THERE]), scan_of(*later, patient=2))
    assert [each.verdict for each in found] == ["not measured"] * 2
    assert all(each.later.has_reason(Code.OTHER_PATIENT, Code.NOT_COVERED) for each in found)


def test_the_patient_id_counts_where_both_scans_have_one_and_is_never_saved(tmp_path):
    scans = []
    for name in ("A17", "B42"):
        datasets = dicom.slice_datasets(Volume.of(scan_of((HERE, 8))))
        for each in datasets:
            each.PatientID = f"SECRET{name}"
        scans.append(ms.read_image(dicom.save(datasets, tmp_path / name)))
    assert growth(*scans).later.has_reason(Code.OTHER_PATIENT_ID)
    assert growth(*scans, check_patient_id=False).verdict == growth(scans[0], scan_of((HERE, 8))).verdict == "stable"
    sitk.WriteImage(scans[0], tmp_path / "saved.nrrd")
    assert b"SECRET" not in (tmp_path / "saved.nrrd").read_bytes()


@pytest.mark.parametrize("cover", [(HERE, 28, 35), ((-60.0, 0.0, 0.0), 120, 10), ((-40.0, 0.0, 0.0), 84, -350)])
def test_a_covered_nodule_is_neither_gone_nor_grown(cover):
    assert growth(scan_of((HERE, 8)), scan_of(cover, seed=1)).verdict == "not measured"


def test_gone_needs_clear_lung_and_a_remnant_has_shrunk():
    assert growth(scan_of((HERE, 10)), scan_of(**MOVED)).verdict == "gone"
    assert growth(scan_of((HERE, 12)), scan_of((HERE, 4.5), **MOVED)).verdict == "shrunk"


def test_a_tilted_later_scan_is_registered_in_the_patients_frame():
    later = scan_of((HERE, 10), **MOVED)
    turn = Rotation.from_euler("x", 20, degrees=True).as_matrix()
    tilted = sitk.Resample(
        later, (80, 70, 48), sitk.Transform(), sitk.sitkLinear, turn @ later.GetOrigin(), later.GetSpacing(),
        turn.ravel(), -850,
    )  # fmt: skip
    found = growth(scan_of((HERE, 8)), tilted)
    assert (found.verdict, found.later.status) == ("grown", "accepted")


@given(st.integers(0, 10**6), st.integers(0, 2))
def test_the_masked_correlation_is_that_of_numpy(seed, margin):
    rng = np.random.default_rng(seed)
    window, block = rng.normal(-800, 100, (9, 8, 10)), rng.normal(-800, 100, (5, 6, 4))
    in_window, in_block = rng.random(window.shape) < 0.9, rng.random(block.shape) < 0.9
    correlations, overlaps = _Correlator(in_window, block.shape, np.full(3, margin))(window, block, in_block)
    place = tuple(rng.choice(np.argwhere(overlaps >= 0.4)))
    box = tuple(slice(start, start + length) for start, length in zip(place, block.shape, strict=True))
    shared = np.pad(in_window, margin)[box] & in_block
    expected = np.corrcoef(np.pad(window, margin)[box][shared], block[shared])[0, 1]
    assert correlations[place] == pytest.approx(expected, abs=1e-3)
