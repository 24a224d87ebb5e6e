"""The valid state transitions of a run's record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bo_planner.engine import RunState
from bo_planner.errors import InputValueError, format_name_suggestion, validate_integer
from bo_planner.history.campaign import Campaign
from bo_planner.history.record import ManualOverride, Record
from bo_planner.history.results import ParsedResult
from bo_planner.history.run import Run

type Result = float | Mapping[str, Any]
type Params = Mapping[str, Any]


def get_record(records: Sequence[Record], run: Run | int) -> Record:
    run_id = run.id if isinstance(run, Run) else validate_integer("The run id", run)
    if not 0 <= run_id < len(records):
        template = "There is no run {run_id}. The campaign has {run_count} runs, numbered from 0."
        raise InputValueError("unknown_run", template, run_id=run_id, run_count=len(records))
    # The parameters can differ from the suggested ones only after `tell`.
    if (
        isinstance(run, Run)
        and records[run_id].kind == RunState.PENDING
        and run.params != records[run_id].params
    ):
        raise InputValueError(
            "foreign_run",
            "run.params={params!r} does not match params={expected!r} of pending run {run_id}. "
            "Pass a Run returned by this Planner.",
            run_id=run_id,
            params=run.params,
            expected=dict(records[run_id].params),
        )
    return records[run_id]


def require_pending(record: Record, remedy: str) -> Record:
    """Return `record`, or raise an error whose template ends with `remedy`."""
    if record.kind != RunState.PENDING:
        template = "Run {run_id} is not pending: it was already {state}. " + remedy
        raise InputValueError("run_not_pending", template, run_id=record.id, state=record.kind.name.lower())
    return record


def apply_result(
    campaign: Campaign, record: Record, result: ParsedResult, params: Params | None = None
) -> Record:
    """Return `record` in the told state. Outcomes and details that `result` omits keep their values."""
    if error := result.spelling_error or result.outcome_error:
        raise error
    merged = {**record.outcomes, **result.outcomes}
    if not merged:
        hint = next(
            (
                f"There is no outcome {name!r}. {format_name_suggestion(name, campaign.outcomes)}"
                for name in result.extras
            ),
            f"Give a named value for at least one of {list(campaign.outcomes)}.",
        )
        template = "The result has no value for any outcome. {hint}"
        raise InputValueError("missing_outcomes", template, hint=hint, outcomes=list(campaign.outcomes))
    is_override_current = record.outcomes.items() <= merged.items()  # no measured value has changed
    return replace(
        apply_details(campaign, record, result, params, record.note if record.kind == RunState.TOLD else ""),
        kind=RunState.TOLD,
        outcomes={name: merged[name] for name in campaign.outcomes if name in merged},
        ruling=record.ruling if is_override_current else None,
    )


def apply_details(
    campaign: Campaign, record: Record, result: ParsedResult, params: Params | None, note: str
) -> Record:
    """Apply everything in `result` except its outcomes. Its text entries are appended to `note`."""
    diagnostics = record.diagnostics if result.diagnostics is None else result.diagnostics
    return replace(
        record,
        diagnostics={**diagnostics, **result.extras},
        noise=record.noise if result.noise is None else result.noise,
        batch=record.batch if result.batch is None else result.batch,
        params=record.params
        if params is None
        else {**record.params, **campaign.space.validate_params(params, True)},
        note="; ".join(filter(None, [note, *(text for text in result.notes if text not in note)])),
    )


def apply_override(campaign: Campaign, record: Record, ruling: ManualOverride | None) -> Record:
    record = replace(record, ruling=ruling)
    if record.kind != RunState.TOLD or (ruling and ruling.accepted and campaign.describe_failure(record)):
        is_pending = record.kind == RunState.PENDING
        remedy = "{method:tell}, {method:fail} or {method:cancel}" if is_pending else "{method:correct}"
        template = "Run {run_id} has no usable result to accept or reject. Use " + remedy + "."
        raise InputValueError("no_usable_result", template, run_id=record.id)
    return record


def create_batch_label(records: Sequence[Record]) -> str:
    used_labels = {record.batch for record in records} | {None}
    return next(
        label
        for n in range(len(used_labels), 2 * len(used_labels) + 1)
        if (label := f"batch {n}") not in used_labels
    )
