"""The hot loops, each against the plain numpy or scipy that it stands for."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.nodule import rays
from meanshiftseg.nodule.kernels import cubes, masks, sampling, shapes
from meanshiftseg.nodule.scan import Patch
from meanshiftseg.nodule.search import prominence
from meanshiftseg.numerics.matrices import inverse

generators = st.integers(0, 2**32).map(np.random.default_rng)
boxes = st.tuples(*[st.integers(1, 9)] * 3)


@given(generators, boxes)
def test_a_finer_cube_is_interpolated_linearly(rng, shape):
    values = rng.normal(size=shape).astype(np.float32)
    firsts, steps = rng.uniform(-2, 3, 3), rng.uniform(0.3, 1, 3)
    expected = ndimage.affine_transform(values, np.diag(steps), firsts, (6, 6, 6), order=1, mode="nearest")
    assert cubes.resample(values, tuple(firsts), tuple(steps), 6) == pytest.approx(expected, abs=1e-5)


def test_a_coarser_cube_averages_what_lies_between_its_samples():
    stripes = np.indices((12, 12, 12), np.float32).sum(axis=0) % 2
    assert cubes.resample(stripes, (2.0, 2.0, 2.0), (2.0, 2.0, 2.0), 4) == pytest.approx(0.5)


@given(generators, st.integers(2, 7))
def test_prominence_is_the_height_above_the_darkest_enclosure_on_any_line(rng, side):
    values = rng.normal(size=(side,) * 3).astype(np.float32)
    raised = np.maximum(values, -1)
    voxel = rng.integers(side, size=3)

    def darkest(step):
        line = voxel + np.arange(side)[:, None] * step
        return raised[tuple(line[((line >= 0) & (line < side)).all(axis=1)].T)].min()

    level = min(max(darkest(step), darkest(-step)) for step in np.argwhere(np.ones((3, 3, 3))) - 1)
    heights = prominence(Patch(values, np.zeros(3), 1.0), -1).values
    assert heights[tuple(voxel)] == raised[tuple(voxel)] - level


@given(generators)
def test_profiles_are_trilinear(rng):
    patch = Patch(rng.normal(size=(7, 7, 7)).astype(np.float32), rng.normal(size=3), 0.8)
    center_mm, spokes_mm, multiples = rng.uniform(0, 4, 3), rng.normal(0, 2, (20, 3)), np.array([0.3, 1.0, 2.0])
    places = (center_mm + multiples[:, None, None] * spokes_mm - patch.origin_mm) / patch.pitch_mm
    expected = ndimage.map_coordinates(patch.values, np.moveaxis(places, -1, 0), order=1, mode="nearest")
    assert patch.along(center_mm, spokes_mm, multiples) == pytest.approx(expected, abs=0.02)


@given(generators, st.floats(0, 1))
def test_levels_are_nearest_rank_quantiles_even_among_ties(rng, share):
    samples = rng.integers(-20, 20, (7, len(rays.DIRECTIONS))).astype(np.float32)
    inside = np.quantile(samples[:2], 0.45, method="lower")
    wall = np.quantile(samples[1:4].max(axis=0), 0.5, method="lower")
    lung = np.quantile(samples[4:].sum(axis=0), share, method="lower") / 3
    assert sampling.lung_and_nodule_levels(samples, share) == pytest.approx((lung, max(inside, wall)))


def test_rays_end_on_a_ball_and_face_it():
    cone = -np.linalg.norm(np.indices((31, 31, 31)) - 15, axis=0).astype(np.float32)
    ends, downhill = sampling.find_edges(cone, np.zeros(3), 1.0, np.full(3, 15.0), 8 * rays.DIRECTIONS, -10.0, 0.1)
    assert ends == pytest.approx(10 / 8, abs=0.005)
    assert pytest.approx(rays.DIRECTIONS, abs=0.01) == downhill.T / 2


@given(generators)
def test_the_hull_is_the_polar_shape_of_the_polar_shape(rng):
    radii = (rng.uniform(0.5, 2, len(rays.DIRECTIONS)) * (rng.random(len(rays.DIRECTIONS)) < 0.5)).astype(np.float32)
    supports = (rays.COSINES * radii).max(axis=1)
    assert shapes.convex_hull(rays.BY_AXIS, radii) == pytest.approx(1 / (rays.COSINES / supports).max(axis=1), 1e-4)


@given(generators, st.tuples(*[st.sampled_from([3.0, 4.0, 9.0])] * 3))
def test_an_ellipsoid_is_its_own_moment_ellipsoid(rng, radii):
    axes, center = np.linalg.qr(rng.normal(size=(3, 3)))[0], rng.normal(size=3)
    frame, spokes = shapes.stretched(rays.BY_AXIS, axes, np.array(radii), 0.0)
    found_center, found_axes, found_radii = shapes.moment_ellipsoid(center, spokes, np.ones(len(spokes)))
    assert found_center == pytest.approx(center)
    assert found_radii == pytest.approx(sorted(radii, reverse=True), 1e-3)
    assert (found_axes.T * found_radii) @ found_axes == pytest.approx(frame, abs=0.01)
    assert inverse(frame) == pytest.approx(np.linalg.inv(frame))


@given(generators, boxes)
def test_the_fill_is_smoothed_within_slices(rng, shape):
    values, sigmas = rng.normal(size=shape).astype(np.float32), rng.uniform(0.3, 3, 2)
    expected = ndimage.gaussian_filter((np.minimum(values, 1) + 1) / 2, sigmas, axes=(1, 2), truncate=3)
    assert masks.smoothed_fill(values, -1.0, 1.0, *sigmas) == pytest.approx(expected, abs=1e-5)


@given(generators)
def test_the_bhattacharyya_distance_is_that_of_gaussians_with_the_ellipsoids_moments(rng):
    roots, offset = rng.normal(size=(2, 3, 3)), rng.normal(size=3)
    matrices = roots @ roots.mT + np.eye(3)
    first, second = matrices / 5
    mean = (first + second) / 2
    shape_term = np.log(np.linalg.det(mean) / np.sqrt(np.linalg.det(first @ second))) / 2
    expected = offset @ np.linalg.solve(mean, offset) / 8 + shape_term
    one, other = map(Ellipsoid.from_matrix, (offset, np.zeros(3)), matrices)
    assert shapes.bhattacharyya_distance(*astuple(one), *astuple(other)) == pytest.approx(expected)


@pytest.mark.parametrize(("far_side", "expected"), [(-800, 0), (-400, 0.5), (50, 1)])
def test_tissue_continues_by_what_lies_opposite_to_its_fullest_side(far_side, expected):
    heights = rays.DIRECTIONS[:, 0]
    beyond = np.tile(np.select([heights > 0.8, heights < -0.8], [0, far_side], -800), (2, 1)).astype(np.float32)
    assert shapes.continuation(beyond, -800.0, 0.0, rays.NEIGHBOURS, rays.COSINES) == pytest.approx(expected)


@pytest.mark.parametrize(("gap", "end"), [(0.01, 0.5), (0.5, 1.25)])
def test_a_ray_crosses_only_a_dip_that_is_tolerated(gap, end):
    distances = np.linalg.norm(np.indices((61, 61, 61)) - 30, axis=0) / 16
    values = ((distances < 0.5) | ((distances > 0.7) & (distances < 1.25))).astype(np.float32)
    ends, _ = sampling.find_edges(values, np.zeros(3), 1.0, np.full(3, 30.0), 16 * rays.DIRECTIONS, 0.5, gap)
    assert ends == pytest.approx(end, abs=0.05)
