"""Multi-objective campaigns and their Pareto fronts."""

import itertools

import numpy as np
import pytest
from campaigns import UNIT_SQUARE, compute_sphere, run_campaign
from pass_rates import require_pass_rate

import bo_planner as bp

GOALS = {"cost": "minimize", "gain": "maximize"}


def measure_outcomes(params):
    """The Pareto set is the diagonal from 0.2 to 0.8."""
    return {"cost": compute_sphere(params, 0.2), "gain": -compute_sphere(params, 0.8)}


@pytest.mark.parametrize("batch_size", [1, 4])
@require_pass_rate(3, seed_count=3)
def test_pareto_front_is_reached_and_covered(batch_size, seed):
    front = run_campaign(bp.Planner(UNIT_SQUARE, GOALS, seed=seed), measure_outcomes, 36, batch_size).pareto()
    x, y = np.array([list(run.params.values()) for run in front]).T
    assert np.median(np.abs(x - y)) < 0.03
    assert np.diff(np.sort([0.2, *(x + y) / 2, 0.8])).max() < 0.1


@pytest.mark.parametrize("goal_count", [3, 4])
@require_pass_rate(3, seed_count=3)
def test_three_or_four_goals_reach_90_percent_of_attainable_hypervolume(goal_count, seed):
    corners = np.array([[0.3, 0.3], [0.7, 0.3], [0.3, 0.7], [0.7, 0.7]])[:goal_count]
    planner = bp.Planner(UNIT_SQUARE, dict.fromkeys("abcd"[:goal_count], "minimize"), seed=seed)
    run_campaign(
        planner, lambda p: dict(zip("abcd", ((corners - list(p.values())) ** 2).sum(1), strict=False)), 26
    )
    sample_points = np.random.default_rng(0).uniform(0, 0.4, (5000, 1, goal_count))

    def estimate_hypervolume(points):
        values = ((np.array(points)[:, None] - corners) ** 2).sum(axis=2)
        return (values <= sample_points).all(axis=2).any(axis=1).mean()

    grid_points = list(itertools.product(np.linspace(0.3, 0.7, 15), repeat=2))
    assert estimate_hypervolume(
        [list(run.params.values()) for run in planner.pareto()]
    ) > 0.9 * estimate_hypervolume(grid_points)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("outcome", "error"), [("cost", -1.0), ("gain", 1.0), ("cost", -1e9)])
def test_outlier_in_any_goal_is_never_on_pareto_front(outcome, error, seed):
    planner, params = (
        run_campaign(bp.Planner(UNIT_SQUARE, GOALS, seed=seed), measure_outcomes, 20),
        {"x": 0.75, "y": 0.3},
    )
    outlier = planner.add(
        params, measure_outcomes(params) | {outcome: measure_outcomes(params)[outcome] + error}
    )
    for _ in range(4):
        assert outlier.id not in [run.id for run in planner.pareto()]
        run_campaign(planner, measure_outcomes, 1)
    assert planner.runs[outlier.id].status == "rejected"


@require_pass_rate(3, seed_count=3)
def test_correlated_goals_converge_to_common_optimum(seed):
    planner = run_campaign(
        bp.Planner(UNIT_SQUARE, GOALS, seed=seed),
        lambda p: {"cost": compute_sphere(p), "gain": -(compute_sphere(p) ** 2)},
        24,
    )
    assert all(run.outcomes["cost"] < 1.001 for run in planner.pareto())


def test_five_goals_raise_value_error():
    with pytest.raises(ValueError, match="1 to 4 goals"):
        bp.Planner(UNIT_SQUARE, dict.fromkeys("abcde", "minimize"))
