"""Keep a sheet on the scale of the stored values, when a percent format was applied or removed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from statistics import median

from bo_planner.history import Campaign
from bo_planner.sheets.fields import Field, extract_fields, select_fields
from bo_planner.sheets.matching import Histories, is_same_value
from bo_planner.sheets.reading import Row
from bo_planner.space import Choice, Int

_MAX_FRACTION = 1.5  # a measured yield may exceed 100%


def match_stored_scale(
    rows: Sequence[Row], histories: Histories, campaign: Campaign, force: bool
) -> list[Row]:
    """Convert percentages to fractions in each column that the campaign stores as fractions."""
    rows = list(rows)
    for field in _list_continuous_fields(rows, campaign):
        stored = _find_stored_values(field, rows, histories)
        percentages = [row for row in stored if row.columns[field].is_percentage(row.number)]
        scores = [
            [
                _score_value(field, _divide(row.fields[field], divisor), stored[row], campaign)
                for row in percentages
            ]
            for divisor in (1, 100)
        ]
        displayed_score, fraction_score = map(sum, scores)
        if fraction_score > displayed_score:
            fractions = {row: {field: _divide(row.fields[field], 100)} for row in percentages}
            rows = [replace(row, fields=row.fields | fractions.get(row, {})) for row in rows]
        elif not force:
            _check_rescaling(field, stored)
            if percentages and not displayed_score and field[0] != "parameter":
                _check_fractions(field, percentages, histories)
    return rows


def _list_continuous_fields(rows: Sequence[Row], campaign: Campaign) -> list[Field]:
    """Parameters come first, since rows without an id are matched by them."""
    parameters = campaign.space.parameters
    return [
        (kind, name)
        for kind in ("parameter", "outcome", "diagnostic", "noise")
        for name in select_fields(kind, rows[0].columns if rows else {})
        if kind != "parameter" or not isinstance(parameters[name], Choice | Int)
    ]


def _find_stored_values(field: Field, rows: Sequence[Row], histories: Histories) -> dict[Row, set[float]]:
    """For each row with a finite, nonzero `field`: its values in the runs with the row's id or settings."""
    by_key: dict[object, set[float]] = defaultdict(set)
    for run, changes in histories.items():
        for change in changes:
            if (value := extract_fields(change.record).get(field)) is not None:
                by_key[run].add(value)
                by_key[frozenset(change.record.params.items())].add(value)
    return {
        row: by_key[frozenset(select_fields("parameter", row.fields).items()) if row.run is None else row.run]
        for row in rows
        if 0 < abs(row.fields.get(field, 0)) < math.inf
    }


def _divide(value: float, divisor: int) -> float:
    return float(Decimal(repr(value)) / divisor)


def _is_stored(value: float, stored: set[float]) -> bool:
    return value in stored or any(is_same_value(value, other) for other in stored)


def _score_value(field: Field, value: float, stored: set[float], campaign: Campaign) -> int:
    """The evidence for `value`: it equals a stored value, or it is in its parameter's range."""
    is_in_range = field[0] == "parameter" and 0 <= campaign.space.parameters[field[1]].encode(value) <= 1
    return 2 * _is_stored(value, stored) + is_in_range


def _check_rescaling(field: Field, stored: dict[Row, set[float]]) -> None:
    """One cell that differs by a factor of 100 is a corrected typo. Most of a column is a changed format."""
    compared = [row for row in stored if stored[row]]
    changed = [row for row in compared if not _is_stored(row.fields[field], stored[row])]
    rescaled = [
        row
        for row in changed
        if any(
            math.isclose(row.fields[field], value * factor, rel_tol=1e-5)
            for value in stored[row]
            for factor in (0.01, 100)
        )
    ]
    if len(rescaled) > 1 and 2 * len(rescaled) > len(compared):
        raise rescaled[0].build_error(
            "rescaled_column",
            "{cell_count} cells, including this one, differ from the stored values by a factor of 100. "
            "Restore the column's number format, or add {flag:force} to store the new values.",
            field,
            cell_count=len(rescaled),
        )


def _check_fractions(field: Field, percentages: Sequence[Row], histories: Histories) -> None:
    values = [extract_fields(changes[-1].record).get(field, 0) for changes in histories.values()]
    magnitudes = [abs(value) for value in values if 0 < abs(value) < math.inf]
    large = [row for row in percentages if abs(row.fields[field]) > 1]
    if magnitudes and median(magnitudes) <= 1 and max(magnitudes) <= _MAX_FRACTION and large:
        value = large[0].fields[field]
        raise large[0].build_error(
            "ambiguous_percentage",
            "{value:g}% may be {value:g} or {fraction:g}, since the stored values look like fractions. "
            "Write the column as plain numbers on the stored scale.",
            field,
            value=value,
            fraction=value / 100,
        )
