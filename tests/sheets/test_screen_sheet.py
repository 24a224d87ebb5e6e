"""`screen_sheet` and the object that it returns."""

import pytest

import bo_planner as bp


@pytest.fixture
def sheet_path(tmp_path):
    """A quadratic with its maximum at x=6, an outlier in row 6, a pending row and a row without an input."""
    lines = [f"{x / 2},{-999 if x == 4 else 50 - (x / 2 - 6) ** 2}" for x in range(20)]
    path = tmp_path / "runs.csv"
    path.write_text("\n".join(["x,yield", *lines[:10], *reversed(lines[10:]), "3.3,", ",40"]))
    return path


def test_rows_are_identified_by_sheet_row_number(sheet_path):
    screening = bp.screen_sheet(sheet_path, target="yield")
    assert screening.inputs == ["x"]
    assert screening.counts == {"pending": 1, "kept": 19, "rejected": 2}
    outlier, incomplete = screening.flagged_rows
    assert (outlier.row, outlier.value, outlier.params) == (6, -999, {"x": 2})
    assert outlier.estimate == pytest.approx(34, abs=1)
    assert (incomplete.row, incomplete.estimate) == (23, None)


def test_suggestions_respect_overrides_and_are_repeatable(sheet_path):
    screening = bp.screen_sheet(str(sheet_path), "yield", goal="maximize", ranges="x=4:8", steps=["x=0.25"])
    suggestions = screening.suggest_runs(2)
    assert len(suggestions) == 2 and suggestions == screening.suggest_runs(2)
    for suggestion in suggestions:
        x = suggestion.params["x"]
        assert 4 <= x <= 8 and x % 0.25 == 0
        assert suggestion.estimate == pytest.approx(50 - (x - 6) ** 2, abs=1)
    assert screening.find_best_row().params == {"x": 6}


def test_directional_queries_require_a_valid_goal(sheet_path):
    screening = bp.screen_sheet(sheet_path, "yield")
    for query in (screening.suggest_runs, screening.find_best_row):
        with pytest.raises(ValueError, match="goal='maximize'"):
            query()
    with pytest.raises(ValueError, match="Did you mean 'maximize'"):
        bp.screen_sheet(sheet_path, "yield", goal="maximise")


def test_mistyped_choice_and_unused_column_are_reported(tmp_path):
    solvents = ["water", "ethanol"] * 6 + ["watr"]
    lines = [f"{solvent},{row * 7 % 11},1,{row * 5 % 13}" for row, solvent in enumerate(solvents)]
    path = tmp_path / "runs.csv"
    path.write_text("\n".join(["solvent,time,stirring,yield", *lines]))
    screening = bp.screen_sheet(path, target="yield")
    assert any("watr" in str(warning) for warning in screening.warnings)
    assert list(screening.unused_columns) == ["stirring"]


def test_missing_sheet_raises_file_not_found(tmp_path):
    with pytest.raises(FileNotFoundError, match="cannot be read"):
        bp.screen_sheet(tmp_path / "absent.csv", target="yield")
