"""Locating the table in a grid: its header rows, data rows and non-data rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bo_planner.errors import InputValueError
from bo_planner.tables.cells import Cell, Row, fold_text, format_cell, normalize_column_name
from bo_planner.tables.grid import MAX_CELLS, Grid
from bo_planner.tables.numbers import is_mostly_numeric, is_number, is_word

_MAX_HEADER_SEARCH_ROWS = 60  # nonblank rows
_SAMPLE_ROW_COUNT = 200
_SUMMARY_LABELS = {
    "total",
    "totals",
    "sum",
    "mean",
    "average",
    "avg",
    "median",
    "min",
    "max",
    "std",
    "sd",
    "stdev",
}
_SUMMARY_LABELS |= {"合計", "平均"}


@dataclass(frozen=True)
class Table:
    names: list[str]  # "" where the header is blank
    units: list[str]
    rows: list[Row]  # as wide as the names
    skipped_rows: list[int]  # nonblank rows that are neither header nor data


def find_table(grid: Grid, expected_names: Sequence[str] = ()) -> Table:
    """Locate the table. Among candidate header rows, prefer one that contains any of `expected_names`."""
    if not grid.rows:
        raise InputValueError(
            "empty_sheet",
            "{source} is empty. It needs a row of column names, and a row for each run.",
            source=grid.source,
        )
    width = max(len(cells) for _, cells in grid.rows)
    if width * len(grid.rows) > 2 * MAX_CELLS:
        raise InputValueError(
            "sheet_too_large",
            "{source} is too large: it spans {column_count:,} columns. Delete the unused ones.",
            source=grid.source,
            column_count=width,
        )
    rows = [(row_number, cells + [""] * (width - len(cells))) for row_number, cells in grid.rows]
    header_index = _find_header_index(rows, expected_names)
    if _is_commented_out(grid, header_index):
        row_number, (_, *uncommented) = grid.rows[header_index]
        return find_table(
            replace(
                grid,
                rows=[*grid.rows[:header_index], (row_number, uncommented), *grid.rows[header_index + 1 :]],
            ),
            expected_names,
        )
    numeric_columns = [
        c
        for c in range(width)
        if is_mostly_numeric(cells[c] for _, cells in rows[header_index + 1 :][:_SAMPLE_ROW_COUNT])
    ]
    row_number, header = rows[header_index]
    has_expected_name = any(
        normalize_column_name(format_cell(cell)) in map(normalize_column_name, expected_names)
        for cell in header
        if is_word(cell)
    )
    looks_like_data = (
        numeric_columns and all(is_number(header[c]) for c in numeric_columns) and not has_expected_name
    )
    if looks_like_data or not any(map(_is_name, header)):
        raise InputValueError(
            "missing_header",
            "{source}, row {row} holds numbers, not names. Put a row of column names above it.",
            source=grid.source,
            row=row_number,
        )
    _check_widths(grid, header_index)
    data_start = header_index + 1
    while data_start < min(len(rows) - 1, header_index + 4) and _continues_header(
        rows[data_start][1], rows[data_start + 1 :], numeric_columns
    ):
        data_start += 1
    below = rows[header_index + 1][1] if data_start > header_index + 1 else [""] * width
    above = (
        rows[header_index - 1][1]
        if header_index and rows[header_index - 1][0] == row_number - 1
        else [""] * width
    )
    above = (
        above if sum(map(_is_name, above)) > 1 else [""] * width
    )  # a single title cell is not a column name
    # A name merged over two header rows is stored in only one of them.
    names = [
        format_cell(header_cell) or format_cell(upper_cell) or format_cell(lower_cell)
        for header_cell, upper_cell, lower_cell in zip(header, above, below, strict=True)
    ]
    data = [
        row for row in rows[data_start:] if row[1] != header and not _is_footnote(row[1], numeric_columns)
    ]
    while len(data) > 2 and _is_summary(data, numeric_columns):
        data.pop()
    used_rows = {row_number, *(row for row, _ in data)}
    units = [
        format_cell(lower_cell) * (lower_cell != header_cell)
        for header_cell, lower_cell in zip(header, below, strict=True)
    ]
    return Table(names, units, data, [row for row, _ in rows if row not in used_rows])


def _is_name(cell: Cell) -> bool:
    return cell != "" and not is_number(cell)


def _find_header_index(rows: list[Row], expected_names: Sequence[str]) -> int:
    """Find the row with the most distinct names above data. Title, unit and group rows have fewer."""
    body = [cells for _, cells in rows[:_SAMPLE_ROW_COUNT]]
    nonblank_columns = [
        c for c, column in enumerate(zip(*body[len(body) // 2 :], strict=True)) if set(column) != {""}
    ]
    expected_keys = set(map(normalize_column_name, expected_names))

    def score_row(cells: list[Cell]) -> float:
        names = {format_cell(cells[c]) for c in nonblank_columns if _is_name(cells[c])}
        is_metadata = format_cell(cells[0]).endswith(":") or any(map(is_number, cells))
        return (
            len(names)
            - 0.5 * is_metadata
            + 0.75 * any(normalize_column_name(format_cell(cell)) in expected_keys for cell in cells)
        )

    scores = [score_row(cells) for _, cells in rows[:_MAX_HEADER_SEARCH_ROWS]]
    first_index, *tied_indices = [index for index, score in enumerate(scores) if score == max(scores)]
    # Export metadata can be as wide as a narrow table. A blank row separates the two.
    for header_index in tied_indices:
        (previous_number, _), (row_number, header), *below = rows[header_index - 1 : header_index + 2]
        precedes_numbers = below and any(map(is_number, below[0][1])) and not any(map(is_number, header))
        if (
            row_number > previous_number + 1
            and precedes_numbers
            and all(is_word(header[c]) for c in nonblank_columns)
        ):
            return header_index
    return first_index


def _count_space_delimited_cells(grid: Grid, header_index: int) -> tuple[int, int]:
    """Count the nonblank cells in the header and in the longest row below it."""
    header, *below = (len(cells) - cells.count("") for _, cells in grid.rows[header_index:])
    return header, max(below, default=header)


def _is_commented_out(grid: Grid, header_index: int) -> bool:
    """Whether the header starts with a comment sign that heads no column, as numpy and solvers write it."""
    if grid.delimiter != " " or grid.rows[header_index][1][0] not in ("#", "%"):
        return False
    header, max_cell_count = _count_space_delimited_cells(grid, header_index)
    return header > max_cell_count


def _check_widths(grid: Grid, header_index: int) -> None:
    """Raise ValueError if the cells of a text file may be misaligned with the header."""
    header_number, header = grid.rows[header_index]
    if grid.delimiter == " " and (widths := _count_space_delimited_cells(grid, header_index))[0] > widths[1]:
        raise InputValueError(
            "ambiguous_header",
            "{source}, row {row} has {name_count} names between spaces, but no row has more than "
            "{cell_count} cells. Put quotes around a name with a space in it, or save the table as CSV.",
            source=grid.source,
            row=header_number,
            name_count=widths[0],
            cell_count=widths[1],
        )
    for row_number, cells in grid.rows[header_index + 1 :] if grid.delimiter else ():
        if any(cell != "" for cell in cells[len(header) :]):
            raise InputValueError(
                "row_too_long",
                "{source}, row {row} has {cell_count} cells, but the header in row {header_row} has "
                "{name_count}. Name every column, and put quotes around a cell that holds "
                "{delimiter!r}.",
                source=grid.source,
                row=row_number,
                cell_count=len(cells),
                header_row=header_number,
                name_count=len(header),
                delimiter=grid.delimiter,
            )


def _continues_header(cells: list[Cell], following_rows: list[Row], numeric_columns: list[int]) -> bool:
    """Whether a row holds units or types: words above numbers, and nothing that the data repeats."""
    return (
        not any(map(is_number, cells))
        and (
            any(is_word(cells[c]) for c in numeric_columns)
            or (bool(numeric_columns) and set(cells) <= {"", "-", "–"})
        )
        and not any(
            is_word(cell)
            and c not in numeric_columns
            and any(cell == other[c] for _, other in following_rows[:_SAMPLE_ROW_COUNT])
            for c, cell in enumerate(cells)
        )
    )


def _is_footnote(cells: list[Cell], numeric_columns: list[int]) -> bool:
    """Whether a row is one piece of text, such as a footnote, where a run would have numbers."""
    nonblank_cells = [cell for cell in cells if cell != ""]
    return len(numeric_columns) > 1 and len(nonblank_cells) == 1 and is_word(nonblank_cells[0])


def _is_summary(data: list[Row], numeric_columns: list[int]) -> bool:
    """Whether the last row is a total or a mean. "max" among a column's choices is not."""
    last = data[-1][1]
    column = next(c for c, cell in enumerate(last) if cell != "")
    if fold_text(format_cell(last[column])).rstrip(":") not in _SUMMARY_LABELS:
        return False
    labels = [cells[column] for _, cells in data if cells[column] != ""]
    has_gaps = last.count("") > max(cells.count("") for _, cells in data[: len(data) // 2])
    return column in numeric_columns or has_gaps or (len(set(labels)) == len(labels) and len(labels) > 8)
