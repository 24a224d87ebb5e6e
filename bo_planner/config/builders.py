"""Build the search space and constraints from a campaign file's keys."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bo_planner.config.choices import parse_choice
from bo_planner.config.schema import CampaignKeys, CandidateKeys, ParameterKeys
from bo_planner.errors import InputValueError, prefix_error_location
from bo_planner.history import Limit
from bo_planner.history.campaign import DEFAULT_GOAL_NAME
from bo_planner.space import Candidates, Choice, Float, Int, Linear, Parameter
from bo_planner.tables import read_sheet
from bo_planner.tables.column import Column
from bo_planner.tables.ranges import read_column_values
from bo_planner.tables.sheet import Sheet


def build_space(keys: CampaignKeys, directory: Path) -> dict[str, Parameter] | Candidates:
    parameters = {}
    for name, parameter in keys.parameters.items():
        with prefix_error_location(f"parameters.{name}"):
            parameters[name] = _build_parameter(parameter, directory)
    if keys.candidates is None:
        return parameters
    outcomes = [DEFAULT_GOAL_NAME] if isinstance(keys.goal, str) else list(keys.goal)
    outcomes += [entry.name for entry in keys.constraints if entry.name] + [
        entry.name for entry in keys.valid
    ]
    with prefix_error_location("candidates"):
        return Candidates(_read_candidates(keys.candidates, parameters, outcomes, directory), parameters)


def build_constraints(keys: CampaignKeys) -> list[Linear | Limit]:
    constraints: list[Linear | Limit] = []
    for number, entry in enumerate(keys.constraints, start=1):
        with prefix_error_location(f"constraints, entry {number}"):
            if entry.name in keys.parameters:
                template = "{name!r} is a parameter, so write weights = {{ {name} = 1 }}."
                raise InputValueError("limit_on_parameter", template, name=entry.name)
            bounds = entry.low, entry.high
            constraints.append(
                Linear(entry.weights or {}, *bounds) if entry.name is None else Limit(entry.name, *bounds)
            )
    return constraints


def build_validity_limits(keys: CampaignKeys) -> list[Limit]:
    with prefix_error_location("valid"):
        return [Limit(entry.name, entry.low, entry.high) for entry in keys.valid]


def _build_parameter(keys: ParameterKeys, directory: Path) -> Parameter:
    if keys.low is not None:
        kind = Int if keys.integer else Float
        return kind(**keys.model_dump(include={"low", "high", "log", "step"}, exclude_none=True))
    if keys.descriptors is None:
        return Choice(keys.choices or [], keys.ordered)
    if isinstance(keys.descriptors, str):
        descriptors = _read_descriptors(read_sheet(directory / keys.descriptors), keys.choices)
    else:
        # A key in TOML is always text, though a choice may be a number.
        descriptors = {
            parse_choice(key, keys.choices or ()): numbers for key, numbers in keys.descriptors.items()
        }
    return Choice(keys.choices or list(descriptors), keys.ordered, descriptors)


def _read_descriptors(sheet: Sheet, choices: Sequence[Any] | None) -> dict[Any, list[float]]:
    """The first column names the choices, and each later column of numbers describes them."""
    names, *others = sheet.columns
    columns = [column for column in others if column.is_numeric]
    if not columns:
        template = "{source} needs numeric columns after the column of choices."
        raise InputValueError("missing_descriptors", template, source=sheet.source)
    descriptors = {}
    for row in sheet.rows:
        try:
            choice = names.parse_choice(row, choices) if choices else names.get_text(row)
        except ValueError:
            continue  # the table may list unused choices; Choice reports any missing one
        if choice in descriptors:
            raise names.build_error(row, f"{choice!r} is described twice. Remove one row.")
        descriptors[choice] = [_require_value(column, row, column.parse_number(row)) for column in columns]
    return descriptors


def _read_candidates(
    keys: CandidateKeys, parameters: Mapping[str, Parameter], outcomes: list[str], directory: Path
) -> Any:
    if keys.table is None:
        return keys.rows
    sheet = read_sheet(directory / keys.table, keys.sheet, expected_names=keys.columns or list(parameters))
    columns = {name: sheet.get_column(name) for name in keys.columns or parameters}
    if keys.columns is None:
        names = {column: name for name, column in columns.items()}
        outcome_columns = set(map(sheet.find_column, outcomes))
        columns = {names.get(c, c.name): c for c in sheet.columns if c.is_named and c not in outcome_columns}
    values = [_read_column(column, parameters.get(name)) for name, column in columns.items()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def _read_column(column: Column, parameter: Parameter | None) -> list[Any]:
    if isinstance(parameter, Choice):
        return [column.parse_choice(row, parameter.choices) for row in column.cells]
    values = [_require_value(column, row, value) for row, value in read_column_values(column).items()]
    # A program that expects 3 may fail to parse 3.0.
    is_integer = column.is_numeric and all(value.is_integer() and abs(value) < 2**53 for value in values)
    return list(map(int, values)) if is_integer else values


def _require_value(column: Column, row: int, value: Any) -> Any:
    if value is None:
        raise column.build_error(row, "there is no value. Fill it in, or remove the row.")
    return value
