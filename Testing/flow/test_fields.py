"""The fields against plain numpy, and against ITK."""

from itertools import product

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

import meanshiftseg as ms
from meanshiftseg.flow.diffusion import Window, edge_gradient, flow
from meanshiftseg.runtime.threads import limit_threads

shapes = st.lists(st.integers(2, 9), min_size=2, max_size=3)
spacings = st.lists(st.sampled_from([0.5, 0.7, 1.0, 1.6]), min_size=3, max_size=3)


def smooth_noise(shape, seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1.5).astype(np.float32)


def as_image(array, spacing=(1, 1, 1), **options):
    image = sitk.GetImageFromArray(array, **options)
    image.SetSpacing(spacing[: image.GetDimension()][::-1])
    return image


def as_array(field):
    """(component, *axes), with the components in array order."""
    return np.moveaxis(sitk.GetArrayFromImage(field), -1, 0)[::-1]


def plain_shift(vectors, spacing, h_s=2, h_r=0.2):
    padded = np.pad(vectors, [(0, 0)] + [(3, 3)] * len(vectors), constant_values=np.inf)
    sums, counts = np.zeros_like(vectors), 0
    for offset in product(range(-3, 4), repeat=len(vectors)):
        if np.linalg.norm(offset * spacing) <= h_s * spacing.min() + 1e-9:
            other = padded[:, *(slice(3 + n, 3 + n + size) for n, size in zip(offset, vectors.shape[1:], strict=True))]
            is_member = np.linalg.norm(other - vectors, axis=0) <= h_r
            sums, counts = sums + np.where(is_member, other, 0), counts + is_member
    return sums / counts


def plain_flow(edges, spacing, iterations, *, shifts):
    gradient = np.array(np.gradient(edges.astype(float), *spacing))
    lengths = np.linalg.norm(gradient, axis=0)
    gradient /= np.maximum(lengths, np.percentile(lengths[lengths > 0], 99))
    mu = 0.15 * (spacing.min() / spacing) ** 2
    vectors = gradient
    for _ in range(iterations):
        vectors = plain_shift(vectors, spacing) if shifts else vectors
        laplacian = sum(m * ndimage.convolve1d(vectors, [1, -2, 1], n + 1, mode="nearest") for n, m in enumerate(mu))
        vectors = vectors + (laplacian - (vectors - gradient) * (gradient**2).sum(axis=0)) / (2 * mu.sum() + 1)
    return vectors


@given(shapes, spacings, st.integers(0, 25))
def test_gvf_matches_numpy(shape, spacing, iterations):
    edges = smooth_noise(shape)
    expected = plain_flow(edges, np.array(spacing[: len(shape)]), iterations, shifts=False)
    assert as_array(ms.gvf(as_image(edges, spacing), iterations, 0)) == pytest.approx(expected, abs=1e-4)


@given(shapes, spacings)
def test_msgvf_matches_numpy(shape, spacing):
    edges = smooth_noise(shape)
    expected = plain_flow(edges, np.array(spacing[: len(shape)]), 3, shifts=True)
    assert as_array(ms.msgvf(as_image(edges, spacing), 3, 0)) == pytest.approx(expected, abs=1e-4)


@given(shapes, spacings, st.sampled_from([0.0, 1.0, 1.5, 3.0]))
def test_the_filter_matches_numpy(shape, spacing, h_s):
    vectors = np.random.default_rng(0).random((len(shape), *shape)).astype(np.float32)
    field = as_image(np.moveaxis(vectors[::-1], 0, -1), spacing, isVector=True)
    expected = plain_shift(vectors, np.array(spacing[: len(shape)]), h_s, 0.5)
    assert as_array(ms.mean_shift_filter(field, 1, h_s=h_s, h_r=0.5)) == pytest.approx(expected, abs=1e-5)


