"""Recording, correcting, overriding and reading runs, and input validation."""

import copy
import json
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from campaigns import (
    compute_sphere,
    convert_to_params,
    create_unit_cube,
    evaluate_suggestions,
    list_excluded_ids,
    load_planner,
    sample_sphere_runs,
)

import bo_planner as bp
from bo_planner.storage.format_v1 import decode_warm_state, encode_warm_state


def test_status_transitions_do_not_mutate_earlier_snapshots():
    planner = bp.Planner(create_unit_cube(), seed=0)
    runs = [planner.ask() for _ in range(5)]
    completed_run = planner.tell(
        runs[0].id, np.float32(1.5), {"residual": 1e-8}, batch="plate 1", params={"x0": 0.25}
    )
    planner.tell(runs[1], float("inf"))
    planner.fail(runs[2], "mesh collapsed")
    planner.cancel(runs[3])
    assert [run.status for run in planner.runs] == ["kept", "failed", "failed", "cancelled", "pending"]
    assert (
        completed_run.value,
        completed_run.diagnostics,
        completed_run.batch,
        completed_run.params["x0"],
    ) == (
        1.5,
        {"residual": 1e-8},
        "plate 1",
        0.25,
    )
    assert "mesh collapsed" in planner.runs[2].reason
    assert (runs[0].status, runs[0].value) == ("pending", None)
    with pytest.raises(FrozenInstanceError):
        completed_run.value = 2.0
    completed_run.params["x0"] = 9
    assert planner.runs[0].params["x0"] == 0.25
    assert pickle.loads(pickle.dumps(completed_run)) == planner.runs[0]


def test_correction_replaces_value_in_model():
    points, values = sample_sphere_runs(0)
    planner = load_planner(points, [91.0, *values[1:]])
    planner.cancel(planner.ask())
    assert list_excluded_ids(planner) == [0]
    assert planner.correct(0, values[0]).status == "kept"
    assert planner.predict([convert_to_params(points[0])]).mean == pytest.approx([values[0]], abs=0.02)
    assert planner.correct(3, 1e12).status == "rejected"
    assert planner.predict([convert_to_params(points[3])]).mean == pytest.approx([values[3]], abs=0.03)


def test_manual_override_takes_precedence_and_is_reversible():
    points, values = sample_sphere_runs(0)
    planner = load_planner(points, [-50.0, *values[1:]])
    planner.accept(0)
    planner.reject(1, "dropped vial")
    planner.cancel(planner.ask())
    assert planner.runs[0].status == "kept"
    assert planner.runs[1].reason == "Rejected by the user: dropped vial"
    assert planner.best().id == 0
    planner.reconsider(0)
    planner.accept(1)
    assert list_excluded_ids(planner) == [0]


def test_predictions_are_in_outcome_units():
    planner = bp.Planner({"rate": bp.Float(1e-3, 1e3, log=True)}, goal={"yield": "maximize"}, seed=0)
    for rate in np.logspace(-3, 3, 15):
        planner.add({"rate": rate}, 1000 * np.exp(-(np.log10(rate) ** 2) / 4))
    mean, std = planner.predict([{"rate": 10**0.2}, {"rate": 100}])
    assert mean == pytest.approx([1000 * np.exp(-0.01), 1000 / np.e], rel=0.01)
    assert np.all((std > 0) & (std < 20))
    assert isinstance(planner.model, bp.GaussianProcess)
    assert planner.best().estimate == pytest.approx(1000, rel=1e-3)


def test_out_of_range_run_is_modeled_but_never_best():
    planner = load_planner([[0.0], [0.3], [0.6], [1.0], [1.5]], [0, -0.3, -0.6, -1, -1.5])
    assert planner.best().id == 3
    assert planner.runs[4].status == "kept"
    assert "never recommended" in planner.runs[4].reason


def test_dataframe_has_one_row_per_run_when_column_names_collide():
    planner = bp.Planner({"status": bp.Float(0, 1)}, seed=0)
    planner.add({"status": 0.5}, 2.0, {"value": 7.0})
    planner.ask()
    frame = planner.to_dataframe()
    assert frame["status"].tolist() == ["kept", "pending"]
    assert frame.loc[0, ["parameter status", "value", "diagnostic value"]].tolist() == [0.5, 2.0, 7.0]


def create_faulty_objective(seed):
    rng = np.random.default_rng(seed)
    return lambda params: (
        compute_sphere(params) + 0.01 * rng.normal() + (rng.random() < 0.15) * rng.uniform(-3, 3)
    )


