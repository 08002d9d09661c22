import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from meanshiftseg import Ellipsoid, Status
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.neighbours import settle
from meanshiftseg.model.result import Result

IMAGE = Volume(np.zeros((30, 30, 30)), Grid((30, 30, 30), np.zeros(3), np.eye(3)))


def ball(center, radius):
    ellipsoid = Ellipsoid.from_matrix(center, np.eye(3) * radius**2)
    inside = ellipsoid.relative_distance(np.moveaxis(np.indices(IMAGE.grid.shape), 0, -1)) <= 1
    region = IMAGE.with_voxels(inside).trimmed()
    return Result(seed=np.array(center), status=Status.ACCEPTED, region=region, ellipsoid=ellipsoid)


def masks(results):
    return np.array([result.region.on(IMAGE.grid).voxels for result in results])


@given(st.integers(0, 10**6))
def test_neighbours_never_overlap_whatever_their_order(seed):
    rng = np.random.default_rng(seed)
    balls, order = [ball(rng.uniform(7, 22, 3), rng.uniform(3, 6)) for _ in range(6)], rng.permutation(6)
    settled = masks(settle(IMAGE, balls))
    assert settled.sum(axis=0).max() == 1
    assert np.array_equal(settled[order], masks(settle(IMAGE, [balls[n] for n in order])))


def test_equal_neighbours_meet_halfway():
    balls = [ball((15, 15, 11), 5), ball((15, 15, 18), 5)]
    left, right = masks(settle(IMAGE, balls))
    assert np.array_equal(left | right, masks(balls).any(axis=0))
    assert left.sum() == right.sum()


def test_a_second_seed_on_one_object_is_a_duplicate():
    second, first = settle(IMAGE, [ball((15, 15, 14), 4), ball((15, 15, 15), 5)])
    assert (first.status, second.status) == ("accepted", "failed")
    assert "seed 2" in second.reason
    assert not second.region.voxels.any()


def test_an_existing_segment_keeps_its_voxels():
    existing = ball((15, 15, 11), 5)
    beside, on_top = settle(IMAGE, [ball((15, 15, 18), 5), ball((15, 15, 10), 3)], [existing.mask])
    assert masks([existing, beside]).sum(axis=0).max() == 1
    assert (beside.status, on_top.status) == ("accepted", "failed")
