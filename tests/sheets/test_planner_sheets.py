"""`load_campaign`, `Planner.import_sheet` and `Planner.export_sheet`."""

import copy
from pathlib import Path

import pytest
from lab import CAMPAIGN

import bo_planner as bp
from bo_planner.cli.syntax import COMMAND_SYNTAX

SHEET = "heat,layers,solvent,yield,operator\n50,1,water,6.5,A\n70,2,ethanol,8,B\n90,3,water,,B\n"


@pytest.fixture
def planner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("campaign.toml").write_text(CAMPAIGN)
    Path("runs.csv").write_text(SHEET)
    return bp.load_campaign("campaign.toml")


def create_in_memory_planner(planner):
    return bp.Planner(planner.campaign.space.parameters, planner.campaign.goals, seed=0)


def test_import_reports_each_row_and_persists(planner):
    result = planner.import_sheet("runs.csv")
    assert [(row.row, row.id) for row in result.rows] == [(2, 0), (3, 1), (4, None)]
    assert result.counts == {"added": 2, "skipped": 1}
    assert result.unread_columns == ("operator",)
    reopened = bp.load_campaign()
    assert [run.value for run in reopened.runs] == [6.5, 8]
    assert {change.source for change in reopened.history()} == {"runs.csv"}
    assert reopened.import_sheet(Path("runs.csv")).counts == {"unchanged": 2, "skipped": 1}


def test_dry_run_returns_the_same_result_and_stores_nothing(planner):
    preview = planner.import_sheet("runs.csv", dry_run=True)
    assert planner.history() == bp.load_campaign().history() == []
    assert preview == planner.import_sheet("runs.csv")


@pytest.mark.parametrize("name", ["export.csv", "export.xlsx"])
def test_export_imports_into_an_in_memory_planner(planner, name):
    planner.import_sheet("runs.csv")
    planner.reject(1, "spilled")
    other = create_in_memory_planner(planner)
    other.import_sheet(planner.export_sheet(name), ignore_ids=True)
    assert other.records == planner.records
    assert {change.source for change in other.history()} == {Path(name).resolve().as_posix()}


def test_export_replaces_a_file_only_with_overwrite(planner):
    with pytest.raises(FileExistsError):
        planner.export_sheet("runs.csv")
    assert Path("runs.csv").read_text() == SHEET
    assert planner.export_sheet("runs.csv", overwrite=True).read_text().startswith("id,heat,")


def test_column_options_accept_a_single_name(planner):
    Path("other.csv").write_text("heat,layers,solvent,product,residual,plate\n50,1,water,6.5,0.25,A\n")
    planner.import_sheet("other.csv", target="product", diagnostics="residual", batch="plate")
    (run,) = planner.runs
    assert (run.value, run.diagnostics, run.batch) == (6.5, {"residual": 0.25}, "A")


def test_conflict_is_reported_in_the_syntax_of_each_interface(planner):
    planner.import_sheet("runs.csv")
    Path("old.csv").write_text("id,yield\n0,6.5\n")
    planner.correct(0, 7)
    (row,) = planner.import_sheet("old.csv").rows
    assert (row.action, [conflict.code for conflict in row.conflicts]) == ("unchanged", ["superseded_value"])
    assert row.detail.endswith("add force=True.")
    assert row.format_detail(COMMAND_SYNTAX).endswith("add --force.")
    assert planner.import_sheet("old.csv", force=True).counts == {"corrected": 1}


def test_invalid_row_raises_a_coded_error_and_stores_nothing(planner):
    planner.ask()
    Path("{ids}.csv").write_text("id,yield\n0,1\n9,2\n")  # the braces must not be parsed as a template field
    with pytest.raises(ValueError, match=r"\{ids\}\.csv, row 3.*ignore_ids=True") as raised:
        planner.import_sheet("{ids}.csv")
    error = copy.deepcopy(raised.value)  # uses the pickle protocol
    assert isinstance(error, bp.InputError) and str(error) == str(raised.value)
    assert error.code == "unknown_run"
    assert error.fields.items() >= {"row": 3, "column": "id", "run_id": 9}.items()
    assert [run.status for run in planner.runs] == ["pending"]


def test_planner_errors_have_a_code_and_keep_their_builtin_type(planner):
    run = planner.ask()
    with pytest.raises(TypeError) as raised:
        planner.tell(run, "high")
    assert raised.value.code == "not_a_number"
    planner.tell(run, 1)
    with pytest.raises(ValueError, match=r"use correct\(\)") as raised:
        planner.tell(run, 2)
    assert (raised.value.code, raised.value.fields) == ("run_not_pending", {"run_id": 0, "state": "told"})


@pytest.mark.parametrize(
    ("line", "code", "fields"),
    [
        ("z = { lo = 0, high = 1 }", "unknown_key", {"key": "lo", "key_path": ["parameters", "z"]}),
        ("z = { low = 0.5, high = 3, integer = true }", "not_an_integer", {"value": 0.5}),
        ("z = ", "invalid_toml", {"line": 9, "text": "z ="}),
    ],
)
def test_campaign_file_errors_have_a_code_and_fields(tmp_path, line, code, fields):
    (tmp_path / "c.toml").write_text(CAMPAIGN + line)
    with pytest.raises(bp.InputError) as raised:
        bp.load_campaign(tmp_path / "c.toml")
    assert raised.value.code == code and raised.value.fields.items() >= fields.items()
