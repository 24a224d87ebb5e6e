"""Inference of the role of each column of a sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bo_planner.errors import InputValueError
from bo_planner.messages import Message, concatenate_messages
from bo_planner.space import Parameter
from bo_planner.space.space import MAX_PARAMETERS
from bo_planner.tables.column import Column
from bo_planner.tables.kinds import CONSTANT_REASON, ROW_COUNTER_REASON, find_exclusion_reason
from bo_planner.tables.mixtures import Mixture, find_mixtures
from bo_planner.tables.ranges import find_misspelled_labels, infer_parameter, read_column_values
from bo_planner.tables.results import RESULT_REASON, ValuesByRow, detect_result_columns, has_result_name
from bo_planner.tables.sheet import Sheet

_MAX_LISTED_EXCLUSIONS = 6


@dataclass(frozen=True, eq=False)
class Layout:
    """The inferred inputs. Mappings are keyed by column name, in the sheet's order."""

    parameters: dict[str, Parameter]
    params_by_row: dict[int, dict[str, Any]]  # None where a cell has no value
    mixtures: list[Mixture]
    exclusion_reasons: dict[str, Message]
    warnings: list[Message]  # about inputs that may be results, and labels that may be misspelled


def infer_layout(
    sheet: Sheet,
    targets: Sequence[str] = (),
    inputs: Sequence[str] = (),
    reserved: Sequence[str] = (),
    extra_inputs: Sequence[str] = (),
) -> Layout:
    """Use the columns named by `inputs`, or else infer the inputs and add `extra_inputs`."""
    target_columns, input_columns, reserved_columns = (
        [sheet.get_column(name) for name in names] for names in (targets, inputs, reserved)
    )
    assigned_columns = [*target_columns, *dict.fromkeys(input_columns), *reserved_columns]
    for column in assigned_columns:
        if assigned_columns.count(column) > 1:
            raise InputValueError(
                "column_conflict",
                "{source}, column {column!r} is named for two uses. Give it one.",
                source=sheet.source,
                column=column.name,
            )
    if not sheet.rows:
        raise InputValueError(
            "no_rows", "{source} has no rows under its header. Add a row for each run.", source=sheet.source
        )
    unassigned_columns = [column for column in sheet.columns if column not in assigned_columns]
    exclusions = {
        column: Message("unlisted_column", "not named by {argument:inputs}")
        if input_columns
        else _find_metadata_or_result_reason(column, target_columns)
        for column in unassigned_columns
    }
    forced_inputs = (
        []
        if input_columns
        else [column for column in map(sheet.get_column, extra_inputs) if column in unassigned_columns]
    )
    exclusions |= dict.fromkeys(forced_inputs)
    for fallback_reason in (
        ROW_COUNTER_REASON,
        CONSTANT_REASON,
    ):  # a sweep of the only setting, or repeats of one run
        if all(exclusions.values()):
            exclusions |= {
                column: None for column in unassigned_columns if exclusions[column] == fallback_reason
            }
    selected_columns = [
        column
        for column in sheet.columns
        if column in input_columns or exclusions.get(column, "assigned") is None
    ]
    if len(selected_columns) > MAX_PARAMETERS:
        raise InputValueError(
            "too_many_inputs",
            "{source} has {column_count:,} columns that could be inputs, and the limit is "
            "{limit}. Name the inputs with {argument:inputs}.",
            source=sheet.source,
            column_count=len(selected_columns),
            limit=MAX_PARAMETERS,
        )
    values = {column: read_column_values(column) for column in selected_columns}
    mixtures = _find_column_mixtures(values)
    warnings = [
        warning for column, cells in values.items() for warning in find_misspelled_labels(column, cells)
    ]
    component_names = [name for mixture in mixtures for name in mixture.names]
    for target in () if input_columns else target_columns:
        result_columns, result_warnings = detect_result_columns(
            sheet, target, values, {*(column.name for column in forced_inputs), *component_names}
        )
        values = {column: cells for column, cells in values.items() if column not in result_columns}
        exclusions |= result_columns
        warnings += result_warnings
    reasons = {column.name: reason for column, reason in exclusions.items() if reason}
    if not values:
        raise InputValueError(
            "no_inputs",
            "{source} has no column that looks like an input.{details} Name one with {argument:inputs}.",
            source=sheet.source,
            details=concatenate_messages(describe_exclusions(reasons)[:_MAX_LISTED_EXCLUSIONS]),
        )
    return Layout(
        {column.name: infer_parameter(column, list(cells.values())) for column, cells in values.items()},
        {row: {column.name: cells[row] for column, cells in values.items()} for row in sheet.rows},
        mixtures,
        reasons,
        warnings,
    )


def describe_exclusions(reasons: Mapping[str, Message]) -> list[Message]:
    """Return a sentence for each excluded column."""
    return [
        Message(reason.code, "Left out {column!r}: {reason}.", {"column": name, "reason": reason})
        for name, reason in reasons.items()
    ]


def _find_metadata_or_result_reason(column: Column, targets: Sequence[Column]) -> Message | None:
    if reason := find_exclusion_reason(column):
        return reason
    return RESULT_REASON if column.is_numeric and has_result_name(column, targets) else None


def _find_column_mixtures(values: Mapping[Column, ValuesByRow]) -> list[Mixture]:
    numeric_values = {column.name: cells for column, cells in values.items() if column.is_numeric}
    rows = [
        row
        for row in zip(*(cells.values() for cells in numeric_values.values()), strict=True)
        if None not in row
    ]
    return find_mixtures({name: [row[index] for row in rows] for index, name in enumerate(numeric_values)})
