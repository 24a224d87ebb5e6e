"""Conversions between Optuna's distributions, our parameters, and fractions of a numeric range."""

import math
from decimal import Decimal
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from bo_planner.space import Choice, Float, Int, Parameter

type NumericDistribution = FloatDistribution | IntDistribution
type SearchSpace = dict[str, BaseDistribution]
NUMERIC_TYPES = (FloatDistribution, IntDistribution)
_NAN_CHOICE = "<NaN>"  # Optuna allows NaN as a choice, and Choice does not


def to_parameter(distribution: BaseDistribution) -> Parameter | None:
    """None for a range that is too wide, or a grid that is too fine, for float64 coordinates."""
    if isinstance(distribution, CategoricalDistribution):
        choices = [_replace_nan(choice) for choice in distribution.choices]
        return Choice([choice for index, choice in enumerate(choices) if choices.index(choice) == index])
    assert isinstance(distribution, NUMERIC_TYPES)
    if isinstance(distribution, IntDistribution) and max(-distribution.low, distribution.high) > 2**53:
        return None
    parameter_type: Any = Int if isinstance(distribution, IntDistribution) else Float
    try:
        return parameter_type(distribution.low, distribution.high, distribution.log, distribution.step)
    except ValueError:
        return None


def to_distribution(parameter: Parameter) -> BaseDistribution:
    if isinstance(parameter, Choice):
        return CategoricalDistribution(parameter.choices)
    if isinstance(parameter, Int):
        return IntDistribution(parameter.low, parameter.high, parameter.log, parameter.step)
    return FloatDistribution(parameter.low, parameter.high, parameter.log, parameter.step)


def to_parameter_value(distribution: BaseDistribution, value: Any) -> Any:
    """The value as `to_parameter(distribution)` represents it. Raises ValueError if Optuna rejects it."""
    internal_value = distribution.to_internal_repr(value)
    if not math.isfinite(internal_value):
        raise ValueError(f"A parameter value must be finite, not {value!r}.")
    if isinstance(distribution, CategoricalDistribution):
        return _replace_nan(distribution.to_external_repr(internal_value))
    return value if type(value) is int else internal_value


def to_optuna_value(value: Any) -> Any:
    return math.nan if value is _NAN_CHOICE else value


def _replace_nan(choice: Any) -> Any:
    return _NAN_CHOICE if choice != choice else choice


def merge_distributions(primary: BaseDistribution, other: BaseDistribution) -> BaseDistribution:
    """A distribution that covers both, or `primary` if their types or scales differ."""
    if primary == other:
        return primary
    if isinstance(primary, CategoricalDistribution) and isinstance(other, CategoricalDistribution):
        known = [_replace_nan(choice) for choice in primary.choices]
        added = [choice for choice in other.choices if _replace_nan(choice) not in known]
        return CategoricalDistribution([*primary.choices, *added]) if added else primary
    if isinstance(primary, NUMERIC_TYPES) and type(other) is type(primary) and other.log == primary.log:
        distribution_type: Any = type(primary)
        return distribution_type(min(primary.low, other.low), max(primary.high, other.high), log=primary.log)
    return primary


def to_fraction(distribution: NumericDistribution, value: float) -> float:
    """The relative position of `value` in the range, on the distribution's scale. It may exceed [0, 1]."""
    low, high = _compute_scaled_bounds(distribution)
    return (_scale_value(distribution, value) - low) / (high - low) if high > low else 0.5


def from_fraction(distribution: NumericDistribution, fraction: float) -> float:
    """The value in the distribution that is nearest to a relative position in its range."""
    low, high = _compute_scaled_bounds(distribution)
    scaled = min(low + fraction * (high - low), high)
    value = min(
        max(math.exp(scaled) if distribution.log else 2 * scaled, distribution.low), distribution.high
    )
    if distribution.step is None:
        return value
    start, step = Decimal(str(distribution.low)), Decimal(str(distribution.step))
    on_grid = type(distribution.step)(start + round((Decimal(value) - start) / step) * step)
    return min(max(on_grid, distribution.low), distribution.high)


def _compute_scaled_bounds(distribution: NumericDistribution) -> tuple[float, float]:
    """A grid is padded by half a step, so that its end values cover as much of [0, 1] as the others."""
    padding = (distribution.step or 0) / 2
    low, high = distribution.low - padding, distribution.high + padding
    return _scale_value(distribution, low), _scale_value(distribution, high)


def _scale_value(distribution: NumericDistribution, value: float) -> float:
    return math.log(value) if distribution.log else value / 2  # halved so that high - low cannot overflow
