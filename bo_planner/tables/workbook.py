"""Reading xlsx."""

import io
import re
import warnings
import zipfile
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

lazy import openpyxl

from bo_planner.errors import InputValueError, format_name_suggestion
from bo_planner.tables.cells import Cell, Row, fold_text, strip_cell_text
from bo_planner.tables.grid import MAX_BYTES, MAX_CELLS, Grid, collect_nonblank_rows
from bo_planner.tables.numbers import scale_to_percent
from bo_planner.tables.xlsx_package import XlsxPackage

_MAX_UNPACKED_BYTES = 3 * MAX_BYTES
# Quoted text, [colors and conditions], and the character after an escape, a padding or a fill code
_FORMAT_LITERAL = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
UNCALCULATED = "a formula that was never calculated"


def read_workbook(source: str, content: bytes, name: str | None) -> dict[str, Grid]:
    """Read the sheet `name`, or every visible sheet if `name` is None."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise OverflowError(f"it unpacks to more than {_MAX_UNPACKED_BYTES // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):  # about styles and charts, which are not read
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
                for data_only in (True, False)
            )
        package = XlsxPackage(archive)
    except Exception as error:  # openpyxl propagates arbitrary parser exceptions
        raise _build_read_error(source, error) from None
    titles = [sheet.title for sheet in values.worksheets]
    selected_titles = [sheet.title for sheet in values.worksheets if sheet.sheet_state == "visible"]
    if name is not None and not (
        selected_titles := [title for title in titles if fold_text(title) == fold_text(name)]
    ):
        raise InputValueError(
            "unknown_sheet",
            "{source} has no sheet {sheet!r}. {suggestion}",
            source=source,
            sheet=name,
            suggestion=format_name_suggestion(name, titles),
        )
    grids = {}
    for title in selected_titles:
        sheet_source = source if len(titles) == 1 else f"{source}, sheet {title!r}"
        with warnings.catch_warnings(action="ignore"):
            rows = collect_nonblank_rows(
                sheet_source,
                _read_rows(sheet_source, values[title], formulas[title], package.is_calculation_deferred),
            )
        grids[title] = Grid(
            sheet_source,
            rows,
            merged=_fill_merged_cells(sheet_source, rows, package.read_merged_ranges(title)),
        )
    return grids


def _fill_merged_cells(
    source: str, rows: list[Row], merged_ranges: list[tuple[int, int, int]]
) -> frozenset[tuple[int, int]]:
    """Copy each vertically merged cell into its other rows. Return their row numbers and column indices."""
    row_numbers, cells_by_row = [row_number for row_number, _ in rows], dict(rows)
    filled_cells, cell_count = set(), 0
    for column, first_row, last_row in merged_ranges:
        top_cells = cells_by_row.get(first_row, [])
        if column >= len(top_cells) or top_cells[column] == "":
            continue
        for row_number, cells in rows[
            bisect_right(row_numbers, first_row) : bisect_right(row_numbers, last_row)
        ]:
            cell_count += max(column + 1 - len(cells), 1)
            if cell_count > MAX_CELLS:
                raise _build_read_error(source, OverflowError("too many of its cells are merged"))
            cells += [""] * (column + 1 - len(cells))
            cells[column] = top_cells[column]
            filled_cells.add((row_number, column))
    return frozenset(filled_cells)


def _build_read_error(source: str, error: Exception) -> ValueError:
    return InputValueError(
        "invalid_workbook",
        "{source} cannot be read as a workbook: {problem}. Save the table alone, as .xlsx or CSV.",
        source=source,
        problem=str(error),
    )


def _read_rows(source: str, values: Any, formulas: Any, is_deferred: bool) -> Iterator[Row]:
    values.reset_dimensions()  # some programs state a wrong size
    formulas.reset_dimensions()
    try:
        for row_number, pair in enumerate(zip(values.rows, formulas.rows, strict=True), start=1):
            cells = [
                _read_cell(cell, formula_cell, is_deferred) for cell, formula_cell in zip(*pair, strict=True)
            ]
            while cells and cells[-1] == "":
                cells.pop()
            yield row_number, cells
    except Exception as error:
        raise _build_read_error(source, error) from None


def _read_cell(cell: Any, formula_cell: Any, is_deferred: bool) -> Cell:
    value = cell.value
    if is_deferred and formula_cell.data_type == "f" and value == 0 and not isinstance(value, bool):
        return UNCALCULATED  # XlsxWriter stores 0 as the placeholder result
    if value is None:
        # A formula that gave empty text has the type "str".
        return UNCALCULATED if formula_cell.data_type == "f" and cell.data_type == "n" else ""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return strip_cell_text(str(value))
    if "%" in _FORMAT_LITERAL.sub("", cell.number_format):
        return scale_to_percent(value)  # as it is displayed, and as it is saved to CSV
    return float(value)
