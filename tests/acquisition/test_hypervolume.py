"""The box decomposition and the expected hypervolume against brute force and Monte Carlo."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bo_planner.acquisition import SearchConfig
from bo_planner.acquisition.front import compute_nondominated_mask, partition_nondominated_region
from bo_planner.acquisition.hypervolume import ExpectedHypervolume
from tests.acquisition.warps import LogWarp

# Few levels, so that ties and duplicates are common.
tables = arrays(float, st.tuples(st.integers(1, 9), st.integers(2, 4)), elements=st.integers(0, 4))


def compute_dominated_reference(front, points):
    return (front[None] <= points[:, None]).all(axis=2).any(axis=1)


def sample_spherical_front(count, goals):
    points = np.abs(np.random.default_rng(goals).normal(size=(count, goals)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def compute_exact_ehvi(front, mean, std, strength=1e-5):
    warp = LogWarp(strength)
    term = ExpectedHypervolume.build_from_front(
        [], [warp] * len(mean), front, np.full(len(mean), 1.2), SearchConfig()
    )
    return np.exp(term.compute_scores(mean[:, None], std[:, None])[0][0])


def estimate_ehvi(front, mean, std, strength=1e-5):
    """From the probability that a sampled outcome, but no front point, dominates a uniform point."""
    rng, shape = np.random.default_rng(0), (200_000, len(mean))
    outcomes = LogWarp(strength).unwarp_values(rng.normal(mean, std, shape))
    points = rng.uniform(-0.2, 1.2, shape)
    return (
        (~compute_dominated_reference(front, points[(outcomes <= points).all(axis=1)])).sum()
        / len(points)
        * 1.4 ** len(mean)
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(tables)
def test_nondominated_rows_match_brute_force(values):
    expected = [
        not any((other <= row).all() and ((other < row).any() or j < i) for j, other in enumerate(values))
        for i, row in enumerate(values)
    ]
    assert compute_nondominated_mask(values).tolist() == expected


@settings(derandomize=True, deadline=None, max_examples=60)
@given(tables)
def test_boxes_cover_each_nondominated_cell_once(values):
    goals = values.shape[1]
    lower, upper = partition_nondominated_region(
        values[compute_nondominated_mask(values)], np.full(goals, 4.0)
    )
    cells = np.array(list(itertools.product(np.arange(-0.5, 5), repeat=goals)))
    cover_counts = ((cells[:, None] > lower) & (cells[:, None] < upper)).all(axis=2).sum(axis=1)
    np.testing.assert_array_equal(
        cover_counts, ~compute_dominated_reference(values, cells) & (cells < 4).all(axis=1)
    )


@pytest.mark.parametrize("goals", [2, 3, 4])
@pytest.mark.parametrize("level", [0.3, 0.5])
def test_expected_hypervolume_matches_monte_carlo(goals, level):
    arguments = (
        sample_spherical_front(8, goals),
        np.linspace(level, level + 0.1, goals),
        np.linspace(0.1, 0.2, goals),
    )
    assert compute_exact_ehvi(*arguments) == pytest.approx(estimate_ehvi(*arguments), rel=0.04)


@pytest.mark.parametrize("strength", [-2.0, 2.0, 6.0])
def test_hypervolume_is_measured_in_unwarped_units(strength):
    mean = LogWarp(strength).warp_values(np.array([0.5, 0.6]))
    arguments = sample_spherical_front(12, 2), mean, np.full(2, 0.05), strength
    assert compute_exact_ehvi(*arguments) == pytest.approx(estimate_ehvi(*arguments), rel=0.04)


def test_coarsened_front_does_not_overestimate_ehvi():
    front, mean, std = sample_spherical_front(150, 4), np.full(4, 0.25), np.full(4, 0.05)
    assert 0 < compute_exact_ehvi(front, mean, std) < estimate_ehvi(front, mean, std)


def test_gradient_is_nonzero_far_from_front():
    term = ExpectedHypervolume.build_from_front(
        [], [LogWarp(1e-5)] * 2, sample_spherical_front(5, 2), np.full(2, 1.2), SearchConfig()
    )
    value, mean_derivative, _ = term.compute_scores(np.full((2, 1), 50.0), np.full((2, 1), 1e-3))
    assert np.isfinite(value).all() and (mean_derivative < 0).all()
