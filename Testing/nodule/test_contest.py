"""Proposing, judging and choosing, and the share that the paper's method has in them."""

from dataclasses import astuple
from itertools import combinations

import numpy as np
import pytest

import meanshiftseg as ms
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.reasons import Code
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.kernels.shapes import bhattacharyya_distance
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.search import NoduleScales
from meanshiftseg.phantoms.chest import ball, chest_ct, tube, wall, wall_attached_nodule

ORIGIN = (0, 0, 0)
PUBLISHED = ms.NoduleParameters(algorithm="published")


def volume_of(nodule):
    return nodule.measurements["volume_mm3"]


def test_mean_shift_carries_a_click_on_the_rim_to_the_centre():
    nodule = ms.segment_nodule(chest_ct([ball(ORIGIN, 12)], extent_mm=50), (10.5, 3, 0))
    assert nodule.candidates[nodule.candidate].ellipsoid.center == pytest.approx(ORIGIN, abs=1)
    assert volume_of(nodule) == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.02)


def test_inhibition_of_return_leads_on_to_the_next_structure():
    image = chest_ct([ball((-4, 0, 0), 4), ball((5.5, 0, 0), 4)])
    first = ms.segment_nodule(image, (-1.5, 0, 0))
    assert (first.status, first.candidate) == ("accepted", 0)
    assert first.ellipsoid.center == pytest.approx((-4, 0, 0), abs=0.6)
    others = [ms.segment_nodule(image, (-1.5, 0, 0), candidate=n) for n in range(1, 4)]
    assert any(each.ellipsoid and np.allclose(each.ellipsoid.center, (5.5, 0, 0), atol=0.6) for each in others)


def test_coarse_scales_are_read_only_when_asked_for_and_then_kept():
    scan = Scan(Volume.of(chest_ct([ball(ORIGIN, 4)])))
    scales = NoduleScales(scan, scan.from_lps(ORIGIN), level_hu=30)
    finest = next(iter(scales))
    assert list(scales.patches) == [finest]
    everything = list(scales)
    assert [each.sigma for each in everything] == pytest.approx(0.77 * 2 ** (np.arange(12) / 3))
    assert list(scales) == everything


