"""A set of named parameters, with conversions between settings, points and features."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.errors import InputValueError, format_name_suggestion
from bo_planner.space.candidates import Candidates
from bo_planner.space.conditions import Condition, infer_conditions
from bo_planner.space.linear import Linear
from bo_planner.space.parameters import Choice, Float, Parameter, check_parameter, is_unordered
from bo_planner.space.region import Region

MAX_PARAMETERS = 100
_ROUNDING_TOLERANCE = 1e-9  # a violation of a bound or a constraint up to this size is ignored
_RANGE_TOLERANCE = 0.02  # relative to the parameter's range
_SUM_TOLERANCE = 0.01  # relative to `Region.sizes`


@dataclass(frozen=True, eq=False)
class Space:
    parameters: dict[str, Parameter]
    candidates: Candidates | None = None
    region: Region | None = None
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def from_parameters(
        cls, definition: Mapping[str, Parameter] | Candidates, constraints: Sequence[Linear] = ()
    ) -> Space:
        candidates, parameters = (
            (definition, definition.parameters) if isinstance(definition, Candidates) else (None, definition)
        )
        if not isinstance(parameters, Mapping):
            raise TypeError(f"The space must be a dict of parameters or Candidates, not {definition!r}.")
        if not 0 < len(parameters) <= MAX_PARAMETERS:
            raise ValueError(f"The space needs 1 to {MAX_PARAMETERS} parameters, but has {len(parameters)}.")
        for name, parameter in parameters.items():
            check_parameter(name, parameter)
        region = Region.from_constraints(parameters, constraints) if constraints else None
        if region is not None:
            region.check_feasible()
            if (
                candidates is not None
                and not region.compute_feasible_mask(candidates.points, _ROUNDING_TOLERANCE).any()
            ):
                raise ValueError(f"No candidate meets {' and '.join(map(str, constraints))}.")
        return cls(dict(parameters), candidates, region)

    def with_inferred_conditions(self, points: Floats) -> Space:
        return replace(self, conditions=infer_conditions(points, self.unordered_mask))

    @cached_property
    def feasible_candidate_mask(self) -> Mask:
        assert self.candidates is not None
        return self.compute_feasible_mask(self.candidates.points)

    @cached_property
    def parameters_by_column(self) -> list[Parameter]:
        return list(self.parameters.values())

    @cached_property
    def unordered_mask(self) -> Mask:
        return np.array([is_unordered(parameter) for parameter in self.parameters_by_column])

    @cached_property
    def continuous_mask(self) -> Mask:
        """The mask of the parameters that can take any value in their range."""
        return np.array([p.levels == math.inf and self.candidates is None for p in self.parameters_by_column])

    def validate_params(self, params: Mapping[str, Any], partial: bool = False) -> dict[str, Any]:
        """Validate `params`, and return them as built-in values in the order of the parameters."""
        if not hasattr(params, "keys"):
            raise TypeError(f"Settings must be a dict of parameter names and values, not {params!r}.")
        for name in params.keys():  # noqa: SIM118  (a pandas row iterates over its values)
            if name not in self.parameters:
                raise InputValueError(
                    "unknown_parameter",
                    "There is no parameter {name!r}. {suggestion}",
                    name=name,
                    suggestion=format_name_suggestion(name, self.parameters),
                )
        missing_names = [name for name in self.parameters if name not in params]
        if missing_names and not partial:
            raise InputValueError(
                "missing_parameter",
                "The settings lack {listing}.",
                name=missing_names[0],
                listing=", ".join(map(repr, missing_names)),
            )
        return {
            n: p.validate_value(f"Parameter {n!r}", params[n])
            for n, p in self.parameters.items()
            if n in params
        }

    def encode(self, params: Mapping[str, Any]) -> list[float]:
        return [p.encode(params[name]) if name in params else math.nan for name, p in self.parameters.items()]

    def encode_fixed_params(self, params: Mapping[str, Any]) -> dict[int, float]:
        """Encode validated `params` as coordinates by column index. Raise ValueError if infeasible."""
        fixed = (
            {
                column: coordinate
                for column, coordinate in enumerate(self.encode(params))
                if not math.isnan(coordinate)
            }
            if params
            else {}
        )
        for column, (name, parameter) in enumerate(self.parameters.items()) if fixed else ():
            if (
                isinstance(parameter, Float)
                and not -_ROUNDING_TOLERANCE <= fixed.get(column, 0) <= 1 + _ROUNDING_TOLERANCE
            ):
                raise ValueError(
                    f"{name}={params[name]} is outside its range, {parameter.low} to {parameter.high}."
                )
        if fixed and self.candidates is not None and not self.candidates.compute_match_mask(fixed).any():
            raise ValueError(f"No candidate has {dict(params)}.")
        if fixed and self.region is not None and not self.region.fix_coordinates(fixed).is_feasible():
            raise ValueError(f"With {dict(params)} fixed, no setting meets the constraints.")
        return fixed

    def decode(self, point: Floats) -> dict[str, Any]:
        candidate_row = self.candidates and self.candidates.find_row(point)
        pairs = zip(self.parameters.items(), point.tolist(), strict=True)
        return candidate_row or {
            name: p.decode(coordinate) for (name, p), coordinate in pairs if not math.isnan(coordinate)
        }

    def compute_feasible_mask(self, points: Floats) -> Mask:
        """Mark the points that satisfy the bounds and the constraints."""
        out_of_range_mask = (
            (points < -_ROUNDING_TOLERANCE) | (points > 1 + _ROUNDING_TOLERANCE)
        ) & ~self.unordered_mask
        return ~np.any(out_of_range_mask, axis=1) & (
            self.region is None or self.region.compute_feasible_mask(points, _ROUNDING_TOLERANCE)
        )

    def _find_dispensing_violations(self, points: Floats) -> tuple[Mask, Mask]:
        """Mark the bounds and the constraints that each point violates beyond the dispensing tolerance."""
        tolerances = np.array(
            [_RANGE_TOLERANCE if type(p) is Float else _ROUNDING_TOLERANCE for p in self.parameters_by_column]
        )
        range_mask = (np.abs(points - 0.5) > 0.5 + tolerances) & ~self.unordered_mask
        if self.region is None:
            return range_mask, range_mask[:, :0]
        has_float = (self.region.weights != 0) @ (tolerances[self.region.columns] > _ROUNDING_TOLERANCE)
        return range_mask, self.region.find_violations(
            points, np.where(has_float, _SUM_TOLERANCE, _ROUNDING_TOLERANCE)
        )

    def compute_dispensed_feasible_mask(self, points: Floats) -> Mask:
        """Mark the feasible points among completed runs, allowing a dispensing error in each `Float`."""
        return ~np.hstack(self._find_dispensing_violations(points)).any(axis=1)

    def describe_violation(self, point: Floats) -> str:
        """Describe the first violation beyond the dispensing tolerance, or return an empty string."""
        (range_mask,), (constraint_mask,) = self._find_dispensing_violations(point[None])
        for (name, parameter), coordinate in compress(
            zip(self.parameters.items(), point, strict=True), range_mask
        ):
            assert isinstance(parameter, Float)
            value = parameter.values(coordinate)
            return f"{name}={value:.6g} is outside its range, {parameter.low:g} to {parameter.high:g}"
        if self.region is not None and constraint_mask.any():
            index = int(constraint_mask.argmax())
            total = self.region.values(point[None])[0] @ self.region.weights[index]
            return f"its sum of {total:.6g} breaks {self.region.constraints[index]}"
        return ""

    def mask_inactive_parameters(self, points: Floats) -> Floats:
        """Return `points` with NaN for each inactive parameter."""
        if self.conditions:
            points = points.copy()
        for condition in self.conditions:
            points[~condition.compute_active_mask(points), condition.child] = np.nan
        return points

    @cached_property
    def _embeddings(self) -> list[tuple[int, Floats]]:
        """Each unordered choice's column index and feature tables. An extra last row encodes "inactive"."""
        return [
            (column, np.vstack([table, table.mean(axis=0)]))
            for column, parameter in enumerate(self.parameters_by_column)
            if isinstance(parameter, Choice) and not parameter.ordered
            for table in parameter.embeddings
        ]

    def compute_features(self, points: Floats) -> Floats:
        """Concatenate the ordered coordinates and the embeddings of the unordered choices."""
        ordered = points[:, ~self.unordered_mask] if self._embeddings else points
        ordered = np.where(np.isnan(ordered), 0.5, ordered)
        embedded = [table[np.nan_to_num(points[:, c], nan=-1).astype(int)] for c, table in self._embeddings]
        return np.hstack([ordered, *embedded]) if embedded else ordered

    @cached_property
    def group_columns(self) -> Ints:
        """The parameter index of each lengthscale."""
        return np.array([*np.flatnonzero(~self.unordered_mask), *(column for column, _ in self._embeddings)])

    @cached_property
    def groups(self) -> Ints:
        """The lengthscale index of each feature."""
        widths = [1] * int((~self.unordered_mask).sum()) + [table.shape[1] for _, table in self._embeddings]
        return np.repeat(np.arange(len(widths)), widths)
