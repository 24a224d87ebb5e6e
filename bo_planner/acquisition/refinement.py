"""Locate an optimum more precisely than the noise, where expected improvement would only resample it.

Runs at which the response is flat say little about where its minimum lies. The knowledge gradient selects
runs farther out, which do, and the predicted minimum is run once it is worth more than they are.
"""

import math

import numpy as np
from scipy.special import ndtri

from bo_planner.acquisition.config import SearchConfig
from bo_planner.acquisition.exclusion import Exclusion
from bo_planner.acquisition.search import AcquisitionOptimizer
from bo_planner.acquisition.terms import (
    Acquisition,
    CompressedTerm,
    ExpectedImprovement,
    PredictedImprovement,
)
from bo_planner.arrays import Floats
from bo_planner.space import Domain


def refine_optimum(
    point: Floats,
    acquisition: Acquisition,
    domain: Domain,
    exclusion: Exclusion,
    ranked_points: Floats,
    rng: np.random.Generator,
    config: SearchConfig,
) -> Floats:
    """Return a better run than `point`, the maximizer of `acquisition`, if noise dominates there.

    `ranked_points` are the feasible runs, the best first.
    """
    improvement, *constraint_terms = acquisition.terms
    if isinstance(improvement, CompressedTerm):
        improvement = improvement.term
    movable_mask = domain.free_mask & ~domain.space.unordered_mask
    if (
        not isinstance(improvement, ExpectedImprovement)
        or not (movable_mask & domain.space.continuous_mask).any()
    ):
        return point
    (model,) = improvement.models
    noise_std = math.sqrt(model.noise_variance)
    optimizer = AcquisitionOptimizer(Acquisition([PredictedImprovement((model,), noise_std)]), domain, config)
    point_features = optimizer.compute_features(point[None])
    if (
        len(ranked_points) < config.min_refinement_runs
        or model.map_process.noise_variance < config.min_refinement_noise_std**2
        or model.compute_posterior(point_features).std[0] > config.refinement_std_ratio * noise_std
    ):
        return point

    best_points = ranked_points[
        : max(int(config.refinement_run_fraction * len(ranked_points)), config.min_refinement_runs)
    ]
    best_points = np.where(np.isnan(best_points), point, best_points)
    scales = config.refinement_jitter * optimizer.lengthscales
    start = domain.project_to_feasible_set(best_points[:1])
    if not len(start):
        return point
    center = np.vstack([optimizer.maximize_columns(start, scales[None], movable_mask), start])[0]
    steps = _sample_steps(best_points, scales, rng, config) * movable_mask
    candidates = np.vstack([point, domain.project_to_feasible_set(np.vstack([center, center + steps]))])
    X = optimizer.compute_features(candidates)
    if constraint_terms:  # no candidate may be riskier than the acquisition's own choice
        log_probabilities = Acquisition(constraint_terms)(X)
        safe_mask = log_probabilities >= min(
            log_probabilities[0], math.log(config.refinement_feasible_probability)
        )
        candidates, X = candidates[safe_mask], X[safe_mask]

    means = model.compute_posterior(X).mean
    gp = model.map_process
    covariance = gp.noise_variance * gp.factor.compute_conditional(X)[1]
    gains = compute_knowledge_gradients(means, covariance, gp.noise_variance, config)
    if improvement.best - means.min() > config.exploitation_ratio * gains.max():
        gains[means.argmin()] = np.inf
    allowed = exclusion.find_best_allowed(candidates, gains)
    return point if allowed is None else allowed


def _sample_steps(
    best_points: Floats, scales: Floats, rng: np.random.Generator, config: SearchConfig
) -> Floats:
    """Multiples of the differences between good runs, which follow a narrow valley, plus some jitter."""
    count = config.refinement_candidate_count
    left, right = best_points[rng.integers(len(best_points), size=(2, count))]
    multiples = 10 ** rng.uniform(*config.refinement_log_step_range, (count, 1))
    return multiples * (left - right + scales * rng.standard_normal(left.shape))


def compute_knowledge_gradients(
    means: Floats, covariance: Floats, noise_variance: float, config: SearchConfig
) -> Floats:
    """For a run at each point, the expected fall of the lowest posterior mean among the points."""
    best, variances = means.argmin(), np.maximum(covariance.diagonal(), 0.0)
    gaps = means - means[best]
    gap_stds = np.sqrt(np.maximum(variances + variances[best] - 2 * covariance[best], 1e-300))
    # Only the points that could overtake the best matter. Subtracting its update leaves the expectation.
    rivals = np.argsort(gaps / gap_stds)[: config.knowledge_gradient_rival_count]
    updates = (covariance[rivals] - covariance[best]) / np.sqrt(variances + noise_variance)
    nodes = ndtri(
        (np.arange(config.knowledge_gradient_node_count) + 0.5) / config.knowledge_gradient_node_count
    )
    gains: Floats = -(gaps[rivals, None, None] + nodes[:, None] * updates[:, None]).min(axis=0).mean(axis=0)
    return gains
