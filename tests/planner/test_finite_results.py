"""A finite result is never lost, whatever is reported with it."""

import json
import math
import threading

import numpy as np
import pytest
from runner import harness

import bo_planner as bp
from bo_planner.cli import main
from bo_planner.config.campaign_file import CampaignFile
from bo_planner.history.campaign import MAX_DIAGNOSTICS

SPACE = {"x": bp.Float(0, 1)}
GOALS = {"yield": "maximize", "price": "minimize"}
SPACE_TOML = '[goal]\nyield = "maximize"\nprice = "minimize"\n[parameters]\nx = { low = 0, high = 1 }\n'
JSON_VALUES = ["mesh refined", "", "\x1b[2J\ud800", [1, 2], {"a": {"b": 1}}, None, 10**400]
PYTHON_VALUES = [*JSON_VALUES, threading.Lock(), np.arange(3), 1j, b"\xff", (1, "a"), {1, 2}]
RUN_COUNT = 4


def generate_results(seed, non_numeric_values):
    """Pairs of a result and the outcomes that must be stored. The first result has every outcome."""
    rng = np.random.default_rng(seed)

    def choose_option(options):
        return options[rng.integers(len(options))]

    for index in range(RUN_COUNT):
        outcomes = {"price": float(rng.uniform(1, 2)), "yield": float(rng.uniform(50, 60))}
        result = dict(outcomes)
        if index and rng.random() < 0.6:
            unmeasured = choose_option(list(GOALS))
            del outcomes[unmeasured], result[unmeasured]
            result |= choose_option([{}, {unmeasured: None}, {unmeasured: choose_option(non_numeric_values)}])
        excess_diagnostics = {f"sensor {index} {number}": 1.0 for number in range(MAX_DIAGNOSTICS + 5)}
        entries = {
            "diagnostics": choose_option(
                [{"warning": choose_option(non_numeric_values)}, excess_diagnostics, *non_numeric_values[:2]]
            ),
            "noise": choose_option(
                [-1, math.nan, {"yeild": 1}, {"price": "low"}, choose_option(non_numeric_values)]
            ),
            "batch": choose_option([7, math.nan, choose_option(non_numeric_values)]),
            "solver": choose_option(non_numeric_values),
        }
        result |= {key: value for key, value in entries.items() if rng.random() < 0.7}
        yield result | {"seconds": 12, "status": "converged"}, outcomes


def assert_stored(planner, cases):
    for run, record, (_, outcomes) in zip(planner.runs, planner.records, cases, strict=True):
        assert (run.status, run.outcomes, run.value) == ("kept", outcomes, outcomes.get("yield"))
        assert run.diagnostics["seconds"] == 12
        assert all(type(value) is float for value in run.diagnostics.values())
        assert "status='converged'" in record.note


@pytest.mark.parametrize("method", ["tell", "add", "correct", "optimize"])
@pytest.mark.parametrize("seed", range(5))
def test_planner_stores_every_finite_outcome(method, seed, tmp_path):
    cases = list(generate_results(seed, PYTHON_VALUES))
    options = {"seed": seed, "screen": False, "path": tmp_path / "c.db"}
    planner, results = bp.Planner(SPACE, GOALS, **options), (result for result, _ in cases)
    if method == "optimize":
        planner.optimize(lambda params: next(results), RUN_COUNT, progress=False)
    for index, result in enumerate(results):
        if method == "tell":
            planner.tell(planner.ask(), result)
        elif method == "add":
            details = {key: result.pop(key, None) for key in ("diagnostics", "batch", "noise")}
            planner.add({"x": index / RUN_COUNT}, result, **details)
        else:
            planner.correct(planner.fail(planner.ask()), result)
    assert_stored(bp.Planner(SPACE, GOALS, **options), cases)


