"""The campaign files that `init` writes."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
from lab import Lab, write_csv_rows

import bo_planner as bp
from bo_planner.cli import main
from bo_planner.config.schema import CampaignKeys


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lab = Lab(capsys)
    Path("c.toml").unlink()
    return lab


def test_example_file_is_valid_and_lists_every_key(lab):
    lab.run_command("init")
    text = Path("c.toml").read_text()
    assert len(lab.json("ask", "-n", 2)) == 2
    Path("c.db").unlink()
    uncommented = re.sub(r"(?m)^ *# (\w+ = |\{ )", r"\1", text)
    assert tomllib.loads(uncommented).keys() == CampaignKeys.model_fields.keys()
    lab.write_campaign_file(re.sub(r"(?m)^candidates.*", "", uncommented))
    assert len(lab.planner.campaign.limits) == len(lab.planner.campaign.valid) == 1


def test_drafted_campaign_imports_its_source_table(lab):
    rng, odd = np.random.default_rng(0), 'the "$odd" 名.前\\'
    rows = [
        {"id": 100 + row, "a": (a := rng.integers(1, 10) / 10), "b": round(1 - a, 1), "layers": 1 + row % 3}
        | {odd: ['x"\n[y]', "z\x7f"][row % 2], "Cost ($)": round(rng.normal(), 3), "notes": "fine"}
        for row in range(20)
    ]
    write_csv_rows("old runs.csv", rows)
    stdout = lab.run_command("init", "--from", "old runs.csv", "--target", "cost", "--minimize")
    assert "Left out 'notes'" in stdout and "a + b = 1" in stdout
    campaign = lab.planner.campaign
    assert campaign.goals == {"Cost ($)": "minimize"} and list(campaign.space.parameters)[2:] == [
        "layers",
        odd,
    ]
    assert campaign.space.parameters["layers"] == bp.Int(1, 3)
    assert main(shlex.split(stdout.rpartition("bo-planner")[2])) == 0
    assert lab.values == [row["Cost ($)"] for row in rows]
    params = lab.planner.ask().params
    assert params["a"] + params["b"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("mine.toml", "mine.toml exists already"),
        ("t.csv", "--from"),
        ("nowhere/c.toml", "cannot be written"),
        ("--from t.csv --target yield", "--maximize or --minimize"),
        ("--from t.csv --maximize", "--target"),
        ("--from t.csv --target yeild --maximize", "Did you mean 'yield'"),
    ],
)
def test_invalid_arguments_are_reported_and_no_file_is_written(arguments, expected_message, lab, capsys):
    Path("mine.toml").write_text("mine")
    Path("t.csv").write_text("x,yield\n1,2\n4,3\n")
    assert main(["init", *arguments.split()]) == 1 and expected_message in capsys.readouterr().err
    assert len(list(Path().iterdir())) == 2 and Path("mine.toml").read_text() == "mine"