@pytest.mark.parametrize("seed", range(4))
def test_skipping_the_fits_that_are_alike_changes_no_volume(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    radius_mm = rng.uniform(3, 9)
    image = chest_ct([ball(ORIGIN, radius_mm), wall((radius_mm * rng.uniform(0.7, 2), 0, 0), (1, 0, 0))], seed=seed)
    quick = ms.segment_nodule(image, (-1, 1, 0))
    monkeypatch.setattr(tuning, "SAME_FIT", 0)
    assert volume_of(quick) == pytest.approx(volume_of(ms.segment_nodule(image, (-1, 1, 0))), rel=0.005)


def test_an_expected_place_attracts_the_search():
    image = chest_ct([ball((-5, 0, 0), 4), ball((5, 0, 0), 4)])
    for side in (-5, 5):
        expected = ms.Ellipsoid(np.array([side, 0.0, 0]), np.eye(3), np.full(3, 2.0))
        (nodule,) = ms.segment_nodules(image, [ms.Click(ORIGIN, expected=expected)])
        assert nodule.ellipsoid.center == pytest.approx((side, 0, 0), abs=0.6)


@pytest.mark.parametrize(("solid_mm", "hazy_mm", "hazy_hu"), [(2.6, 9.6, -590), (3.1, 9.8, -577), (4.8, 10.8, -550)])
def test_a_click_in_ground_glass_is_not_accepted_as_the_solid_nodule_beside_it(solid_mm, hazy_mm, hazy_hu):
    image = chest_ct([ball((-hazy_mm, 0, 0), hazy_mm, hazy_hu), ball((solid_mm, 0, 0), solid_mm)], extent_mm=54)
    first, second = (ms.segment_nodule(image, (-1.2, 0, 0), candidate=each) for each in (None, 1))
    assert first.has_reason(Code.CLOSE_CONTEST)
    assert max(each.ellipsoid.mean_radius for each in (first, second)) == pytest.approx(hazy_mm, abs=1.5)


def test_ground_glass_beside_a_solid_nodule_is_not_merged_with_it_and_accepted():
    image = chest_ct([ball(ORIGIN, 7, -600), ball((0, 0, 14), 9)], extent_mm=56)
    nodule = ms.segment_nodule(image, (1, 0, -1))
    assert nodule.ellipsoid.center == pytest.approx(ORIGIN, abs=2)
    assert volume_of(nodule) == pytest.approx(4 / 3 * np.pi * 7**3, rel=0.2)


@pytest.mark.parametrize("gap_mm", [6, 7, 7.5, 8, 8.5])
def test_two_lobes_never_give_two_accepted_volumes_from_one_lobe(gap_mm):
    image = chest_ct([ball(ORIGIN, 5), ball((gap_mm, 0, 0), 4.3)])
    results = [ms.segment_nodule(image, click) for click in (ORIGIN, (-2.5, 1, 1), (2, -1, 0))]
    accepted = [volume_of(each) for each in results if each.status == "accepted"]
    assert max(accepted, default=1) < 1.1 * min(accepted, default=1)
    assert all(each.status != "failed" for each in results)


def test_alternatives_really_differ():
    image = chest_ct([ball(ORIGIN, 5), ball((7.5, 0, 0), 4.3), tube((0, 8, 0), (0, 0, 1), 2)])
    shapes = [each.ellipsoid for n in range(4) if (each := ms.segment_nodule(image, ORIGIN, candidate=n)).ellipsoid]
    assert len(shapes) >= 2
    for one, other in combinations(shapes, 2):
        assert bhattacharyya_distance(*astuple(one), *astuple(other)) > 0.05


@pytest.mark.parametrize("attached", [[], [tube((0, 6, 0), (0, 1, 1), 1.2)], [wall((5, 0, 0), (1, 0, 0))]])
def test_a_clean_outline_stands_in_for_those_that_would_have_been_finished(attached, monkeypatch):
    image = chest_ct([ball(ORIGIN, 6), *attached])
    quick = ms.segment_nodule(image, (-2, 1, 0))
    monkeypatch.setattr(tuning, "CLEAN_COST", -np.inf)
    thorough = ms.segment_nodule(image, (-2, 1, 0))
    assert quick.status == thorough.status == "accepted"
    assert volume_of(quick) == pytest.approx(volume_of(thorough), rel=0.02)


def test_the_published_method_gives_its_ellipsoid():
    image = chest_ct([ball(ORIGIN, 6)])
    nodule = ms.segment_nodule(image, (2, -1, 1), parameters=PUBLISHED)
    assert nodule.status == "accepted"
    sigma_mm = 6 / 2  # of the Gaussian that fits a uniform ball
    assert nodule.ellipsoid.radii == pytest.approx([1.55 * sigma_mm] * 3, rel=0.15)
    assert nodule.measurements["mask_volume_mm3"] == pytest.approx(nodule.ellipsoid.volume, rel=0.03)


def test_the_published_method_gets_off_the_rib_only_by_inhibition_of_return():
    phantom = wall_attached_nodule()
    nodule = ms.segment_nodule(phantom.image, (2.5, 0, 0), parameters=PUBLISHED)
    assert [each.accepted for each in nodule.candidates][-2:] == [False, True]
    assert np.linalg.norm(nodule.ellipsoid.center) < 3
    once = ms.segment_nodule(phantom.image, (2.5, 0, 0), parameters=PUBLISHED.updated({"max_candidates": 1}))
    assert once.has_reason(Code.POOR_FIT)


def test_the_published_method_fails_a_wall():
    assert ms.segment_nodule(chest_ct([wall((-1, 0, 0), (1, 0, 0))]), ORIGIN, parameters=PUBLISHED).status == "failed"


@pytest.mark.parametrize("side", [-1, 1])
def test_points_are_the_published_methods_priors(side):
    image = chest_ct([ball((-6, 0, 0), 4), ball((6, 0, 0), 4)])
    click = (-0.5 * side, 0, 0)
    assert side * ms.segment_nodule(image, click, parameters=PUBLISHED).ellipsoid.center[0] < -4
    for points in ({"include": [(2.5 * side, 0, 0)]}, {"exclude": [(-6 * side, 0, 0)]}):
        assert side * ms.segment_nodule(image, click, parameters=PUBLISHED, **points).ellipsoid.center[0] > 3


@pytest.mark.parametrize(("depth_mm", "radius_mm"), [(8, 20), (8, 25), (10, 20), (10, 22), (10, 25)])
def test_a_large_bulge_of_the_mediastinum_is_not_accepted(depth_mm, radius_mm):
    corner = [wall((depth_mm, 0, 0), (1, 0, 0)), wall((0, depth_mm, 0), (0, 1, 0))]
    image = chest_ct([ball(ORIGIN, radius_mm, 250), *corner], extent_mm=90, spacing_mm=1.5)
    nodule = ms.segment_nodule(image, (-8, -8, 0))
    assert (nodule.status, nodule.has_reason(Code.ATTACHED, Code.TUBULAR)) == ("doubtful", True)


def test_what_is_as_dark_as_lung_is_not_accepted_amid_air():
    image = chest_ct([ball(ORIGIN, 99, -995), ball(ORIGIN, 8, -850)], extent_mm=50, noise_hu=10)
    nodule = ms.segment_nodule(image, ORIGIN)
    assert (nodule.status, nodule.has_reason(Code.FAINT)) == ("doubtful", True)


ARMS = [
    ball(np.multiply(way, mm), 2.2) for way in ((1, 0, 0), (-0.5, 0.87, 0), (-0.5, -0.87, 0)) for mm in range(4, 13)
]


@pytest.mark.parametrize(
    ("parts", "click", "code"),
    [
        ([ball(ORIGIN, 3), tube((3.7, 0, 0), (0, 1, 0.4), 1.5)], ORIGIN, Code.VESSEL_ALONGSIDE),
        ([ball(ORIGIN, 8), tube((10, 0, 0), (0, 1, 0.4), 4)], ORIGIN, Code.VESSEL_ALONGSIDE),
        ([ball(ORIGIN, 5), *ARMS], ORIGIN, Code.HAS_ARMS),
        ([ball(ORIGIN, 9), ball((4, 0, 0), 8, -850)], (-6.5, 0, 0), Code.TAKES_IN_LUNG),
        ([ball(ORIGIN, 6), tube((7.2, 0, 0), (0, 1, 0.4), 2.1)], ORIGIN, Code.VESSEL_ALONGSIDE),
        ([ball(ORIGIN, 9, -780), ball(ORIGIN, 4)], ORIGIN, Code.HAS_HALO),
    ],
)
def test_a_shape_that_no_convex_outline_fits_is_flagged_even_after_an_idle_correction(parts, click, code):
    image = chest_ct(parts, extent_mm=50)
    for idle in ({}, {"looseness": 0.1}, {"candidate": 0}, {"exclude": [(0, -18, 0)]}):
        nodule = ms.segment_nodule(image, click, **idle)
        assert (nodule.status, [each.code for each in nodule.reasons]) == ("doubtful", [code])


def test_the_doubt_goes_once_the_vessel_is_cut_off():
    image = chest_ct([ball(ORIGIN, 8), tube((10, 0, 0), (0, 1, 0.4), 4)], extent_mm=50)
    nodule = ms.segment_nodule(image, ORIGIN, exclude=[(10, 0, 0)])
    assert nodule.status == "accepted"
    assert nodule.measurements["volume_mm3"] == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.1)


