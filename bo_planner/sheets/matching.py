"""Match the rows of a sheet to stored runs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bo_planner.arrays import Mask
from bo_planner.history import Campaign
from bo_planner.history.record import Change
from bo_planner.sheets.fields import BATCH, ID, VERDICT, Field, extract_fields, select_fields
from bo_planner.sheets.reading import IGNORE_IDS_HINT, Row
from bo_planner.space import Choice, Float
from bo_planner.space.parameters import is_unordered
from bo_planner.tables.cells import strip_cell_text
from bo_planner.tables.numbers import parse_numeric_cell

type Histories = Mapping[int, Sequence[Change]]  # by run id
_MIN_SIGNIFICANT_DIGITS = 6  # that a spreadsheet preserves in an unedited cell
_MISMATCH_DISTANCE = 0.05  # as a fraction of the parameter's range
_MAX_DISTANCE_FROM_CENTER = 2.0  # in multiples of the parameter's range


def is_same_field(field: Field, cell: Any, stored: Any) -> bool:
    """Like `is_same_value`, but a batch label may have lost its padding or its leading zeros."""
    if field == BATCH and cell and stored:
        return cell == strip_cell_text(stored) or (
            parse_numeric_cell(cell) is not None and parse_numeric_cell(cell) == parse_numeric_cell(stored)
        )
    return is_same_value(cell, stored)


def is_same_value(cell: Any, stored: Any) -> bool:
    """Whether `cell` equals `stored`, allowing for rounding by a spreadsheet.

    >>> is_same_value(80.12345679, 80.123456789), is_same_value(80.1, 80.123456789)
    (True, False)
    """
    if cell == stored or not (isinstance(cell, float) and isinstance(stored, float)):
        return bool(cell == stored)
    if not math.isfinite(stored):
        return not math.isfinite(cell)
    digits = range(15 if stored.is_integer() else _MIN_SIGNIFICANT_DIGITS, 17)
    return any(float(f"{stored:.{count}g}") == cell for count in digits)


def match_rows_by_id(rows: Sequence[Row], histories: Histories) -> dict[Row, int]:
    first_rows: dict[int, Row] = {}
    for row in rows:
        if row.run is None:
            continue
        if row.run not in histories:
            template = "there is no run {run_id}. For a new run, leave it empty. " + IGNORE_IDS_HINT
            raise row.build_error("unknown_run", template, ID, run_id=row.run)
        if first_rows.setdefault(row.run, row) is not row:
            template = "run {run_id} is in row {first_row} too. For a repeat, leave the id empty."
            raise row.build_error(
                "duplicate_id", template, ID, run_id=row.run, first_row=first_rows[row.run].number
            )
    return {row: run for run, row in first_rows.items()}


def _is_decimal_error(parameter: Float, value: float, planned: float) -> bool:
    """Whether `value` is far outside its range, or outside it and a small fraction of `planned`."""
    distance = abs(parameter.encode(value) - 0.5)
    return distance > _MAX_DISTANCE_FROM_CENTER or (
        distance > 0.5 + _MISMATCH_DISTANCE and abs(value) < abs(planned) / 5
    )


def check_id_matches(runs: Mapping[Row, int], histories: Histories, campaign: Campaign) -> None:
    """Raise for corrupted parameters, and for ids from another campaign or sorted apart from their rows."""

    def is_mismatch(row: Row, change: Change) -> bool:
        params, stored = select_fields("parameter", row.fields), change.record.params
        mismatch_count = sum(
            abs(parameter.encode(params[name]) - parameter.encode(stored[name]))
            > (0 if is_unordered(parameter) else _MISMATCH_DISTANCE)
            for name, parameter in campaign.space.parameters.items()
            if name in params
        )
        return 2 * mismatch_count > len(stored)

    for row, run in runs.items():
        for name, cell in select_fields("parameter", row.fields).items():
            parameter, stored = campaign.space.parameters[name], histories[run][-1].record.params[name]
            is_decimal_error = not isinstance(parameter, Choice) and _is_decimal_error(
                parameter, cell, stored
            )
            if is_decimal_error and not any(
                is_same_value(cell, change.record.params[name]) for change in histories[run]
            ):
                raise row.build_error(
                    "decimal_error",
                    "run {run_id} has {stored:g}, and {value:g} is far outside the range. Check the decimal "
                    "separator. Correct the cell, or add {flag:force}.",
                    ("parameter", name),
                    run_id=run,
                    stored=stored,
                    value=cell,
                )
    mismatched_rows = [
        row for row, run in runs.items() if all(is_mismatch(row, change) for change in histories[run])
    ]
    if len(mismatched_rows) > 1 and 2 * len(mismatched_rows) >= len(runs):
        raise mismatched_rows[0].build_error(
            "mismatched_ids",
            "{row_count} rows, including this one, have parameters that do not match their runs. "
            + IGNORE_IDS_HINT
            + " If the parameters were changed, add {flag:force}.",
            ID,
            row_count=len(mismatched_rows),
        )
    for row in mismatched_rows:
        stored = histories[runs[row]][-1].record.outcomes
        outcomes = select_fields("outcome", row.fields)
        if any(name in stored and not is_same_value(cell, stored[name]) for name, cell in outcomes.items()):
            raise row.build_error(
                "mismatched_run",
                "both the parameters and the result differ from those of run {run_id}. For a new run, "
                "leave the id empty. To replace the run, add {flag:force}.",
                ID,
                run_id=runs[row],
            )


def match_rows_by_content(rows: Sequence[Row], histories: Histories, campaign: Campaign) -> dict[Row, int]:
    """Match rows without an id to runs. A run matches at most one row, so that replicates are preserved."""
    run_ids, states = [], []
    for run, changes in histories.items():
        latest = extract_fields(changes[-1].record, campaign)
        run_ids += [run] * len(changes)
        states += [latest | extract_fields(change.record, campaign) for change in changes]
    parameter_fields = [("parameter", name) for name in campaign.space.parameters]
    outcome_fields = [("outcome", name) for name in campaign.outcomes]
    index, matches, unmatched_mask = (
        _StateIndex(states, campaign),
        dict[Row, int](),
        np.ones(len(states), bool),
    )
    runs = np.array(run_ids)

    def match_rows(keys: list[Field], is_match: Callable[[Row, int], bool]) -> None:
        for row in rows:
            for state_index in () if row in matches else index.find_matches(row.fields, keys, unmatched_mask):
                if is_match(row, state_index):
                    matches[row] = run_ids[state_index]
                    unmatched_mask[runs == matches[row]] = False
                    break

    def is_consistent(row: Row, state_index: int) -> bool:
        shared = (row.fields.keys() & states[state_index].keys()) - {VERDICT}
        return all(is_same_field(field, row.fields[field], states[state_index][field]) for field in shared)

    match_rows(parameter_fields + outcome_fields, is_consistent)
    for result in outcome_fields if len(outcome_fields) > 1 else ():  # the row or the run lacks some outcomes
        match_rows([*parameter_fields, result], is_consistent)
    match_rows(
        parameter_fields,
        lambda row, state_index: histories[run_ids[state_index]][-1].record.is_manually_pending,
    )
    return matches


def check_edits_without_ids(
    rows: Sequence[Row], runs: Mapping[Row, int], histories: Histories, campaign: Campaign, source: str
) -> None:
    """Raise for a row that may be an edit of an imported row: adding it would keep the old value too."""
    imported_ids = {run for run, changes in histories.items() if any(c.source == source for c in changes)}
    missing_ids = sorted(imported_ids - set(runs.values()))
    if not missing_ids or 2 * len(missing_ids) > len(imported_ids):  # the file name is reused for other runs
        return
    states = [extract_fields(histories[run][-1].record, campaign) for run in missing_ids]
    parameter_fields = [("parameter", name) for name in campaign.space.parameters]
    outcome_fields = [("outcome", name) for name in campaign.outcomes]
    index, candidate_mask = _StateIndex(states, campaign), np.ones(len(states), bool)
    for row in rows:
        if row in runs or not select_fields("outcome", row.fields):
            continue
        for keys in (parameter_fields, outcome_fields):
            for state_index in index.find_matches(row.fields, keys, candidate_mask):
                if (
                    sum(
                        not is_same_value(row.fields.get(key), states[state_index].get(key))
                        for key in parameter_fields
                    )
                    <= 1
                ):
                    raise row.build_error(
                        "ambiguous_row",
                        "it has no id, and may be a new run or an edit of run {run_id}, which came from "
                        "this file. For an edit, use {method:correct} on run {run_id} first. "
                        "For a new run, add {flag:force}.",
                        run_id=missing_ids[state_index],
                    )


class _StateIndex:
    """A vectorized lookup of states by field values, which avoids a quadratic Python loop."""

    def __init__(self, states: list[dict[Field, Any]], campaign: Campaign) -> None:
        self.states, self.parameters = states, campaign.space.parameters
        self.columns: dict[Field, Any] = {}

    def find_matches(
        self, fields: Mapping[Field, Any], keys: list[Field], candidate_mask: Mask
    ) -> Iterator[int]:
        if not all(key in fields for key in keys):
            return
        indices = np.flatnonzero(candidate_mask)
        for key in keys:
            if key not in self.columns:
                self.columns[key] = np.array([self._encode_field(key, state) for state in self.states])
            expected = self._encode_field(key, fields)
            indices = indices[np.abs(self.columns[key][indices] - expected) <= 1e-5 * abs(expected)]
        yield from (
            int(state_index)
            for state_index in indices
            if all(is_same_value(fields[k], self.states[state_index].get(k)) for k in keys)
        )

    def _encode_field(self, key: Field, fields: Mapping[Field, Any]) -> float:
        if key[0] == "parameter" and isinstance(parameter := self.parameters[key[1]], Choice):
            return parameter.encode(fields[key])
        return float(fields[key]) if math.isfinite(fields.get(key, math.nan)) else 0.0
