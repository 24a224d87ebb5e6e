"""The knowledge gradient, and the precision that it gives a noisy campaign."""

import numpy as np
import pytest
from pass_rates import require_pass_rate

import bo_planner as bp
from bo_planner.acquisition import SearchConfig
from bo_planner.acquisition.refinement import compute_knowledge_gradients

SPACE = {"x": bp.Float(0, 1), "y": bp.Float(0, 1)}
NOISE_STD = 0.01


@pytest.mark.parametrize("seed", range(3))
def test_knowledge_gradient_matches_simulated_posterior_updates(seed):
    rng, noise_variance = np.random.default_rng(seed), 0.5
    root, means = rng.normal(size=(6, 6)), rng.normal(size=6)
    covariance = root @ root.T
    readings = rng.multivariate_normal(means, covariance + noise_variance * np.eye(6), 100_000)
    regression_weights = covariance / (covariance.diagonal() + noise_variance)
    updated_means = means[:, None] + regression_weights * (readings - means)[:, None]
    expected = means.min() - updated_means.min(axis=1).mean(axis=0)
    config = SearchConfig(knowledge_gradient_node_count=500)
    assert compute_knowledge_gradients(means, covariance, noise_variance, config) == pytest.approx(
        expected, abs=0.02
    )


def compute_bowl(params):
    return (params["x"] - 0.3) ** 2 + 2 * (params["y"] - 0.6) ** 2


def run_noisy_campaign(seed, **options):
    planner, rng = bp.Planner(SPACE, seed=seed, **options), np.random.default_rng(seed)
    planner.optimize(lambda params: compute_bowl(params) + NOISE_STD * rng.normal(), 36, progress=False)
    return planner


@require_pass_rate(5, seed_count=6)
def test_noisy_optimum_is_located_to_a_tenth_of_the_noise(seed):
    assert compute_bowl(run_noisy_campaign(seed).best().params) < 0.1 * NOISE_STD


@require_pass_rate(2, seed_count=2)
def test_refinement_respects_input_constraints(seed):
    planner = run_noisy_campaign(seed, constraints=[bp.Linear({"x": 1, "y": 1}, high=0.7)])
    assert max(sum(run.params.values()) for run in planner.runs) <= 0.7 + 1e-9
    assert compute_bowl(planner.best().params) == pytest.approx(0.2**2 * 2 / 3, abs=NOISE_STD)
