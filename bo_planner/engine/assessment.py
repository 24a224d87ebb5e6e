"""Screen a history, and derive its classification, models and incumbents on demand."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.blas import limit_blas_threads
from bo_planner.engine.classification import RunClassification, classify_runs
from bo_planner.engine.incumbents import Incumbents, find_incumbents
from bo_planner.engine.inputs import History, Problem, RunState
from bo_planner.engine.outcome_models import OutcomeModels
from bo_planner.engine.recommendation import Recommendation, recommend_runs
from bo_planner.engine.replication import ReplicationState, compute_replication_state
from bo_planner.engine.state import WarmState
from bo_planner.models import Observations, Surrogate
from bo_planner.screen import Cause, Channel, Readings, Screening, screen
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.drift import Groups


@limit_blas_threads()
def assess_history(problem: Problem, history: History, warm: WarmState) -> Assessment:
    X = problem.space.compute_features(history.points)
    told_mask = history.kind == RunState.TOLD

    def build_observations(y: Floats, noise: Floats | None = None) -> Observations:
        known_noise = noise if noise is not None and noise[told_mask].any() else None
        return Observations(X, y, problem.space.groups, problem.strategy.model, known_noise)

    outcomes = np.where(told_mask[:, None], history.outcomes, np.nan)
    readings = Readings(
        {
            Channel(n): build_observations(outcomes[:, i], history.noise[:, i])
            for i, n in enumerate(problem.outcomes)
        },
        {
            Channel(name, is_diagnostic=True): build_observations(values)
            for name, values in history.diagnostics.items()
        },
        problem.goal_count,
        told_mask,
        history.accepted,
        history.rejected,
        history.teaches,
        Groups(history.batches),
        [objective.invert_loss for objective in problem.objectives],
        history.original_rows,
        problem.limited_diagnostics,
        _compute_duplicate_mask(problem, history, X),
    )
    screening = screen(readings, problem.strategy.screen, warm.screen)
    return Assessment(
        problem, history, warm, X, screening, compute_replication_state(problem, history, X, screening)
    )


def _compute_duplicate_mask(problem: Problem, history: History, X: Floats) -> Mask:
    """Repeats with the point and outcomes of their original, where a repeat could have been perturbed.

    A deterministic objective reproduces its own faults, so these are not independent evidence.
    """
    screened_mask = (history.kind == RunState.TOLD) & ~history.accepted & ~history.rejected
    duplicate_mask = (history.repeat_of >= 0) & screened_mask & screened_mask[history.original_rows]
    if not duplicate_mask.any() or not problem.space.continuous_mask.any():
        return np.zeros(len(history), dtype=bool)
    rows, original_rows = np.flatnonzero(duplicate_mask), history.original_rows[duplicate_mask]
    # Halving keeps the difference from overflowing.
    outcomes, original_outcomes = history.outcomes[rows] / 2, history.outcomes[original_rows] / 2
    same_outcomes_mask = (np.abs(outcomes - original_outcomes) <= 1e-12 * np.abs(outcomes)).all(axis=1)
    duplicate_mask[rows] = same_outcomes_mask & (np.abs(X[rows] - X[original_rows]) < 1e-10).all(axis=1)
    return duplicate_mask


@dataclass(frozen=True, eq=False)
class Assessment:
    """A screened history. Each derived part is computed on first use."""

    problem: Problem
    history: History
    warm: WarmState
    X: Floats
    screening: Screening
    replication: ReplicationState

    @cached_property
    def outcome_models(self) -> OutcomeModels:
        classification = classify_runs(self.problem, self.history, self.screening, self.replication)
        return OutcomeModels(self.problem, self.history, self.X, self.screening, classification)

    @cached_property
    def incumbents(self) -> Incumbents:
        return find_incumbents(self.outcome_models)

    @cached_property
    def classification(self) -> RunClassification:
        improving_mask = self.unresolved_improving_mask
        if not improving_mask.any():
            return self.outcome_models.classification
        return classify_runs(self.problem, self.history, self.screening, self.replication, improving_mask)

    @cached_property
    def recommendation(self) -> Recommendation:
        return recommend_runs(self.outcome_models, self.incumbents)

    @cached_property
    def unresolved_improving_mask(self) -> Mask:
        """Flagged runs that no repeat has resolved, and that would improve on the incumbents."""
        return self.compute_improving_mask(self.replication.unresolved_mask)

    def compute_improving_mask(self, run_mask: Mask) -> Mask:
        """The runs in `run_mask` that would be the best, or on the front, if their values were genuine."""
        if not run_mask.any():  # the usual case, which needs no model
            return run_mask.copy()
        improving_mask = run_mask & self.outcome_models.feasible_mask
        if improving_mask.any():
            values = self.outcome_models.impute_goals(np.flatnonzero(improving_mask))
            improving_mask[improving_mask] = self.incumbents.compute_improving_mask(values)
        return improving_mask

    def assume_genuine(self, rows: tuple[int, ...]) -> Assessment:
        """The assessment with the screen's flags on `rows` cleared."""
        if not rows:
            return self
        causes = self.screening.cause.copy()
        causes[list(rows)] = Cause.NONE
        return replace(self, screening=replace(self.screening, cause=causes))

    @property
    def is_screened(self) -> bool:
        """Whether the value filter is off, or has enough runs to test their values."""
        return "values" not in self.problem.strategy.screen.filters or bool(
            self.kept_mask.sum() >= SCREEN_CONFIG.min_run_count
        )

    @property
    def kept_mask(self) -> Mask:
        return self.outcome_models.classification.kept_mask

    @property
    def failed_mask(self) -> Mask:
        return self.outcome_models.classification.failed_mask

    @property
    def excluded_mask(self) -> Mask:
        return self.outcome_models.classification.excluded_mask

    @property
    def suspect_mask(self) -> Mask:
        return self.classification.suspect_mask

    @property
    def models(self) -> list[Surrogate]:
        return self.outcome_models.surrogates

    @property
    def scaled_values(self) -> Floats:
        return self.outcome_models.values

    @property
    def feasible_mask(self) -> Mask:
        return self.outcome_models.feasible_mask

    @property
    def feasible_inlier_rows(self) -> Ints:
        return self.incumbents.eligible_rows

    @property
    def front(self) -> Ints:
        """The recommended run, or with several goals, the Pareto front."""
        return self.recommendation.rows
