"""The summary of each report section, with its supporting statistics."""

from dataclasses import dataclass

import numpy as np

from bo_planner.history import Status
from bo_planner.history.display import format_count, format_interval, format_number
from bo_planner.report.preview import SuggestionPreview
from bo_planner.report.tables import format_outcomes
from bo_planner.report.view import OutcomeView

MIN_VALIDATION_RUNS = 8  # leave-one-out statistics of fewer kept runs are uninformative
_GOOD_R_SQUARED, _FAIR_R_SQUARED = 0.8, 0.4  # fractions of the variance explained
_MIN_COVERAGE = 0.85
_MIN_RELATIVE_GAIN = 0.01  # fraction of the gap between the best value and the initial median
_MAX_LISTED_PARAMETERS = 3
NO_DIRECTION_MESSAGE = "That depends on whether high or low values are good, which was not given."


@dataclass(frozen=True)
class Answer:
    conclusion: str
    evidence: str = ""


@dataclass(frozen=True)
class FitMetrics:
    """Leave-one-out statistics of the kept runs."""

    r_squared: float  # in transformed units
    coverage: float  # the fraction of values inside their 95% intervals
    median_error: float  # absolute, in outcome units

    @classmethod
    def from_view(cls, view: OutcomeView) -> FitMetrics | None:
        kept_mask = view.get_status_mask(Status.KEPT) & ~np.isnan(view.values)
        values = view.values[kept_mask]
        if len(values) < MIN_VALIDATION_RUNS or not np.ptp(values):
            return None
        transformed, means = view.transform_values(values), view.held_out_prediction.mean[kept_mask]
        if not transformed.var():  # the transform maps all values to one number
            return None
        low, high = view.held_out_intervals[:, kept_mask]
        return cls(
            max(float(1 - np.mean((transformed - means) ** 2) / transformed.var()), 0.0),
            float(np.mean((low <= values) & (values <= high))),
            float(np.median(np.abs(values - view.invert_values(means)))),
        )


def summarize_best_run(view: OutcomeView) -> Answer:
    snapshot, origin = view.snapshot, view.origin
    if not origin.has_direction:
        return Answer(NO_DIRECTION_MESSAGE)
    if not (front := snapshot.pareto()):
        return Answer(snapshot.explain_missing_best())
    if len(snapshot.campaign.goals) > 1:
        evidence = "No other kept run beats any of them on every goal."
        return Answer(f"The front holds {format_count(len(front), origin.noun)}.", evidence)
    run = front[0]
    value_text = format_outcomes(view, run)[view.outcome]
    conclusion = f"{origin.format_run_name(run.id).capitalize()}, where {view.outcome} read {value_text}."
    if (metrics := FitMetrics.from_view(view)) is None:
        return Answer(conclusion, "There are too few different results to say how sure that is.")
    estimate, feasible_rows = run.estimates[view.outcome], snapshot.assessment.feasible_inlier_rows
    max_loss = view.objective.compute_loss_bounds(estimate.low, estimate.high)[1]
    # In a long history, the assessment has exact estimates only for candidate incumbents.
    other_points = snapshot.assessment.history.points[feasible_rows[feasible_rows != run.id]]
    other_estimates = view.predict_values(other_points)
    overlap_count = int((view.objective.compute_loss(other_estimates) <= max_loss).sum())
    other_noun = f"other {origin.noun}"
    is_reliable = metrics.r_squared >= _FAIR_R_SQUARED and metrics.coverage >= _MIN_COVERAGE
    caveat = "" if is_reliable else " The model fails its check below, so do not rely on the interval."
    return Answer(
        conclusion,
        f"The model puts its true value at {format_number(estimate.mean, estimate.std / 4)}, "
        "with a 95% interval of "
        f"{format_interval(estimate.low, estimate.high)}. That interval holds the estimate of "
        f"{format_count(overlap_count, other_noun) if overlap_count else f'no {other_noun}'}.{caveat}",
    )


def summarize_excluded_runs(view: OutcomeView) -> Answer:
    snapshot, noun = view.snapshot, view.origin.noun
    excluded_count = int(view.get_status_mask(Status.SUSPECT, Status.REJECTED).sum())
    failed_count = int(view.get_status_mask(Status.FAILED).sum())
    conclusion = (
        f"{excluded_count:,} of {format_count(snapshot.finished_run_count, f'finished {noun}')}"
        if excluded_count
        else "None"
    )
    evidence = []
    if not snapshot.campaign.strategy.screen.filters:
        evidence.append("The screen is off.")
    elif not snapshot.assessment.is_screened:
        evidence.append("With so few results, the screen can only catch gross errors.")
    if excluded_count and view.origin.format_accept_command:
        evidence.append("Nothing is deleted, and your word beats the screen's.")
    return Answer(
        conclusion + (f", and {failed_count:,} failed." if failed_count else "."), " ".join(evidence)
    )


