"""The parameter types. Each encodes a value as one coordinate, and decodes it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from bo_planner.arrays import Floats, validate_matrix
from bo_planner.errors import check_option, validate_finite, validate_integer

MAX_CHOICES = 1000  # each adds a feature column
_ONE_HOT_VARIANCE_FRACTION = 0.25  # the rest of a choice's feature variance is from its descriptors
_MAX_LEVELS = 10**14  # the resolution of a float64 coordinate


def decode_coordinates(coordinates: Any, low: Any, ratio: Any, width: Any) -> Any:
    """Map coordinates to values. `ratio` is 1 on a linear scale, and `width` is 0 on a log scale."""
    return low * ratio**coordinates + coordinates * width


@dataclass(frozen=True)
class Float:
    """A number in `[low, high]`, on a log scale if `log`, and on the grid low + k·step if `step` is set."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        type_name = type(self).__name__
        for field in ("low", "high") if self.step is None else ("low", "high", "step"):
            object.__setattr__(
                self,
                field,
                self.validate_value(f"{type_name}'s {field}", getattr(self, field), is_bound=True),
            )
        if not isinstance(self.log, bool | np.bool_):
            raise TypeError(f"log must be True or False, not {self.log!r}. For a grid, write step=.")
        if self.low >= self.high:
            raise ValueError(f"{type_name} needs low below high, but low={self.low} and high={self.high}.")
        if self.log and self.low <= 0:
            raise ValueError(
                f"A log range must be positive, but low={self.low}. Raise low, or drop log=True."
            )
        if math.isinf(self.high / self.low if self.log else self.high - self.low):
            raise ValueError(f"The range from {self.low} to {self.high} is too wide: it overflows a float.")
        if self.step is not None and (self.step <= 0 or self.levels < 2):
            raise ValueError(f"step={self.step} must be positive and fit between {self.low} and {self.high}.")
        if self.step is not None and self.levels > _MAX_LEVELS:
            raise ValueError(f"step={self.step} is too fine for the range. Use a Float with no step.")

    _convert_number = staticmethod(validate_finite)

    def validate_value(self, name: str, value: Any, is_bound: bool = False) -> Any:
        """Convert `value` to a built-in number. It may lie outside the range."""
        number = self._convert_number(name, value)
        if self.log and number <= 0 and not is_bound:
            raise ValueError(f"{name} is on a log scale, so it must be positive, not {value!r}.")
        return number

    @cached_property
    def levels(self) -> float:
        if self.step is None:
            return math.inf
        low, high, step = (Decimal(repr(number)) for number in (self.low, self.high, self.step))
        return math.floor((high - low) / step + Decimal("1e-9")) + 1  # a step of 1/3 is itself rounded

    def encode_values(self, values: Any) -> Any:
        if self.log:
            return np.log(values / self.low) / np.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    @property
    def scale(self) -> tuple[float, float, float]:
        """The `low`, `ratio` and `width` arguments of `decode_coordinates`."""
        return (self.low, self.high / self.low, 0.0) if self.log else (self.low, 1.0, self.high - self.low)

    def values(self, coordinates: Any) -> Any:
        return decode_coordinates(coordinates, *self.scale)

    def encode(self, value: Any) -> float:
        return float(self.encode_values(value))

    def decode(self, coordinate: float) -> Any:
        if self.step is not None:
            # Decimal arithmetic gives 0.3 where floats give 0.30000000000000004.
            level = int(self.round_to_level(np.array(coordinate)))
            return min(type(self.low)(Decimal(repr(self.low)) + level * Decimal(repr(self.step))), self.high)
        return self.high if coordinate >= 1 else min(max(self.values(coordinate), self.low), self.high)

    def round_to_level(self, coordinates: Floats) -> Floats:
        return self._round_values_to_levels(self.values(coordinates))

    def _round_values_to_levels(self, values: Floats) -> Floats:
        return np.clip(np.rint((values - self.low) / (self.step or 1)), 0, self.levels - 1)

    def encode_levels(self, levels: Floats) -> Floats:
        return self.encode_values(self.low + levels * (self.step or 1))

    def sample_grid_coordinates(self, uniform: Floats) -> Floats:
        """Map uniform variates to grid coordinates, giving the two end levels a full-width bin."""
        half_step = (self.step or 0) / 2
        widened = Float(
            max(self.low - half_step, self.low / 2) if self.log else self.low - half_step,
            self.high + half_step,
            self.log,
        )
        return self.encode_levels(self._round_values_to_levels(widened.values(uniform)))


@dataclass(frozen=True)
class Int(Float):
    """An integer in `[low, high]`."""

    low: int
    high: int
    step: int = 1

    _convert_number = staticmethod(validate_integer)


