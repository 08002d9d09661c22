import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import meanshiftseg as ms
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.diameters import length, longest_segment
from meanshiftseg.phantoms.chest import ball, chest_ct, ellipsoid

BALL_MM3 = 4 / 3 * np.pi * 6**3


def positions(scan):
    return scan.grid.to_lps(np.moveaxis(np.indices(scan.grid.shape), 0, -1))


def within(scan, radius, center=(0, 0, 0)):
    return np.linalg.norm(positions(scan) - center, axis=-1) <= radius


def measure(scan, mask):
    return ms.measure(scan.to_image(), scan.with_voxels(mask).to_image())


def point(measurements, name):
    return np.array([measurements[f"{name}_{axis}_mm"] for axis in "lps"])


@pytest.fixture(scope="module")
def solid():
    return Volume.of(chest_ct([ball((0, 0, 0), 6)], extent_mm=34))


@pytest.mark.parametrize("drawn_radius", [6, 6.4, 6.8])
def test_a_generous_outline_does_not_inflate_the_volume(solid, drawn_radius):
    mask = within(solid, drawn_radius)
    measurements = measure(solid, mask)
    assert measurements["volume_mm3"] == pytest.approx(BALL_MM3, rel=0.04)
    assert measurements["mask_volume_mm3"] == pytest.approx(mask.sum() * 0.7 * 0.7 * 1.25)
    assert measurements["equivalent_diameter_mm"] == pytest.approx(12, abs=0.2)
    assert measurements["mass_mg"] == pytest.approx(1.03 * BALL_MM3, rel=0.03)
    assert measurements["median_hu"] == pytest.approx(30, abs=40)


def test_the_numbers_follow_erasing_and_painting(solid):
    mask = within(solid, 6.3)
    half = measure(solid, mask & (positions(solid)[..., 2] > 0))
    assert half["volume_mm3"] == pytest.approx(BALL_MM3 / 2, rel=0.05)
    assert point(half, "centroid") == pytest.approx((0, 0, 6 * 3 / 8), abs=0.2)
    painted = mask | within(solid, 4, (9, 0, 0))
    assert measure(solid, painted)["volume_mm3"] - BALL_MM3 == pytest.approx((painted & ~mask).sum() * 0.6125, rel=0.3)


@pytest.mark.parametrize("angles", [(0, 0, 0), (30, 0, 0), (25, 30, 40)])
def test_axes_match_the_analytic_section(angles):
    shape = ms.Ellipsoid(
        np.zeros(3), Rotation.from_euler("zyx", angles, degrees=True).as_matrix(), np.array([6.0, 4, 3])
    )
    image = chest_ct([ellipsoid(shape)], extent_mm=30, spacing_mm=0.6, noise_hu=10)
    measurements = ms.segment_nodule(image, (0, 0, 0)).measurements
    long_mm, short_mm = 2 / np.sqrt(np.linalg.eigvalsh(np.linalg.inv(shape.matrix)[:2, :2]))
    assert measurements["long_axis_mm"] == pytest.approx(long_mm, abs=0.4)
    assert measurements["short_axis_mm"] == pytest.approx(short_mm, abs=0.3)
    assert measurements["mean_diameter_mm"] == pytest.approx((long_mm + short_mm) / 2, abs=0.3)
    assert measurements["max_diameter_3d_mm"] == pytest.approx(12, abs=0.4)

    long, short = (
        np.array([point(measurements, f"{name}_axis_{end}") for end in ("start", "end")]) for name in ("long", "short")
    )
    assert length(long) == pytest.approx(measurements["long_axis_mm"])
    assert (long[1] - long[0]) @ (short[1] - short[0]) == pytest.approx(0, abs=1e-6)
    assert np.ptp([*long[:, 2], *short[:, 2]]) == pytest.approx(0, abs=1e-9)
    assert shape.relative_distance([*long, *short]) == pytest.approx(1, abs=0.06)


def test_the_solid_component_is_measured_apart():
    scan = Volume.of(chest_ct([ball((0, 0, 0), 9, -630), ball((1, 0, 0), 4)]))
    measurements = measure(scan, within(scan, 9))
    assert measurements["solid_volume_mm3"] == pytest.approx(4 / 3 * np.pi * 4**3, rel=0.1)
    assert measurements["solid_diameter_mm"] == pytest.approx(8, abs=0.4)
    assert measurements["mass_mg"] == pytest.approx(4 / 3 * np.pi * (0.37 * 9**3 + 0.66 * 4**3), rel=0.03)


@given(seed=st.integers(0, 10**6), count=st.integers(1, 40), growth=st.integers(0, 3))
def test_any_mask_gives_consistent_numbers(solid, seed, count, growth):
    mask = np.zeros(solid.grid.shape, bool)
    mask.flat[np.random.default_rng(seed).integers(0, mask.size, count)] = True
    measurements = measure(solid, ndimage.binary_dilation(mask, iterations=growth) if growth else mask)
    assert np.isfinite(list(measurements.values())).all()
    assert 0 <= measurements["solid_volume_mm3"] <= measurements["volume_mm3"] > 0
    assert 0 < measurements["short_axis_mm"] <= measurements["long_axis_mm"] * 1.001
    assert measurements["long_axis_mm"] <= measurements["max_diameter_3d_mm"]


@given(st.integers(0, 10**6))
def test_the_longest_segment_is_that_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(300, 3)) * rng.uniform(1, 3, 3) + 500
    assert length(longest_segment(points)) == pytest.approx(pdist(points).max(), rel=0.005)


def test_refuses_an_empty_mask_or_one_on_another_grid(solid):
    with pytest.raises(ms.InputError, match="no voxels"):
        measure(solid, within(solid, -1))
    mask = solid.with_voxels(within(solid, 6)).to_image()
    mask.SetSpacing((1, 1, 1))
    with pytest.raises(ms.InputError, match="resample"):
        ms.measure(solid, mask)
