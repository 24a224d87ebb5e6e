"""A surrogate for each outcome, and the values and limits on the surrogates' scales."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.blas import limit_blas_threads
from bo_planner.engine.classification import RunClassification
from bo_planner.engine.established_noise import NoiseEstimate, estimate_noise
from bo_planner.engine.inputs import History, Problem, RunState
from bo_planner.engine.limits import compute_violation_mask
from bo_planner.models import Surrogate
from bo_planner.models.refit import fit_without_screening, select_training_mask
from bo_planner.screen import Channel, Screening


@dataclass(frozen=True, eq=False)
class OutcomeModels:
    """`values` and `limits` are on each outcome's `ValueScale`; those of `history` and `problem` are not."""

    problem: Problem
    history: History
    X: Floats
    screening: Screening
    classification: RunClassification

    @cached_property
    def surrogates(self) -> list[Surrogate]:
        """One for each outcome. Empty if no run is kept."""
        if not self.classification.kept_mask.any():
            return []
        training_masks = self.classification.training_mask.T
        with limit_blas_threads():
            return [
                self._build_surrogate(Channel(name), training_mask)
                for name, training_mask in zip(self.problem.outcomes, training_masks, strict=True)
            ]

    def _build_surrogate(self, channel: Channel, training_mask: Mask) -> Surrogate:
        data, verdict = self.screening.scaled[channel], self.screening.channel_results.get(channel)
        if verdict is None or not training_mask.any():  # no kept run has measured this outcome
            zero_filled = replace(data, y=np.nan_to_num(data.y))
            return fit_without_screening(zero_filled, self.classification.kept_mask, None).model
        if (verdict.inlier_mask == training_mask).all():
            return verdict.model
        return verdict.model.restrict_to_rows(select_training_mask(data.y, training_mask))

    @cached_property
    def established_noises(self) -> list[NoiseEstimate]:
        """One for each goal."""
        mask = self.classification.kept_mask & ~self.classification.diverged_mask
        return [
            estimate_noise(model, mask, self.history.original_rows, self.problem.strategy.search)
            for model in self.surrogates[: self.problem.goal_count]
        ]

    @cached_property
    def values(self) -> Floats:
        """The outcomes, corrected for the offsets of drifted groups. NaN where unmeasured."""
        uncorrected = [self.screening.scaled[Channel(name)] for name in self.problem.outcomes]
        columns = [data.y for data in ([model.data for model in self.surrogates] or uncorrected)]
        return np.where(np.isnan(self.history.outcomes), np.nan, np.column_stack(columns))

    @cached_property
    def limits(self) -> Floats:
        """Low and high bounds on `values`, of shape (outcomes, 2)."""
        limits = self.problem.limits.copy()
        for name, bounds in zip(self.problem.outcomes, limits, strict=True):
            if (finite_mask := np.isfinite(bounds)).any():
                scale = self.screening.scaled[Channel(name)].scale
                bounds[finite_mask] = scale.scale_values(bounds[finite_mask])
        return limits

    @cached_property
    def suggestion_limits(self) -> Floats:
        """`limits`, tightened by any ongoing drift so that a new run is also feasible as measured."""
        limits, groups = self.limits.copy(), self.screening.readings.groups
        for name, bounds in zip(self.problem.outcomes, limits, strict=True):
            drifts = self.screening.drifts.get(Channel(name), [])
            offset = sum(drift.offset for drift in drifts if not groups.is_batch(drift.key))
            low, high = bounds[0] + max(-offset, 0.0), bounds[1] - max(offset, 0.0)
            if low <= high:
                bounds[:] = low, high
        return limits

    @cached_property
    def feasible_mask(self) -> Mask:
        """Runs that satisfy the input constraints and the outcome limits, and have measured a goal."""
        problem, outcomes = self.problem, self.history.outcomes
        feasible_mask = problem.space.compute_dispensed_feasible_mask(self.history.points)
        feasible_mask &= ~np.isnan(outcomes[:, : problem.goal_count]).all(axis=1)
        if not np.isfinite(problem.limits).any():
            return feasible_mask
        # A limit must hold both as measured and as corrected for drift.
        feasible_mask &= ~compute_violation_mask(outcomes, problem.limits).any(axis=1)
        feasible_mask &= ~compute_violation_mask(self.values, self.limits).any(axis=1)
        for model, column, (low, high) in zip(self.surrogates, outcomes.T, self.limits, strict=False):
            rows = np.flatnonzero(feasible_mask & np.isnan(column) & (self.history.kind == RunState.TOLD))
            if len(rows) and not np.isnan(column[model.rows]).any():
                mean, std = model.posterior.compute_posterior(self.X[rows])
                margin = problem.strategy.search.violation_z * std
                lower, upper = model.unwarp_values(mean - margin), model.unwarp_values(mean + margin)
                feasible_mask[rows] = (upper >= low) & (lower <= high)
        return feasible_mask

    def impute_goals(self, rows: Ints) -> Floats:
        """The goals' `values` at `rows`, with the posterior mean for each that is unmeasured."""
        values = self.values[rows, : self.problem.goal_count]
        for model, column in zip(self.surrogates, values.T, strict=False):
            if (missing_mask := np.isnan(column)).any():
                mean = model.posterior.compute_posterior(self.X[rows[missing_mask]]).mean
                column[missing_mask] = model.unwarp_values(mean)
        return values