@pytest.mark.parametrize("seed", range(2))
def test_commands_store_every_finite_outcome_and_add_the_others_later(seed, tmp_path):
    cases = list(generate_results(seed, JSON_VALUES))
    for index, (result, _) in enumerate(cases):
        (tmp_path / f"{index}.json").write_text(json.dumps(result))
    path = harness.write_campaign(tmp_path, ["cat", "{id}.json"], SPACE_TOML, budget=RUN_COUNT, screen=False)
    assert harness.run_cli(path) == 0
    planner = CampaignFile.load(path).open_planner()
    assert_stored(planner, cases)
    assert main(["tell", str(path), str(planner.ask().id), "price=3"]) == 0
    assert main(["correct", str(path), str(RUN_COUNT), "yield=55"]) == 0
    assert planner.records[-1].outcomes == {"yield": 55, "price": 3}


def test_search_finds_optimum_whose_runs_have_text_diagnostic():
    def run_simulation(params):
        diagnostics = {"warning": "mesh refined"} if params["x"] > 0.6 else {}
        return {"value": (params["x"] - 0.8) ** 2, "diagnostics": diagnostics}

    best = bp.Planner(SPACE, seed=0).optimize(run_simulation, 15, progress=False)
    assert best.params["x"] == pytest.approx(0.8, abs=0.02)


def test_outcome_added_later_keeps_override_and_nan_fails_run():
    planner = bp.Planner(SPACE, GOALS, seed=0)
    planner.reject(planner.add({"x": 0.5}, {"price": 2.0, "yield": None}), "dropped vial")
    assert np.isnan(planner.review().assessment.history.outcomes[0]).tolist() == [True, False]
    assert planner.correct(0, 80.0).outcomes == {"yield": 80, "price": 2}
    assert planner.record(0).ruling is not None
    assert planner.correct(0, {"price": math.nan}).status == "failed"


def test_valid_limits_apply_to_numeric_text_and_unscreened_diagnostics():
    planner = bp.Planner(SPACE, valid=[bp.Limit("residual", high=1e-4)], seed=0)
    diagnostics = {f"d{number}": 1 for number in range(MAX_DIAGNOSTICS)} | {"residual": "1e-2"}
    run = planner.add({"x": 0.5}, 1.0, diagnostics)
    assert (run.status, len(run.diagnostics)) == ("failed", MAX_DIAGNOSTICS + 1)
    assert len(planner.review().assessment.history.diagnostics) == MAX_DIAGNOSTICS


@pytest.mark.parametrize("key", ["Price", "prcie", "prices", "price "])
def test_misspelled_outcome_raises_after_loop_stores_result(key):
    planner, result = bp.Planner(SPACE, GOALS, seed=0), {"yield": 80.0, key: 2.0}
    with pytest.raises(ValueError, match="Did you mean 'price'"):
        planner.add({"x": 0.5}, result)
    with pytest.raises(ValueError, match="Did you mean 'price'"):
        planner.optimize(lambda params: result, 20, progress=False)
    assert [(run.outcomes, run.diagnostics) for run in planner.runs] == [({"yield": 80}, {key: 2})]


def test_misspelled_single_goal_is_stored_and_run_is_cancelled():
    planner = bp.Planner(SPACE, seed=0)
    with pytest.raises(ValueError, match="Did you mean 'value'"):
        planner.optimize(lambda params: {"valeu": 3.0}, 20, progress=False)
    assert [(run.status, run.diagnostics) for run in planner.runs] == [("cancelled", {"valeu": 3})]
    assert planner.correct(0, 3.0).status == "kept"


@pytest.mark.parametrize("budget, run_count", [(4, 2), (100, 8)])
def test_loop_stops_when_outcome_is_never_measured(budget, run_count):
    planner = bp.Planner(SPACE, GOALS, seed=0, start_runs=10, screen=False)
    with pytest.raises(ValueError, match="No run has a value for the outcome 'price'"):
        planner.optimize(lambda params: {"yield": params["x"], "price_std": 1}, budget, progress=False)
    assert [record.outcomes for record in planner.records] == [
        {"yield": record.params["x"]} for record in planner.records
    ]
    assert len(planner.records) == run_count
