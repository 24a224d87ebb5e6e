"""Round trips, formula escaping and atomic writes."""

import csv
import subprocess
import sys

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bo_planner.tables import read_sheet, write_sheet

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "＝1", "#N/A"]
TEXTS = st.text("=+-@'\",;\t\n aZ09.é水°", max_size=8).map(str.strip)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
@settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), TEXTS), min_size=1, max_size=4)
)
def test_written_sheet_round_trips(tmp_path, suffix, rows):
    path = tmp_path / f"runs.{suffix}"
    write_sheet(path, ["id", "x", "=note"], [(i, *row) for i, row in enumerate(rows)], overwrite=True)
    sheet = read_sheet(path)
    assert [
        (sheet.get_column("x").parse_number(row), sheet.get_column("=note").get_text(row))
        for row in sheet.rows
    ] == rows


def test_formula_text_is_escaped_and_negative_numbers_are_not(tmp_path):
    for name in ("runs.csv", "runs.xlsx"):
        write_sheet(tmp_path / name, FORMULAS, [FORMULAS, [-1.5, None, float("nan")]])
    *texts, numbers = csv.reader((tmp_path / "runs.csv").read_text("utf-8-sig").splitlines())
    assert {cell[0] for row in texts for cell in row[:-1]} == {"'"}
    assert numbers == ["-1.5", "", ""]
    *texts, numbers = openpyxl.load_workbook(tmp_path / "runs.xlsx").active.rows
    assert [(cell.data_type, cell.value) for cell in texts[1]] == [("s", text) for text in FORMULAS]
    assert [cell.value for cell in numbers[:3]] == [-1.5, None, None]


def test_overwrite_is_explicit_and_atomic(tmp_path):
    def generate_failing_rows():
        yield [1]
        raise RuntimeError

    path = tmp_path / "runs.csv"
    path.write_text("mine")
    with pytest.raises(FileExistsError, match=r"runs\.csv exists already"):
        write_sheet(path, ["x"], [[1]])
    with pytest.raises(RuntimeError):
        write_sheet(path, ["x"], generate_failing_rows(), overwrite=True)
    with pytest.raises(ValueError, match=r"End it with \.csv"):
        write_sheet(tmp_path / "campaign.db", ["x"], [[1]], overwrite=True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("runs.csv", "mine")]


def test_writing_csv_loads_no_heavy_module(tmp_path):
    code = "import sys, bo_planner.tables as t; t.write_sheet('a.csv', ['x'], [[1]]); print(*sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert (tmp_path / "a.csv").read_bytes() == b"x\r\n1\r\n"
    assert not set(process.stdout.split()) & {"numpy", "pandas", "openpyxl"}


def test_control_characters_are_replaced_in_xlsx(tmp_path):
    write_sheet(tmp_path / "runs.xlsx", ["note"], [["a\x00\x0b\x1f\t\nb"]])
    assert openpyxl.load_workbook(tmp_path / "runs.xlsx").active["A2"].value == "a\ufffd\ufffd\ufffd\t\nb"
