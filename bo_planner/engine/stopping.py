"""The test of whether a campaign has reached its target."""

import numpy as np

from bo_planner.engine.assessment import Assessment


def has_reached_target(assessment: Assessment, loss_target: float) -> bool:
    """Whether the best run's true loss, and not only its noisy observation, is at most `loss_target`."""
    if not len(assessment.front) or not assessment.is_screened or assessment.kept_mask.sum() < 2:
        return False
    config, row, model = assessment.problem.strategy.search, int(assessment.front[0]), assessment.models[0]
    target = float(model.data.scale.scale_values(np.array(loss_target)))
    warped_target, values = model.warp_values(np.array(target)), assessment.outcome_models.values[:, 0]
    value, z = values[row], config.target_z
    if (
        value <= target
        and (values[assessment.incumbents.eligible_rows] == value).sum() >= config.min_plateau_runs
    ):
        return True  # a plateau, such as a yield of 100%
    # A model can fit noise as signal, so use the prediction from the other runs.
    mean, std = (column[row] for column in model.predict_warped_held_out(np.setdiff1d([row], model.rows)))
    interval = model.unwarp_values(mean + z * std * np.array([-1.0, 1.0]))
    if value <= target and np.abs(interval - value).max() < config.target_tolerance * model.value_span:
        return True
    if len(model.rows) < config.min_runs_for_noise_estimate:
        return bool(mean + 2 * z * std <= warped_target)  # `std` is itself uncertain
    if assessment.problem.space.continuous_mask.any():
        return bool(mean + z * np.sqrt(max(std**2 - model.gp.noise_variance, 0.0)) <= warped_target)
    # On a grid, no neighbor may be near enough to corroborate the run.
    if model.gp.noise_variance**0.5 < config.negligible_noise_std:
        return bool(value <= target)
    (mean,), (std,) = model.gp.compute_posterior(assessment.X[[row]])
    return bool(mean + z * std <= warped_target)
