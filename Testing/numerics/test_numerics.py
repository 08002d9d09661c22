"""The shared kernels, and the quick forms of scipy's filters, each against scipy or numpy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from meanshiftseg.geometry.morphology import dilated, widened
from meanshiftseg.measurement.blur import blurred
from meanshiftseg.numerics.distances import signed_depths
from meanshiftseg.numerics.filters import blurred_in_planes, filtered
from meanshiftseg.numerics.interpolation import interpolate
from meanshiftseg.numerics.matrices import determinant, principal_axes
from meanshiftseg.numerics.pieces import BY_CORNERS, BY_FACES, labelled, largest_piece
from meanshiftseg.numerics.statistics import known_quantile, mean_and_deviation

generators = st.integers(0, 2**32).map(np.random.default_rng)
boxes = st.tuples(*[st.integers(1, 5)] * 3)


@pytest.mark.parametrize("is_extended", [True, False])
@given(rng=generators, shape=boxes)
def test_samples_are_trilinear_up_to_the_last_voxel(rng, shape, is_extended):
    values = rng.normal(size=shape).astype(np.float32)
    last = np.subtract(shape, 1)[:, None]
    scattered = rng.uniform(-1, last + 1, (3, 60))
    points = np.hstack([scattered, scattered.clip(0, last)]).astype(np.float32)
    expected = ndimage.map_coordinates(values, points, order=1, mode="nearest")
    if not is_extended:
        expected[((points < 0) | (points > last))[int(shape[0] == 1) :].any(axis=0)] = np.nan
    samples = np.empty(points.shape[1], np.float32)
    interpolate(values, points, samples, is_extended)
    assert samples == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_a_point_that_is_nowhere_has_no_value():
    points, samples = np.array([[np.nan, np.inf, -np.inf]] * 3, np.float32), np.empty(3, np.float32)
    interpolate(np.ones((2, 2, 2), np.float32), points, samples, is_extended=False)
    assert np.isnan(samples).all()


@given(generators, boxes, st.tuples(*[st.integers(1, 20)] * 3))
def test_a_filter_is_a_matrix_along_each_axis(rng, shape, new_shape):
    values = rng.normal(size=shape).astype(np.float32)
    lengths = zip(shape, new_shape, strict=True)
    taps = [(rng.integers(old, size=(new, 3)), rng.random((new, 3), np.float32)) for old, new in lengths]
    matrices = [
        np.einsum("nt,ntm->nm", weights, np.eye(old)[rows]) for (rows, weights), old in zip(taps, shape, strict=True)
    ]
    expected = np.einsum("ak,bj,ci,kji->abc", *matrices, values, optimize=True)
    assert filtered(values, *taps) == pytest.approx(expected, abs=1e-4)


@given(generators, boxes, st.tuples(st.floats(0.3, 3), st.floats(0.3, 3)))
def test_planes_are_blurred_each_by_itself(rng, shape, sigmas):
    values = rng.normal(size=shape).astype(np.float32)
    expected = ndimage.gaussian_filter(values, sigmas, axes=(1, 2), truncate=3)
    assert blurred_in_planes(values, *sigmas) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("is_plane", [False, True])
@given(rng=generators, shape=st.tuples(*[st.integers(1, 12)] * 3), share=st.floats(0, 1))
def test_depths_are_distances_to_the_other_side(rng, shape, share, is_plane):
    mask = rng.random((1, *shape[1:]) if is_plane else shape) < share
    mask.flat[rng.integers(mask.size)] = True
    spacing = rng.uniform(0.1, 3, 3)
    inside = ndimage.distance_transform_edt(np.pad(mask, [(int(not is_plane),), (1,), (1,)]), spacing)
    inside = inside[:, 1:-1, 1:-1] if is_plane else inside[1:-1, 1:-1, 1:-1]
    expected = np.where(mask, inside, -ndimage.distance_transform_edt(~mask, spacing))
    assert signed_depths(mask, spacing, is_plane=is_plane) == pytest.approx(expected, rel=1e-5)


@given(generators, boxes)
def test_a_mask_grows_across_its_faces(rng, shape):
    mask = rng.random(shape) < 0.15
    assert np.array_equal(dilated(mask), ndimage.binary_dilation(mask))


@given(generators, boxes, st.tuples(*[st.integers(0, 3)] * 3))
def test_a_mask_widens_into_boxes(rng, shape, margins):
    mask = rng.random(shape) < 0.1
    assert np.array_equal(widened(mask, margins), ndimage.maximum_filter(mask, 2 * np.array(margins) + 1))


@pytest.mark.parametrize("mode", ["nearest", "reflect", "constant"])
@given(rng=generators, shape=boxes, sigmas=st.tuples(*[st.sampled_from([0, 0.6, 2.5])] * 3))
def test_a_blur_is_scipys(rng, shape, sigmas, mode):
    values = rng.normal(size=shape)
    expected = ndimage.gaussian_filter(values, sigmas, mode=mode, truncate=3)
    assert blurred(values, np.array(sigmas), mode) == pytest.approx(expected, abs=1e-5)


@given(generators, st.integers(1, 200), st.floats(0, 0.99), st.sampled_from([0, 0.5, 1]))
def test_statistics_leave_out_what_is_missing(rng, count, share, missing_share):
    values = rng.integers(-20, 20, count).astype(np.float32)
    values[rng.random(count) < missing_share] = np.nan
    known = np.sort(values[~np.isnan(values)])
    expected = (known[int(share * len(known))], known.mean(), known.std()) if len(known) else (np.nan,) * 3
    found = (known_quantile(values, share), *mean_and_deviation(values))
    assert found == pytest.approx(expected, abs=1e-4, nan_ok=True)


@given(generators, st.tuples(*[st.sampled_from([0.5, 2.0, 9.0])] * 3))
def test_principal_axes_rebuild_their_matrix_even_among_equal_radii(rng, radii):
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    matrix = (turn * np.square(radii)) @ turn.T
    axes, found = principal_axes(matrix.copy())
    assert found == pytest.approx(sorted(radii, reverse=True))
    assert (axes.T * found**2) @ axes == pytest.approx(matrix)
    assert determinant(matrix) == pytest.approx(np.prod(radii) ** 2)


@given(generators, boxes, st.floats(0, 1))
def test_the_largest_piece_is_that_of_a_labelling(rng, shape, density):
    mask = rng.random(shape) < density
    labels = ndimage.label(mask)[0]
    expected = labels == np.bincount(labels[mask], minlength=2)[1:].argmax() + 1
    piece, first = largest_piece(mask)
    assert np.array_equal(np.argwhere(piece) + first, np.argwhere(expected))


@pytest.mark.parametrize(("steps", "connectivity"), [(BY_FACES, 1), (BY_CORNERS, 3)])
@given(rng=generators, shape=boxes, share=st.floats(0, 1))
def test_labels_are_scipys(rng, shape, share, steps, connectivity):
    mask = rng.random(shape) < share
    expected = ndimage.label(mask, ndimage.generate_binary_structure(3, connectivity))[0]
    labels, sizes = labelled(mask, steps)
    assert np.array_equal(labels, expected)
    assert np.array_equal(sizes, np.bincount(expected[mask], minlength=1))
