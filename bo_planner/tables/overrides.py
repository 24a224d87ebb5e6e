"""The `ranges` and `steps` overrides of an inferred parameter."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from bo_planner.errors import InputValueError, format_name_suggestion
from bo_planner.messages import Message
from bo_planner.space import Choice, Float, Int, Parameter
from bo_planner.tables.cells import compute_label_key
from bo_planner.tables.column import Column
from bo_planner.tables.sheet import Sheet

type OverrideArgument = Literal["ranges", "steps"]
_EXPECTED_FORMATS = {"ranges": "LOW:HIGH, such as 0.5:20", "steps": "one number, such as 0.5"}
_EXAMPLES = {"ranges": "temperature=30:120", "steps": "temperature=5"}


@dataclass(frozen=True)
class Override:
    argument: OverrideArgument
    column: Column
    value: str

    def build_error(self, code: str, template: str, /, **fields: Any) -> InputValueError:
        """Return an error whose message starts with this override."""
        option = _build_argument_name(self.argument)
        template = "{option} {column}={value}: " + template
        return InputValueError(
            code, template, option=option, column=self.column.name, value=self.value, **fields
        )

    def parse_number(self, text: str) -> float:
        try:
            if math.isfinite(number := float(text.replace("−", "-"))):
                return number
        except ValueError:
            pass
        template = "{text!r} is not a number. After the = write {expected}."
        raise self.build_error("not_a_number", template, text=text, expected=_EXPECTED_FORMATS[self.argument])


def _build_argument_name(argument: OverrideArgument) -> Message:
    return Message(argument, f"{{argument:{argument}}}")


def read_overrides(sheet: Sheet, argument: OverrideArgument, texts: Sequence[str]) -> dict[str, Override]:
    """Parse NAME=VALUE `texts` into overrides, keyed by column name."""
    overrides: dict[str, Override] = {}
    option = _build_argument_name(argument)
    for text in texts:
        # A name may hold "=", and so may a label.
        splits = [(text[: sign.start()], text[sign.end() :]) for sign in re.finditer("=", text)]
        if not splits:
            template = "{option} {text}: name the column and a value, as in {option} {example}."
            raise InputValueError(
                "invalid_override", template, option=option, text=text, example=_EXAMPLES[argument]
            )
        name, value = next((split for split in splits if sheet.find_column(split[0])), splits[0])
        column = sheet.get_column(name)
        if column.name in overrides:
            template = "{option} is given twice for {column!r}. Keep one."
            raise InputValueError("duplicate_override", template, option=option, column=column.name)
        overrides[column.name] = Override(argument, column, value.strip())
    return overrides


def apply_range_override(inferred: Parameter, override: Override) -> tuple[Parameter, list[Any]]:
    """Return the overridden parameter, and the allowed values if `override` lists them."""
    if not override.column.is_numeric:
        assert isinstance(inferred, Choice)
        label_by_key = {compute_label_key(label): label for label in inferred.choices}
        texts = (
            [override.value]
            if compute_label_key(override.value) in label_by_key
            else map(str.strip, override.value.split(","))
        )
        labels = list(
            dict.fromkeys(label_by_key.get(compute_label_key(text), text) for text in texts if text)
        )
        if not labels or (len(labels) == 1 and labels[0] not in inferred.choices):
            raise override.build_error(
                "unknown_label",
                "give a label of the column, or a list with commas. {suggestion}",
                suggestion=format_name_suggestion(override.value, inferred.choices),
            )
        return Choice(inferred.choices if len(labels) == 1 else sorted(labels, key=compute_label_key)), labels
    is_log = override.value.endswith(":log")
    texts = re.split(r":|\.\.", override.value.removesuffix(":log"))
    bounds = [override.parse_number(text) for text in texts]
    if len(bounds) > 2 or bounds[0] > bounds[-1]:
        raise override.build_error(
            "invalid_range",
            "write LOW:HIGH with the lower end first, or one number to hold the column there.",
        )
    is_integer = isinstance(inferred, Int) and all(re.fullmatch(r"\s*[-+]?\d+\s*", text) for text in texts)
    fixed_values = bounds[:1] if bounds[0] == bounds[-1] else []
    if fixed_values:
        bounds = sorted(
            [
                *fixed_values,
                *((inferred.low, inferred.high) if isinstance(inferred, Float) else inferred.choices),
            ]
        )
        if bounds[0] == bounds[-1]:
            return Choice(fixed_values), fixed_values
    is_log |= isinstance(inferred, Float) and inferred.log and bounds[0] > 0
    if is_log and bounds[0] <= 0:
        raise override.build_error(
            "invalid_log_range", "a log scale needs a lower end above 0. Raise it, or drop :log."
        )
    if is_integer:
        return Int(int(bounds[0]), int(bounds[-1]), is_log), list(map(int, fixed_values))
    return Float(bounds[0], bounds[-1], is_log), fixed_values


def apply_step_override(parameter: Parameter, override: Override, has_range: bool) -> Parameter:
    """Apply the step. The grid starts at `low` if `has_range` or the step divides the range, else at 0."""
    if not isinstance(parameter, Float):
        raise override.build_error(
            "step_without_range",
            "a step needs a numeric range. Give the column one with {argument:ranges}, or drop the step.",
        )
    if (number := override.parse_number(override.value)) <= 0:
        raise override.build_error("invalid_step", "a step must be above 0.")
    low, high, step = (Decimal(repr(value)) for value in (parameter.low, parameter.high, number))
    if not has_range and ((high - low) / step) % 1:
        low, high = math.ceil(low / step) * step, math.floor(high / step) * step
    if low + step > high:
        raise override.build_error(
            "step_too_large",
            "two such steps do not fit in {low:g} to {high:g}. Widen it with {argument:ranges}.",
            low=parameter.low,
            high=parameter.high,
        )
    return Float(float(low), float(high), parameter.log, float(step))
