"""The commands that suggest, record, override and list runs."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from lab import CAMPAIGN, Lab, read_csv_rows

from bo_planner.cli import main
from bo_planner.planner import Planner


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Lab(capsys)


def test_commands_suggest_the_same_runs_as_python(lab):
    twin = Planner(lab.planner.campaign.space.parameters, {"yield": "maximize"}, seed=0)
    for _ in range(12):
        (asked,), expected = lab.json("ask"), twin.ask()
        assert (asked["id"], asked["params"], asked["status"]) == (expected.id, expected.params, "pending")
        value = -((expected.params["heat"] - 70) ** 2) * 1e-9
        assert lab.json("tell", asked["id"], value)[0]["value"] == twin.tell(expected, value).value
    assert [run["id"] for run in lab.json("status") if run["best"]] == [twin.best().id]


def test_history_records_corrections_and_overrides(lab):
    lab.run_command("ask", "-n", 2)
    lab.run_command(
        "tell", 0, 91.0, "--diagnostic", "seconds=4", "--set", "heat=80", "--batch", "A", "--noise", 0.5
    )
    assert lab.json("correct", 0, 1.91, "--diagnostic", "residual=0")[0]["value"] == 1.91
    assert lab.json("reject", 0, "--reason", "spilt", "--no-teach")[0]["status"] == "rejected"
    assert lab.json("correct", 0, "--set", "heat=81")[0]["status"] == "rejected"
    record = lab.planner.record(0)
    assert (record.params["heat"], record.batch, record.noise) == (81, "A", {"yield": 0.5})
    assert record.diagnostics == {"seconds": 4, "residual": 0} and not record.ruling.teaches
    assert lab.json("reconsider", 0)[0]["status"] == "kept"
    assert "Accepted by the user" in lab.run_command("accept", 0)
    assert "screen judges this run again" in lab.run_command("correct", 0, 2)
    actions = "asked told corrected rejected corrected reconsidered accepted corrected"
    assert [step["action"] for step in lab.json("history", 0)] == actions.split()
    assert "yield 91 -> 1.91" in lab.run_command("history") and "spilt" in lab.run_command("history")


def test_status_lists_best_pending_and_excluded_runs(lab):
    lab.run_command("ask", "-n", 6)
    (
        lab.run_command("tell", 0, 12.5),
        lab.run_command("tell", 1, 99),
        lab.run_command("reject", 1, "--reason", "spilt"),
    )
    lab.run_command("fail", 2, "--reason", "boiled over"), lab.run_command("cancel", 3, 4)
    head, *sections = lab.run_command("status").split("\n\n")
    assert head == "c.toml: 4 runs (1 pending, 1 kept, 1 rejected, 1 failed, 2 cancelled)."
    expected = [("Best:", "12.5"), ("Pending:", " 5 "), ("Set aside:", "spilt"), ("Failed:", "boiled over")]
    for section, (title, text) in zip(sections, expected, strict=True):
        assert section.startswith(title) and text in section


def test_multiple_goals_take_named_results_and_show_the_pareto_front(lab):
    lab.write_campaign_file(CAMPAIGN.replace("[parameters]", 'cost = "minimize"\n[parameters]'))
    lab.run_command("ask", "-n", 2)
    assert lab.json("tell", 1, 5)[0]["outcomes"] == {"yield": 5}
    assert lab.json("tell", 0, "cost=-2", "yield=5")[0]["outcomes"] == {"yield": 5, "cost": -2}
    assert lab.json("correct", 0, "cost=3")[0]["outcomes"] == {"yield": 5, "cost": 3}
    assert "On the front:" in lab.run_command("status")


def test_tell_stores_text_diagnostics_and_rejects_malformed_numbers(lab):
    lab.run_command("ask")
    assert "standard deviation" in lab.expect_error("tell", 0, 5, "--noise=-1")
    assert "Did you mean 'yield'" in lab.expect_error("tell", 0, 5, "--noise", "yeild=1")
    assert "must be a number" in lab.expect_error("tell", 0, 5, "--diagnostic", "residual=1,5")
    lab.run_command("tell", 0, 5, "--diagnostic", "solver=converged")
    assert lab.values == [5] and "converged" in lab.planner.records[0].note


def test_ask_applies_fixed_and_shared_parameters(lab):
    lab.write_campaign_file(CAMPAIGN + "stir = { choices = [true, false] }\nsize = { choices = [1, 2.5] }")
    options = ["--fixed", "solvent=water", "--fixed", "stir=false", "--fixed", "size=1.0", "--shared", "heat"]
    plate = [run["params"] for run in lab.json("ask", "-n", 4, *options)]
    assert {(p["solvent"], p["stir"], p["size"], p["heat"]) for p in plate} == {
        ("water", False, 1, plate[0]["heat"])
    }


def test_ask_enforces_the_budget(lab):
    lab.write_campaign_file("budget = 3" + CAMPAIGN)
    assert "only 3 of 5" in lab.run_command("ask", "-n", 5)
    assert "budget of 3 runs is spent" in lab.expect_error("ask")
    lab.run_command("cancel", 1)
    assert [run["id"] for run in lab.json("ask", "-n", 2)] == [3]


def test_concurrent_asks_do_not_exceed_the_budget(lab, monkeypatch):
    lab.write_campaign_file("budget = 2" + CAMPAIGN)
    ask_batch = Planner.ask_batch
    monkeypatch.setattr(Planner, "ask_batch", lambda *arguments: lab.planner.ask() and ask_batch(*arguments))
    assert [run["id"] for run in lab.json("ask", "-n", 2)] == [1]
    assert lab.planner.review().budget_run_count == 2


def test_ask_pending_rewrites_the_sheet_without_runner_held_runs(lab):
    lab.run_command("ask", "-n", 4, "--out", "first.csv")
    lab.run_command("tell", 0, 1)
    lab.planner.put(replace(lab.planner.record(3), claim="a runner"))
    lab.run_command("ask", "--pending", "--out", "second.csv")
    assert read_csv_rows("second.csv") == read_csv_rows("first.csv")[1:3]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (
            "tell 0 5",
            "c.toml: Run 0 is not pending: it was already told. To change its result, use `bo-planner",
        ),
        ("tell 9 5", "no run 9"),
        ("tell 1 0,5", "must be a number, such as 0.83 or 1e-4, not '0,5'"),
        ("tell 1 5 6", "gives 'yield' twice"),
        ("tell 1 yeild=5", "Did you mean 'yield'"),
        ("tell 1 5 --diagnostc a=1", "Did you mean '--diagnostic'"),
        ("tell 1 5 --diagnostic 1", "NAME=VALUE"),
        ("tell 1 5 --set heet=1", "Did you mean 'heat'"),
        ("tell 1 5 --set solvent=watr", "Did you mean 'water'"),
        ("tell 1 5 --set layers=1.5", "whole number"),
        ("correct 1 5", "`bo-planner tell`"),
        ("correct 0", "Say what to correct"),
        ("cancel 1 0", "`bo-planner reject`"),
        ("accept 0 1", "Run 1 has no usable result"),
        ("history 7", "no run 7"),
        ("ask --fixed heat=500 --out new.csv", "outside its range"),
        ("ask -n 2 --shared heet", "Did you mean 'heat'"),
        ("ask -n 100000", "at most 400"),
        ("ask --out filled.csv", "filled.csv exists already"),
        ("ask --out new.pdf", ".csv, .tsv or .xlsx"),
        ("ask --out nowhere/new.csv", "nowhere/new.csv cannot be written"),
        ("export --out filled.csv", "filled.csv exists already"),
    ],
)
def test_invalid_arguments_are_reported_without_side_effects(arguments, expected_message, lab):
    lab.run_command("ask", "-n", 2), lab.run_command("tell", 0, 1)
    Path("filled.csv").write_text("id,yield\n1,5\n")
    assert expected_message in lab.expect_error(*arguments.split())
    assert sorted(path.name for path in Path().iterdir()) == ["c.db", "c.toml", "filled.csv"]
    assert Path("filled.csv").read_text() == "id,yield\n1,5\n"


def test_read_only_commands_do_not_create_the_database(lab):
    assert lab.json("status") == lab.json("export") == lab.json("history") == []
    lab.write_campaign_file(CAMPAIGN.replace("heat", "temperature"))
    assert "temperature" in lab.json("ask")[0]["params"]


def test_ask_does_not_import_unused_libraries(lab):
    command = [sys.executable, "-X", "importtime", "-m", "bo_planner", "ask", "c.toml", "--out", "next.csv"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"pandas", "optuna", "matplotlib", "openpyxl", "scipy.stats", "distributed"}


def test_missing_argument_error_includes_the_usage(capsys):
    assert main(["tell", "2", "6"]) == 2
    error = capsys.readouterr().err
    assert error.count("\n") == 1 and "Usage: bo-planner tell" in error and "CAMPAIGN" in error.upper()


def test_status_counts_runner_held_runs(lab):
    lab.run_command("ask")
    assert "runner" not in lab.run_command("status")
    planner = lab.planner
    planner.put(replace(planner.record(planner.ask()), claim="runner"))
    assert "A runner has 1 of them." in lab.run_command("status")
