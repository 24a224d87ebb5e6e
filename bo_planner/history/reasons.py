"""The text of `Run.reason`: the observed and expected values, the filter, and the next step."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bo_planner.acquisition.objectives import Minimize, Objective
from bo_planner.engine import Assessment, RunState
from bo_planner.history.campaign import Campaign
from bo_planner.history.intervals import compute_normal_interval
from bo_planner.history.record import Record
from bo_planner.screen import Cause, Channel, Screening
from bo_planner.screen.drift import Drift

_MAX_LISTED_RUNS = 3


def explain_status(
    record: Record, campaign: Campaign, assessment: Assessment, format_run_name: Callable[[int], str]
) -> str:
    if record.kind != RunState.TOLD:
        return explain_missing_result(record)
    row, ruling = record.id, record.ruling
    if failure := campaign.describe_failure(record):
        return failure
    if ruling is not None:
        return f"{'Accepted' if ruling.accepted else 'Rejected'} by the user{_format_note(ruling.note)}"
    parts = [
        _describe_flag(record, campaign, assessment),
        _describe_drift(record, campaign, assessment, format_run_name),
    ]
    if assessment.screening.cause[row] in (Cause.VALUE, Cause.GROSS):
        parts.append(_describe_repeats(row, campaign, assessment))
    if unchecked := [limit.name for limit in campaign.valid if limit.name not in record.diagnostics]:
        parts.append(f"It reported no number for {_join_with_and(unchecked)}, so that limit was not checked.")
    if unmeasured := [name for name in campaign.outcomes if name not in record.outcomes]:
        parts.append(f"It has no {_join_with_and(unmeasured)}.")
    if assessment.suspect_mask[row] and not any(
        group.members[row] for group in assessment.replication.groups
    ):
        parts.append("A repeat will settle it.")
    elif assessment.kept_mask[row] and not assessment.feasible_mask[row]:
        fault = _describe_infeasibility(record, campaign, assessment)
        parts.append(f"It informs the model, but {fault}, so it is never recommended.")
    return " ".join(filter(None, [*parts, record.note and f"Note: {record.note}"]))


def _describe_infeasibility(record: Record, campaign: Campaign, assessment: Assessment) -> str:
    for limit in campaign.limits:
        if limit.name in record.outcomes and not limit.contains_value(record.outcomes[limit.name]):
            return f"it breaks {limit}"
    if violation := campaign.space.describe_violation(assessment.history.points[record.id]):
        return violation
    if record.outcomes.keys().isdisjoint(campaign.goals):
        return "it has no measured goal"
    return "it is estimated to break a limit"


def explain_missing_result(record: Record) -> str:
    if record.kind == RunState.PENDING:
        return "" if record.repeat_of is None else f"Repeats run {record.repeat_of}, to check its result."
    return {RunState.FAILED: "Failed", RunState.CANCELLED: "Cancelled", RunState.STOPPED: "Stopped early"}[
        record.kind
    ] + _format_note(record.note)


def describe_better_runs(best_row: int, campaign: Campaign, assessment: Assessment) -> str:
    """The runs whose measured value beats the recommended run's, grouped by why they are passed over."""
    history, goal = assessment.history, campaign.first_goal
    values, is_told = history.outcomes[:, 0], (history.kind == RunState.TOLD) & ~assessment.failed_mask
    better_mask = is_told & (values < values[best_row])
    unconfirmed_mask = assessment.compute_improving_mask(assessment.suspect_mask)
    corrected_mask = assessment.scaled_values[:, 0] >= assessment.scaled_values[best_row, 0]
    better_mask &= ~unconfirmed_mask
    masks = {
        "Better but still unconfirmed": unconfirmed_mask,
        "Better but set aside": better_mask & ~assessment.kept_mask,
        "Better but infeasible": better_mask & assessment.kept_mask & ~assessment.feasible_mask,
        "Better only through drift": better_mask
        & assessment.feasible_mask
        & assessment.kept_mask
        & corrected_mask,
        "Better only within the noise": better_mask
        & assessment.feasible_mask
        & assessment.kept_mask
        & ~corrected_mask,
    }
    sentences = []
    for label, mask in masks.items():
        rows = sorted(np.flatnonzero(mask).tolist(), key=values.__getitem__)
        named = [
            f"run {row} ({goal} {campaign.objectives[goal].invert_loss(values[row]):.6g})"
            for row in rows[:_MAX_LISTED_RUNS]
        ]
        if named:
            sentences.append(f"{label}: {', '.join(named)}{', ...' if len(rows) > _MAX_LISTED_RUNS else '.'}")
    return " ".join(sentences)


def _format_note(note: str) -> str:
    return f": {note}" if note else "."


