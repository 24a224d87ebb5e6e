"""A file written in format 1 must always open. Do not regenerate the fixture."""

import shutil
from pathlib import Path

import bo_planner as bp

FIXTURE = Path(__file__).with_name("format-1.db")


def open_planner(path):
    return bp.Planner(
        {"heat": bp.Float(30, 120), "layers": bp.Int(1, 8), "solvent": bp.Choice(["water", "エタノール"])},
        {"yield": "maximize"},
        constraints=[bp.Linear({"heat": 1, "layers": 5}, high=150), bp.Limit("cost", high=20)],
        valid=[bp.Limit("residual", high=1e-4)],
        path=path,
    )


def get_expected_params(row):
    return {"heat": 30.0 + 5 * row, "layers": 1 + row % 5, "solvent": ["water", "エタノール"][row % 2]}


def get_expected_outcomes(row):
    return {"yield": 90.0 - (row - 9) ** 2, "cost": 3.0 + row % 5}


def test_fixture_opens_with_its_runs_and_history_and_resumes(tmp_path):
    planner = open_planner(shutil.copy(FIXTURE, tmp_path))
    runs = planner.runs
    assert [run.params for run in runs[:16]] == [get_expected_params(row) for row in range(16)]
    assert [run.outcomes for run in runs[3:16]] == [get_expected_outcomes(row) for row in range(3, 16)]
    assert [run.status for run in runs[16:]] == ["failed", "cancelled", "failed", "pending", "pending"]
    assert (runs[4].reason, runs[16].reason) == ("Rejected by the user: dropped vial", "Failed: boiled over")
    assert (runs[9].batch, runs[9].diagnostics) == ("plate 1", {"residual": 1e-8})
    assert [change.record.outcomes["yield"] for change in planner.history(2)] == [41.0, 41.5]
    assert [change.action for change in planner.history(5)] == ["added", "accepted", "reconsidered"]
    assert planner.ask().id == 21
