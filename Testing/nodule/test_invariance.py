"""The same nodule gives the same answer, however it was stored."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import meanshiftseg as ms
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.phantoms.chest import ball, chest_ct, tube, two_nodules, wall, wall_attached_nodule
from meanshiftseg.runtime.threads import limit_threads

PHANTOM = wall_attached_nodule()
SCAN, SEED = Volume.of(PHANTOM.image), PHANTOM.seeds[0]


@pytest.fixture(scope="module")
def expected():
    return ms.segment_nodule(SCAN, SEED)


def volume_of(image, seed=SEED):
    return ms.segment_nodule(image, seed).measurements["volume_mm3"]


@given(
    order=st.sampled_from(list(permutations(range(3)))),
    flips=st.tuples(*[st.booleans()] * 3),
    shift=st.tuples(*[st.floats(-2000, 2000)] * 3),
    dtype=st.sampled_from([sitk.sitkInt16, sitk.sitkInt32, sitk.sitkInt64, sitk.sitkFloat32, sitk.sitkFloat64]),
)
def test_axis_order_flips_origin_and_type(expected, order, flips, shift, dtype):
    image = sitk.Cast(sitk.Flip(sitk.PermuteAxes(PHANTOM.image, order), flips), dtype)
    image.SetOrigin(np.add(image.GetOrigin(), shift).tolist())
    nodule = ms.segment_nodule(image, np.add(SEED, shift))
    assert nodule.mask.GetDirection() == pytest.approx(image.GetDirection())
    assert nodule.ellipsoid.center - shift == pytest.approx(expected.ellipsoid.center, abs=0.05)
    for key in ("volume_mm3", "long_axis_mm", "short_axis_mm", "mass_mg"):
        assert nodule.measurements[key] == pytest.approx(expected.measurements[key], rel=0.002)


@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), tilt=st.sampled_from([0, 15, 25]))
def test_oblique_and_sheared_grids(seed, tilt):
    shear = np.eye(3)
    shear[1:, 2] = np.sin(np.radians(tilt)), np.cos(np.radians(tilt))
    parts = [ball((0, 0, 0), 6), tube((0, 0, 0), (-1, 0.5, 0.15), 0.8), wall((9, 0, 0), (1, 0, 0))]
    image = chest_ct(parts, direction=Rotation.random(random_state=seed).as_matrix() @ shear, seed=seed)
    nodule = ms.segment_nodule(image, (1, -1, 1))
    assert nodule.measurements["volume_mm3"] == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.02)
    assert nodule.ellipsoid.center == pytest.approx((0, 0, 0), abs=0.3)


def test_a_tight_crop(expected):
    crop = SCAN.crop(SCAN.grid.box_around((0, 0, 0), 10))
    assert volume_of(crop) == pytest.approx(expected.measurements["volume_mm3"], rel=0.02)


def test_a_whole_scan_is_never_copied(expected):
    grid = SCAN.grid.crop(np.s_[-200:200, -200:312, -200:312])
    scan = SCAN.on(grid)
    tracemalloc.start()
    volume = volume_of(scan)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert volume == pytest.approx(expected.measurements["volume_mm3"], rel=0.02)
    assert peak_bytes < scan.voxels.nbytes / 20


@pytest.mark.parametrize("padding", [-2048, -3024, -32768, np.nan])
def test_padding_outside_the_field_of_view(expected, padding):
    voxels = SCAN.voxels.astype(float)
    voxels[:, :24] = padding
    nodule = ms.segment_nodule(SCAN.with_voxels(voxels), SEED)
    assert nodule.status == "accepted"
    assert nodule.measurements["volume_mm3"] == pytest.approx(expected.measurements["volume_mm3"], rel=0.02)


def test_padding_is_the_same_as_the_images_edge():
    crop = SCAN.crop(SCAN.grid.box_around((0, 0, 0), 9)).to_image()
    assert volume_of(sitk.ConstantPad(crop, (9, 7, 3), (8, 9, 4), -2048)) == pytest.approx(volume_of(crop), rel=1e-3)


def test_scattered_missing_voxels(expected):
    voxels, rng = SCAN.voxels.astype("f4"), np.random.default_rng(0)
    voxels[rng.random(voxels.shape) < 0.01] = np.nan
    voxels[rng.random(voxels.shape) < 0.001] = np.inf
    assert volume_of(SCAN.with_voxels(voxels)) == pytest.approx(expected.measurements["volume_mm3"], rel=0.02)


@pytest.mark.parametrize("box", [np.s_[16:36, 0:80, 0:80], np.s_[0:36, 0:44, 0:80], np.s_[18:19, 0:80, 0:80]])
def test_a_nodule_cut_by_the_images_edge_is_flagged(box):
    nodule = ms.segment_nodule(SCAN.crop(box), SEED)
    assert nodule.status != "accepted"
    assert nodule.status == "failed" or "edge of the image" in nodule.reason


@pytest.mark.parametrize("rows", [35, 37, 39, 40])
@pytest.mark.parametrize("padding", [-2048, np.nan])
def test_a_nodule_cut_by_the_field_of_view_is_flagged(padding, rows):
    voxels = SCAN.voxels.astype(float)
    voxels[:, :rows] = padding
    assert ms.segment_nodule(SCAN.with_voxels(voxels), SEED).status != "accepted"


@pytest.mark.parametrize("slice_mm", [0.6, 1.25])
@pytest.mark.parametrize("diameter_mm", [6, 8, 12, 20])
def test_volume_is_within_5_percent_on_thin_slices(diameter_mm, slice_mm):
    center = (0.2, -0.1, 0.3 * slice_mm)
    image = chest_ct([ball(center, diameter_mm / 2)], extent_mm=diameter_mm + 20, spacing_mm=(0.625, 0.625, slice_mm))
    assert volume_of(image, center) == pytest.approx(np.pi / 6 * diameter_mm**3, rel=0.05)


def test_noise_does_not_shrink_ground_glass():
    images = [chest_ct([ball((0, 0, 0), 7, -620)], noise_hu=100, seed=seed) for seed in range(3)]
    assert np.mean([volume_of(image, (0, 0, 0)) for image in images]) == pytest.approx(4 / 3 * np.pi * 7**3, rel=0.04)


def test_a_small_nodule_on_thick_slices_is_flagged():
    nodule = ms.segment_nodule(chest_ct([ball((0, 0, 0), 3)], spacing_mm=(0.625, 0.625, 5)), (0, 0, 0))
    assert "too thick" in nodule.reason


def test_thread_count_seed_order_and_concurrent_calls():
    phantom = two_nodules()

    def run(threads, step):
        with limit_threads(threads):
            return [
                dict(each.measurements) for each in ms.segment_nodules(phantom.image, phantom.seeds[::step])[::step]
            ]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, (1, 2, 4), (-1, 1, -1))) == [run(1, 1)] * 3


@settings(max_examples=60)
@given(seed=st.integers(0, 10**6), shape=st.tuples(*[st.integers(1, 24)] * 3), blocks=st.integers(1, 6))
def test_any_ct_gives_a_verdict_and_finite_numbers(seed, shape, blocks):
    rng = np.random.default_rng(seed)
    coarse = rng.choice([-3024, -1000, -850, -850, -850, -600, 40, 3000], size=shape)
    voxels = coarse[np.ix_(*(np.arange(n) // blocks for n in shape))]
    voxels.flat[0] = -1000
    grid = Grid(shape, np.zeros(3), np.eye(3)[::-1] * rng.uniform(0.3, 4, 3))
    click, include, exclude = grid.to_lps(rng.uniform(0, 1, (3, 3)) * np.subtract(shape, 1))
    include = [include] if seed % 3 == 0 and np.linalg.norm(include - click) < 60 else []
    exclude = (
        [exclude]
        if seed % 2 and np.abs(grid.to_kji([click, *include]) - grid.to_kji(exclude)).max(axis=1).min() > 1
        else []
    )
    nodule = ms.segment_nodule(
        Volume(voxels, grid), click, include=include, exclude=exclude, candidate=seed % 4 or None
    )
    assert bool(nodule.reason) == (nodule.status != "accepted")
    assert np.isfinite(list(nodule.measurements.values())).all()
    assert nodule.status == "failed" or nodule.measurements["volume_mm3"] > 0


def test_clicks_leave_nothing_behind():
    def bytes_held_after(clicks):
        for _ in range(clicks):
            ms.segment_nodule(PHANTOM.image, SEED)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before, after = bytes_held_after(20), bytes_held_after(100)
    tracemalloc.stop()
    assert after - before < 100_000
