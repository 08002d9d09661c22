import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import meanshiftseg as ms

STEP = 0.05
X = np.arange(-10, 10 + STEP / 2, STEP)
BIMODAL = np.maximum(np.exp(-((X + 1) ** 2) / 4), 3 * np.exp(-((X - 3) ** 2) / 4))


def positions(values, spacing):
    return np.indices(values.shape).reshape(values.ndim, -1).T * spacing


def weights_at(point, values, spacing, variance):
    return values.ravel() * np.exp(-((positions(values, spacing) - point) ** 2).sum(axis=1) / (2 * variance))


def bell(prior, point):
    offset = point - prior.center
    return np.exp(-offset @ np.linalg.solve(prior.covariance, offset) / 2)


def objective(point, values, spacing, variance, attract, repel):
    factors = [bell(each, point) for each in attract] + [1 - bell(each, point) for each in repel]
    return weights_at(point, values, spacing, variance).sum() * np.prod(factors)


def printed_step(point, values, spacing, variance, prior, *, repels):
    """Equations 6 and 10, as printed."""
    weights = weights_at(point, values, spacing, variance)
    shifted = weights @ positions(values, spacing) / weights.sum()
    h_inv, s_inv, a = np.eye(len(point)) / variance, np.linalg.inv(prior.covariance), prior.center
    if not repels:
        return np.linalg.solve(h_inv + s_inv, h_inv @ shifted + s_inv @ a)
    alpha, q = 2 * np.exp(-1.5) * values.sum() / weights.sum(), bell(prior, point)
    data_term = h_inv @ ((1 - q) * shifted + q * a)
    prior_term = alpha * (h_inv + s_inv) @ ((1 + q / alpha) * point - q / alpha * a)
    return np.linalg.solve(h_inv + alpha * (h_inv + s_inv), data_term + prior_term)


@pytest.mark.parametrize(
    ("variance", "priors", "expected"),
    [
        (1.2, {}, 2.987),
        (0.2, {}, -0.998),
        (1.2, {"attract": [ms.Prior(-1 - X[0], 1)]}, -0.858),
        (1.2, {"repel": [ms.Prior(3 - X[0], 4)]}, -1.037),
    ],
)
def test_reproduces_figure_2(variance, priors, expected):
    mode = ms.seek_mode(BIMODAL, -3 - X[0], variance, STEP, **priors)
    assert mode.converged
    assert mode.position + X[0] == pytest.approx([expected], abs=1e-3)


@pytest.mark.parametrize("repels", [False, True])
@pytest.mark.parametrize("spacing", [(0.5,), (0.5, 0.8), (1.0, 0.7, 0.9)])
def test_ends_where_the_printed_step_ends(spacing, repels):
    ndim, spacing = len(spacing), np.array(spacing)
    values = np.zeros((11,) * ndim)
    values[(4,) * ndim], values[(7,) * ndim] = 1, 2
    values = ndimage.gaussian_filter(values, 1.2)
    prior = ms.Prior(spacing * (7 if repels else 3), np.eye(ndim) * 1.5 + 0.4)
    start = expected = spacing * 4.6
    for _ in range(3000 if repels else 100):
        expected = printed_step(expected, values, spacing, 1.0, prior, repels=repels)
    mode = ms.seek_mode(values, start, 1.0, spacing, **{"repel" if repels else "attract": [prior]})
    assert mode.position == pytest.approx(expected, abs=2e-3)
    assert len(mode.path) < 50


@given(seed=st.integers(0, 10**6), ndim=st.integers(1, 3), attractors=st.integers(0, 2), repellers=st.integers(0, 3))
def test_no_step_lowers_the_objective_and_the_end_is_a_maximum(seed, ndim, attractors, repellers):
    rng = np.random.default_rng(seed)
    values, spacing, variance = rng.random((12,) * ndim) ** 6, rng.uniform(0.5, 2, ndim), rng.uniform(1, 5)

    def random_prior():
        root = rng.normal(size=(ndim, ndim))
        return ms.Prior(rng.uniform(0, 11, ndim) * spacing, root @ root.T + rng.uniform(0.5, 9) * np.eye(ndim))

    problem = (values, spacing, variance, *([random_prior() for _ in range(n)] for n in (attractors, repellers)))
    mode = ms.seek_mode(values, rng.uniform(0, 11, ndim) * spacing, variance, spacing, *problem[3:])
    levels = np.array([objective(point, *problem) for point in mode.path])
    assert (levels[1:] >= levels[:-1] * (1 - 1e-6)).all()
    for nudge in 0.02 * np.vstack([np.eye(ndim), -np.eye(ndim)]):
        assert objective(mode.position + nudge, *problem) < levels[-1]


def test_leaves_a_mode_with_a_repeller_exactly_on_it():
    values = np.exp(-((np.arange(41) - 20.0) ** 2) / 18)
    assert abs(ms.seek_mode(values, 20, repel=[ms.Prior(20, 4)]).position[0] - 20) > 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((3,) * 4), (1,) * 4), "1 to 3 dimensions"),
        ((-np.ones(5), 2), "subtract the background"),
        (([1, np.nan, 1], 1), "NaN"),
        ((np.ones(5), 9), "between 0 and"),
        ((np.ones((5, 5)), 2), "between 0 and"),
        ((np.ones(5), 2, 0), "variance"),
        ((np.ones(5), 2, 1, -1), "spacing"),
        ((np.ones(5), 2, 1, 1, [ms.Prior((1, 2), 1)]), "1 coordinates"),
    ],
)
def test_refuses_bad_input(arguments, message):
    with pytest.raises(ms.InputError, match=message):
        ms.seek_mode(*arguments)


@pytest.mark.parametrize("covariance", [0, -1, [[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [1, 1, 1], np.nan])
def test_refuses_a_prior_with_no_valid_covariance(covariance):
    with pytest.raises(ms.InputError, match="covariance"):
        ms.Prior((0, 0), covariance)
