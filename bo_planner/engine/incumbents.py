"""The best runs by posterior mean, which the search aims to improve on."""

from dataclasses import dataclass

import numpy as np

from bo_planner.acquisition import compute_dominated_mask, compute_nondominated_mask
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.engine.outcome_models import OutcomeModels


@dataclass(frozen=True, eq=False)
class Incumbents:
    """Values and estimates have a column for each goal, on the scale of `OutcomeModels.values`."""

    eligible_rows: Ints  # kept and feasible
    eligible_values: Floats  # as measured, or imputed where unmeasured
    eligible_estimates: Floats  # posterior means
    rows: Ints  # the run with the best estimate, or with several goals, the nondominated runs
    estimates: Floats

    @property
    def ranked_rows(self) -> Ints:
        """The eligible runs by their estimate of the first goal, the best first."""
        return self.eligible_rows[np.argsort(self.eligible_estimates[:, 0])]

    def compute_improving_mask(self, values: Floats) -> Mask:
        """Which rows of `values` are nondominated by the estimates, or by the measured values."""
        return ~(
            compute_dominated_mask(values, self.estimates)
            & compute_dominated_mask(values, self.eligible_values)
        )


def find_incumbents(models: OutcomeModels) -> Incumbents:
    rows = np.flatnonzero(models.classification.kept_mask & models.feasible_mask)
    values = models.impute_goals(rows)
    estimates = _estimate_goals(models, rows, values)
    best_mask = compute_nondominated_mask(estimates)
    return Incumbents(rows, values, estimates, rows[best_mask], estimates[best_mask])


def _estimate_goals(models: OutcomeModels, rows: Ints, values: Floats) -> Floats:
    """The posterior mean of each goal at `rows`, whose measured or imputed goals are `values`."""
    estimates = values.copy()
    for model, column in zip(models.surrogates, estimates.T, strict=False):
        warped = np.empty(len(models.history))
        warped[model.rows] = model.fitted_means
        if (unmodeled_mask := ~model.training_mask[rows]).any():
            # A long history is subsampled. Of the omitted runs, only the nondominated need a prediction.
            unmodeled_rows = rows[unmodeled_mask]
            warped[unmodeled_rows] = np.maximum(
                model.warp_values(column[unmodeled_mask]), np.median(model.fitted_means)
            )
            predicted_rows = unmodeled_rows[
                compute_nondominated_mask(values[unmodeled_mask])
                & ~models.classification.diverged_mask[unmodeled_rows]
                & ~models.screening.readings.duplicate_mask[unmodeled_rows]
            ]
            warped[predicted_rows] = model.posterior.compute_posterior(models.X[predicted_rows]).mean
        column[:] = model.unwarp_values(warped[rows])
    return estimates