@dataclass(frozen=True, init=False)
class Choice:
    """One of several values.

    With `ordered`, adjacent choices are modeled as similar. `descriptors` maps each choice to a list of
    numbers, and choices with close descriptors are modeled as similar.
    """

    choices: tuple[Any, ...]
    ordered: bool
    descriptors: tuple[tuple[float, ...], ...] | None

    def __init__(
        self,
        choices: Iterable[Any],
        ordered: bool = False,
        descriptors: Mapping[Any, Sequence[float]] | None = None,
    ) -> None:
        if isinstance(choices, str | bytes | set | frozenset) or not isinstance(choices, Iterable):
            raise TypeError(f"Choice needs a list of values, not {choices!r}.")
        values = tuple(c.item() if isinstance(c, np.generic) else c for c in islice(choices, MAX_CHOICES + 1))
        if not 0 < len(values) <= MAX_CHOICES:
            raise ValueError(
                f"Choice needs 1 to {MAX_CHOICES:,} values, but got {'more' if values else 'none'}."
            )
        for index, value in enumerate(values):
            if isinstance(value, float) and math.isnan(value):
                raise ValueError("A choice cannot be nan, because nan != nan. Use None.")
            if values.index(value) != index:
                raise ValueError(f"Choice lists {value!r} twice.")
        if ordered and descriptors is not None:
            raise ValueError(
                "Choice takes ordered=True or descriptors, not both. Make the order a descriptor."
            )
        object.__setattr__(self, "choices", values)
        object.__setattr__(self, "ordered", bool(ordered))
        object.__setattr__(
            self, "descriptors", None if descriptors is None else self._build_descriptor_table(descriptors)
        )

    def _build_descriptor_table(
        self, descriptors: Mapping[Any, Sequence[float]]
    ) -> tuple[tuple[float, ...], ...]:
        if not isinstance(descriptors, Mapping):
            raise TypeError("descriptors must be a dict with a list of numbers for each choice.")
        for choice in descriptors:
            self.validate_value("A key of descriptors", choice)
        for choice in self.choices:
            if choice not in descriptors:
                raise ValueError(f"descriptors has no entry for {choice!r}.")
        return tuple(
            map(
                tuple,
                validate_matrix([descriptors[choice] for choice in self.choices], "descriptors").tolist(),
            )
        )

    def validate_value(self, name: str, value: Any) -> Any:
        check_option(name, value, self.choices)
        return self.choices[self.choices.index(value)]

    @property
    def levels(self) -> float:
        return len(self.choices)

    @property
    def _spacing(self) -> float:
        return 1 / max(self.levels - 1, 1) if self.ordered else 1.0

    def encode(self, value: Any) -> float:
        return self.choices.index(value) * self._spacing

    def decode(self, coordinate: float) -> Any:
        return self.choices[round(coordinate / self._spacing)]

    def round_to_level(self, coordinates: Floats) -> Floats:
        return np.clip(np.rint(coordinates / self._spacing), 0, self.levels - 1)

    def encode_levels(self, levels: Floats) -> Floats:
        return levels * self._spacing

    def sample_grid_coordinates(self, uniform: Floats) -> Floats:
        return self.encode_levels(np.floor(uniform * self.levels))

    @cached_property
    def embeddings(self) -> list[Floats]:
        """Feature tables with a row for each choice; each table gets one lengthscale."""
        tables = [np.eye(len(self.choices))]
        if self.descriptors is not None:
            raw = np.array(self.descriptors)
            varying = raw[:, np.ptp(raw, axis=0) > 0]
            if varying.size:
                # Principal components preserve distances, with at most one column per choice.
                left_vectors, singular_values, _ = np.linalg.svd(
                    (varying - varying.mean(axis=0)) / varying.std(axis=0), False
                )
                tables.append(left_vectors * singular_values)
        # Scale so that the mean squared distance between two choices is 1, as across a numeric range.
        variance_fractions = (
            [1.0] if len(tables) == 1 else [_ONE_HOT_VARIANCE_FRACTION, 1 - _ONE_HOT_VARIANCE_FRACTION]
        )
        return [
            table * math.sqrt(fraction / (2 * table.var(axis=0, ddof=len(table) > 1).sum() or 1.0))
            for table, fraction in zip(tables, variance_fractions, strict=True)
        ]


Parameter = Float | Choice


def check_parameter(name: object, parameter: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"A parameter's name must be a string, not {name!r}.")
    if not isinstance(parameter, Float | Choice):
        raise TypeError(f"Parameter {name!r} must be a Float, an Int or a Choice, not {parameter!r}.")


def is_unordered(parameter: Parameter) -> bool:
    return isinstance(parameter, Choice) and not parameter.ordered
