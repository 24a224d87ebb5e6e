"""Enforce a campaign file's `budget` on runs that are requested outside the optimization loop."""

from collections.abc import Sequence

from bo_planner.errors import InputValueError
from bo_planner.history import Run
from bo_planner.history.edits import Params
from bo_planner.planner import Planner


def ask_within_budget(
    planner: Planner, budget: int | None, count: int, fixed: Params, shared: Sequence[str]
) -> list[Run]:
    """Suggest up to `count` runs, as many as `budget` allows. Raises if it allows none."""
    allowed_count = count if budget is None else min(count, budget - len(_list_counted_ids(planner)))
    runs = []
    if allowed_count > 0:
        runs = (
            planner.ask_batch(allowed_count, shared, fixed) if count > 1 or shared else [planner.ask(fixed)]
        )
    # The model is fitted without the file lock, so another process may have used the remaining budget.
    allowed_ids = set(_list_counted_ids(planner)[:budget])
    for run in runs:
        if run.id not in allowed_ids:
            planner.cancel(run, "over the budget")
    if not (runs := [run for run in runs if run.id in allowed_ids]):
        template = "The budget of {budget} runs is spent. Increase budget, or cancel pending runs."
        raise InputValueError("budget_exhausted", template, budget=budget)
    return runs


def _list_counted_ids(planner: Planner) -> list[int]:
    return [record.id for record in planner.records if record.counts_against_budget]
