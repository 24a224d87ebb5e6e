"""Maximize the acquisition over a domain of continuous and discrete parameters."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bo_planner.acquisition.ascent import maximize_in_box
from bo_planner.acquisition.config import SearchConfig
from bo_planner.acquisition.constrained import maximize_in_region
from bo_planner.acquisition.exclusion import Exclusion
from bo_planner.acquisition.terms import Acquisition
from bo_planner.arrays import Floats, Mask
from bo_planner.gp.kernels import compute_squared_distances
from bo_planner.space import Domain


def maximize_acquisition(
    acquisition: Acquisition,
    domain: Domain,
    exclusion: Exclusion,
    anchors: Floats,
    rng: np.random.Generator,
    config: SearchConfig,
    compute_redundant_mask: Callable[[Floats], Mask] | None = None,
) -> Floats:
    """The best point that is not excluded. `anchors` are the best runs, near which the maxima are narrow."""
    optimizer = AcquisitionOptimizer(acquisition, domain, config)
    if exclusion.should_enumerate(domain):
        points = optimizer.subsample_candidates(domain.enumerate_points(), anchors, rng)
        values = optimizer.compute_values(points) if len(points) else np.empty(0)
    else:
        points, values = optimizer.generate_candidates(anchors, rng)
    if compute_redundant_mask is not None:
        values[compute_redundant_mask(optimizer.compute_features(points))] = -np.inf
    return exclusion.select_point(domain, points, values)


class AcquisitionOptimizer:
    def __init__(self, acquisition: Acquisition, domain: Domain, config: SearchConfig) -> None:
        self.acquisition, self.domain, self.space, self.config = acquisition, domain, domain.space, config
        self.ordered_mask = ~self.space.unordered_mask
        self.has_identity_features = self.ordered_mask.all() and not self.space.conditions
        self.model = acquisition.terms[0].models[0]
        self.lengthscales = np.ones(len(self.ordered_mask))
        self.lengthscales[self.ordered_mask] = np.minimum(
            self.model.map_process.factor.lengthscales[: self.ordered_mask.sum()], 1.0
        )

    def compute_features(self, points: Floats) -> Floats:
        if self.has_identity_features:
            return points
        return self.space.compute_features(self.space.mask_inactive_parameters(points))

    def compute_values(self, points: Floats) -> Floats:
        return self.acquisition(self.compute_features(points))

    def compute_values_and_gradients(self, points: Floats) -> tuple[Floats, Floats]:
        values, feature_gradients = self.acquisition.compute_values_and_gradients(
            self.compute_features(points)
        )
        if self.has_identity_features:
            return values, feature_gradients
        gradients = np.zeros(points.shape)
        gradients[:, self.ordered_mask] = feature_gradients[:, : self.ordered_mask.sum()]
        return values, gradients * ~np.isnan(self.space.mask_inactive_parameters(points))

    def subsample_candidates(self, points: Floats, anchors: Floats, rng: np.random.Generator) -> Floats:
        """All `points`, or if too many to score, those nearest an anchor and as many at random."""
        cost_per_point = max(len(self.model.y), 256) * max(len(self.space.groups) // 64, 1)
        count = self.config.max_scored_pairs // (2 * cost_per_point)
        if len(points) <= 2 * count:
            return points
        distances = np.zeros(len(points))
        for column, center in enumerate(anchors[rng.integers(len(anchors))]):
            offsets = points[:, column] - center
            distances += (
                (offsets / self.lengthscales[column]) ** 2 if self.ordered_mask[column] else offsets != 0
            )
        nearest_rows = np.argpartition(distances, count)[:count]
        return points[np.union1d(nearest_rows, rng.integers(len(points), size=count))]

    def generate_candidates(self, anchors: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Random points, points near `anchors`, and local maxima from the best of both; and their values."""
        config = self.config
        random_points = self.domain.sample(config.random_candidate_count, rng)
        random_count, indices = len(random_points), np.arange(config.local_candidate_count)
        centers = anchors[indices % len(anchors)]
        centers = np.where(np.isnan(centers), random_points[indices % random_count], centers)
        radii = _compute_local_radii(config.local_log_radius_range, config.local_candidate_count)
        points = np.vstack([random_points, self.domain.sample_near(centers, radii * self.lengthscales, rng)])
        values = self.compute_values(points)
        random_rows = np.argsort(-values[:random_count])[: config.start_count]
        local_rows = random_count + np.argsort(-values[random_count:])[: config.start_count]
        starts = points[np.concatenate([random_rows, local_rows])]
        # The width of a maximum is about its distance from the nearest run.
        factor = self.model.map_process.factor
        squared_distances = compute_squared_distances(
            factor.scale_inputs(self.compute_features(starts)), factor.scaled_inputs
        )
        distances = np.sqrt(squared_distances.min(axis=1))
        scales = np.minimum(np.maximum(distances, 1e-4), 1.0)[:, None] * self.lengthscales * 0.5
        maxima = self._find_local_maxima(starts, scales)
        return np.vstack([maxima, points]), np.concatenate([self.compute_values(maxima), values])

    def _find_local_maxima(self, starts: Floats, scales: Floats) -> Floats:
        """Maximize the continuous relaxation, round, search the discrete columns, and refine the others."""
        domain = self.domain
        relaxed = self.maximize_columns(starts, scales, domain.free_mask & self.ordered_mask)
        if not domain.discrete_columns:
            return np.vstack([relaxed, starts[:1]]) if len(relaxed) < len(starts) else relaxed
        rounded = np.vstack([relaxed, starts])
        best_points = rounded[np.argsort(-self.compute_values(rounded))[: self.config.start_count]]
        discrete_maxima = np.array([self._search_discrete_neighbors(point) for point in best_points])
        refined = self.maximize_columns(
            discrete_maxima, scales[-len(discrete_maxima) :], domain.free_mask & self.space.continuous_mask
        )
        # The maximum on a grid has often been run already, and then one of its neighbors is next best.
        return np.vstack([refined, rounded, *(domain.list_neighbors(point) for point in discrete_maxima)])

    def maximize_columns(self, starts: Floats, scales: Floats, movable_mask: Mask) -> Floats:
        if not movable_mask.any():
            return starts
        function, region, config = self.compute_values_and_gradients, self.domain.region, self.config
        if region is None:
            points = maximize_in_box(function, starts, scales, movable_mask, config)
        else:  # SLSQP is serial, so it runs only from the best start of each kind
            pairs = zip(starts[:: config.start_count], scales[:: config.start_count], strict=True)
            points = np.array(
                [maximize_in_region(function, *pair, movable_mask, region, config) for pair in pairs]
            )
        return self.domain.project_to_feasible_set(points)

    def _search_discrete_neighbors(self, point: Floats) -> Floats:
        """Move to the best discrete neighbor until none is better."""
        for _ in range(self.config.max_discrete_steps):
            neighbors = np.vstack([point, self.domain.list_neighbors(point)])
            best_point = neighbors[int(self.compute_values(neighbors).argmax())]
            if np.array_equal(best_point, point):
                break
            point = best_point
        return point


@cache
def _compute_local_radii(log_range: tuple[float, float], count: int) -> Floats:
    return np.logspace(*log_range, count)[:, None]
