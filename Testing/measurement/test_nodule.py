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
from meanshiftseg.phantoms.chest import ball, chest_ct, ellipsoid, tube, wall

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
    assert measurements["long_axis_mm"] <= measurements["max_diameter_3d_mm"] >= measurements["solid_diameter_mm"]
    assert measurements["solid_guideline_diameter_mm"] <= measurements["guideline_diameter_mm"]
    assert measurements["volume_low_mm3"] < measurements["volume_mm3"] < measurements["volume_high_mm3"]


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


def described(parts, click=(0, 0, 0), **scanning):
    nodule = ms.segment_nodule(chest_ct(parts, **scanning), click)
    return nodule.description | dict(nodule.measurements)


@pytest.mark.parametrize("haze_hu", [-630, -450])
@pytest.mark.parametrize(("core_mm", "vessel_radius_mm"), [(4, 0), (12, 0), (6, 0.8), (8, 1.3), (0, 0.8), (0, 1.3)])
def test_the_solid_part_is_the_core_and_not_a_vessel(haze_hu, core_mm, vessel_radius_mm):
    vessel = [tube((1, 0, 0), (1, 0.6, 0.3), vessel_radius_mm)] if vessel_radius_mm else []
    core = [ball((1, 0, 0.3), core_mm / 2)] if core_mm else []
    found = described([ball((0, 0, 0), 10, haze_hu), *vessel, *core], (1, 0, 0), extent_mm=46)
    assert found["type"] == ("part-solid" if core_mm else "ground glass")
    assert found["solid_guideline_diameter_mm"] == pytest.approx(core_mm, abs=0.5)
    assert found["solid_volume_mm3"] == pytest.approx(np.pi / 6 * core_mm**3, rel=0.1)


@pytest.mark.parametrize(("diameter_mm", "slice_mm"), [(4, 1), (4, 2.5), (6, 5), (20, 1.25)])
def test_a_solid_nodule_is_its_own_solid_part_however_blurred(diameter_mm, slice_mm):
    found = described([ball((0, 0, 0), diameter_mm / 2)], spacing_mm=(0.7, 0.7, slice_mm))
    assert (found["type"], found["calcified"], found["touches_pleura"]) == ("solid", "no", "no")
    assert (found["solid_volume_mm3"], found["solid_diameter_mm"]) == (found["volume_mm3"], found["max_diameter_3d_mm"])


@pytest.mark.parametrize(("lung_hu", "noise_hu"), [(-850, 60), (-780, 25)])
def test_the_lung_inside_a_loose_outline_is_no_ground_glass(lung_hu, noise_hu):
    scan = Volume.of(chest_ct([ball((0, 0, 0), 99, lung_hu), ball((0, 0, 0), 10)], noise_hu=noise_hu))
    found = measure(scan, within(scan, 13.5))
    assert found["solid_volume_mm3"] == found["volume_mm3"]


def test_ground_glass_stays_so_inside_a_tight_outline():
    scan = Volume.of(chest_ct([ball((0, 0, 0), 16, -600), ball((0, 0, 0), 4)]))
    assert measure(scan, within(scan, 9))["solid_guideline_diameter_mm"] == pytest.approx(8, abs=0.5)


def test_a_cavity_is_no_ground_glass_and_calcium_is_named():
    assert described([ball((0, 0, 0), 11), ball((0, 0, 0), 7, -1000)], (9, 0, 0))["type"] == "solid"
    assert described([ball((0, 0, 0), 6), ball((0, 0, 0), 2, 900)])["calcified"] == "yes"


def test_the_guideline_diameter_comes_from_the_plane_that_shows_it_largest():
    along_z = ms.Ellipsoid(np.zeros(3), np.eye(3)[::-1], np.array([6, 2.5, 2.5]))
    found = described([ellipsoid(along_z)], spacing_mm=0.6)
    assert found["mean_diameter_mm"] == pytest.approx(5, abs=0.3)
    assert found["guideline_diameter_mm"] == pytest.approx(8.5, abs=0.3)
    assert found["guideline_plane"] in ("coronal", "sagittal")


def test_thick_slices_do_not_lengthen_the_guideline_diameter():
    found = described([ball((0, 0, 0), 2.5)], spacing_mm=(0.6, 0.6, 5))
    assert found["guideline_plane"] == "axial"
    assert found["guideline_diameter_mm"] < 5.2 < found["coronal_mean_diameter_mm"]


def test_area_and_sphericity_of_a_ball(solid):
    measurements = measure(solid, within(solid, 6.4))
    assert measurements["surface_area_mm2"] == pytest.approx(4 * np.pi * 6**2, rel=0.04)
    assert measurements["sphericity"] > 0.97


@pytest.mark.parametrize(
    ("other", "expected"),
    [(wall((4, 0, 0), (1, 0, 0)), "yes"), (wall((9, 0, 0), (1, 0, 0)), "no"), (tube((0, 0, 0), (1, 1, 0), 1.5), "no")],
)
def test_only_a_wall_that_it_touches_is_pleura(other, expected):
    assert described([ball((0, 0, 0), 5.5), other])["touches_pleura"] == expected


@pytest.mark.parametrize("flip", [1, -1])
def test_the_side_comes_from_the_two_lungs_and_not_from_the_origin(flip):
    lungs = [ball((0, 0, 0), 400), ball((-75, 0, 0), 55, -850), ball((75, 0, 0), 55, -850)]
    image = chest_ct(
        [*lungs, ball((-60, 0, 0), 7), ball((90, 10, 0), 7)],
        extent_mm=(280, 130, 40),
        spacing_mm=2,
        direction=np.diag([flip, 1, 1]),
    )
    image.SetOrigin(np.add(image.GetOrigin(), (500, 0, 0)).tolist())
    sides = [each.description["side"] for each in ms.segment_nodules(image, [(440, 0, 0), (590, 10, 0)])]
    assert sides == ["right", "left"]
    assert described([ball((0, 0, 0), 5)])["side"] == "unknown"


def test_no_axis_runs_from_one_lesion_to_another():
    scan = Volume.of(chest_ct([ball((-10, 0, 0), 4), ball((10, 0, 0), 5)]))
    first, second = within(scan, 4.3, (-10, 0, 0)), within(scan, 5.3, (10, 0, 0))
    measurements = measure(scan, first | second)
    assert (measurements["piece_count"], measurements["max_diameter_3d_mm"]) == (2, pytest.approx(10, abs=0.6))
    with pytest.raises(ms.InputError, match="2 labels"):
        measure(scan, first + 2 * second.astype(np.uint8))


def test_the_interval_covers_the_truth_and_widens_with_thick_slices():
    rng = np.random.default_rng(5)
    covered, widths = [], {}
    for seed, slice_mm in enumerate([1, 2.5] * 20):
        center = rng.uniform(-0.5, 0.5, 3) * slice_mm
        scanning = {"extent_mm": 28, "spacing_mm": (0.7, 0.7, slice_mm), "noise_hu": 50, "seed": seed}
        found = described([ball(center, 3)], center, **scanning)
        covered.append(found["volume_low_mm3"] < 4 / 3 * np.pi * 27 < found["volume_high_mm3"])
        widths[slice_mm] = found["volume_high_mm3"] / found["volume_mm3"] - 1
    assert np.mean(covered) >= 0.9
    assert widths[1] < 0.1 < widths[2.5] < 0.4
