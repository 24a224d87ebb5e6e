"""The report's tables, formatted as text."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bo_planner.engine import RunState
from bo_planner.history import Run, Status, summary
from bo_planner.history.display import format_interval, format_list, format_number
from bo_planner.report.plots.text import truncate_text
from bo_planner.report.preview import SuggestionPreview
from bo_planner.report.view import OutcomeView

MAX_EXPANDED_ROWS = 15  # further rows are collapsed
_MAX_LISTED_PARAMETERS = 6  # a run with more is listed without its parameters
_MAX_FAILURE_LENGTH = 300  # characters; a program's error output can be arbitrarily long
_MAX_FRONT_ROWS = 20
_MAX_UNCONFIRMED_RUNS = 3


@dataclass(frozen=True)
class ExcludedRun:
    """A table row for a run that is excluded from the model."""

    label: int
    status: Status
    outcomes: dict[str, str]
    params: dict[str, str]
    reason: str
    command: str


def format_params(view: OutcomeView, params: Mapping[str, Any]) -> dict[str, str]:
    """Format continuous parameters to 1e-4 of their range, and all others exactly."""
    space, formatted = view.snapshot.campaign.space, {}
    resolutions = summary.compute_parameter_resolutions(view.snapshot, params)
    for name, is_continuous in zip(space.parameters, space.continuous_mask, strict=True):
        if name in resolutions and is_continuous:
            value = params[name] if abs(params[name]) >= resolutions[name] / 2 else 0.0
            formatted[name] = format_number(value, resolutions[name], digits=1)
        elif name in params:
            formatted[name] = str(params[name]).removesuffix(".0" if isinstance(params[name], float) else "")
    # A study models a dependent parameter as a fraction of its range, under another name.
    return formatted | {name: str(value) for name, value in params.items() if name not in space.parameters}


def format_outcomes(view: OutcomeView, run: Run) -> dict[str, str]:
    """Format the outcomes of `run` with enough digits to distinguish the kept runs."""
    resolutions = summary.compute_outcome_resolutions(view.snapshot, run)
    return {
        name: format_number(value, resolutions.get(name, math.inf), digits=6)
        for name, value in run.outcomes.items()
    }


def format_unconfirmed_runs(view: OutcomeView) -> str:
    """List the suspect runs that would improve the front, with their outcomes."""
    descriptions = []
    for run in view.snapshot.unconfirmed():
        outcomes = format_outcomes(view, run)
        texts = [f"{name} {text}" if len(outcomes) > 1 else text for name, text in outcomes.items()]
        descriptions.append(f"{view.origin.format_run_name(run.id)} ({', '.join(texts)})")
    return format_list(descriptions, _MAX_UNCONFIRMED_RUNS)


def build_front_rows(view: OutcomeView) -> list[tuple[int, dict[str, str], dict[str, str]]]:
    """Return the label, estimates and parameters of evenly spaced runs on the front."""
    runs = view.snapshot.pareto()
    indices = np.unique(np.linspace(0, len(runs) - 1, min(len(runs), _MAX_FRONT_ROWS)).round().astype(int))
    return [
        (
            view.origin.get_label(run.id),
            {
                name: f"{format_number(estimate.mean, estimate.std)} "
                f"± {format_number(estimate.std, digits=2)}"
                for name, estimate in run.estimates.items()
            },
            format_params(view, run.params),
        )
        for run in map(runs.__getitem__, indices)
    ]


def list_excluded_runs(view: OutcomeView) -> list[ExcludedRun]:
    """List the excluded runs, starting with the suspects that would improve the front."""
    rows = [run.id for run in view.snapshot.unconfirmed() if view.origin.has_direction]
    for status in (Status.SUSPECT, Status.REJECTED, Status.FAILED):
        rows += np.flatnonzero(view.get_status_mask(status)).tolist()
    return [
        _describe_excluded_run(view, view.snapshot.get_run(row), index < MAX_EXPANDED_ROWS)
        for index, row in enumerate(dict.fromkeys(rows))
    ]


def _describe_excluded_run(view: OutcomeView, run: Run, is_expanded: bool) -> ExcludedRun:
    reason = view.snapshot.format_reason(run.id, view.origin.format_run_name)
    return ExcludedRun(
        view.origin.get_label(run.id),
        run.status,
        format_outcomes(view, run),
        format_params(view, run.params) if is_expanded and len(run.params) <= _MAX_LISTED_PARAMETERS else {},
        truncate_text(reason, _MAX_FAILURE_LENGTH) if run.status == Status.FAILED else reason,
        _format_override_command(view, run),
    )


def _format_override_command(view: OutcomeView, run: Run) -> str:
    has_value = (
        view.snapshot.records[run.id].kind == RunState.TOLD and np.isfinite([*run.outcomes.values()]).all()
    )
    command = view.origin.format_accept_command if has_value else view.origin.format_correct_command
    return command(view.origin.get_label(run.id)) if command else ""


def group_kept_reasons(view: OutcomeView) -> dict[str, str]:
    """Map each reason given for a kept run, such as a drift correction, to the runs that have it."""
    labels_by_reason = defaultdict[str, list[int]](list)
    for run in map(view.snapshot.get_run, np.flatnonzero(view.get_status_mask(Status.KEPT)).tolist()):
        if run.reason:
            labels_by_reason[view.snapshot.format_reason(run.id, view.origin.format_run_name)].append(
                view.origin.get_label(run.id)
            )
    noun = view.origin.noun
    return {
        reason: f"{noun}{'s' * (len(labels) > 1)} {format_list(labels)}"
        for reason, labels in labels_by_reason.items()
    }


def build_proposal_rows(
    view: OutcomeView, preview: SuggestionPreview, has_model: bool
) -> list[tuple[str, list[str]]]:
    """Return rows for the purpose, parameters and predictions, with a column per proposal."""
    campaign, proposals = view.snapshot.campaign, preview.proposals
    proposal_params = [format_params(view, campaign.space.decode(proposal.point)) for proposal in proposals]
    purposes = [
        "new" if proposal.repeat_of is None else f"repeats {view.origin.format_run_name(proposal.repeat_of)}"
        for proposal in proposals
    ]
    rows = [
        ("", purposes),
        *((name, [params.get(name, "") for params in proposal_params]) for name in campaign.space.parameters),
    ]
    for outcome in campaign.outcomes if has_model else ():
        points = np.array([proposal.point for proposal in proposals])
        intervals = OutcomeView.from_source(view, outcome).predict_intervals(points)
        rows.append((f"predicted {outcome} (95%)", [format_interval(*bounds) for bounds in intervals.T]))
    return rows
