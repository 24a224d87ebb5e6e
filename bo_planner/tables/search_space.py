"""The search space of a sheet: the inferred parameters with the user's overrides applied."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bo_planner.history.display import compute_display_scale
from bo_planner.space import Choice, Float, Int, Linear, Parameter
from bo_planner.tables.cells import normalize_column_name
from bo_planner.tables.layout import Layout
from bo_planner.tables.mixtures import Mixture
from bo_planner.tables.overrides import Override, apply_range_override, apply_step_override
from bo_planner.tables.ranges import find_isolated_extreme_row, infer_parameter
from bo_planner.tables.sheet import Sheet

_SIGNIFICANT_DIGITS = 4  # relative to `compute_display_scale`


@dataclass(frozen=True, eq=False)
class SearchSpace:
    parameters: dict[str, Parameter]  # in the sheet's order
    fixed: dict[str, Any]
    mixtures: list[Mixture]
    outliers: dict[tuple[int, str], float]  # values excluded from the inferred ranges, by row and column

    @classmethod
    def from_layout(
        cls, sheet: Sheet, layout: Layout, ranges: Mapping[str, Override], steps: Mapping[str, Override]
    ) -> SearchSpace:
        parameters, fixed, outliers = dict(layout.parameters), {}, {}
        for override in (*ranges.values(), *steps.values()):
            if override.column.name not in parameters:
                raise override.build_error(
                    "not_an_input",
                    "that column is not an input. Name it with {argument:inputs}, or drop this option.",
                )
        for name in parameters:
            values = {
                row: params[name] for row, params in layout.params_by_row.items() if params[name] is not None
            }
            is_component = any(name in mixture.names for mixture in layout.mixtures)
            if name in ranges:
                parameters[name], allowed_values = apply_range_override(parameters[name], ranges[name])
                if len(allowed_values) == 1:
                    fixed[name] = allowed_values[0]
            elif (
                isinstance(parameters[name], Float)
                and not is_component
                and (row := find_isolated_extreme_row(values))
            ):
                outliers[row, name] = values.pop(row)
                parameters[name] = infer_parameter(sheet.get_column(name), list(values.values()))
            if name in steps:
                parameters[name] = apply_step_override(parameters[name], steps[name], name in ranges)
        return cls(parameters, fixed, layout.mixtures, outliers)

    @property
    def sorted_parameters(self) -> dict[str, Parameter]:
        """The parameters, sorted by normalized name, so that column order and name format have no effect."""
        return {name: self.parameters[name] for name in sorted(self.parameters, key=normalize_column_name)}

    @property
    def constraints(self) -> list[Linear]:
        return [
            Linear(dict.fromkeys(mixture.names, 1), mixture.total, mixture.total) for mixture in self.mixtures
        ]

    def describe_encoding_error(self, params: Mapping[str, Any]) -> str:
        """Return why `params` cannot be encoded, or an empty string."""
        for name, parameter in self.parameters.items():
            if (value := params[name]) is None:
                return f"It has no {name}, so the model cannot use it. Fill the cell in."
            if isinstance(parameter, Choice) and value not in parameter.choices:
                return f"Its {name} is {value!r}, which is not among the labels of its range."
            if isinstance(parameter, Float) and parameter.log and value <= 0:
                return f"Its {name} is {value:g}, which a log scale cannot hold."
        return ""

    def list_warnings(self, row: int, params: Mapping[str, Any]) -> list[str]:
        """Return warnings about probable typing errors in the row's `params`."""
        sums = {mixture: sum(params[name] for name in mixture.names) for mixture in self.mixtures}
        return [
            f"Its {name} is {value:g}, far from every other row's, and is left out of the range. Check it."
            for (outlier_row, name), value in self.outliers.items()
            if outlier_row == row
        ] + [
            f"Its mixture sums to {total:g}, not {mixture.total:g}. Check it."
            for mixture, total in sums.items()
            if not mixture.matches_total(total)
        ]

    def balance_mixtures(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Add each mixture's rounding error to the component with the most slack."""
        params = dict(params)
        for mixture in self.mixtures:
            total = math.fsum(params[name] for name in mixture.names)
            deficit = mixture.total - total
            slack_by_name = {
                name: (
                    component.step is None,
                    component.high - params[name] if deficit > 0 else params[name] - component.low,
                )
                for name in sorted(mixture.names, key=normalize_column_name)
                if isinstance(component := self.parameters[name], Float)
                and name not in self.fixed
                and (deficit.is_integer() or not isinstance(component, Int))
            }
            adjustable_names = [
                name
                for name in slack_by_name
                if slack_by_name[name][1] >= abs(deficit) - 1e-12 * mixture.total
            ]
            if mixture.matches_total(total) and abs(deficit) > 1e-12 * mixture.total and adjustable_names:
                name = max(adjustable_names, key=slack_by_name.__getitem__)
                params[name] = round(params[name] + deficit, 12 - math.ceil(math.log10(mixture.total)))
        return params

    def round_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Round suggested `params` for display, preserving bounds and mixture totals."""
        return self.balance_mixtures(
            {
                name: params[name] if name in self.fixed else _round_value(parameter, params[name])
                for name, parameter in self.parameters.items()
            }
        )


def _round_value(parameter: Parameter, value: Any) -> Any:
    if not isinstance(parameter, Float) or parameter.step is not None:
        return value
    scale = compute_display_scale(parameter, value)
    value = round(value, _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(scale)))
    return min(max(value, parameter.low), parameter.high) + 0.0  # never −0.0