def test_reading_and_resuming_do_not_change_suggestions():
    uninterrupted, resumed = bp.Planner(create_unit_cube(), seed=3), bp.Planner(create_unit_cube(), seed=3)
    expected, objective = (
        evaluate_suggestions(uninterrupted, create_faulty_objective(0), 40),
        create_faulty_objective(0),
    )
    for run in expected:
        assert evaluate_suggestions(resumed, objective)[0].params == run.params
        resumed.to_dataframe(), resumed.best(), resumed.predict([run.params])
        resumed = copy.deepcopy(resumed)
        resumed._journal.warm = decode_warm_state(
            json.loads(json.dumps(encode_warm_state(resumed._journal.warm)))
        )
    assert list_excluded_ids(uninterrupted)


def test_generated_seed_is_reproducible():
    first, second = bp.Planner(create_unit_cube()), bp.Planner(create_unit_cube())
    assert (
        first.ask().params
        == bp.Planner(create_unit_cube(), seed=first.seed).ask().params
        != second.ask().params
    )


VALID_PARAMS = {"x": 0.5, "solvent": "water"}


@pytest.mark.parametrize(
    "invalid_call, message",
    [
        (lambda p: p.tell(1, "0.5"), "must be a number, not '0.5'"),
        (lambda p: p.tell(1, None), "must be a number, not None"),
        (lambda p: p.tell(1, True), "must be a number"),
        (lambda p: p.tell(1, {"valeu": 1.0}), "no outcome 'valeu'.*Did you mean 'value'"),
        (lambda p: p.tell(1, 1.0, params={"y": 1}), "no parameter 'y'"),
        (lambda p: p.tell(0, 1.0), r"already told.*correct\(\)"),
        (lambda p: p.tell(7, 1.0), "no run 7"),
        (lambda p: p.tell(-1, 1.0), "no run -1"),
        (lambda p: p.add({"x": 0.5}, 1.0), "lack 'solvent'"),
        (lambda p: p.add(VALID_PARAMS | {"solvent": "Watter"}, 1.0), "'Watter'. Did you mean 'water'"),
        (lambda p: p.add(VALID_PARAMS | {"x": "half"}, 1.0), "'x' must be a number"),
        (lambda p: p.add(VALID_PARAMS | {"x": float("nan")}, 1.0), "'x' must be a finite"),
        (lambda p: p.correct(1, 1.0), r"Use tell\(\)"),
        (lambda p: p.accept(1), "no usable result"),
        (lambda p: p.fail(0), r"reject\(\)"),
        (lambda p: p.ask(fixed={"x": 2}), "outside its range"),
        (lambda p: p.ask_batch(2, shared={"x": 0.9}), "Use fixed={'x': 0.9}"),
        (lambda p: p.ask_batch(0), "at least 1"),
        (lambda p: p.ask_batch(2, shared=["z"]), "cannot be 'z'"),
        (lambda p: p.predict([{"x": 0.5}]), "lack 'solvent'"),
        (lambda p: p.optimize(compute_sphere, budget=0), "budget must be at least 1"),
        (lambda p: p.optimize(compute_sphere, budget=5, workers=0), "workers must be at least 1"),
    ],
)
def test_invalid_input_is_named_and_leaves_planner_unchanged(invalid_call, message):
    planner = bp.Planner({"x": bp.Float(0, 1), "solvent": bp.Choice(["water", "ethanol"])}, seed=0)
    planner.add(VALID_PARAMS, 1.0)
    planner.ask()
    original = copy.deepcopy(planner)
    with pytest.raises((TypeError, ValueError), match=message):
        invalid_call(planner)
    assert planner.runs == original.runs
    assert planner.ask() == original.ask()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"goal": "maximise"}, "Did you mean 'maximize'"),
        ({"acquisition": "ucb"}, "acquisition cannot be 'ucb'"),
        ({"kernel": "cubic"}, "kernel cannot be 'cubic'"),
        ({"constraints": [bp.Limit("x0", high=0.5)]}, "'x0' is a parameter.*bp.Linear"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"screen": "off"}, "screen must be True, False"),
        ({"false_alarms": 0.5}, "false_alarms"),
        ({"valid": [bp.Linear({"x0": 1}, high=1)]}, "valid takes only bp.Limit"),
    ],
)
def test_invalid_option_is_named_in_error(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bp.Planner(create_unit_cube(), **options)


def test_best_reason_reports_too_few_runs_to_screen():
    planner = bp.Planner({"x": bp.Float(0, 1)}, seed=0)
    for x in (0.1, 0.5, 0.9):
        planner.add({"x": x}, x)
    assert "too few runs" in planner.best().reason
    for x in (0.2, 0.3, 0.6, 0.7):
        planner.add({"x": x}, x)
    assert planner.best().reason == ""
