"""The search domain of one suggestion: a space with some coordinates fixed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bo_planner.arrays import Floats, Mask
from bo_planner.space.region import Region
from bo_planner.space.space import Space

_MAX_NEIGHBOR_LEVELS = 32  # above this, neighbors are at power-of-two level offsets
_MILP_SAMPLE_COUNT = 16


@dataclass(frozen=True, eq=False)
class Domain:
    space: Space
    fixed: Mapping[int, float] = field(default_factory=dict)  # coordinates, by column

    @cached_property
    def free_mask(self) -> Mask:
        return np.array([column not in self.fixed for column in range(len(self.space.parameters))])

    @cached_property
    def discrete_columns(self) -> list[int]:
        return np.flatnonzero(self.free_mask & ~self.space.continuous_mask).tolist()

    @cached_property
    def region(self) -> Region | None:
        region = self.space.region
        return region.fix_coordinates(self.fixed) if region is not None and self.fixed else region

    @cached_property
    def size(self) -> float:
        """An upper bound on the number of feasible points."""
        if self.space.candidates is not None:
            return len(self.space.candidates)
        constrained_mask, rows = self._constrained_grid
        return len(rows) * math.prod(
            float(self.space.parameters_by_column[c].levels)
            for c in np.flatnonzero(self.free_mask & ~constrained_mask)
        )

    @cached_property
    def _constrained_grid(self) -> tuple[Mask, Floats]:
        """The mask of the constrained columns, and one point per feasible combination, if enumerable."""
        constrained_mask, region = np.zeros(len(self.free_mask), dtype=bool), self.region
        if region is None or region.grid is None:
            return constrained_mask, np.zeros((1, len(constrained_mask)))
        constrained_mask[region.columns] = True
        return constrained_mask, region.assign_values(
            np.zeros((len(region.grid), len(constrained_mask))), region.grid
        )

    def enumerate_points(self) -> Floats:
        """Enumerate the feasible points of a finite domain."""
        if self.space.candidates is not None:
            points = self.space.candidates.points
            feasible_mask = self.space.feasible_candidate_mask & self.space.candidates.compute_match_mask(
                self.fixed
            )
            return points if feasible_mask.all() else points[feasible_mask]
        constrained_mask, points = self._constrained_grid
        for column in np.flatnonzero(self.free_mask & ~constrained_mask):
            parameter = self.space.parameters_by_column[column]
            coordinates = parameter.encode_levels(np.arange(parameter.levels))
            points = points.repeat(len(coordinates), axis=0)
            points[:, column] = np.resize(coordinates, len(points))
        return self.project_to_feasible_set(points)

    def project_to_feasible_set(self, points: Floats) -> Floats:
        """Project `points` onto the bounds, grids and constraints. Drop those that remain infeasible."""
        projected = np.maximum(points, 0.0)
        projected = np.minimum(projected, 1.0)
        for column in self.discrete_columns:
            parameter = self.space.parameters_by_column[column]
            projected[:, column] = parameter.encode_levels(parameter.round_to_level(points[:, column]))
        if self.region is not None:
            projected = self.region.project_points(projected)
        for column, coordinate in self.fixed.items():
            projected[:, column] = coordinate
        return projected if self.region is None else projected[self.region.compute_feasible_mask(projected)]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw up to `count` random feasible points."""
        if self.space.candidates is not None:
            points = self.enumerate_points()
            return points[rng.choice(len(points), min(count, len(points)), replace=False)]
        points = rng.random((count, len(self.free_mask)))
        for column in self.discrete_columns:
            points[:, column] = self.space.parameters_by_column[column].sample_grid_coordinates(
                points[:, column]
            )
        if self.region is None:
            return self.project_to_feasible_set(points)
        if self.region.grid is not None:
            return self.project_to_feasible_set(
                self.region.assign_values(points, rng.choice(self.region.grid, count))
            )
        walk_points = self.region.assign_values(points, self.region.sample(count, rng))
        # Hit-and-run is uniform in values, so half of the points keep their log-uniform coordinates.
        log_columns = [c for c, p in zip(self.region.columns, self.region.parameters, strict=True) if p.log]
        walk_points[::2, log_columns] = points[::2, log_columns]
        feasible_points = self.project_to_feasible_set(walk_points)
        if len(feasible_points) >= _MILP_SAMPLE_COUNT:
            return feasible_points
        # Rounding rarely satisfies an equality on a grid, so solve integer programs instead.
        directions = rng.standard_normal((min(count, _MILP_SAMPLE_COUNT), len(self.region.columns)))
        milp_values = np.array([self.region.find_extreme_point(direction) for direction in directions])
        return np.vstack(
            [
                feasible_points,
                self.project_to_feasible_set(
                    self.region.assign_values(points[: len(milp_values)], milp_values)
                ),
            ]
        )

    def sample_near(self, centers: Floats, radii: Floats, rng: np.random.Generator) -> Floats:
        """Draw a feasible point near each of `centers`, resampling about one unordered choice per point."""
        moved = centers + radii * rng.standard_normal(centers.shape)
        for column in np.flatnonzero(self.space.unordered_mask):
            random_levels = self.space.parameters_by_column[column].sample_grid_coordinates(
                rng.random(len(moved))
            )
            resample_mask = rng.random(len(moved)) < 1 / max(len(self.free_mask), 2)
            moved[:, column] = np.where(resample_mask, random_levels, centers[:, column])
        return self.project_to_feasible_set(moved)

    def list_neighbors(self, point: Floats) -> Floats:
        """List the feasible points that differ from `point` in one discrete parameter or two constrained
        ones.
        """
        neighbor_blocks, steps = [point[None]], []
        for column in self.discrete_columns:
            parameter = self.space.parameters_by_column[column]
            level = parameter.round_to_level(point[column])
            if parameter.levels <= _MAX_NEIGHBOR_LEVELS or self.space.unordered_mask[column]:
                levels = np.arange(parameter.levels)
            else:
                level_offsets = 2.0 ** np.arange(math.ceil(math.log2(parameter.levels)))
                levels = np.clip(
                    level + np.concatenate([level_offsets, -level_offsets]), 0, parameter.levels - 1
                )
            moved = np.tile(point, (len(levels), 1))
            moved[:, column] = parameter.encode_levels(levels)
            neighbor_blocks.append(moved)
            if self.region is not None and column in self.region.columns:
                steps.extend(moved[np.abs(levels - level) == 1] - point)
        if steps:
            first, second = np.triu_indices(len(steps), 1)
            neighbor_blocks.append(point + np.array(steps)[first] + np.array(steps)[second])
        return self.project_to_feasible_set(np.vstack(neighbor_blocks))
