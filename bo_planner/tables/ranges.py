"""Inference of a parameter from a column's cells."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from bo_planner.errors import InputValueError
from bo_planner.messages import Message
from bo_planner.space import Candidates, Choice, Float, Int, Parameter
from bo_planner.space.parameters import MAX_CHOICES
from bo_planner.tables.cells import compute_label_key, fold_text, is_formula_error
from bo_planner.tables.column import Column

_MAX_INTEGER = 1e12  # above this, integer values do not imply an `Int` parameter
_MAX_COMPARED_LABELS = 50
_OUTLIER_GAP_RATIO = 5  # the gap to the nearest value, relative to the range of the other rows
_MIN_OUTLIER_TEST_ROWS = 8


def read_column_values(column: Column, as_labels: bool = False) -> dict[int, Any]:
    """Return numbers or canonical labels by row number, with None for a missing value."""
    if column.is_numeric and not as_labels:
        return {row: column.parse_number(row) for row in column.cells}
    texts = {row: column.get_text(row) for row in column.cells}
    label_by_key: dict[str, str] = {}
    for text, _ in Counter(texts.values()).most_common():
        label_by_key.setdefault(compute_label_key(text), text)
    return {
        row: label_by_key[compute_label_key(text)] if text and not is_formula_error(text) else None
        for row, text in texts.items()
    }


def find_misspelled_labels(column: Column, values: Mapping[int, Any]) -> list[Message]:
    """Return a warning per singleton label that resembles a frequent label with the same digits."""
    counts = Counter(label for label in values.values() if isinstance(label, str))
    frequent_labels = {
        fold_text(label): label for label, count in counts.most_common(_MAX_COMPARED_LABELS) if count > 2
    }
    singletons = [(row, label) for row, label in values.items() if counts[label] == 1][:_MAX_COMPARED_LABELS]
    template = "{label!r} in row {row} of {column!r} counts as a choice of its own. Is it {suggestion!r}?"
    return [
        Message(
            "possible_misspelling",
            template,
            {"label": label, "row": row, "column": column.name, "suggestion": frequent_labels[match]},
        )
        for row, label in singletons
        for match in get_close_matches(fold_text(label), frequent_labels, n=1, cutoff=0.8)
        if re.findall(r"\d+", match) == re.findall(r"\d+", label)
    ]


def infer_parameter(column: Column, values: Sequence[Any]) -> Parameter:
    """Infer a `Choice` of the labels, or the range of the numbers: an `Int` if all are integers."""
    distinct = set(values) - {None}
    if not distinct:
        raise InputValueError(
            "empty_column",
            "{source}, column {column!r} has no values. Fill it in, or leave it out.",
            source=column.source,
            column=column.name,
        )
    if len(distinct) == 1 or not column.is_numeric:
        if len(distinct) > MAX_CHOICES:
            raise InputValueError(
                "too_many_labels",
                "{source}, column {column!r} has {label_count:,} different labels, and a choice may "
                "have {limit:,}. Leave it out.",
                source=column.source,
                column=column.name,
                label_count=len(distinct),
                limit=MAX_CHOICES,
            )
        return Choice(sorted(distinct, key=lambda label: (fold_text(str(label)), label)))
    inferred = Candidates([{column.name: value} for value in distinct]).parameters[column.name]
    assert isinstance(inferred, Float)
    if all(value.is_integer() and abs(value) < _MAX_INTEGER for value in distinct):
        return Int(int(inferred.low), int(inferred.high), log=inferred.log)
    return inferred


def find_isolated_extreme_row(values: Mapping[int, float]) -> int | None:
    """Find the row whose value is an outlier on both linear and log scales, such as 600 for 60.0."""
    rows = sorted(values, key=values.__getitem__)
    for extreme_row, nearest_row, farthest_row in (
        (rows[0], rows[1], rows[-1]),
        (rows[-1], rows[-2], rows[0]),
    ):
        value, nearest, farthest = values[extreme_row], values[nearest_row], values[farthest_row]
        if len(rows) < _MIN_OUTLIER_TEST_ROWS or not 0 < _OUTLIER_GAP_RATIO * abs(nearest - farthest) < abs(
            value - nearest
        ):
            continue
        min_magnitude = min(abs(nearest), abs(farthest))
        is_geometric = (
            value * nearest > 0 and min_magnitude > 0 and abs(value / nearest) <= abs(nearest / farthest)
        )
        if value != 0 and not (is_geometric and abs(value) > abs(nearest)):  # zero is a control run
            return extreme_row
    return None
