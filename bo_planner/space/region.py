"""The feasible region of a set of linear constraints."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import null_space
lazy from scipy.optimize import Bounds, LinearConstraint, milp

from bo_planner.arrays import Floats, Mask
from bo_planner.errors import format_name_suggestion
from bo_planner.space.constraints import compute_violation_mask
from bo_planner.space.linear import Linear
from bo_planner.space.parameters import Float, Parameter, decode_coordinates

_RELATIVE_TOLERANCE = 1e-12  # relative to `sizes`; covers rounding error only
_WALK_STEPS_PER_DIMENSION = 4
_MAX_GRID_SIZE = 100_000


@dataclass(frozen=True, eq=False)
class Region:
    """The constrained parameters' values v, in the user's units.

    They satisfy low ≤ weights @ v ≤ high and min_values ≤ v ≤ max_values.
    """

    constraints: tuple[Linear, ...]
    names: list[str]
    columns: list[int]
    parameters: list[Float]
    weights: Floats
    low: Floats
    high: Floats
    min_values: Floats
    max_values: Floats

    @classmethod
    def from_constraints(cls, parameters: Mapping[str, Parameter], constraints: Sequence[Linear]) -> Region:
        numeric = {name: p for name, p in parameters.items() if isinstance(p, Float)}
        for constraint in constraints:
            for name in constraint.weights.keys() - numeric.keys():
                raise ValueError(
                    f"In {constraint}, {name!r} is not a numeric parameter. "
                    f"{format_name_suggestion(name, numeric)}"
                )
        constrained = {name: p for name, p in numeric.items() if any(name in c.weights for c in constraints)}
        return cls(
            tuple(constraints),
            list(constrained),
            [list(parameters).index(name) for name in constrained],
            list(constrained.values()),
            np.array([[c.weights.get(name, 0.0) for name in constrained] for c in constraints]),
            np.array([-math.inf if c.low is None else c.low for c in constraints], dtype=float),
            np.array([math.inf if c.high is None else c.high for c in constraints], dtype=float),
            np.array([p.low for p in constrained.values()], dtype=float),
            np.array([p.high for p in constrained.values()], dtype=float),
        )

    def fix_coordinates(self, fixed: Mapping[int, float]) -> Region:
        min_values, max_values = self.min_values.copy(), self.max_values.copy()
        for index, column in enumerate(self.columns):
            if column in fixed:
                min_values[index] = max_values[index] = self.parameters[index].values(fixed[column])
        return replace(self, min_values=min_values, max_values=max_values)

    def values(self, points: Floats) -> Floats:
        """Decode the constrained columns of `points`."""
        return decode_coordinates(points[:, self.columns], *self._scales)

    def compute_values_and_slopes(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the constrained parameters' values and their derivatives with respect to the coordinates."""
        _, ratios, widths = self._scales
        values = self.values(points)
        return values, values * np.log(ratios) + widths

    @cached_property
    def _scales(self) -> Floats:
        return np.array([parameter.scale for parameter in self.parameters], dtype=float).T

    def assign_values(self, points: Floats, values: Floats) -> Floats:
        """Return a copy of `points` with the constrained columns set to the encoded `values`."""
        points, values = points.copy(), np.clip(values, self.min_values, self.max_values)
        for parameter, column, column_values in zip(self.parameters, self.columns, values.T, strict=True):
            points[:, column] = parameter.encode_values(column_values)
        return points

    @cached_property
    def sizes(self) -> Floats:
        """An upper bound on the sum of the absolute terms of each constraint."""
        magnitudes = np.maximum(abs(self.min_values), abs(self.max_values))
        return np.abs(self.weights) @ magnitudes + 1e-300

    def compute_feasible_mask(self, points: Floats, tolerance: float = _RELATIVE_TOLERANCE) -> Mask:
        return ~self.find_violations(points, tolerance).any(axis=1)

    def find_violations(self, points: Floats, tolerance: Floats | float) -> Mask:
        """Return a mask of shape `(points, constraints)`. `tolerance` is relative to `sizes`."""
        values, tolerances = self.values(points), tolerance * self.sizes
        return np.column_stack(
            [
                compute_violation_mask(
                    constraint,
                    values[:, [self.names.index(name) for name in constraint.parameter_names]],
                    absolute_tolerance,
                )
                for constraint, absolute_tolerance in zip(self.constraints, tolerances, strict=True)
            ]
        )

    def project_points(self, points: Floats) -> Floats:
        """Move the continuous parameters by the minimum-norm step that satisfies the constraints."""
        values = self.values(points)
        ranges = np.where(
            [p.log for p in self.parameters],
            values + 1e-3 * self.max_values,
            self.max_values - self.min_values,
        )
        step_scales = ranges * (self.max_values > self.min_values) * [p.step is None for p in self.parameters]
        active_mask = np.zeros((len(points), len(self.weights)), dtype=bool) | (self.low == self.high)
        for _ in range(4):  # each pass adds the newly violated bounds to the active set
            sums = values @ self.weights.T
            excess = sums - np.clip(sums, self.low, self.high)
            if (np.abs(excess) <= 0.1 * _RELATIVE_TOLERANCE * self.sizes).all():
                break
            active_mask |= excess != 0
            system = active_mask[:, :, None] * (self.weights / self.sizes[:, None]) * step_scales[:, None, :]
            values -= step_scales * (np.linalg.pinv(system) @ (excess / self.sizes)[:, :, None])[:, :, 0]
            step_scales *= (values >= self.min_values) & (values <= self.max_values)
            values = np.clip(values, self.min_values, self.max_values)
        return self.assign_values(points, values)

    def find_extreme_point(self, direction: Floats, on_grid: bool = True) -> Floats | None:
        """Return the feasible values that maximize `direction` in scaled units, or None if infeasible."""
        free_mask = self.max_values > self.min_values
        integer_mask = np.array([on_grid and p.step is not None for p in self.parameters]) & free_mask
        variable_scales = np.where(
            integer_mask, [p.step or 0 for p in self.parameters], self.max_values - self.min_values
        )
        upper_bounds = np.where(integer_mask, [p.levels - 1 for p in self.parameters], 1.0)
        sums_at_minimum, sizes = self.weights @ self.min_values, self.sizes
        scaled_constraints = LinearConstraint(
            self.weights * variable_scales / sizes[:, None],
            (self.low - sums_at_minimum) / sizes,
            (self.high - sums_at_minimum) / sizes,
        )
        result = milp(
            -direction / upper_bounds,
            constraints=scaled_constraints,
            integrality=integer_mask,
            bounds=Bounds(0, upper_bounds),
        )
        return (
            None
            if result.x is None
            else self.min_values + variable_scales * np.where(integer_mask, np.rint(result.x), result.x)
        )

    def is_feasible(self, rows: slice = slice(None)) -> bool:
        subregion = replace(
            self,
            constraints=self.constraints[rows],
            weights=self.weights[rows],
            low=self.low[rows],
            high=self.high[rows],
        )
        values = subregion.find_extreme_point(np.zeros(len(self.columns)))
        if values is None:
            return False
        # The solver's tolerance is much larger than `_RELATIVE_TOLERANCE`.
        point = subregion.assign_values(np.zeros((1, max(self.columns) + 1)), values[None])
        return bool(subregion.compute_feasible_mask(subregion.project_points(point))[0])

    def check_feasible(self) -> None:
        """Raise ValueError naming the first constraint that makes the region empty."""
        for count, constraint in enumerate(self.constraints, start=1):
            if not self.is_feasible(slice(count)):
                is_infeasible_alone = not self.is_feasible(slice(count - 1, count))
                conflict_text = (
                    ""
                    if is_infeasible_alone
                    else " together with " + " and ".join(map(str, self.constraints[: count - 1]))
                )
                raise ValueError(
                    f"No setting within the parameters' ranges meets {constraint}{conflict_text}."
                )

    @cached_property
    def grid(self) -> Floats | None:
        """All feasible values, or None above `_MAX_GRID_SIZE`. Rows are pruned after each parameter."""
        partial_rows, slack = np.empty((1, 0)), _RELATIVE_TOLERANCE * self.sizes
        terms = np.sort([self.weights * self.min_values, self.weights * self.max_values], axis=0)
        for assigned_count, (parameter, min_values, max_values) in enumerate(
            zip(self.parameters, self.min_values, self.max_values, strict=True), 1
        ):
            levels = parameter.levels if min_values < max_values else 1
            if len(partial_rows) * levels > _MAX_GRID_SIZE:
                return None
            column_values = min_values + np.arange(levels) * (parameter.step or 0)
            partial_rows = np.column_stack(
                [partial_rows.repeat(len(column_values), axis=0), np.tile(column_values, len(partial_rows))]
            )
            min_sums, max_sums = partial_rows @ self.weights[:, :assigned_count].T + terms[
                :, None, :, assigned_count:
            ].sum(axis=3)
            partial_rows = partial_rows[
                ((min_sums <= self.high + slack) & (max_sums >= self.low - slack)).all(axis=1)
            ]
        return partial_rows

    @cached_property
    def _interior(self) -> tuple[Floats, Floats]:
        """An interior point and a basis of the region's affine hull, computed from extreme points."""
        ranges = self.max_values - self.min_values
        spanning_directions = np.empty((0, len(ranges)))
        fixed_directions = (self.weights * ranges / self.sizes[:, None])[self.low == self.high]
        extreme_points: list[Any] = [self.find_extreme_point(np.zeros(len(ranges)), on_grid=False)]
        while (unexplored := null_space(np.vstack([spanning_directions, fixed_directions]))).size:
            direction = unexplored[:, 0]
            extreme_points += [
                self.find_extreme_point(direction, on_grid=False),
                self.find_extreme_point(-direction, on_grid=False),
            ]
            chord = np.subtract(extreme_points[-2], extreme_points[-1]) / np.where(ranges > 0, ranges, 1.0)
            if chord @ direction > 1e-9:
                spanning_directions = np.vstack([spanning_directions, chord])
            else:  # inequalities can also fix a direction
                fixed_directions = np.vstack([fixed_directions, direction])
        return np.mean(np.array(extreme_points), axis=0), spanning_directions * ranges

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw `count` approximately uniform rows of values by hit-and-run from the interior point."""
        center, directions = self._interior
        values = np.tile(center, (count, 1))
        inequality_mask, free_mask = self.low < self.high, self.min_values < self.max_values
        face_normals = np.vstack([self.weights[inequality_mask], np.eye(len(center))[free_mask]])
        low = np.concatenate([self.low[inequality_mask], self.min_values[free_mask]])
        high = np.concatenate([self.high[inequality_mask], self.max_values[free_mask]])
        for _ in range(_WALK_STEPS_PER_DIMENSION * len(directions)):
            step_directions = rng.standard_normal((count, len(directions))) @ directions
            rates, sums = step_directions @ face_normals.T, values @ face_normals.T
            rates[
                np.abs(rates) < 1e-9 * np.abs(face_normals) @ (self.max_values - self.min_values) + 1e-300
            ] = np.nan
            to_low, to_high = (low - sums) / rates, (high - sums) / rates
            min_steps = np.fmax.reduce(np.minimum(to_low, to_high), axis=1, initial=-1e6)
            max_steps = np.fmin.reduce(np.maximum(to_low, to_high), axis=1, initial=1e6)
            values += step_directions * (min_steps + (max_steps - min_steps) * rng.random(count))[:, None]
        return values
