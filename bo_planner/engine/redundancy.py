"""Keep the search from oversampling an optimum that has converged."""

from collections.abc import Callable

import numpy as np

from bo_planner.arrays import Floats, Mask
from bo_planner.engine.assessment import Assessment
from bo_planner.screen import compute_near_duplicate_mask


def build_redundancy_test(assessment: Assessment) -> Callable[[Floats], Mask] | None:
    """A test for uninformative feature rows, or None unless runs cluster at the incumbent.

    Within the cluster, noise keeps EI small but positive. The next highest EI is at the corners, where the
    posterior variance is largest, although a second optimum is more likely in the interior.
    """
    problem, incumbents, config = (
        assessment.problem,
        assessment.incumbents,
        assessment.problem.strategy.search,
    )
    if problem.goal_count > 1 or not len(incumbents.rows):
        return None
    model, best_features = assessment.models[0], assessment.X[incumbents.rows]
    if compute_near_duplicate_mask(best_features, assessment.X[model.rows]).sum() < config.min_cluster_size:
        return None

    best_value = model.warp_values(incumbents.estimates[0])
    columns = np.flatnonzero(problem.space.continuous_mask[~problem.space.unordered_mask])
    tolerance = config.redundant_std_ratio * model.gp.noise_variance**0.5

    def compute_redundant_mask(X: Floats) -> Mask:
        cluster_mask = compute_near_duplicate_mask(X, best_features)[:, 0]
        new_bound_mask = (np.abs(X[:, columns] - 0.5) >= 0.5) & (best_features != X)[:, columns]
        redundant_mask = cluster_mask | (new_bound_mask.sum(axis=1) >= 2)
        mean, std = model.gp.compute_posterior(X[redundant_mask])
        resolved_mask = (std < tolerance) & (mean > best_value - tolerance)
        inferior_mask = mean - config.redundant_corner_z * std > best_value
        confirmed_mask = np.where(cluster_mask[redundant_mask], resolved_mask, inferior_mask)
        redundant_mask[redundant_mask] = confirmed_mask
        return redundant_mask

    return compute_redundant_mask