def test_the_doubt_stays_until_the_arms_are_brought_in():
    image = chest_ct([ball(ORIGIN, 5), *ARMS], extent_mm=50)
    tips = [(10, 0, 0), (-5, 8.7, 0), (-5, -8.7, 0)]
    assert ms.segment_nodule(image, ORIGIN, include=tips[:1]).has_reason(Code.HAS_ARMS)
    assert ms.segment_nodule(image, ORIGIN, include=tips).status == "accepted"


@pytest.mark.parametrize(
    ("others", "slice_mm"),
    [([tube(ORIGIN, (0, 1, 0.4), 2.5)], 1.25), ([ball(ORIGIN, 4, -950)], 1.25), ([], 3.0)],
    ids=["vessel through the middle", "closed cavity", "thick slices"],
)
def test_what_only_resembles_such_a_shape_is_accepted(others, slice_mm):
    image = chest_ct([ball(ORIGIN, 8), *others], extent_mm=50, spacing_mm=(0.7, 0.7, slice_mm))
    assert ms.segment_nodule(image, (5.5, 0, 0)).status == "accepted"


def test_a_small_neighbour_that_barely_touches_is_no_arm():
    image = chest_ct([ball(ORIGIN, 6), ball((9.8, 0, 0), 3.6)], extent_mm=50, spacing_mm=0.7)
    assert not ms.segment_nodule(image, ORIGIN).has_reason(Code.HAS_ARMS)


@pytest.mark.parametrize("rim_mm", [0, 0.5, 0.8, 1.2])
@pytest.mark.parametrize("radius_mm", [4, 6])
def test_the_interval_allows_for_a_rim_that_calcium_hides(radius_mm, rim_mm):
    image = chest_ct([ball(ORIGIN, radius_mm), ball(ORIGIN, radius_mm - rim_mm, 900)])
    numbers = ms.segment_nodule(image, ORIGIN).measurements
    assert 0.99 * numbers["volume_low_mm3"] < 4 / 3 * np.pi * radius_mm**3 < numbers["volume_high_mm3"]
