"""One outcome of a snapshot as arrays in outcome units, shared by the plots and the page."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bo_planner.acquisition.objectives import Objective
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.blas import limit_blas_threads
from bo_planner.errors import check_option
from bo_planner.gp import Prediction
from bo_planner.history import CampaignSnapshot, Status
from bo_planner.history.intervals import INTERVAL_LEVELS
from bo_planner.models import Surrogate
from bo_planner.report.origin import Origin
from bo_planner.space import Domain

Source = Any  # a Planner or an Optuna study, which this layer may not import, or a CampaignSnapshot
_MAX_ABS_VALUE = 1e150  # differences of values up to this magnitude cannot overflow
_IMPORTANCE_SAMPLE_COUNT = 512


@dataclass(frozen=True, eq=False)
class OutcomeView:
    snapshot: CampaignSnapshot
    outcome: str
    origin: Origin

    @classmethod
    def from_source(cls, source: Source, outcome: str | None = None) -> OutcomeView:
        if isinstance(source, OutcomeView):
            return source if outcome is None else cls(source.snapshot, outcome, source.origin)
        snapshot, origin = source, Origin.from_planner()
        if hasattr(getattr(source, "sampler", None), "review"):
            snapshot, origin = source.sampler.review(source), Origin.from_study(source.study_name)
        elif hasattr(source, "ask_batch"):
            snapshot = source.review()
        if not isinstance(snapshot, CampaignSnapshot):
            raise TypeError(
                "source must be a Planner or a study whose sampler is a PlannerSampler, got "
                f"{type(source).__name__}. Load a stored study with sampler=bp.PlannerSampler()."
            )
        outcome = snapshot.campaign.first_goal if outcome is None else outcome
        check_option("outcome", outcome, snapshot.campaign.outcomes)
        return cls(snapshot, outcome, origin)

    @property
    def objective(self) -> Objective:
        return self.snapshot.campaign.objectives[self.outcome]

    @property
    def model(self) -> Surrogate:
        return self.snapshot.model(self.outcome)

    @property
    def parameter_count(self) -> int:
        """0 for a study that has only its single-level placeholder parameter."""
        parameters = self.snapshot.campaign.space.parameters_by_column
        return 0 if [parameter.levels for parameter in parameters] == [1] else len(parameters)

    @cached_property
    def labels(self) -> Ints:
        return np.array([self.origin.get_label(record.id) for record in self.snapshot.records], dtype=np.intp)

    @cached_property
    def _statuses(self) -> Any:
        return np.array(self.snapshot.statuses, dtype=str)

    def get_status_mask(self, *statuses: Status) -> Mask:
        return np.isin(self._statuses, statuses)

    @cached_property
    def values(self) -> Floats:
        """The observed values, with measured drift subtracted from kept runs. NaN if unusable."""
        assessment, column = (
            self.snapshot.assessment,
            list(self.snapshot.campaign.outcomes).index(self.outcome),
        )
        losses = assessment.history.outcomes[:, column]
        if any(group.is_measured for group in assessment.replication.groups):
            corrected = self.model.data.scale.unscale_values(assessment.scaled_values[:, column])
            losses = np.where(assessment.kept_mask, corrected, losses)
        values = self._convert_losses(losses)
        return np.where(self.get_status_mask(Status.KEPT, Status.SUSPECT, Status.REJECTED), values, np.nan)

    @cached_property
    def cumulative_best(self) -> Floats:
        """The cumulative best value of the feasible inliers. NaN before the first of them."""
        feasible_rows, losses = (
            self.snapshot.assessment.feasible_inlier_rows,
            np.full(len(self.values), np.nan),
        )
        losses[feasible_rows] = self.objective.compute_loss(self.values[feasible_rows])
        return self.objective.invert_loss(np.fmin.accumulate(losses))

    @cached_property
    def reference_row(self) -> int:
        """The row that slices pass through: the lowest loss on the front, or else in the model."""
        assessment = self.snapshot.assessment
        rows = assessment.front if len(assessment.front) else self.model.rows
        return int(rows[np.argmin(self.objective.compute_loss(self.values[rows]))])

    @cached_property
    def held_out_prediction(self) -> Prediction:
        """The prediction of each run from the other kept runs, in transformed units."""
        with limit_blas_threads():
            return self.model.predict_warped_held_out(
                np.flatnonzero(~np.isnan(self.values) & ~self.model.training_mask), self.model.posterior
            )

    def predict_transformed(self, points: Floats) -> Prediction:
        """Return the posterior at `points`, in transformed units."""
        with limit_blas_threads():
            return self.model.posterior.compute_posterior(self.compute_features(points))

    def compute_features(self, points: Floats) -> Floats:
        space = self.snapshot.assessment.problem.space
        return space.compute_features(space.mask_inactive_parameters(points))

    def transform_values(self, values: Floats) -> Floats:
        return self.model.transform_values(self.objective.compute_loss(values))

    def invert_values(self, transformed: Floats) -> Floats:
        return self._convert_losses(self.model.invert_values(transformed))

    def predict_values(self, points: Floats) -> Floats:
        """Return the posterior median at `points`, in outcome units."""
        return self.invert_values(self.predict_transformed(points).mean)

    def predict_intervals(self, points: Floats) -> Floats:
        """Return the lower and upper 95% bounds at `points`, with shape `(2, len(points))`."""
        with limit_blas_threads():
            losses = self.model.predict_quantiles(self.compute_features(points), INTERVAL_LEVELS)
        return np.sort(self._convert_losses(losses), axis=0)

    @cached_property
    def held_out_intervals(self) -> Floats:
        """The 95% bounds of each run given the other kept runs, with shape `(2, runs)`. NaN if no value."""
        rows, losses = np.flatnonzero(~np.isnan(self.values)), np.full((2, len(self.values)), np.nan)
        with limit_blas_threads():
            losses[:, rows] = self.model.predict_held_out(rows, INTERVAL_LEVELS)
        return np.sort(self._convert_losses(losses), axis=0)

    def _convert_losses(self, losses: Floats) -> Floats:
        return np.clip(self.objective.invert_loss(losses), -_MAX_ABS_VALUE, _MAX_ABS_VALUE)

    @cached_property
    def importance(self) -> dict[str, float]:
        """Normalized total effects E[(μ(x) − μ(x with one parameter resampled))²], descending."""
        space, rng = self.snapshot.campaign.space, np.random.default_rng(0)
        samples = Domain(space).sample(_IMPORTANCE_SAMPLE_COUNT, rng)
        points = np.resize(samples, (_IMPORTANCE_SAMPLE_COUNT, len(space.parameters)))
        # Unobserved choices are predicted at the mean, which would dilute the effect of observed ones.
        observed_points = self.snapshot.assessment.history.points[self.model.rows]
        for column in np.flatnonzero(space.unordered_mask & ~np.isnan(observed_points).all(axis=0)).tolist():
            levels = np.unique(observed_points[~np.isnan(observed_points[:, column]), column])
            unobserved_mask = ~np.isin(points[:, column], levels)
            points[unobserved_mask, column] = rng.choice(levels, unobserved_mask.sum())
        shuffled_points, means, effects = rng.permutation(points), self.predict_transformed(points).mean, {}
        for column, name in enumerate(space.parameters):
            resampled_points = points.copy()
            resampled_points[:, column] = shuffled_points[:, column]
            effects[name] = float(np.mean((self.predict_transformed(resampled_points).mean - means) ** 2))
        total = sum(effects.values()) or 1.0
        return {name: effects[name] / total for name in sorted(effects, key=lambda name: -effects[name])}
