"""Which runs to recommend: a better measured value is overruled only by noise that is established."""

from dataclasses import dataclass

import numpy as np

from bo_planner.acquisition import compute_nondominated_mask
from bo_planner.arrays import Floats, Ints
from bo_planner.engine.incumbents import Incumbents
from bo_planner.engine.outcome_models import OutcomeModels


@dataclass(frozen=True, eq=False)
class Recommendation:
    rows: Ints  # the best run, or the Pareto front
    contested_rows: Ints  # recommended runs whose advantage a replicate could show to be noise


def recommend_runs(models: OutcomeModels, incumbents: Incumbents) -> Recommendation:
    """Choose by estimate among the eligible runs that no measured value dominates by more than the noise."""
    order = np.argsort(incumbents.eligible_estimates[:, 0], kind="stable")  # breaks ties between values
    rows, values = incumbents.eligible_rows[order], incumbents.eligible_values[order]
    estimates = incumbents.eligible_estimates[order]
    measured_mask, estimated_mask = compute_nondominated_mask(values), compute_nondominated_mask(estimates)
    if (measured_mask == estimated_mask).all():
        return Recommendation(rows[measured_mask], rows[:0])
    config, surrogates = models.problem.strategy.search, models.surrogates[: models.problem.goal_count]
    noises = models.established_noises
    warped = np.column_stack(
        [model.warp_values(column) for model, column in zip(surrogates, values.T, strict=True)]
    )
    stds = np.column_stack([noise.stds[rows] for noise in noises])
    fractions = np.column_stack([noise.noise_fractions[rows] for noise in noises])
    estimates = np.where(fractions > 0, (1 - fractions) * values + fractions * estimates, values)

    def compute_advantage(index: int) -> tuple[Floats, Floats]:
        """How far the run at `index` lies below each run, and how much of that the noise explains."""
        return warped - warped[index], config.noise_margin_z * np.hypot(stds, stds[index])

    dominated_mask, measured_front = np.zeros(len(rows), dtype=bool), np.flatnonzero(measured_mask).tolist()
    for index in measured_front:
        advantage, margin = compute_advantage(index)
        dominated_mask |= (advantage >= 0).all(axis=1) & (advantage > margin).any(axis=1)
    front_mask = ~dominated_mask
    front_mask[front_mask] = compute_nondominated_mask(estimates[front_mask])
    for index in measured_front:  # restore a trade-off that only the estimates would drop
        advantage, margin = compute_advantage(index)
        front_mask[index] |= not (advantage <= margin)[front_mask].all(axis=1).any()

    contested_mask = np.zeros(len(rows), dtype=bool)
    for model, noise in zip(surrogates, noises, strict=True):
        if not noise.is_resolved:
            residuals = np.zeros(len(models.history))
            residuals[model.rows] = model.fitted_means - model.gp.y
            contested_mask |= residuals[rows] > config.min_contested_residual
    return Recommendation(rows[front_mask], rows[contested_mask & front_mask & ~estimated_mask])
