"""A reopened campaign has the same state and suggestions as an uninterrupted one."""

import copy
import math
import pickle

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
from hypothesis import given, settings
from hypothesis import strategies as st

import bo_planner as bp


def list_actions(planner, run=None):
    return [change.action for change in planner.history(run)]


def test_correction_and_override_persist_with_their_history(tmp_path):
    points, values = sample_sphere_runs(0)
    points[3], values[3] = [0.97, 0.98], 91.0
    values[7] += 3
    planner = load_planner(points, values, path=tmp_path / "c.db")
    assert list_excluded_ids(planner) == [3, 7]
    planner.correct(3, 1.91)
    planner.accept(7, "checked twice")

    reopened = bp.Planner(create_unit_cube(), path=tmp_path / "c.db")
    assert [run.id for run in reopened.runs] == list(range(25))
    assert (reopened.runs[3].value, reopened.runs[3].status) == (1.91, "kept")
    assert (reopened.runs[7].status, reopened.runs[7].reason) == (
        "kept",
        "Accepted by the user: checked twice",
    )
    assert [change.record.outcomes["value"] for change in reopened.history(3)] == [91.0, 1.91]
    assert reopened.history() == planner.history()
    reopened.reconsider(7)
    assert list_actions(planner, 7) == ["added", "accepted", "reconsidered"]
    assert planner.predict([convert_to_params(points[3])]).mean[0] == pytest.approx(1.91, abs=0.05)


def run_mixed_step(planner, rng, number):
    """One step of a mix of asks, outliers, failures, batches, diagnostics, corrections and overrides."""
    runs = planner.ask_batch(3) if number % 5 == 4 else [planner.ask()]
    for run in reversed(runs):
        draw, value = rng.random(), compute_sphere({k: v for k, v in run.params.items() if k != "tip"})
        if draw < 0.1:
            planner.fail(run, "crashed")
        elif draw < 0.15:
            planner.cancel(run)
        elif draw > 0.2:
            planner.tell(run, value + 0.01 * rng.normal() + 3 * (draw > 0.88), {"seconds": 9 + rng.normal()})
    told_ids = [record.id for record in planner.records if record.outcomes]
    if number in (14, 20):
        planner.correct(told_ids[2], 1.2 + rng.random())
        planner.reject(told_ids[number // 4], "spilt")
    return [run.params for run in runs]


def test_reopening_at_every_step_does_not_change_suggestions(tmp_path):
    space = create_unit_cube() | {"tip": bp.Choice(["flat", (1, 2), None])}
    reference, first_rng, second_rng = (
        bp.Planner(space, seed=4),
        np.random.default_rng(0),
        np.random.default_rng(0),
    )
    for number in range(28):
        reopened = bp.Planner(space, seed=4, path=tmp_path / "c.db")
        assert run_mixed_step(reopened, first_rng, number) == run_mixed_step(reference, second_rng, number)
    assert reopened.runs == reference.runs
    assert {"kept", "rejected", "failed", "pending"} <= {run.status for run in reopened.runs}


def test_alternating_planners_match_a_single_planner(tmp_path):
    planners = [bp.Planner(create_unit_cube(), seed=1, path=tmp_path / "c.db") for _ in range(2)]
    for number, expected in enumerate(
        evaluate_suggestions(bp.Planner(create_unit_cube(), seed=1), compute_sphere, 16)
    ):
        run = planners[number % 2].ask()
        assert run.params == expected.params
        planners[number % 3 % 2].tell(run, compute_sphere(run.params))


def test_the_seed_is_drawn_once_and_stored(tmp_path):
    seeds = [bp.Planner(create_unit_cube(), path=tmp_path / name).seed for name in ("a.db", "a.db", "b.db")]
    assert seeds[0] == seeds[1] != seeds[2]
    assert (
        bp.Planner(create_unit_cube(), path=tmp_path / "a.db").ask()
        == bp.Planner(create_unit_cube(), seed=seeds[0]).ask()
    )


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.floats(-1e300, 1e300), st.floats(), st.text(st.characters()), st.integers(-(2**53), 2**53))
def test_numbers_and_text_round_trip_exactly(tmp_path_factory, coordinate, value, text, integer):
    path = tmp_path_factory.mktemp("exact") / "c.db"
    space = {"x": bp.Float(0, 1), "n": bp.Int(0, 5), f"'; {text}": bp.Choice([text, True])}
    params = dict(zip(space, [coordinate, integer, text], strict=True))
    bp.Planner(space, path=path).add(params, value, {text: -math.inf}, text, noise=1e-320)
    (record,) = bp.Planner(space, path=path).records
    assert repr((record.params, record.outcomes)) == repr((params, {"value": value}))
    assert (record.diagnostics, record.batch, record.noise) == ({text: -math.inf}, text, {"value": 1e-320})


@pytest.mark.parametrize("name", ["100% ?mode=memory#.db", ":memory:", "収率.db"])
def test_any_name_creates_one_file_and_survives_chdir(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planner = bp.Planner(create_unit_cube(), path=name)
    monkeypatch.chdir(tmp_path.parent)
    evaluate_suggestions(planner, compute_sphere)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_bytes()[18:20] == b"\1\1"  # the header bytes for a rollback journal
    assert len(bp.Planner(create_unit_cube(), path=tmp_path / name).runs) == 1


def test_reading_does_not_modify_the_file(tmp_path):
    load_planner(*sample_sphere_runs(0), path=tmp_path / "c.db")
    before = (tmp_path / "c.db").read_bytes()
    planner = bp.Planner(create_unit_cube() | {"x1": bp.Float(0, 2)}, path=tmp_path / "c.db")
    assert planner.best().value < 1.1 and len(planner.history()) == 25
    assert (tmp_path / "c.db").read_bytes() == before


def test_a_copy_works_on_the_same_file(tmp_path):
    planner = bp.Planner(create_unit_cube(), path=tmp_path / "c.db")
    copies = [copy.deepcopy(planner), pickle.loads(pickle.dumps(planner))]
    assert [instance.ask().id for instance in (*copies, planner)] == [0, 1, 2]


def test_budget_includes_runs_of_earlier_optimize_calls(tmp_path):
    calls = []
    for budget in (6, 6, 9):
        planner = bp.Planner(create_unit_cube(), path=tmp_path / "c.db")
        planner.optimize(
            lambda params: calls.append(params) or compute_sphere(params), budget, progress=False
        )
    assert calls == [run.params for run in planner.runs] and len(calls) == 9