def test_the_filter_removes_noise_and_keeps_a_discontinuity():
    clean = np.zeros((20, 20, 2), np.float32)
    clean[:, 10:] = 1
    noisy = clean + np.random.default_rng(0).normal(0, 0.03, clean.shape).astype(np.float32)
    filtered = ms.mean_shift_filter(as_image(noisy, isVector=True))
    assert np.abs(sitk.GetArrayFromImage(filtered) - clean).max() < 0.02


@pytest.mark.filterwarnings("ignore:builtin type")
def test_gvf_reaches_the_same_steady_state_as_itk():
    import itk

    gradient = edge_gradient(smooth_noise((12, 13, 14)), np.ones(3)) / 2  # ITK's fixed step bears no longer vectors
    source = itk.image_from_array(
        np.moveaxis(gradient[::-1], 0, -1).copy(), ttype=itk.Image[itk.CovariantVector[itk.F, 3], 3]
    )
    peer = itk.GradientVectorFlowImageFilter[type(source), type(source), itk.F].New(
        source, IterationNum=300, NoiseLevel=0.15
    )
    peer.Update()
    expected = np.moveaxis(itk.array_from_image(peer.GetOutput()), -1, 0)[::-1]
    ours = flow(gradient, np.ones(3), None, mu=0.15, iterations=1000, tolerance=0)
    assert ours == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("window", [None, Window()])
@pytest.mark.parametrize("shape", [(90, 70, 70), (1, 700, 650)])
def test_threads_do_not_change_the_field(window, shape):
    gradient = edge_gradient(smooth_noise(shape), np.ones(3))
    fields = []
    for count in (1, 2, 4):
        with limit_threads(count):
            fields.append(flow(gradient, np.ones(3), window, mu=0.15, iterations=13, tolerance=0))
    assert np.array_equal(fields[0], fields[1])
    assert np.array_equal(fields[0], fields[2])


@pytest.mark.parametrize("function", [ms.gvf, ms.msgvf])
def test_a_tolerance_stops_near_the_steady_state(function):
    edges = as_image(smooth_noise((30, 30)))
    early = as_array(function(edges, 2000, 1e-4))
    assert np.array_equal(early, as_array(function(edges, 4000, 1e-4)))
    assert not np.array_equal(early, as_array(function(edges, 2000, 0)))
    assert np.abs(early - as_array(function(edges, 2000, 0))).mean() < 0.01


def test_vectors_are_in_physical_space():
    edges, turn = as_image(smooth_noise((8, 9, 10))), Rotation.from_rotvec((0.3, 0.5, -1)).as_matrix()
    upright = sitk.GetArrayFromImage(ms.gvf(edges, 5))
    edges.SetDirection(turn.ravel())
    turned = ms.gvf(edges, 5)
    assert turned.GetDirection() == edges.GetDirection()
    assert sitk.GetArrayFromImage(turned) == pytest.approx(upright @ turn.T, abs=1e-5)


def test_neither_scale_nor_a_hot_pixel_changes_the_field():
    edges = smooth_noise((60, 60)).astype(float)
    expected = as_array(ms.gvf(as_image(edges), 20))
    assert as_array(ms.gvf(as_image(edges * 1e-40), 20)) == pytest.approx(expected, abs=1e-4)
    edges[5, 5] = 1000
    assert as_array(ms.gvf(as_image(edges), 20))[:, 20:] == pytest.approx(expected[:, 20:], abs=0.03)


def test_a_flat_edge_map_has_no_field():
    assert not as_array(ms.msgvf(as_image(np.ones((5, 6))))).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ms.gvf(np.ones((4, 4))), "ndarray"),
        (lambda: ms.gvf(as_image(np.full((4, 4), np.nan))), "NaN"),
        (lambda: ms.gvf(as_image(np.ones((4, 4, 2)), isVector=True)), "one real value"),
        (lambda: ms.mean_shift_filter(as_image(np.ones((4, 4)))), "one component per axis"),
        (lambda: ms.gvf(as_image(np.ones((4, 4))), -1), "iterations is -1"),
        (lambda: ms.msgvf(as_image(np.ones((4, 4))), h_s=1000), "h_s is 1000"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ms.InputError, match=message):
        call()