def summarize_model_fit(view: OutcomeView) -> Answer:
    if (metrics := FitMetrics.from_view(view)) is None:
        noun = view.origin.noun
        evidence = f"The check needs {MIN_VALIDATION_RUNS} kept {noun}s whose results are not all the same."
        return Answer("It is too early to tell.", evidence)
    if metrics.r_squared < _FAIR_R_SQUARED:
        conclusion = "Not yet: it predicts little better than the average does."
    elif metrics.coverage < _MIN_COVERAGE:
        conclusion = "For trends only: its intervals are too narrow."
    else:
        conclusion = (
            "Yes, near the settings tried." if metrics.r_squared >= _GOOD_R_SQUARED else "For broad trends."
        )
    r_squared_text = "over 99%" if metrics.r_squared > 0.99 else f"{metrics.r_squared:.0%}"
    return Answer(
        conclusion,
        f"Predicting each kept {view.origin.noun} from the others explains {r_squared_text} of the variation "
        f"in {view.outcome}. The median miss is {format_number(metrics.median_error, digits=2)}, and "
        f"{metrics.coverage:.0%} of the readings lie inside their 95% intervals.",
    )


def summarize_importance(view: OutcomeView) -> Answer:
    if (metrics := FitMetrics.from_view(view)) is None:
        return Answer("It is too early to tell.")
    importances = view.importance
    if len(importances) == 1:
        return Answer(f"There is only one parameter, {next(iter(importances))}.")
    top_parameters = [
        f"{name} ({importance:.0%})" for name, importance in importances.items() if importance >= 0.05
    ][:_MAX_LISTED_PARAMETERS]
    negligible_count = sum(importance < 0.01 for importance in importances.values())
    evidence = (
        [f"{format_count(negligible_count, 'parameter')} had under 1% of the effect."]
        if negligible_count
        else []
    )
    if metrics.r_squared < _FAIR_R_SQUARED:
        evidence.append("The model is still poor, so take this as a guess.")
    return Answer(
        f"Most of all: {', '.join(top_parameters)}." if top_parameters else "No parameter stands out.",
        " ".join(evidence),
    )


def summarize_convergence(view: OutcomeView, preview: SuggestionPreview) -> Answer:
    snapshot, noun, assessment = view.snapshot, view.origin.noun, view.snapshot.assessment
    if not preview.proposals and view.parameter_count:
        return Answer("No: every allowed setting has been run or is pending.")
    if snapshot.unconfirmed():
        return Answer("Yes.", "A better result is unconfirmed, and a repeat will settle it.")
    if not len(assessment.front):
        return Answer("Yes.", f"No {noun} can be recommended yet.")
    if (metrics := FitMetrics.from_view(view)) is None or metrics.r_squared < _FAIR_R_SQUARED:
        return Answer("Probably.", "The model does not know enough yet to rule out better settings.")
    finished_rows = np.flatnonzero(~view.get_status_mask(Status.PENDING, Status.CANCELLED))
    recent_rows = finished_rows[-max(len(finished_rows) // 4, 1) :]
    recent_text = f"The last {format_count(len(recent_rows), noun)}"
    if len(snapshot.campaign.goals) > 1:
        new_front_count = int(np.isin(recent_rows, assessment.front).sum())
        conclusion = "Yes: the front is still growing." if new_front_count else "Probably not."
        return Answer(conclusion, f"{recent_text} put {new_front_count or 'none'} on the front.")
    initial_values = view.values[
        assessment.feasible_inlier_rows[: max(assessment.problem.initial_run_count, MIN_VALIDATION_RUNS)]
    ]
    min_gain = _MIN_RELATIVE_GAIN * abs(np.median(initial_values) - view.values[view.reference_row])
    recent_gain = abs(view.cumulative_best[recent_rows[0] - 1] - view.cumulative_best[-1])
    change_text = f"improved the best reading by {format_number(recent_gain, digits=2)}"
    if not recent_gain:  # with noise, the best estimate and the best value can belong to different runs
        change_text = "did not improve the best reading"
        change_text += (
            ", though one of them has the best estimate" if view.reference_row in recent_rows else ""
        )
    evidence = f"{recent_text} {'found the first usable result' if np.isnan(recent_gain) else change_text}."
    if preview.expected_improvement is not None:
        expected_gain_text = (
            format_number(preview.expected_improvement, digits=2)
            if preview.expected_improvement > 1e-6 * min_gain
            else "next to nothing"
        )
        evidence += f" The model expects the next new {noun} to gain {expected_gain_text}."
    if preview.expected_improvement is not None and preview.expected_improvement > min_gain:
        return Answer("Yes.", evidence)
    if not recent_gain <= min_gain:
        return Answer("Probably.", evidence)
    return Answer(f"Only if gains below {format_number(min_gain, digits=2)} matter to you.", evidence)
