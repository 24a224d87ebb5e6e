"""Linear constraints on parameters, and limits on outcomes."""

import itertools

import numpy as np
import pytest
from campaigns import UNIT_SQUARE, compute_sphere, run_campaign
from pass_rates import require_pass_rate

import bo_planner as bp


def assert_feasible(planner, constraints):
    for run, constraint in itertools.product(planner.runs, constraints):
        total = sum(weight * run.params[name] for name, weight in constraint.weights.items())
        assert constraint.low is None or total >= constraint.low - 1e-9
        assert constraint.high is None or total <= constraint.high + 1e-9


@require_pass_rate(3, seed_count=3)
def test_mixture_constraints_hold_for_every_run_and_boundary_optimum_is_found(seed):
    names, unconstrained_optimum = [*"abcdefghij"], np.array([0.25, 0.25, 0.2, 0.1, 0.1, 0.1, 0, 0, 0, 0])
    constraints = [bp.Linear(dict.fromkeys(names, 1), 1, 1), bp.Linear({"a": 1, "b": 1}, high=0.3)]
    planner = bp.Planner(dict.fromkeys(names, bp.Float(0.02, 1)), constraints=constraints, seed=seed)
    run_campaign(planner, lambda params: np.sum((list(params.values()) - unconstrained_optimum) ** 2), 60)
    assert_feasible(planner, constraints)
    assert min(min(run.params.values()) for run in planner.runs) >= 0.02
    # At the constrained optimum, a and b are 0.1 lower and the other eight are 0.025 higher.
    assert planner.best().value == pytest.approx(2 * 0.1**2 + 8 * 0.025**2, abs=1e-3)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("use_candidates", [False, True])
def test_constraints_compose_with_other_features(use_candidates, seed):
    space = {
        "n": bp.Int(1, 9),
        "s": bp.Float(0, 5, step=0.25),
        "g": bp.Float(0.01, 8, log=True),
        "f": bp.Float(0, 6),
        "c": bp.Choice([*"pq"]),
    }
    if use_candidates:
        grid = itertools.product(
            range(1, 10), np.arange(0, 5, 0.5), [0.25, 0.5, 1, 2], np.arange(0, 6, 0.25), "pq"
        )
        space = bp.Candidates([dict(zip(space, row, strict=True)) for row in grid])
    constraints = [bp.Linear(dict.fromkeys("nsgf", 1), 10, 10), bp.Linear({"n": 1, "s": -2}, high=2.5)]
    goal = {"loss": "minimize", "size": "maximize"} if seed else {"loss": "minimize"}
    planner = bp.Planner(space, goal, constraints=[*constraints, bp.Limit("size", low=2)], seed=seed)

    def measure_outcomes(params):
        loss = (
            (params["n"] - 4) ** 2 + (params["s"] - 2) ** 2 + np.log(params["g"]) ** 2 + (params["c"] == "p")
        )
        return np.nan if params["f"] > 5 else {"loss": loss, "size": params["f"]}

    run_campaign(planner, measure_outcomes, 24, batch_size=4)
    outlier = planner.add({"n": 2, "s": 3.5, "g": 0.5, "f": 4, "c": "p"}, {"loss": -300.0, "size": 4})
    run_campaign(planner, measure_outcomes, 4, batch_size=4)
    shared_batch = planner.ask_batch(4, shared=["n"], fixed={"s": 1.5})
    assert_feasible(planner, constraints)
    assert any(run.repeat_of == outlier.id for run in planner.runs)
    assert all(run.params["s"] % 0.25 == 0 and run.params["n"] % 1 == 0 for run in planner.runs)
    assert {(run.params["n"], run.params["s"]) for run in shared_batch} == {
        (shared_batch[0].params["n"], 1.5)
    }
    assert all(run.outcomes["size"] >= 2 and run.id != outlier.id for run in planner.pareto())


def test_all_feasible_points_of_large_grid_are_enumerated():
    space, total = dict.fromkeys("abcde", bp.Int(0, 30)), bp.Linear(dict.fromkeys("abcde", 1), 3, 3)
    planner = bp.Planner(space, constraints=[total], seed=0)
    planner.optimize(compute_sphere, 50, progress=False)
    assert len({tuple(run.params.values()) for run in planner.runs}) == 35  # 7 choose 4
    assert_feasible(planner, [total])


@require_pass_rate(3, seed_count=3)
def test_infeasible_run_is_never_best(seed):
    planner = bp.Planner(UNIT_SQUARE, constraints=[bp.Linear({"x": 1, "y": 1}, low=1)], seed=seed)
    planner.add({"x": 0.3, "y": 0.3}, 1.0)
    assert run_campaign(planner, compute_sphere, 16).best().value == pytest.approx(1.08, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_small_feasible_region_is_found_from_infeasible_start(seed):
    planner = bp.Planner(UNIT_SQUARE, constraints=[bp.Limit("stress", high=1 + 0.05**2)], seed=seed)

    def measure_outcomes(params):
        return {"value": compute_sphere(params), "stress": compute_sphere(params, 0.85)}

    with pytest.raises(bp.NoUsableRun, match="feasible"):
        run_campaign(planner, measure_outcomes, 4).best()
    best = run_campaign(planner, measure_outcomes, 26).best()
    assert best.outcomes["stress"] <= 1 + 0.05**2
    assert best.value == pytest.approx(1 + (0.55 * 2**0.5 - 0.05) ** 2, abs=2e-3)


@pytest.mark.parametrize("limit", [bp.Limit("sum", low=1), bp.Limit("sum", 1, 1.05)], ids=str)
@require_pass_rate(3, seed_count=3)
def test_best_run_lies_on_active_limit(limit, seed):
    planner = bp.Planner(UNIT_SQUARE, "maximize", constraints=[limit], seed=seed)
    best = run_campaign(
        planner, lambda params: {"value": -compute_sphere(params), "sum": params["x"] + params["y"]}, 25
    ).best()
    assert best.outcomes["sum"] >= 1 and best.value == pytest.approx(-1.08, abs=1e-3)


@require_pass_rate(3, seed_count=3)
def test_constant_constraint_outcome_does_not_prevent_convergence(seed):
    planner = bp.Planner(UNIT_SQUARE, constraints=[bp.Limit("leaks", high=0)], seed=seed)
    assert (
        run_campaign(planner, lambda params: {"value": compute_sphere(params), "leaks": 0}, 20).best().value
        < 1.0001
    )


@pytest.mark.parametrize("seed", range(3))
def test_binary_constraint_outcome_is_learned(seed):
    planner = bp.Planner(UNIT_SQUARE, constraints=[bp.Limit("leaks", high=0)], seed=seed)
    run_campaign(
        planner, lambda params: {"value": compute_sphere(params), "leaks": float(params["x"] < 0.5)}, 40
    )
    assert planner.best().value == pytest.approx(1.04, abs=0.01)
