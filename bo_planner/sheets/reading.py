"""Parse a sheet's rows into campaign fields, validating every cell."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bo_planner.errors import InputValueError, prefix_error_location
from bo_planner.history import Campaign
from bo_planner.history.run_table import MAX_RUNS
from bo_planner.sheets.fields import (
    BATCH,
    COMPUTED_COLUMNS,
    ID,
    NOTE,
    STATUS,
    TEACH,
    VERDICT,
    Field,
    build_headers,
    select_fields,
)
from bo_planner.sheets.store import RunStore
from bo_planner.space import Choice
from bo_planner.tables import Column, Sheet
from bo_planner.tables.cells import fold_text, is_failure_marker, is_formula_error, is_missing, parse_infinity
from bo_planner.tables.diagnostics import read_diagnostic

IGNORE_IDS_HINT = "If the ids are not this campaign's, add {flag:ignore_ids}."
_DIAGNOSTIC_PREFIX = "diagnostic "
_CANCELLED_STATUSES = ("cancelled", "canceled")


@dataclass(frozen=True, eq=False)
class Row:
    number: int  # 1-based, as in a spreadsheet
    source: str
    columns: dict[Field, Column]
    run: int | None
    fields: dict[Field, Any]  # only the filled cells; a failed outcome is NaN
    note: str
    status: str
    text_diagnostics: dict[str, str]
    teaches: bool

    @property
    def is_exported(self) -> bool:
        return _is_export(self.columns)

    @property
    def is_marked_failed(self) -> bool:
        """Whether the user set the status. One that `export` derived from `valid` comes with a reason."""
        is_derived = self.is_exported and self.columns["reason", ""].get_text(self.number)
        return is_failure_marker(self.status) and not is_derived

    @property
    def has_failed_outcome(self) -> bool:
        return not all(map(math.isfinite, select_fields("outcome", self.fields).values()))

    @property
    def is_cancelled(self) -> bool:
        return self.status in _CANCELLED_STATUSES and not select_fields("outcome", self.fields)

    @property
    def location(self) -> str:
        return f"{self.source}, row {self.number}"

    def build_error(
        self, code: str, template: str, field: Field | None = None, /, **fields: Any
    ) -> InputValueError:
        """Return an error for this row, or for its cell in the column of `field`."""
        if field is not None:
            return _build_cell_error(self.columns[field], self.number, code, template, **fields)
        return InputValueError(
            code, template, location=self.location, source=self.source, row=self.number, **fields
        )


def _build_cell_error(
    column: Column, row: int, code: str, template: str, /, **fields: Any
) -> InputValueError:
    return InputValueError(code, template, **column.locate_cell(row), **fields)


def find_columns(
    sheet: Sheet,
    store: RunStore,
    target: str | None,
    diagnostics: Sequence[str],
    batch: str | None,
    ignore_ids: bool,
) -> dict[Field, Column]:
    """Map fields to the sheet's columns, using each column at most once."""
    campaign, records = store.campaign, store.records
    diagnostic_columns = [sheet.get_column(name) for name in diagnostics]
    default_headers = build_headers(campaign, records)
    known = {sheet.find_column(name) for name in select_fields("diagnostic", default_headers).values()}
    prefixed_columns = [
        c
        for c in sheet.columns
        if c.name.startswith(_DIAGNOSTIC_PREFIX) and c.name not in default_headers.values()
    ]
    extra_diagnostics = [
        column.name.removeprefix(_DIAGNOSTIC_PREFIX)
        for column in (*prefixed_columns, *diagnostic_columns)
        if column not in known
    ]
    names = build_headers(campaign, records, extra_diagnostics)
    explicit_headers = {("outcome", campaign.first_goal): target, BATCH: batch}
    columns = {field: sheet.get_column(name) for field, name in explicit_headers.items() if name is not None}
    exact = {column.name: column for column in sheet.columns}
    # A parameter called "batch" has the header "parameter batch" in an export, and "batch" elsewhere.
    searches: list[tuple[Field, str, Callable[[str], Column | None]]] = [
        *((field, name, exact.get) for field, name in names.items() if field[1]),
        *((field, _DIAGNOSTIC_PREFIX + field[1], exact.get) for field in names if field[0] == "diagnostic"),
        *((field, name, sheet.find_column) for field, name in names.items() if field[1]),
        *((field, field[1], sheet.find_column) for field in names if field[0] in ("parameter", "outcome")),
        *((field, name, sheet.find_column) for field, name in names.items() if not field[1]),
    ]
    for field, name, find in searches:
        if field not in columns and (column := find(name)) and column not in columns.values():
            columns[field] = column
    if ignore_ids:
        columns.pop(ID, None)
    for column in diagnostic_columns:
        if column not in select_fields("diagnostic", columns).values():
            template = "{source}, column {column!r} has another use. Remove it from {argument:diagnostics}."
            raise InputValueError("column_conflict", template, source=sheet.source, column=column.name)
    # An outcome may lack a column, unless an unread column could be that column misspelled.
    is_partial = select_fields("outcome", columns) and len(columns) >= len(sheet.columns)
    required_kinds = ["outcome"] * (not is_partial) + ["parameter"] * (ID not in columns)
    for field, name in names.items():
        if field[0] in required_kinds and field not in columns:
            unread_columns = tuple(column for column in sheet.columns if column not in columns.values())
            Sheet(sheet.source, sheet.rows, unread_columns or sheet.columns, sheet.notes).get_column(name)
            template = "{source} has no separate column for {name!r}. Add one."
            raise InputValueError("missing_column", template, source=sheet.source, name=name)
    return columns