def _describe_flag(record: Record, campaign: Campaign, assessment: Assessment) -> str:
    screening = assessment.screening
    cause, channel = screening.cause[record.id], screening.flagging_channels.get(record.id)
    if cause == Cause.TAUGHT:
        return _describe_similar_faults(record, campaign, screening)
    if channel is None:
        if assessment.replication.conflict_mask[record.id]:
            return f"Its {campaign.first_goal} contradicts the only other run, which has the same settings."
        return ""
    value = (record.diagnostics if channel.is_diagnostic else record.outcomes)[channel.name]
    observed = f"Its {channel.name} is {value:.6g}"
    expected = _describe_prediction(record.id, channel, campaign, screening)
    if cause == Cause.SENTINEL:
        return f"{observed}, as in other runs and far from all other values: an error code (k-NN on values)."
    if cause == Cause.GROSS:
        return f"{observed}, far beyond all the other runs{expected and '; ' + expected} (k-NN on values)."
    contrast = f"{observed}, but {expected or 'other runs differ'}"
    if cause == Cause.DIAGNOSTIC:
        return f"{contrast}. That diagnostic is abnormal, so the result is not trusted (k-NN on diagnostics)."
    return f"{contrast} (GP anomaly score)."


def _describe_repeats(row: int, campaign: Campaign, assessment: Assessment) -> str:
    history, channel = assessment.history, assessment.screening.flagging_channels[row]
    assert channel is not None
    losses = history.outcomes[:, list(campaign.outcomes).index(channel.name)]
    values = _get_objective(channel, campaign).invert_loss(losses)
    repeats = np.flatnonzero((history.repeat_of == row) & (history.kind == RunState.TOLD))
    return " ".join(f"Run {repeat} repeated it and gave {values[repeat]:.6g}." for repeat in repeats)


def _describe_similar_faults(record: Record, campaign: Campaign, screening: Screening) -> str:
    assert screening.fault_model is not None
    channels, (examples, signs_by_column) = (
        list(screening.compute_z_scores()),
        screening.fault_model.find_similar_faults(record.id),
    )
    described = [
        f"{channels[column].name} is {_describe_direction(sign, channels[column], campaign)}"
        for column, sign in signs_by_column.items()
    ]
    return (
        f"For its settings, its {' while its '.join(described)}, "
        f"as in runs {_join_with_and(examples)}, which the user rejected (labelled k-NN)."
    )


def _join_with_and(items: Sequence[object]) -> str:
    return " and ".join(filter(None, [", ".join(map(str, items[:-1])), str(items[-1])]))


def _describe_prediction(row: int, channel: Channel, campaign: Campaign, screening: Screening) -> str:
    if channel in screening.constant_diagnostics:
        return f"nearly all other runs have {screening.constant_diagnostics[channel].mode:.6g}"
    result = screening.channel_results.get(channel)
    if result is None or result.outlier_scores is None:
        return ""
    offsets = {drift.key: drift.offset for drift in screening.drifts.get(channel, [])}
    mean, std = result.held_out.mean[[row]], result.held_out.std[[row]]
    transformed = np.append(mean, compute_normal_interval(mean, std))
    values = (
        result.model.unwarp_values(transformed) + screening.readings.groups.compute_run_offsets(offsets)[row]
    )
    expected, *bounds = (
        _get_objective(channel, campaign).invert_loss(result.model.data.scale.unscale_values(values)).tolist()
    )
    # Enough digits to tell the ends of the range apart.
    relative_size = min(abs(expected) / (abs(bounds[1] - bounds[0]) or 1.0), 1e9)
    digits = 3 + int(math.log10(max(relative_size, 1.0)))
    low, high = (f"{end:.{digits}g}" for end in sorted(bounds))
    return f"the other runs predict {expected:.{digits}g} here, within {low} to {high}"


def _get_objective(channel: Channel, campaign: Campaign) -> Objective:
    return Minimize() if channel.is_diagnostic else campaign.objectives[channel.name]


def _describe_direction(loss_change: float, channel: Channel, campaign: Campaign) -> str:
    return "high" if _get_objective(channel, campaign).invert_loss(loss_change) > 0 else "low"


def _describe_drift(
    record: Record, campaign: Campaign, assessment: Assessment, format_run_name: Callable[[int], str]
) -> str:
    groups = [group for group in assessment.replication.groups if group.members[record.id]]
    if not groups:
        return ""
    # Of several overlapping groups, describe the one that still needs repeats.
    group, screening = min(reversed(groups), key=lambda group: group.is_measured), assessment.screening
    shifts = [
        _describe_offset(channel, drift, campaign, screening)
        for channel, drifts in screening.drifts.items()
        for drift in drifts
        if drift.key == group.key
    ]
    if group.is_batch:
        found = f"Batch {record.batch!r} is shifted against the other runs"
        repeated = "two of its runs are repeated in another batch"
    else:
        found = f"The runs from {format_run_name(int(group.key))} on have drifted from the earlier ones"
        repeated = "two earlier runs are repeated"
    next_step = "Repeats have measured the shift, and the model corrects for it."
    if not group.is_measured:
        next_step = (
            f"{'It is' if group.is_batch else 'They are'} set aside until {repeated}, to measure the shift."
        )
    return f"{found}: {_join_with_and(shifts)} (density ratio). {next_step}"


def _describe_offset(channel: Channel, drift: Drift, campaign: Campaign, screening: Screening) -> str:
    direction = _describe_direction(drift.offset, channel, campaign)
    scale = screening.scaled[channel].scale
    if scale.is_logarithmic:
        size = f"a factor of {math.exp(min(abs(drift.offset), 700)):.3g}"
    else:
        size = f"{abs(drift.offset) * scale.unit:.3g} ± {drift.error * scale.unit:.2g}"
    return f"{channel.name} reads {direction} by {size}"
