"""Cells as numbers and as choices."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bo_planner.tables.numbers import NumericCell, parse_numeric_cell


def read_numbers(sheet, name="y"):
    return [sheet.get_column(name).parse_number(row) for row in sheet.rows]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "-2,25e-1", ",5"], [1.5, -0.225, 0.5]),
        (["1,234.5", "1,200"], [1234.5, 1200]),
        (["1.234,5", "1.200"], [1234.5, 1200]),
        (["0,125", "1,200"], [0.125, 1.2]),
        (["1.234.567", "1.200"], [1234567, 1200]),
        (["1.234", "12.345"], [1.234, 12.345]),
        (["1\u00a0234,5", "1'234", "１２．５"], [1234.5, 1234, 12.5]),
        (["−3", "(4)", "5-", "+6", "7."], [-3, -4, -5, 6, 7]),
        (["45%", "50.5 %"], [45, 50.5]),
        (["30 °C", "40℃", "50"], [30, 40, 50]),
        (["$1,200.50", "$3"], [1200.5, 3]),
        (["", "n/a", "N.D.", "-", "NaN", "#DIV/0!", "inf", "Failed", "0"], [None] * 8 + [0]),
    ],
)
def test_number_formats_are_parsed(read_text, cells, values):
    assert (
        read_numbers(read_text("x\ty\n" + "".join(f"1\t{cell}\n" for cell in cells), "utf-8-sig")) == values
    )


def test_sign_grouping_decimal_mark_and_unit_are_parsed_together():
    assert parse_numeric_cell("−1 234,5 °C") == NumericCell(value_by_decimal_mark={",": -1234.5}, unit="°C")


def test_decimal_mark_is_inferred_from_other_columns(read_text):
    assert read_numbers(read_text("x;y\n0,5;1.200\n")) == [1200]
    assert read_numbers(read_text("x;y\n0.5;1.200\n")) == [1.2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n1;2\n1;1.200\n", "'1.200' may be 1.2 or 1200"),
        ('x,y\n1,2\n1,"1,200"\n', "'1,200' may be 1.2 or 1200"),
        ("x,y\n1,2\n1,about 3\n", "'about 3' is not a number"),
        ("x,y\n1,2\n1,<0.1\n", "'<0.1' is not a number"),
        ("x,y\n1,2\n1,1_0\n", "'1_0' is not a number"),
        ("x,y\n1,2\n1,10²\n", "'10²' is not a number"),
        ("x,y\n1,2\n1,1e999\n", "'1e999' is not a number"),
        ("x,y\n1,20 min\n1,2 h\n1,30 min\n", "the cell says '2 h', but others are in min"),
        ("x,y (mass)\n1,20\n1,2 s\n1,30\n", "the cell says '2 s', but others are plain numbers"),
    ],
)
def test_invalid_cell_error_names_file_row_and_column(read_text, text, message):
    with pytest.raises(ValueError, match=rf"runs\.csv, row 3, column 'y.*': {message}"):
        read_numbers(read_text(text))


@settings(derandomize=True, max_examples=200)
@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from(["{!r}", "{:,.2f}", "{:.3E}", "{:,.0f}"]),
)
def test_formatted_number_matches_float_under_both_decimal_marks(value, template):
    text = template.format(value / 2)
    if len(text) < 400:
        expected = float(text.replace(",", ""))
        assert parse_numeric_cell(text).value_by_decimal_mark["."] == expected
        assert (
            parse_numeric_cell(text.translate(str.maketrans(".,", ",."))).value_by_decimal_mark[","]
            == expected
        )


def test_choice_matching_ignores_case_and_number_format(read_text):
    column = read_text("x,c\n1,WATER\n1,Co\n1,2.0\n1,7\n1,TRUE\n1,watr\n1,co\n").get_column("c")
    choices = ["water", "CO", "Co", 2, "007", True]
    assert [column.parse_choice(row, choices) for row in range(2, 7)] == ["water", "Co", 2, "007", True]
    with pytest.raises(ValueError, match=r"row 7, column 'c': 'watr' is not a choice\. Did you mean 'water'"):
        column.parse_choice(7, choices)
    with pytest.raises(ValueError, match="row 8"):
        column.parse_choice(8, choices)
