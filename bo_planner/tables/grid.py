"""The raw cells of a file, before header detection."""

from collections.abc import Iterable
from dataclasses import dataclass

from bo_planner.errors import InputValueError
from bo_planner.messages import Message
from bo_planner.tables.cells import Row

MAX_BYTES = 30_000_000
MAX_ROWS = 200_000
MAX_CELLS = 2_000_000
_MAX_ROW_NUMBER = 1 << 20  # the xlsx row limit, which bounds the scan of blank rows


@dataclass(frozen=True)
class Grid:
    source: str  # the name used in error messages
    rows: list[Row]  # without the blank ones
    delimiter: str | None = None  # a workbook has none
    merged: frozenset[tuple[int, int]] = frozenset()  # row number and column of copies of the cell above
    notes: tuple[Message, ...] = ()  # messages about how the file was parsed


def collect_nonblank_rows(source: str, rows: Iterable[Row]) -> list[Row]:
    """Collect the nonblank rows. Raise ValueError as soon as a size limit is exceeded."""
    nonblank_rows, cell_count = [], 0
    for row_number, cells in rows:
        if any(cell != "" for cell in cells):
            nonblank_rows.append((row_number, cells))
            cell_count += len(cells)
        if row_number > _MAX_ROW_NUMBER or len(nonblank_rows) > MAX_ROWS or cell_count > MAX_CELLS:
            raise InputValueError(
                "sheet_too_large",
                "{source} is too large: a sheet may have {row_limit:,} rows and {cell_limit:,} cells. "
                "Delete the rows or columns that are not needed.",
                source=source,
                row_limit=MAX_ROWS,
                cell_limit=MAX_CELLS,
            )
    return nonblank_rows
