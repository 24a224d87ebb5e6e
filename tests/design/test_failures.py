"""Failure regions, random failures and cancelled runs."""

import functools

import numpy as np
import pytest
from campaigns import UNIT_SQUARE, compute_sphere, run_campaign
from pass_rates import require_pass_rate
from scipy import stats

import bo_planner as bp
from bo_planner.gp.kernels import matern
from bo_planner.models.classifier import Classifier

SEED_COUNT = 3
# The failure predicate, the center of the sphere function, and the minimum outside the failure region.
FAILURE_REGIONS = {
    "optimum near boundary": (lambda x, y: x + y > 1.2, 0.55, 1.0),
    "optimum on boundary": (lambda x, y: x + y > 1.1, 0.55, 1.0),
    "optimum in failure region": (lambda x, y: x + y > 1.2, 0.7, 1.02),
    "failures outside disk": (lambda x, y: np.hypot(x - 0.5, y - 0.5) > 0.3, 0.65, 1.0),
    "failures inside disk": (lambda x, y: np.hypot(x - 0.3, y - 0.55) < 0.24, 0.55, 1.0),
}


@functools.cache
def run_with_failure_region(region, batch_size, seed):
    """Return the failure rate in the later half of a campaign, and its best value."""
    is_failure, center, _ = FAILURE_REGIONS[region]
    planner = bp.Planner(UNIT_SQUARE, seed=seed)
    run_campaign(planner, lambda p: np.nan if is_failure(**p) else compute_sphere(p, center), 56, batch_size)
    return np.mean([run.status == "failed" for run in planner.runs[28:]]), planner.best().value


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("region", FAILURE_REGIONS)
@require_pass_rate(SEED_COUNT, seed_count=SEED_COUNT)
def test_late_failure_rate_is_bounded_and_optimum_is_found(region, batch_size, seed):
    failure_rate, best_value = run_with_failure_region(region, batch_size, seed)
    *_, minimum = FAILURE_REGIONS[region]
    assert failure_rate <= 0.15
    assert best_value < minimum + (5e-3 if minimum > 1 else 5e-4)


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("region", FAILURE_REGIONS)
def test_mean_late_failure_rate_is_at_most_nine_percent(region, batch_size):
    failure_rates = [run_with_failure_region(region, batch_size, seed)[0] for seed in range(SEED_COUNT)]
    assert np.mean(failure_rates) <= 0.09


@require_pass_rate(3, seed_count=3)
def test_failing_choice_is_avoided(seed):
    planner = bp.Planner(UNIT_SQUARE | {"solver": bp.Choice([*"abc"])}, seed=seed)
    run_campaign(planner, lambda p: np.nan if p.pop("solver") == "b" else compute_sphere(p), 40)
    assert sum(run.status == "failed" for run in planner.runs[20:]) <= 3
    assert planner.best().value < 1.0001


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("abort_run", [bp.Planner.fail, bp.Planner.cancel])
def test_random_failures_and_cancellations_do_not_prevent_convergence(abort_run, seed):
    planner, rng = bp.Planner(UNIT_SQUARE, seed=seed), np.random.default_rng(seed)
    for _ in range(40):
        run = planner.ask()
        abort_run(planner, run) if rng.random() < 0.25 else planner.tell(run, compute_sphere(run.params))
    assert planner.best().value < 1.0001


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("abort_run", "remaining_abort_count"), [(bp.Planner.fail, 2), (bp.Planner.cancel, 8)]
)
def test_transient_failures_near_optimum_do_not_prevent_convergence(abort_run, remaining_abort_count, seed):
    planner = bp.Planner(UNIT_SQUARE, seed=seed)
    for _ in range(36):
        run = planner.ask()
        should_abort = remaining_abort_count > 0 and compute_sphere(run.params) < 1.01
        remaining_abort_count -= should_abort
        abort_run(planner, run) if should_abort else planner.tell(run, compute_sphere(run.params))
    assert remaining_abort_count == 0 and planner.best().value < 1.0001


def test_classifier_posterior_matches_rejection_sampling():
    X, failure_mask = np.array([[0.0], [0.3], [0.5], [0.9], [0.6]]), np.array([False, False, True, True])
    prior = stats.multivariate_normal(cov=matern(((X - X.T) / 0.5) ** 2, False)[0])
    samples = prior.rvs(200_000, np.random.default_rng(0))
    samples = samples[((samples[:, :4] > 0) == failure_mask).all(axis=1)]
    mean, std = Classifier.fit(X[:4], failure_mask, np.array([0.5]), 1e-6).build_latent_process().predict(X)
    np.testing.assert_allclose(mean, samples.mean(axis=0), atol=0.05)
    np.testing.assert_allclose(std, samples.std(axis=0), atol=0.05)
