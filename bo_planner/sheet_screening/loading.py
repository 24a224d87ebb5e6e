"""Load a dataset's rows into an in-memory planner."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bo_planner.engine import RunState
from bo_planner.planner import Planner
from bo_planner.screen import FILTERS, compute_near_duplicate_mask
from bo_planner.sheet_screening.dataset import SheetDataset
from bo_planner.tables.cells import is_pending_marker
from bo_planner.tables.diagnostics import read_diagnostic
from bo_planner.tables.ranges import read_column_values


def build_planner(dataset: SheetDataset, goal: str | None, seed: int) -> Planner:
    """Return a planner whose run `i` is the row `dataset.row_numbers[i]`."""
    # In a sheet sorted by the target, row order is not time order and would be detected as drift.
    detects_drift = dataset.batch is not None or not _is_sorted_by_target(dataset)
    planner = Planner(
        dataset.space.sorted_parameters,
        {dataset.target.name: goal or "minimize"},
        constraints=dataset.space.constraints,
        seed=seed,
        screen=[name for name in FILTERS if detects_drift or name != "batches"],
        # Without a direction, no outlier is a potential optimum that is worth replicating.
        confirm=goal is not None,
    )
    _add_rows(planner, dataset)
    _link_pending_replicates(planner)
    return planner


def _is_sorted_by_target(dataset: SheetDataset) -> bool:
    values = [value for row in dataset.row_numbers if (value := dataset.values[row]) is not None]
    return all(a <= b for a, b in pairwise(values)) or all(a >= b for a, b in pairwise(values))


def _add_rows(planner: Planner, dataset: SheetDataset) -> None:
    batches = read_column_values(dataset.batch, as_labels=True) if dataset.batch else {}
    for row in dataset.row_numbers:
        params, value = dataset.space.balance_mixtures(dataset.layout.params_by_row[row]), dataset.values[row]
        cells = {column.name: read_diagnostic(column, row) for column in dataset.diagnostics}
        diagnostics = {name: cell for name, cell in cells.items() if cell is not None}
        run = planner.add(params, math.nan if value is None else value, diagnostics, batches.get(row))
        if value is None:
            text = dataset.target.get_text(row)
            state = RunState.PENDING if is_pending_marker(text) else RunState.FAILED
            note = f"the result is {text!r}." if state == RunState.FAILED else ""
            planner.put(replace(planner.record(run.id), kind=state, note=note, outcomes={}))


def _link_pending_replicates(planner: Planner) -> None:
    """Mark a pending row at a suspect run's inputs as its replicate, so that no second one is suggested."""
    pending = [record for record in planner.records if record.kind == RunState.PENDING]
    if not pending or not (assessment := planner.review().assessment).suspect_mask.any():
        return
    told_ids = np.flatnonzero(assessment.history.kind == RunState.TOLD)
    told_ids = told_ids[np.argsort(~assessment.suspect_mask[told_ids], kind="stable")]
    for record in pending:
        duplicate_mask = compute_near_duplicate_mask(assessment.X[[record.id]], assessment.X[told_ids])[0]
        if duplicate_mask.any():
            planner.put(replace(record, repeat_of=int(told_ids[duplicate_mask][0])))
