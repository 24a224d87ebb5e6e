"""Batched gradient ascent within the unit box."""

from collections.abc import Callable

import numpy as np

from bo_planner.acquisition.config import SearchConfig
from bo_planner.arrays import Floats, Mask

type ValueAndGradientFunction = Callable[[Floats], tuple[Floats, Floats]]


def maximize_in_box(
    function: ValueAndGradientFunction,
    starts: Floats,
    scales: Floats,
    movable_mask: Mask,
    config: SearchConfig,
) -> Floats:
    """Run BFGS from all `starts` at once. `scales` is the initial step size for each start and column.

    A model evaluation costs little more for thirty points than for one. Each iteration therefore evaluates
    several step lengths for every start in one call, which a library's serial line search cannot do.
    """
    start_count, dimension = starts.shape
    multipliers, scales = np.array(config.step_multipliers), scales * movable_mask
    trial_offsets = np.arange(start_count) * len(multipliers)
    low, high = np.where(movable_mask, 0.0, -np.inf), np.where(movable_mask, 1.0, np.inf)
    points = starts
    values, gradients = function(points)
    gradient_norms = np.sqrt(np.vecdot(scales * gradients, scales * gradients)) + 1e-300
    inverse_hessians = (scales**2 / np.maximum(gradient_norms, 1e-8)[:, None])[:, :, None] * np.eye(dimension)
    for iteration in range(config.max_ascent_steps):
        free_mask = movable_mask & ~np.where(gradients > 0, points >= 1.0, points <= 0.0)
        directions = (inverse_hessians @ (gradients * free_mask)[:, :, None])[:, :, 0] * free_mask
        trials = points[:, None] + multipliers[:, None] * directions[:, None]
        trials = np.maximum(trials, low)
        trials = np.minimum(trials, high).reshape(-1, dimension)
        trial_values, trial_gradients = function(trials)
        multiplier_indices = trial_values.reshape(start_count, -1).argmax(axis=1)
        best_rows = trial_offsets + multiplier_indices
        gains, steps = trial_values[best_rows] - values, trials[best_rows] - points
        gradient_changes = (gradients - trial_gradients[best_rows]) * free_mask
        improved_mask = gains > 0
        points = np.where(improved_mask[:, None], trials[best_rows], points)
        gradients = np.where(improved_mask[:, None], trial_gradients[best_rows], gradients)
        values = np.where(improved_mask, trial_values[best_rows], values)
        # Stop when no start improves fast enough to exceed the best value in the remaining iterations.
        required_gains = (values.max() - values) / (config.max_ascent_steps - iteration)
        if iteration and (gains < config.ascent_tolerance + required_gains).all():
            break
        inverse_hessians = _update_inverse_hessians(
            inverse_hessians * np.sqrt(multipliers[multiplier_indices])[:, None, None],
            steps,
            gradient_changes,
        )
    return points


def _update_inverse_hessians(inverse_hessians: Floats, steps: Floats, gradient_changes: Floats) -> Floats:
    """The BFGS update, skipped for a start whose curvature is not positive."""
    curvature = np.vecdot(steps, gradient_changes)
    rho = ((curvature > 1e-12) / np.maximum(curvature, 1e-12))[:, None]
    products = (inverse_hessians @ gradient_changes[:, :, None])[:, :, 0]
    factors = rho * (0.5 * (1.0 + rho * np.vecdot(gradient_changes, products)[:, None]) * steps - products)
    update = factors[:, :, None] * steps[:, None, :]
    return inverse_hessians + update + update.swapaxes(1, 2)
