"""A table of named columns, read from a file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path

lazy from openpyxl.utils import get_column_letter

from bo_planner.errors import InputValueError, format_name_suggestion
from bo_planner.messages import Message, concatenate_messages
from bo_planner.tables.cells import fold_text, list_name_forms, normalize_column_name
from bo_planner.tables.column import Column
from bo_planner.tables.delimited import read_delimited
from bo_planner.tables.grid import MAX_BYTES, Grid
from bo_planner.tables.header import find_table
from bo_planner.tables.workbook import read_workbook

_MAX_LETTERED_COLUMNS = 18_278  # ZZZ
_ZIP_SIGNATURE, _OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, eq=False)
class Sheet:
    source: str  # the file, and the sheet if the file has several
    rows: tuple[int, ...]  # the data rows, numbered as a spreadsheet shows them
    columns: tuple[Column, ...]
    notes: tuple[Message, ...]  # messages about how the file was parsed

    def find_column(self, name: str) -> Column | None:
        """Return the column that matches `name`, ignoring letter case and an omitted unit, or None."""
        matches = self._find_matching_columns(name)
        if len(matches) > 1:
            name_list = " or ".join(repr(column.name) for column in matches[:5])
            raise InputValueError(
                "ambiguous_column",
                "{source}: the column {name!r} may be {matches}. Give the full name, or rename one.",
                source=self.source,
                name=name,
                matches=name_list,
            )
        return matches[0] if matches else None

    def get_column(self, name: str) -> Column:
        """Like `find_column`, but raise ValueError with the closest name if no column matches."""
        if (column := self.find_column(name)) is None:
            names = {column.name: normalize_column_name(column.name) for column in self.columns}
            # The parsing notes may explain the missing column.
            raise InputValueError(
                "unknown_column",
                "{source} has no column {name!r}. {suggestion}{notes}",
                source=self.source,
                name=name,
                suggestion=_format_column_suggestion(name, names),
                notes=concatenate_messages(self.notes),
            )
        return column

    def _find_matching_columns(self, name: str) -> list[Column]:
        for normalize in (str, fold_text):
            if matches := [column for column in self.columns if normalize(column.name) == normalize(name)]:
                return matches
        # A unit may be left out on either side, but "time (h)" is not "time (min)".
        full_form, *shorter_forms = list_name_forms(name)
        return [
            column
            for column in self.columns
            if full_form in (column_forms := list_name_forms(column.name))
            or (
                column_forms[0] in shorter_forms
                and fold_text(column.unit).strip("()[]") in full_form[len(column_forms[0]) :]
            )
        ]


def _format_column_suggestion(name: str, normalized_names: dict[str, str]) -> str:
    """Suggest the closest column name, ignoring units and accepting `name` as an abbreviation."""
    normalized_name = normalize_column_name(name)
    superstrings = [
        normalized
        for normalized in normalized_names.values()
        if len(normalized_name) > 2 and normalized_name in normalized
    ]
    closest = superstrings[:1] or get_close_matches(normalized_name, normalized_names.values(), n=1)
    return format_name_suggestion(
        next((full for full, normalized in normalized_names.items() if [normalized] == closest), name),
        normalized_names,
    )


def read_sheet(
    path: str | Path,
    sheet: str | None = None,
    expected_names: Sequence[str] = (),
    encoding: str | None = None,
) -> Sheet:
    """Read a CSV, TSV or xlsx file. A workbook's `sheet` defaults to the one with `expected_names`."""
    source, content = str(path), _read_content(Path(path))
    if not content.startswith(_ZIP_SIGNATURE):
        if sheet is not None:
            template = "{source} is a text file, which has no sheet {sheet!r}. Leave out {argument:sheet}."
            raise InputValueError("not_a_workbook", template, source=source, sheet=sheet)
        return _build_sheet(read_delimited(source, content, encoding), expected_names)
    sheets, errors = {}, []
    for title, grid in read_workbook(source, content, sheet).items():
        try:
            sheets[title] = _build_sheet(grid, expected_names)
        except ValueError as error:
            errors.append(error)
    if not sheets:
        template = "{source} has no visible sheet. Name one with {argument:sheet}."
        raise errors[0] if errors else InputValueError("no_visible_sheet", template, source=source)
    scores = {
        title: (
            sum(bool(candidate._find_matching_columns(name)) for name in expected_names),
            bool(candidate.rows) and len(candidate.columns) > 1,
        )
        for title, candidate in sheets.items()
    }
    best_titles = [title for title in sheets if scores[title] == max(scores.values())]
    if len(best_titles) > 1:
        raise InputValueError(
            "ambiguous_sheet",
            "{source} has several tables: {titles}. Choose one with {argument:sheet}.",
            source=source,
            titles=", ".join(map(repr, best_titles)),
        )
    return sheets[best_titles[0]]


def _read_content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise type(error)(
            f"{path} cannot be read: {error.strerror}. Give the path of a CSV or .xlsx file."
        ) from None
    if len(content) > MAX_BYTES:
        raise InputValueError(
            "file_too_large",
            "{path} is larger than {limit_mb} MB. Save only the table of runs.",
            path=path,
            limit_mb=MAX_BYTES // 10**6,
        )
    if content.startswith(_OLE_SIGNATURE):
        raise InputValueError(
            "unsupported_workbook",
            "{path} is an .xls workbook, or has a password. Save it as plain .xlsx or as CSV.",
            path=path,
        )
    return content


def _format_positional_name(name: str, index: int) -> str:
    """Name a column whose header is blank or duplicated. No other column of a CSV file loads openpyxl."""
    position = get_column_letter(index + 1) if index < _MAX_LETTERED_COLUMNS else index + 1
    return f"{name} (column {position})" if name else f"column {position}"


def _build_sheet(grid: Grid, expected_names: Sequence[str]) -> Sheet:
    table = find_table(grid, expected_names)

    @cache
    def get_decimal_marks() -> set[str]:
        decimal_marks = {mark for column in columns if column.is_numeric for mark in column.decimal_marks}
        # A semicolon delimiter is weak evidence of a decimal comma, so "1.234" stays ambiguous.
        return decimal_marks or ({".", ","} if grid.delimiter == ";" else set())

    names = [" ".join(name.split()) for name in table.names]
    name_counts, columns = Counter(names), list[Column]()
    for index, (name, unit) in enumerate(zip(names, table.units, strict=True)):
        cells = {row_number: row[index] for row_number, row in table.rows}
        if name or any(cell != "" for cell in cells.values()):
            unique_name = name if name and name_counts[name] == 1 else _format_positional_name(name, index)
            merged = frozenset(row_number for row_number in cells if (row_number, index) in grid.merged)
            columns.append(
                Column(grid.source, unique_name, unit, bool(name), cells, get_decimal_marks, merged)
            )
    skipped_rows = ", ".join(map(str, table.skipped_rows[:10])) + ", ..." * (len(table.skipped_rows) > 10)
    template = "Not read as data: " + ("rows" if len(table.skipped_rows) > 1 else "row") + " {rows}."
    notes = (Message("skipped_rows", template, {"rows": skipped_rows}),) * bool(skipped_rows)
    return Sheet(
        grid.source, tuple(row_number for row_number, _ in table.rows), tuple(columns), grid.notes + notes
    )
