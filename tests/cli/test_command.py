"""What every command shares: help, errors and exit statuses."""

import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from bo_planner.cli import main
from bo_planner.cli.demo.campaign import ReactorCampaign


@pytest.mark.parametrize("arguments", [[], ["--help"], ["demo", "-h"]])
def test_help_loads_no_numerical_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bo_planner", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "bo-planner" in process.stdout and "Design a reactor" in process.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "pandas", "optuna", "matplotlib"}


def test_console_script_entry_point_is_main():
    (script,) = entry_points(group="console_scripts", name="bo-planner")
    assert script.load() is main


def test_module_propagates_the_exit_status():
    process = subprocess.run([sys.executable, "-m", "bo_planner", "dmeo"], capture_output=True, text=True)
    assert (process.returncode, process.stdout, len(process.stderr.splitlines())) == (2, "", 1)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["plan"], "plan"),
        (["demo", "--sede", "1"], "--sede"),
        (["demo", "--seed", "one"], "--seed"),
        (["demo", "--seed", "-1"], "--seed"),
        (["demo", "--out"], "--out"),
        (["demo", "--out", "notes.txt"], "notes.txt"),
        (["demo", "--out", "notes.txt/inside"], "notes.txt"),
    ],
)
def test_invalid_input_is_reported_in_one_line_without_side_effects(
    arguments, expected_message, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    assert main(arguments) != 0
    stdout, error = capsys.readouterr()
    assert stdout == ""
    assert error.startswith("bo-planner: error: ") and expected_message in error and error.count("\n") == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("raised", "status", "error"),
    [
        (ValueError("two\nlines"), 1, "bo-planner: error: two lines\n"),
        (KeyError("depth"), 1, "bo-planner: error: KeyError: 'depth'\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_exception_in_a_command_prints_no_traceback(raised, status, error, capsys, monkeypatch):
    def raise_error(*_):
        raise raised

    monkeypatch.setattr(ReactorCampaign, "run", raise_error)
    assert main(["demo"]) == status
    assert capsys.readouterr().err == error
