"""Detection of columns that are measured results. As inputs, they cannot be set and would mask outliers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bo_planner.arrays import Floats
from bo_planner.messages import Message
from bo_planner.tables.cells import fold_text
from bo_planner.tables.column import Column
from bo_planner.tables.kinds import split_name_words
from bo_planner.tables.sheet import Sheet

type ValuesByRow = Mapping[int, Any]  # by row, with None for no value
_RESULT_NAME = re.compile(
    r"\b(yields?|yld|conversion|selectivity|purity|impurity|impurities|ee|ton|tof|e factor|sty|titer|titre"
    r"|recovery|efficiency|productivity|crystallinity|conductivity|hardness|toughness|onset|s?bet|pdi"
    r"|(tensile|compressive) strength|absorbance|viability|result|response|outcome|output|objective|score"
    r"|observed|predicted|estimate|loss|accuracy|acc|auc|rmse|mse|mae|error|err|residual|std|stdev|sd|sem"
    r"|uncertainty|cost|profit|latency|throughput|runtime|wall ?time|elapsed|ausbeute|umsatz|rendement)\b"
    r"|収率|収量|転化率|選択率|純度|結果|測定値|誤差"
)
# "loss weight" and "output channels" are settings.
_SETTING_NAME = re.compile(
    r"\b(weight|coef|coefficient|tol|tolerance|threshold|limit|target|set ?point|size|dim|channels|layers?"
    r"|init|function|type|scale|steps|temp|temperature|power|voltage)\b"
)
RESULT_REASON = Message("result_column", "looks like another result")
_MAX_SAMPLE_ROWS = 500
_MIN_ROWS = 8  # fewer rows give an unreliable correlation
_MIN_RANK_CORRELATION = 0.9  # Spearman, with the target
_MIN_LEAVE_ONE_OUT_R2 = 0.8


def has_result_name(column: Column, targets: Sequence[Column]) -> bool:
    """Whether the name is typical of a result, or shares a target's stem, as "y2" does with "y1"."""
    name = split_name_words(column.name)
    if "measured" in fold_text(column.name):
        return True
    if _RESULT_NAME.search(name) and not _SETTING_NAME.search(_RESULT_NAME.sub("", name)):
        return True
    stems = {_strip_name_suffix(split_name_words(target.name)) for target in targets}
    return _strip_name_suffix(name) in stems - {
        "",
        "x",
        "v",
        "c",
        "col",
        "column",
        "var",
    }  # those number every column


def _strip_name_suffix(name: str) -> str:
    return re.sub(r" ?\d+$| (mean|avg|raw)$", "", name)


def detect_result_columns(
    sheet: Sheet, target: Column, values: Mapping[Column, ValuesByRow], known_inputs: set[str]
) -> tuple[dict[Column, Message], list[Message]]:
    """Return exclusion reasons for inputs with two result indicators, and warnings for those with one."""
    results, get_index = {row: target.parse_number(row) for row in sheet.rows}, sheet.columns.index
    exclusions = {
        column: _build_result_reason(["it is blank where the target is"])
        for column in _find_columns_blank_with_target(values, results)
        if column.name not in known_inputs
    }
    while True:
        inputs = {column: cells for column, cells in values.items() if column not in exclusions}
        trailing_columns = [column for column in inputs if get_index(column) > get_index(target)]
        evidence_by_column = {}
        for column in inputs:
            if column.is_numeric and column.name not in known_inputs:
                evidence, correlation = _collect_result_evidence(column, inputs, results)
                is_trailing = column in trailing_columns and 2 * len(trailing_columns) < len(inputs)
                evidence_by_column[column] = (
                    [*evidence, *["it stands after the target"] * is_trailing],
                    correlation,
                )
        # One at a time, since a result also predicts the input that drives it.
        top_column = max(
            evidence_by_column,
            key=lambda column: (len(evidence_by_column[column][0]), evidence_by_column[column][1]),
            default=None,
        )
        if top_column is None or len(evidence_by_column[top_column][0]) < 2:
            break
        exclusions[top_column] = _build_result_reason(evidence_by_column[top_column][0])
    template = (
        "{column!r} is taken as an input, but {evidence}. "
        "If it is a measured result, name the inputs with {argument:inputs}."
    )
    return exclusions, [
        Message("possible_result_column", template, {"column": column.name, "evidence": evidence[0]})
        for column, (evidence, _) in evidence_by_column.items()
        if evidence
    ]


