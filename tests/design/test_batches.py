"""Batches, pending runs, and shared and fixed parameters."""

import functools

import numpy as np
import pytest
from campaigns import UNIT_SQUARE, compute_sphere, run_campaign
from pass_rates import require_pass_rate
from scipy.spatial.distance import pdist

import bo_planner as bp

PLATE_SPACE = {
    "heat": bp.Float(30, 120),
    "dose": bp.Float(0, 1),
    "solvent": bp.Choice(["water", "ethanol", "oil"]),
}


def compute_plate_loss(params):
    return (
        ((params["heat"] - 90) / 90) ** 2 + (params["dose"] - 0.4) ** 2 + 0.2 * (params["solvent"] != "oil")
    )


@pytest.mark.parametrize("completed_count", [0, 3, 12, 30])
def test_pending_runs_are_separated_and_accept_results_in_any_order(completed_count):
    planner = run_campaign(bp.Planner(UNIT_SQUARE, seed=completed_count), compute_sphere, completed_count)
    runs = planner.ask_batch(4) + planner.ask_batch(4) + [planner.ask()]
    assert pdist([list(run.params.values()) for run in runs]).min() > 0.01
    assert len({run.batch for run in runs[:4]}) == 1 and runs[0].batch != runs[4].batch
    planner.cancel(runs[2])
    for index in (7, 0, 5, 8, 1, 6, 3, 4):
        planner.tell(runs[index], compute_sphere(runs[index].params))
    with pytest.raises(ValueError, match="correct"):
        planner.tell(runs[0], 5.0)
    assert [run.value for run in planner.runs[completed_count:]] == [
        None if run is runs[2] else compute_sphere(run.params) for run in runs
    ]


@pytest.mark.parametrize("options", [{}, {"acquisition": "pi"}], ids=str)
@require_pass_rate(3, seed_count=3)
def test_batches_converge_to_optimum(options, seed):
    assert (
        run_campaign(bp.Planner(UNIT_SQUARE, seed=seed, **options), compute_sphere, 32, batch_size=8)
        .best()
        .value
        < 1.001
    )


@pytest.mark.parametrize("seed", range(3))
def test_shared_parameter_is_constant_per_batch_and_converges(seed):
    planner = run_campaign(
        bp.Planner(PLATE_SPACE, seed=seed), compute_plate_loss, 48, batch_size=8, shared=["heat"]
    )
    assert len({(run.batch, run.params["heat"]) for run in planner.runs}) == 6
    assert len({tuple(run.params.values()) for run in planner.runs}) == 48
    assert planner.best().value < 0.003


def test_batch_is_truncated_only_when_space_is_exhausted():
    planner = bp.Planner({"a": bp.Int(1, 3), "b": bp.Choice([*"pq"])}, seed=0)
    assert len(planner.ask_batch(5, shared=["b"])) == 3
    assert len(planner.ask_batch(5)) == 3
    with pytest.raises(bp.SpaceExhausted):
        planner.ask()


@functools.cache
def suggest_with_fixed_x(seed):
    """Return `y` of four suggestions with `x` fixed at 0.8, where the optimal `y` is 0.8."""

    def compute_loss(params):
        return (params["x"] - params["y"]) ** 2 + 0.1 * params["x"]

    planner = run_campaign(bp.Planner(UNIT_SQUARE, seed=seed), compute_loss, 20)
    run_campaign(planner, compute_loss, 4, fixed={"x": 0.8})
    assert all(run.params["x"] == 0.8 for run in planner.runs[20:])
    return np.array([run.params["y"] for run in planner.runs[20:]])


@require_pass_rate(3, seed_count=3)
def test_free_parameters_adapt_to_fixed_parameter(seed):
    assert np.median(np.abs(suggest_with_fixed_x(seed) - 0.8)) < 0.1


@require_pass_rate(4, seed_count=5)
def test_first_suggestion_with_fixed_parameter_is_near_conditional_optimum(seed):
    assert suggest_with_fixed_x(seed)[0] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 0}, "at least 1"),
        ({"count": 10**6}, "at most 400"),
        ({"count": 2, "shared": ["heet"]}, "Did you mean 'heat'"),
        ({"count": 2, "fixed": {"heat": 500}}, "outside its range"),
        ({"count": 2, "fixed": {"solvent": "oyl"}}, "Did you mean 'oil'"),
    ],
)
def test_invalid_batch_request_creates_no_runs(options, message):
    planner = bp.Planner(PLATE_SPACE)
    with pytest.raises(ValueError, match=message):
        planner.ask_batch(**options)
    assert planner.runs == []


@pytest.mark.parametrize("seed", range(5))
def test_initial_design_covers_every_choice(seed):
    ligands = list("ABCDEFGHIJKL")
    planner = bp.Planner({"ligand": bp.Choice(ligands), **UNIT_SQUARE}, seed=seed, start_runs=len(ligands))
    planner.optimize(lambda params: ligands.index(params["ligand"]), len(ligands), progress=False)
    assert sorted(run.params["ligand"] for run in planner.runs) == ligands


@require_pass_rate(4, seed_count=5)
def test_search_tries_choices_that_the_default_initial_design_left_out(seed):
    ligands = list("ABCDEFGHIJKL")
    planner = bp.Planner({"ligand": bp.Choice(ligands), **UNIT_SQUARE}, seed=seed)
    assert planner.optimize(lambda params: ligands.index(params["ligand"]), 24, progress=False).value == 0
