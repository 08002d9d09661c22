"""Points and looseness, on nodules and on surfaces."""

from functools import cache, partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import meanshiftseg as ms
from meanshiftseg.correction.masks import corrected
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.reasons import Code
from meanshiftseg.phantoms.chest import ball, chest_ct, tube, wall, wall_attached_nodule
from meanshiftseg.phantoms.microscopy import centred_grid, confocal_nuclei
from meanshiftseg.surface.pipeline import resmooth

ORIGIN = (0, 0, 0)


@cache
def subject(method):
    """An image with an object of radius 6 at the origin, how to segment it, and its result."""
    if method == "nodule":
        image, segment = wall_attached_nodule().image, ms.segment_nodule
    else:
        nucleus = ms.Ellipsoid(np.zeros(3), np.eye(3), np.full(3, 6.0))
        image = confocal_nuclei([nucleus], centred_grid((36, 36, 36), (0.6, 0.6, 1.0))).image
        segment = partial(ms.segment_surface, radius=6)
    return Volume.of(image), segment, segment(image, ORIGIN)


def mask_of(region, image):
    return region.on(image.grid).voxels


def holds(region, image, point):
    return mask_of(region, image)[tuple(np.floor(image.grid.to_kji(point) + 0.5).astype(int))]


def ball_volume(radius):
    return 4 / 3 * np.pi * radius**3


@pytest.mark.parametrize("method", ["nodule", "surface"])
@settings(max_examples=40)
@given(st.dictionaries(st.tuples(*[st.integers(-8, 8)] * 3), st.booleans(), min_size=1, max_size=6))
def test_every_point_is_honoured_in_any_order_and_the_result_stays(method, wanted):
    image, _segment, plain = subject(method)
    wanted = {tuple(1.3 * np.array(point)): is_in for point, is_in in wanted.items() if any(point)}
    include, exclude = ([point for point in wanted if wanted[point] == is_in] for is_in in (True, False))
    region = corrected(image, plain.region, ms.Click(ORIGIN, include, exclude))
    assert all(holds(region, image, point) == is_in for point, is_in in (wanted | {ORIGIN: True}).items())
    assert ndimage.label(region.voxels, np.ones((3, 3, 3)))[1] == 1
    reordered = corrected(image, plain.region, ms.Click(ORIGIN, include[::-1], exclude[::-1]))
    np.testing.assert_array_equal(mask_of(reordered, image), mask_of(region, image))


@pytest.mark.parametrize("method", ["nodule", "surface"])
@pytest.mark.parametrize("points", [{"include": [(0, 8, 0)]}, {"exclude": [(0, 5, 0)]}])
def test_a_point_moves_the_outline_near_itself_and_nowhere_else(method, points):
    image, segment, plain = subject(method)
    result = segment(image, ORIGIN, **points)
    changed = image.grid.to_lps(np.argwhere(mask_of(result.region, image) != mask_of(plain.region, image)))
    assert len(changed) > 20
    assert changed[:, 1].min() > 0
    assert result.status == "accepted"
    assert ms.measure(image, result.mask).items() <= result.measurements.items()


@pytest.mark.parametrize("method", ["nodule", "surface"])
@pytest.mark.parametrize("points", [{"include": [(0, 3, 0)]}, {"exclude": [(0, 14, 0)]}])
def test_a_point_that_is_honoured_already_changes_nothing(method, points):
    image, segment, plain = subject(method)
    np.testing.assert_array_equal(mask_of(segment(image, ORIGIN, **points).region, image), mask_of(plain.region, image))


@pytest.mark.parametrize("method", ["nodule", "surface"])
def test_each_step_looser_holds_the_outline_before_it(method):
    image, segment, _plain = subject(method)
    masks = [mask_of(segment(image, ORIGIN, looseness=each).region, image) for each in (-1, -0.5, 0, 0.5, 1)]
    assert masks[0].any()
    assert all((looser >= tighter).all() and looser.sum() > tighter.sum() for tighter, looser in pairwise(masks))


def test_an_excluded_lobe_is_cut_off_at_its_neck():
    image = Volume.of(chest_ct([ball(ORIGIN, 5), ball((6.5, 0, 0), 4.5)]))
    assert holds(ms.segment_nodule(image, (1, 0, 0)).region, image, (8, 0, 0))
    nodule = ms.segment_nodule(image, (1, 0, 0), exclude=[(8, 0, 0)])
    assert nodule.measurements["volume_mm3"] == pytest.approx(ball_volume(5), rel=0.12)


def test_an_included_point_brings_in_its_whole_lobe():
    image = Volume.of(chest_ct([ball(ORIGIN, 5), ball((8.3, 0, 0), 4)]))
    assert not holds(ms.segment_nodule(image, ORIGIN).region, image, (9, 0, 0))
    nodule = ms.segment_nodule(image, ORIGIN, include=[(9, 0, 0)])
    assert nodule.measurements["volume_mm3"] == pytest.approx(ball_volume(5) + ball_volume(4), rel=0.1)


def test_a_point_on_a_neighbour_does_not_make_the_result_jump():
    image = chest_ct([ball(ORIGIN, 5, -600), ball((0, 0, 14), 7)], extent_mm=50)
    plain, excluded = (ms.segment_nodule(image, ORIGIN, exclude=points) for points in ([], [(-6, 5, 14)]))
    assert excluded.measurements["volume_mm3"] == pytest.approx(plain.measurements["volume_mm3"])


@pytest.mark.parametrize("parts", [[], [wall((-8, 0, 0), (1, 0, 0))], [tube(ORIGIN, (1, 0.5, 0.3), 2)]])
@pytest.mark.parametrize("segment", [ms.segment_nodule, partial(ms.segment_surface, radius=4)])
def test_an_include_point_rescues_a_click_that_found_nothing_sure(parts, segment):
    image = Volume.of(chest_ct(parts))
    result = segment(image, ORIGIN, include=[(0, 4, 0)])
    assert result.status == "doubtful"
    assert holds(result.region, image, (0, 4, 0))
    if not parts:
        assert segment(image, ORIGIN).status == "failed"
        assert result.has_reason(Code.FROM_POINTS_ALONE)


def test_a_corrected_surface_has_a_mesh_to_match_and_keeps_its_points_when_smoothed():
    image, segment, _plain = subject("surface")
    surface = segment(image, ORIGIN, include=[(0, 9, 0)])
    assert surface.mesh.GetBounds()[3] > 8.5
    (smoother,) = resmooth(image, [surface], 0.9)
    assert holds(smoother.region, image, (0, 9, 0))


def test_exclude_points_around_a_click_on_the_rim_leave_the_body():
    image, _, result = subject("nodule")
    rim = np.array([-5.3, 0.3, 0.6])
    around = np.add(rim, [(1.4, 0, 0), (0.7, 1.4, 0), (0.7, -1.4, 0), (0.7, 0, 1.25), (0.7, 0, -1.25)])
    region = corrected(image, result.region, ms.Click(rim, exclude=around))
    assert region.voxels.sum() > 0.9 * result.region.voxels.sum()
    assert holds(region, image, rim)
