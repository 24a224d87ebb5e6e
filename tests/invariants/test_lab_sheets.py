"""The commands keep valid results from laboratory sheets, and exports are lossless and safe to print."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest
from lab import Lab, write_csv_rows

import bo_planner as bp
from bo_planner.cli import main

CAMPAIGN_TOML = """
seed = 2
[goal]
yield = "maximize"
[parameters]
heat = { low = 20, high = 100, step = 10 }
loading = { low = 0.5, high = 4 }
base = { choices = ["KOH", "DBU", "TEA"] }
"""


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Lab(capsys, CAMPAIGN_TOML)


def sample_plate(seed, row_count):
    """Rows with yields of a few percent, whose temperatures are off the grid of `CAMPAIGN_TOML`."""
    rng = np.random.default_rng(seed)
    return [
        {
            "heat": (heat := round(rng.uniform(22, 98), 1)),
            "loading": round(rng.uniform(0.5, 4), 2),
            "base": ["KOH", "DBU", "TEA"][index % 3],
            "yield": round(heat / 20 + rng.uniform(0, 1), 1),
        }
        for index in range(row_count)
    ]


def list_best_runs(lab):
    return [run for run in lab.json("status") if run["best"]]


def test_suggest_reports_a_saturated_optimum(lab, capsys):
    rows = [row | {"yield": 100} if row["heat"] > 75 else row for row in sample_plate(0, 30)]
    write_csv_rows("plate.csv", rows)
    assert main(["suggest", "plate.csv", "--target", "yield", "--maximize"]) == 0
    printed = "".join(capsys.readouterr())
    assert "with 100" in printed.partition("Best so far")[2].splitlines()[0] and "error code" not in printed


@pytest.mark.parametrize("seed", range(4))
def test_early_outlying_improvements_are_kept_or_replicated(lab, seed):
    rows = sample_plate(seed, 12)
    for row, value in zip(rows, (91, 77, 68), strict=False):
        row["yield"] = value
    write_csv_rows("plate.csv", rows)
    lab.import_sheet("plate.csv")
    outlying_runs = lab.json("status")[:3]
    assert {run["status"] for run in outlying_runs} <= {"kept", "suspect"}
    repeated_ids = {run["repeat_of"] for run in lab.json("ask", "-n", 4)}
    assert {run["id"] for run in outlying_runs if run["status"] == "suspect"} <= repeated_ids


def test_off_grid_suspect_is_repeated_on_the_grid_and_confirmed(lab):
    rows = sample_plate(1, 16)
    rows[5] |= {"heat": 63.4, "yield": 82}
    write_csv_rows("plate.csv", rows)
    lab.import_sheet("plate.csv")
    assert lab.json("status")[5]["status"] == "suspect"
    for value in (81.6, 82.3):  # a value this far from all others needs two confirmations
        (repeat,) = lab.json("ask")
        assert (repeat["repeat_of"], repeat["params"]["heat"], repeat["params"]["base"]) == (5, 60, "TEA")
        lab.run_command("tell", repeat["id"], value)
    assert lab.json("status")[5]["status"] == "kept"
    assert list_best_runs(lab)[0]["value"] > 81


def test_weighed_mixture_with_an_inexact_sum_is_recommended(lab):
    rng, rows = np.random.default_rng(0), []
    for index in range(15):
        oil, wax = rng.uniform(15, 40, 2).round(1).tolist()
        water = round(100 - oil - wax + [0.1, 0, -0.1][index % 3], 1)
        rows.append({"oil": oil, "wax": wax, "water": water, "gloss": round(80 - abs(oil - 30) - wax / 4, 1)})
    rows.append({"oil": 30.0, "wax": 16.0, "water": 54.1, "gloss": 76.0})
    write_csv_rows("blends.csv", rows)
    Path("c.toml").unlink()
    lab.run_command("init", "--from", "blends.csv", "--target", "gloss", "--maximize")
    lab.import_sheet("blends.csv")
    assert [run["value"] for run in list_best_runs(lab)] == [76]
    assert sum(lab.json("ask")[0]["params"].values()) == pytest.approx(100, abs=0.01)


@pytest.mark.parametrize(("loading", "is_recommended"), [(4.02, True), (6, False)])
def test_only_parameter_slightly_out_of_range_is_recommended(lab, loading, is_recommended):
    lab.write_campaign_file(CAMPAIGN_TOML.replace("[parameters]", 'waste = "minimize"\n[parameters]'))
    rows = [
        {"heat": 50, "loading": amount, "base": "DBU", "yield": 15 * amount, "waste": amount + 1}
        for amount in (1, 2, 2.5, 3, loading)
    ]
    write_csv_rows("plate.csv", rows)
    lab.import_sheet("plate.csv")
    assert (4 in [run["id"] for run in list_best_runs(lab)]) == is_recommended


@pytest.mark.parametrize("choices", [[None, "salt"], [None, 1, 2.5], [None, True, "None"]])
def test_dataframe_keeps_none_as_a_choice(choices):
    planner = bp.Planner({"additive": bp.Choice(choices)}, seed=0)
    for index, choice in enumerate(choices):
        planner.add({"additive": choice}, index)
    assert repr(planner.to_dataframe().additive.tolist()) == repr(choices)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_export_prints_no_control_characters(lab, options):
    (run,) = lab.json("ask")
    lab.run_command("fail", run["id"], "--reason", "pump \x1b[2J\x07\x9b1m\x08\x7f stalled")
    printed = lab.run_command("export", *options)
    assert "pump" in printed and "stalled" in printed
    assert {character for character in printed if unicodedata.category(character) == "Cc"} <= {"\r", "\n"}
