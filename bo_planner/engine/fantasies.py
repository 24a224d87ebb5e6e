"""Condition a process on assumed observations, for runs that have no final value."""

import numpy as np

from bo_planner.acquisition import SearchConfig
from bo_planner.arrays import Floats
from bo_planner.gp import Posterior
from bo_planner.models import Surrogate


def condition_on_posterior_mean(gp: Posterior, X: Floats) -> tuple[Posterior, Floats]:
    """Condition `gp` on its posterior mean at `X` (the Kriging believer heuristic).

    Returns the conditioned process and the posterior mean, of shape `(len(X),)`.
    """
    mean = gp.compute_posterior(X).mean
    return gp.condition_on_observations(X, mean, 0.0), mean


def condition_on_pruned_runs(
    model: Surrogate, X: Floats, losses: Floats, loss_stds: Floats, config: SearchConfig
) -> Posterior:
    """Condition the posterior on noisy estimates of pruned runs' losses, clipped so that none is the best.

    A NaN in `losses` is replaced by the worst observed loss, and a 0 in `loss_stds` by a default.
    """
    gp, observed, scale = model.posterior, model.data.y[model.rows], model.data.scale
    values, stds = scale.scale_values(losses), scale.scale_stds(loss_stds, losses)
    values = np.where(np.isnan(values), observed.max(), values)
    values = np.clip(
        values, np.quantile(observed, config.pruned_min_quantile), observed.max() + model.value_span
    )
    observed_std = gp.y.std() or 1.0
    warped_stds = np.where(
        stds > 0,
        np.maximum(stds * model.compute_slopes(values), config.pruned_min_std * observed_std),
        config.pruned_default_std * observed_std,
    )
    informed = gp.condition_on_observations(X, model.warp_values(values), gp.noise_variance + warped_stds**2)
    # A run at the same point would be pruned again, so the variance that remains there is worth nothing.
    return gp.condition_on_observations(X, informed.compute_posterior(X).mean, 0.0)
