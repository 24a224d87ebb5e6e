"""Stopping rules, and the effect of noise on the best run."""

import itertools

import numpy as np
import pytest
from campaigns import UNIT_SQUARE, compute_sphere, run_campaign
from pass_rates import require_pass_rate

import bo_planner as bp
from bo_planner.runner import stopping
from bo_planner.runner.stopping import StopRules


def optimize_until_stopped(objective, budget=80, space=UNIT_SQUARE, goal="minimize", seed=0, **rules):
    planner = bp.Planner(space, goal, seed=seed)
    planner.optimize(objective, budget, progress=False, **rules)
    return planner


def test_budget_includes_earlier_runs():
    planner = optimize_until_stopped(compute_sphere, 7)
    planner.optimize(compute_sphere, 9, progress=False)
    assert (planner.stop_reason, len(planner.runs)) == ("budget", 9)


def test_no_run_starts_after_timeout():
    planner = bp.Planner(UNIT_SQUARE, seed=0)
    now = stopping.time.monotonic()
    assert StopRules(9, timeout=3600, started=now).find_stop_reason(planner.review()) is None
    assert StopRules(9, timeout=3600, started=now - 3601).find_stop_reason(planner.review()) == "time limit"


def test_exhausted_space_stops_campaign():
    planner = optimize_until_stopped(compute_sphere, space={"n": bp.Int(0, 4)})
    assert (planner.stop_reason, len(planner.runs)) == ("space exhausted", 5)


@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1)])
@require_pass_rate(3, seed_count=3)
def test_target_stops_campaign_in_either_direction(goal, sign, seed):
    planner = optimize_until_stopped(
        lambda p: sign * compute_sphere(p), goal=goal, seed=seed, target=sign * 1.001
    )
    assert planner.stop_reason == "target" and sign * planner.best().value < 1.001 and len(planner.runs) < 25


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("outlier_index", [0, 3, 8, 15])
def test_outlier_does_not_satisfy_target(outlier_index, seed):
    counter, rng = itertools.count(), np.random.default_rng(seed)
    planner = optimize_until_stopped(
        lambda p: compute_sphere(p) + rng.normal(0, 0.2) - 3 * (next(counter) == outlier_index),
        24,
        seed=seed,
        target=0.0,
    )
    assert planner.stop_reason == "budget"


@pytest.mark.parametrize("seed", range(4))
def test_favorable_noise_does_not_satisfy_target(seed):
    rng = np.random.default_rng(seed)
    planner = optimize_until_stopped(
        lambda p: compute_sphere(p) + rng.normal(0, 0.2), 40, seed=seed, target=0.85
    )
    best = planner.best()
    assert planner.stop_reason == "budget" and min(run.value for run in planner.runs) < 0.85
    low, high = best.interval
    assert low < best.estimate < high and abs(best.estimate - compute_sphere(best.params)) < high - low < 0.6


@pytest.mark.parametrize(
    "space", [UNIT_SQUARE, {"x": bp.Int(0, 20), "y": bp.Int(0, 20)}], ids=["plateau", "single point"]
)
@require_pass_rate(3, seed_count=3)
def test_target_equal_to_minimum_stops_campaign(space, seed):
    planner = optimize_until_stopped(
        lambda p: round(10 * (compute_sphere(p) - 1)),
        space=space,
        seed=seed,
        target=0 if space is UNIT_SQUARE else 2,
    )
    assert planner.stop_reason == "target" and len(planner.runs) < 30


@require_pass_rate(4, seed_count=5)
def test_target_is_reached_with_noisy_objective(seed):
    rng = np.random.default_rng(seed)
    planner = optimize_until_stopped(
        lambda p: 4 * compute_sphere(p) + rng.normal(0, 0.2), seed=seed, target=4.3
    )
    assert planner.stop_reason == "target" and 4 * compute_sphere(planner.best().params) < 4.3


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scale", [1.0, 1e6])
def test_min_improvement_stops_campaign(scale, seed):
    planner = optimize_until_stopped(
        lambda p: scale * compute_sphere(p), seed=seed, min_improvement=1e-3 * scale
    )
    assert planner.stop_reason == "no worthwhile improvement left"
    assert len(planner.runs) < 40 and planner.best().value < 1.001 * scale


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"budget": 0}, "budget must be at least 1"),
        ({"timeout": -1}, "timeout must be positive"),
        ({"target": np.nan}, "target must be a finite"),
        ({"min_improvement": 0}, "min_improvement must be positive"),
        ({"target": 1, "goal": {"a": "minimize", "b": "minimize"}}, "one goal"),
    ],
)
def test_invalid_stop_rules_raise_before_any_run(rules, message):
    with pytest.raises(ValueError, match=message):
        optimize_until_stopped(pytest.fail, **rules)


@require_pass_rate(3, seed_count=3)
def test_observation_with_large_known_noise_has_low_weight(seed):
    planner, params = (
        run_campaign(bp.Planner(UNIT_SQUARE, seed=seed), compute_sphere, 15),
        {"x": 0.6, "y": 0.6},
    )
    noisy_run = planner.add(params, 0.5, noise=1.0)
    assert planner.runs[noisy_run.id].status == "kept" and planner.best().id != noisy_run.id
    assert planner.predict([params]).mean[0] == pytest.approx(compute_sphere(params), abs=0.03)


def test_replicates_are_weighted_by_inverse_known_variance():
    planner = bp.Planner(UNIT_SQUARE, seed=0, screen=False)
    for x, y in itertools.product([0, 1], repeat=2):
        planner.add({"x": x, "y": y}, 20.0 * x - 9 * y, noise=0.1)
    values, noise_stds = np.array([5.0, 5.1, 4.0] * 4), np.array([0.1, 0.2, 1.0] * 4)
    for value, noise in zip(values, noise_stds, strict=True):
        planner.add({"x": 0.5, "y": 0.5}, value, noise=noise)
    mean, std = planner.predict([{"x": 0.5, "y": 0.5}])
    assert mean[0] == pytest.approx(np.average(values, weights=noise_stds**-2), abs=0.05)
    assert std[0] == pytest.approx(np.sum(noise_stds**-2) ** -0.5, rel=0.5)
