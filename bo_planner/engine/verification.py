"""Find the kept runs that need a repeat because no other run could reveal a fault in them.

This applies only after the screen has found a fault, so a clean campaign spends no runs on it.
"""

import numpy as np

from bo_planner.arrays import Floats, Ints
from bo_planner.engine.assessment import Assessment
from bo_planner.screen import Cause
from bo_planner.screen.config import SCREEN_CONFIG


def _find_unverified_rows(assessment: Assessment, min_std: float) -> Ints:
    """The modeled runs with a leave-one-out std above `min_std` that no majority of repeats confirms."""
    problem, history, config = assessment.problem, assessment.history, assessment.problem.strategy.search
    has_fault = (assessment.classification.causes >= Cause.SENTINEL).any()
    if not has_fault or problem.goal_count > 1 or not assessment.is_screened:
        return np.empty(0, dtype=np.intp)
    model = assessment.models[0]
    if model.gp.noise_variance**0.5 > config.negligible_noise_std:
        return np.empty(0, dtype=np.intp)
    rows = np.sort(model.rows[model.gp.leave_one_out().std > min_std])
    run_counts = history.count_replicates(~assessment.screening.readings.duplicate_mask)[rows]
    return rows[(run_counts <= config.max_repeats) & ~history.accepted[rows]]


def find_unverified_best(assessment: Assessment) -> Ints:
    """The incumbent if it is unverified, and any unverified run that a plausible repeat contradicts."""
    rows = _find_unverified_rows(assessment, SCREEN_CONFIG.unverified_best_std)
    if not len(rows):
        return rows
    model, families = assessment.models[0], assessment.history.original_rows
    outlier_rows = np.flatnonzero(assessment.classification.causes == Cause.VALUE)
    mean, std = (column[rows, None] for column in model.predict_warped_held_out(rows[:0]))
    z_scores = (model.warp_values(model.data.y[outlier_rows]) - mean) / std
    is_plausible = np.abs(z_scores) < assessment.problem.strategy.search.plausible_repeat_z
    contradicted_mask = (is_plausible & (families[rows, None] == families[outlier_rows])).any(axis=1)
    return rows[contradicted_mask | np.isin(rows, assessment.incumbents.rows)]


def find_audit_rows(assessment: Assessment, point: Floats) -> Ints:
    """The unverified runs, oldest first, if a new run at `point` would only resample the noise."""
    space, config = assessment.problem.space, assessment.problem.strategy.search
    rows = _find_unverified_rows(assessment, config.unverified_std)
    # At a bound all repeats are perturbed in one direction, so two can share a fault and outvote an inlier.
    rows = rows[~(np.abs(assessment.history.points[rows] - 0.5) >= 0.5)[:, space.continuous_mask].any(axis=1)]
    if not len(rows):
        return rows
    gp = assessment.models[0].gp
    (std,) = gp.compute_posterior(space.compute_features(space.mask_inactive_parameters(point[None]))).std
    noise_std, best_values = gp.noise_variance**0.5, np.sort(gp.y)[: config.converged_run_count]
    has_converged = (
        len(gp.y) > config.converged_run_count and np.ptp(best_values) < config.converged_range_z * noise_std
    )
    return rows if has_converged and std < config.audit_std_ratio * noise_std else rows[:0]