def _build_result_reason(evidence: Sequence[str]) -> Message:
    template = RESULT_REASON.template + ": {evidence}"
    return Message(RESULT_REASON.code, template, {"evidence": ", and ".join(evidence)})


def _find_columns_blank_with_target(
    values: Mapping[Column, ValuesByRow], target: ValuesByRow
) -> list[Column]:
    """Find the numeric columns that are blank in exactly the rows that have inputs but no target value."""
    numeric = {column: cells for column, cells in values.items() if column.is_numeric}
    rows = [row for row in target if any(cells[row] is not None for cells in numeric.values())]
    pending_rows = [row for row in rows if target[row] is None]
    return [
        column
        for column, cells in numeric.items()
        if len(pending_rows) > 1 and pending_rows == [row for row in rows if cells[row] is None]
    ]


def _collect_result_evidence(
    column: Column, inputs: Mapping[Column, ValuesByRow], target: ValuesByRow
) -> tuple[list[str], float]:
    """Return the indicators that `column` is a result, and its absolute rank correlation with `target`."""
    sample = list(target)[:: -(-len(target) // _MAX_SAMPLE_ROWS)]
    rows = [row for row in sample if all(values[row] is not None for values in (target, *inputs.values()))]
    other_inputs = {
        other: [values[row] for row in rows] for other, values in inputs.items() if other is not column
    }
    column_values, target_values = (
        np.array([values[row] for row in rows], float) for values in (inputs[column], target)
    )
    level_count = len(set(column_values))
    if (
        len(rows) < _MIN_ROWS
        or not other_inputs
        or 2 * level_count <= len(rows)
        or np.ptp(target_values) == 0
    ):
        return [], 0.0
    correlation = abs(float(np.corrcoef(_compute_ranks(column_values), _compute_ranks(target_values))[0, 1]))
    evidence = {
        "it rises and falls with the target": correlation >= _MIN_RANK_CORRELATION,
        "the other inputs predict it": _compute_leave_one_out_r2(column_values, other_inputs)
        >= _MIN_LEAVE_ONE_OUT_R2,
        "it varies where the other inputs repeat": len(other_inputs) > 1
        and all(3 * len(set(values)) <= level_count for values in other_inputs.values()),
    }
    return [description for description, is_present in evidence.items() if is_present], correlation


def _compute_leave_one_out_r2(column_values: Floats, other_inputs: Mapping[Column, list[Any]]) -> float:
    """Return the leave-one-out R² of an additive quadratic regression on `other_inputs`."""
    terms = [np.ones(len(column_values))]
    for column, values in other_inputs.items():
        if column.is_numeric:
            scaled = (np.array(values) - min(values)) / (np.ptp(values) or 1.0)
            terms += [scaled, scaled**2]
        else:
            terms += [np.array(values) == label for label in sorted(set(values))[1:]]
    if len(terms) + 3 > len(column_values):
        return 0.0
    basis, singular_values, _ = np.linalg.svd(np.column_stack(terms), full_matrices=False)
    basis, column_values = (
        basis[:, singular_values > 1e-9 * singular_values[0]],
        (column_values - column_values.min()) / np.ptp(column_values),
    )
    residuals = (column_values - basis @ (basis.T @ column_values)) / np.maximum(
        1 - (basis**2).sum(axis=1), 1e-9
    )
    return 1 - float(np.mean(residuals**2) / column_values.var())


def _compute_ranks(values: Floats) -> Floats:
    """Return ranks, averaging ties. Importing `scipy.stats.rankdata` would take half a second."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
