"""Parsing of diagnostic cells."""

from bo_planner.tables.cells import is_failure_marker, is_missing, parse_infinity
from bo_planner.tables.column import Column
from bo_planner.tables.numbers import is_number


def read_diagnostic(column: Column, row: int, quantity: str = "") -> float | str | None:
    """Return a number, None if unmeasured, or else the text, so that the row can still be imported."""
    text = column.get_text(row)
    if is_number(column.cells[row]):
        return column.parse_number(row, quantity)
    return parse_infinity(text) or (None if is_missing(text) and not is_failure_marker(text) else text)