def read_rows(sheet: Sheet, columns: dict[Field, Column], campaign: Campaign) -> list[Row]:
    if len(sheet.rows) > MAX_RUNS:
        raise InputValueError(
            "too_many_rows",
            "{source} has {row_count:,} rows, but a campaign holds at most {limit:,} runs. Import a subset.",
            source=sheet.source,
            row_count=len(sheet.rows),
            limit=MAX_RUNS,
        )
    return [_read_row(sheet.source, number, columns, campaign) for number in sheet.rows]


def _is_export(columns: dict[Field, Column]) -> bool:
    return all((name, "") in columns for name in COMPUTED_COLUMNS)


def _read_row(source: str, number: int, columns: dict[Field, Column], campaign: Campaign) -> Row:
    note, status, teach = (
        columns[field].get_text(number) if field in columns else "" for field in (NOTE, STATUS, TEACH)
    )
    cells = {field: _read_cell(field, column, number, campaign) for field, column in columns.items()}
    fields = {field: value for field, value in cells.items() if value is not None}
    run, outcomes = fields.pop(ID, None), select_fields("outcome", fields)
    if is_failure_marker(status) or not all(map(math.isfinite, outcomes.values())):
        fields |= {("outcome", name): math.nan for name in campaign.outcomes if name not in outcomes}
    text_diagnostics = {}
    for field, column in columns.items():
        (kind, name), text = field, column.get_text(number)
        if kind == "diagnostic" and isinstance(cells[field], str):
            text_diagnostics[name] = fields.pop(field)
        elif kind == "diagnostic" and text == "nan" and _is_export(columns):
            fields[field] = math.nan  # elsewhere "nan" means unmeasured
        elif kind in ("parameter", "batch") and text and field not in fields and outcomes:
            template = "{text!r} is not a value. Enter the {kind}'s actual value."
            raise _build_cell_error(column, number, "missing_value", template, text=text, kind=kind)
    outcome_texts = [
        fold_text(column.get_text(number)) for column in select_fields("outcome", columns).values()
    ]
    status = next((text for text in outcome_texts if text in _CANCELLED_STATUSES), fold_text(status))
    return Row(number, source, columns, run, fields, note, status, text_diagnostics, fold_text(teach) != "no")


def _read_cell(field: Field, column: Column, row: int, campaign: Campaign) -> Any:
    """Return the cell's value, or None if it is empty."""
    (kind, name), text = field, column.get_text(row)
    if not text or (row in column.merged_rows and kind in ("id", "outcome")):  # counts only in its first row
        return None
    if field == ID:
        if not text.removesuffix(".0").isdecimal():
            template = "{text!r} is not a run's id. " + IGNORE_IDS_HINT
            raise _build_cell_error(column, row, "invalid_id", template, text=text)
        return int(text.removesuffix(".0"))
    if kind == "parameter":
        return _read_parameter(name, column, row, campaign)
    # A formula with empty inputs shows "#DIV/0!", which does not mean that the run failed.
    if is_formula_error(text) or (kind == "outcome" and fold_text(text) in _CANCELLED_STATUSES):
        return None
    if kind == "outcome":
        return (
            (parse_infinity(text) or math.nan) if is_failure_marker(text) else column.parse_number(row, name)
        )
    if kind == "diagnostic":
        return read_diagnostic(column, row, name)
    if kind == "noise":
        if (std := column.parse_number(row, name)) is not None and std < 0:
            template = "noise is a standard deviation and cannot be negative, but is {text}."
            raise _build_cell_error(column, row, "negative_noise", template, text=text)
        return std
    if field == VERDICT:
        return None if is_missing(text) else column.parse_choice(row, ["accepted", "rejected"])
    return text if field == BATCH else None


def _read_parameter(name: str, column: Column, row: int, campaign: Campaign) -> Any:
    parameter = campaign.space.parameters[name]
    if isinstance(parameter, Choice):
        return column.parse_choice(row, parameter.choices, name)
    number = column.parse_number(row, name)
    with prefix_error_location(**column.locate_cell(row)):
        return None if number is None else parameter.validate_value("the parameter", number)
