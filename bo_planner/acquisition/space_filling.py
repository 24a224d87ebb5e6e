"""Select a space-filling point, for use while there is no model."""

from collections.abc import Callable

import numpy as np

from bo_planner.acquisition.config import SearchConfig
from bo_planner.acquisition.exclusion import Exclusion
from bo_planner.arrays import Floats
from bo_planner.gp.kernels import compute_squared_distances, rbf
from bo_planner.space import Domain


def select_space_filling_point(
    domain: Domain,
    exclusion: Exclusion,
    rng: np.random.Generator,
    config: SearchConfig,
    compute_penalty: Callable[[Floats], Floats] | None,
) -> Floats:
    """Kernel herding: the point where the existing runs cover the domain least.

    Unlike a fixed design it accounts for imported runs, constraints and candidate lists, and unlike
    farthest-point sampling it does not favor corners. Untried categorical levels take priority.
    """
    space, points = domain.space, domain.sample(config.random_candidate_count, rng)
    if not len(points):
        return exclusion.select_point(domain, points, np.empty(0))
    X = space.compute_features(space.mask_inactive_parameters(points))
    run_features = space.compute_features(space.mask_inactive_parameters(exclusion.points))
    bandwidth = np.sqrt(X.var(axis=0).sum()) or 1.0
    penalty = 0.0 if compute_penalty is None else compute_penalty(X)
    X, run_features = X / bandwidth, run_features / bandwidth
    target_density = rbf(compute_squared_distances(X, X), False)[0].mean(axis=1)
    run_density = rbf(compute_squared_distances(X, run_features), False)[0].sum(axis=1) / (
        len(run_features) + 1
    )
    columns = np.flatnonzero(space.unordered_mask)
    untried_counts = sum(~np.isin(points[:, column], exclusion.points[:, column]) for column in columns)
    # Without a random subset, a short candidate list would give every seed the same design.
    eligible_mask = rng.random(len(points)) < config.initial_eligible_fraction
    priority = untried_counts / max(len(columns), 1) + eligible_mask
    return exclusion.select_point(domain, points, target_density - run_density - penalty + 2.0 * priority)
