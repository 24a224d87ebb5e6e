"""A message about a sheet names Python arguments in the API, and options on the command line."""

import pytest

import bo_planner as bp
from bo_planner.cli import main
from bo_planner.errors import InputValueError


@pytest.fixture
def sheet_path(tmp_path):
    path = tmp_path / "runs.csv"
    lines = [f"{x * 7 % 11},{'ab'[x % 2]},{x % 3},{x * x}" for x in range(10)]
    path.write_text("\n".join(["température,solvent,plate,yield", *lines]), encoding="cp1252")
    return path


@pytest.mark.parametrize(
    ("argument", "values", "code", "mentioned_argument"),
    [
        ("ranges", ["température"], "invalid_override", "ranges"),
        ("ranges", ["température=1:2", "température=1:3"], "duplicate_override", "ranges"),
        ("ranges", ["température={a}:2"], "not_a_number", "ranges"),
        ("ranges", ["température=2:1"], "invalid_range", "ranges"),
        ("ranges", ["température=0:1:log"], "invalid_log_range", "ranges"),
        ("ranges", ["solvent=c"], "unknown_label", "ranges"),
        ("steps", ["température=0"], "invalid_step", "steps"),
        ("steps", ["température=50"], "step_too_large", "ranges"),
        ("steps", ["solvent=1"], "step_without_range", "ranges"),
        ("steps", ["plate=1"], "not_an_input", "inputs"),
        ("inputs", ["pressure"], "unknown_column", "encoding"),
    ],
)
def test_error_uses_syntax_of_interface(sheet_path, capsys, argument, values, code, mentioned_argument):
    with pytest.raises(InputValueError) as caught:
        bp.screen_sheet(sheet_path, "yield", **{argument: values})
    assert caught.value.code == code
    assert f"`{mentioned_argument}`" in str(caught.value) and "--" not in str(caught.value)
    options = [f"--{argument.removesuffix('s')}={value}" for value in values]
    assert main(["suggest", str(sheet_path), "--target", "yield", "--maximize", *options]) == 1
    stderr = capsys.readouterr().err
    assert f"--{mentioned_argument.removesuffix('s')}" in stderr and "`" not in stderr


def test_exclusion_reason_inside_error_uses_syntax_of_interface(tmp_path, capsys):
    path = tmp_path / "runs.csv"
    path.write_text("plate,yield\n1,2\n2,3\n")
    with pytest.raises(InputValueError, match="Left out 'plate': a batch label; see `batch`"):
        bp.screen_sheet(path, "yield")
    assert main(["screen", str(path), "--target", "yield"]) == 1
    assert "Left out 'plate': a batch label; see --batch" in capsys.readouterr().err


def test_import_notes_name_python_arguments(sheet_path):
    (note,) = (
        bp.Planner({"température": bp.Float(0, 10)}, {"yield": "maximize"}).import_sheet(sheet_path).notes
    )
    assert "use `encoding`" in note
