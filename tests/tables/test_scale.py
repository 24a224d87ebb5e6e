"""Units, percent formats and formula placeholders never change a value silently."""

import zipfile

import pytest
import xlsxwriter

from bo_planner.tables import read_sheet
from bo_planner.tables.layout import infer_layout


def read_numbers(sheet):
    return [sheet.columns[1].parse_number(row) for row in sheet.rows]


@pytest.mark.parametrize(
    ("header", "unit", "expected"),
    [
        ("time (h)", "min", "h"),
        ("time [hours]", "s", "h"),
        ("time / h", "min", "h"),
        ("time_h", "min", "h"),
        ("time\n-;h", "min", "h"),
        ("conc (mM)", "M", "mM"),
        ("T (K)", "°C", "K"),
        ("flow (mL/min)", "L/h", "mL/min"),
        ("yield (g)", "%", "g"),
    ],
)
def test_unit_conflicting_with_header_raises(read_text, header, unit, expected):
    with pytest.raises(ValueError, match=f"'30 {unit}', but the column's unit is {expected}"):
        read_numbers(read_text(f"x;{header}\n1;30 {unit}\n2;45 {unit}\n"))


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("time (hours)", "h"),
        ("T (C)", "°C"),
        ("T (set)", "°C"),
        ("volume (µl)", "uL"),
        ("yield (NMR)", "%"),
        ("loading (mol%)", "%"),
        ("component C", "g"),
    ],
)
def test_unit_matching_header_is_accepted(read_text, header, unit):
    assert read_numbers(read_text(f"x;{header}\n1;30 {unit}\n2;45 {unit}\n")) == [30, 45]


@pytest.mark.parametrize(
    ("values", "formats", "expected"),
    [
        ([0.58, -0.07], ["0.0%_)"] * 2, [58, -7]),
        ([0.58, -0.07], ["0.0%;(0.0%)"] * 2, [58, -7]),
        ([0.58, -0.07], ["0.00\\ %;[Red]\\-0.00\\ %"] * 2, [58, -7]),
        ([58, 0.5], ['0.0"%"', "0.0\\%"], [58, 0.5]),
        ([0.58, 0.5], ["0.0_%"] * 2, [0.58, 0.5]),
        ([0.58, 0.81, 1.02], ["0%", "General", "0.00"], [58, 81, 102]),
        ([0.58, 0.6, 81], ["0%", "0%", "General"], [58, 60, 81]),
    ],
)
def test_column_has_one_scale_under_any_percent_format(write_workbook, values, formats, expected):
    def apply_formats(book):
        for cell, number_format in zip(book["data"]["B"][1:], formats, strict=True):
            cell.number_format = number_format

    assert (
        read_numbers(read_sheet(write_workbook(apply_formats, data=[["x", "y"], *enumerate(values)])))
        == expected
    )


def test_fraction_among_text_percentages_raises(read_text):
    with pytest.raises(ValueError, match=r"row 4, column 'y': '0\.81' may be a fraction or a percentage"):
        read_numbers(read_text("x,y\n1,58%\n2,60%\n3,0.81\n"))
    assert read_numbers(read_text("x,y (%)\n1,58%\n2,60%\n3,0.81\n")) == [58, 60, 0.81]


def write_formulas(path, cached_value=0, calculation_mode="auto"):
    with xlsxwriter.Workbook(path) as book:
        book.set_calc_mode(calculation_mode)
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "z", "yield"])
        for index, x in enumerate([7, 2, 5], start=1):
            sheet.write_row(index, 0, [x, None, x * x])
            sheet.write_formula(index, 1, f"=A{index + 1}*2", value=cached_value)
    return path


@pytest.mark.parametrize("calculation_mode", ["auto", "manual"])
def test_placeholder_formula_result_raises(tmp_path, calculation_mode):
    sheet = read_sheet(write_formulas(tmp_path / "runs.xlsx", calculation_mode=calculation_mode))
    for read_column in (read_numbers, lambda sheet: infer_layout(sheet, ["yield"])):
        with pytest.raises(
            ValueError, match="row 2, column 'z': this is a formula that was never calculated"
        ):
            read_column(sheet)


def test_cached_formula_result_is_read_even_if_zero(tmp_path):
    assert read_numbers(read_sheet(write_formulas(tmp_path / "cached.xlsx", 4))) == [4] * 3
    with (
        zipfile.ZipFile(write_formulas(tmp_path / "runs.xlsx")) as original,
        zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved,
    ):
        for name in original.namelist():
            saved.writestr(name, original.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert read_numbers(read_sheet(tmp_path / "saved.xlsx")) == [0] * 3
