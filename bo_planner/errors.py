"""The package's exceptions, and the validators that all layers share."""

import difflib
import math
import re
import reprlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Any

from bo_planner.messages import Message

_MAX_LISTED_NAMES = 12
_BOUNDED_REPR = reprlib.Repr(maxstring=2000, maxother=400, maxlist=20, maxtuple=20, maxdict=20, maxlevel=3)


class InputError(Exception):
    """Invalid input. Programs read `code` and `fields`, and interfaces format `message`."""

    def __init__(self, code: str, template: str, /, **fields: Any) -> None:
        self.code, self.fields = code, fields
        self.message = Message(code, template, fields)
        super().__init__(str(self.message))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.fields), (self.code, self.message.template), vars(self)


class InputValueError(InputError, ValueError):
    """An argument, cell or key has an invalid value."""


class InputTypeError(InputError, TypeError):
    """An argument has an invalid type."""


class SpaceExhausted(RuntimeError):
    """Every feasible point has been evaluated or is pending."""


class NoUsableRun(ValueError):
    """The query requires a kept run, and there is none."""


@contextmanager
def prefix_error_location(location: object, **fields: Any) -> Iterator[None]:
    """Re-raise an error as an `InputValueError` prefixed with `location`, adding `fields`."""
    try:
        yield
    except InputError as error:
        inner = f": {error.fields['location']}" if "location" in error.fields else ""
        fields = fields | error.fields | {"location": f"{location}{inner}"}
        raise InputValueError(error.code, error.message.template, **fields) from None
    except (OSError, TypeError, ValueError) as error:
        fields |= {"location": str(location), "problem": str(error)}
        raise InputValueError("invalid_value", "{problem}", **fields) from None


def format_object(value: object) -> str:
    """Return a `repr` of bounded length, also for an object whose own `repr` raises."""
    return _BOUNDED_REPR.repr(value)


def replace_control_characters(text: str) -> str:
    """Replace C0 and C1 controls, newlines included, with spaces, so that a terminal interprets none."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def format_name_suggestion(name: object, known_names: Iterable[object]) -> str:
    """Return a sentence that suggests the closest of `known_names`, or lists them if none is close."""
    names = list(known_names)
    by_casefolded = {str(known).casefold(): known for known in names}
    for match in difflib.get_close_matches(str(name).casefold(), by_casefolded, n=1):
        return f"Did you mean {by_casefolded[match]!r}?"
    listing = ", ".join(map(repr, names[:_MAX_LISTED_NAMES])) + ", ..." * (len(names) > _MAX_LISTED_NAMES)
    return f"Use one of {listing}." if names else "There are none."


def check_option(name: str, value: object, allowed: Collection[object]) -> None:
    if value not in list(allowed):
        raise InputValueError(
            "invalid_option",
            "{name} cannot be {value!r}. {suggestion}",
            name=name,
            value=value,
            suggestion=format_name_suggestion(value, allowed),
        )


def validate_number(name: str, value: Any) -> float:
    """Convert a real scalar, NaN and infinities included. Strings and booleans are invalid."""
    if type(value) is float:
        return value
    scalar = value.item() if getattr(value, "shape", None) in ((), (1,)) else value
    if isinstance(scalar, bool) or not isinstance(scalar, Real | Decimal):
        # The error may cross a process boundary, and `value` may not be picklable.
        template = "{name} must be a number, not {value_repr}."
        raise InputTypeError("not_a_number", template, name=name, value_repr=format_object(value))
    try:
        return float(scalar)
    except OverflowError:
        raise InputValueError("overflow", "{name} is beyond the range of a float.", name=name) from None


def validate_finite(name: str, value: object) -> float:
    number = validate_number(name, value)
    if not math.isfinite(number):
        template = "{name} must be a finite number, not {value!r}."
        raise InputValueError("not_finite", template, name=name, value=value)
    return number


def validate_integer(name: str, value: object, minimum: float = -math.inf) -> int:
    number = validate_finite(name, value)
    if number != round(number):
        template = "{name} must be a whole number, not {value!r}."
        raise InputValueError("not_an_integer", template, name=name, value=value)
    if number < minimum:
        template = "{name} must be at least {minimum}, not {value!r}."
        raise InputValueError("below_minimum", template, name=name, value=value, minimum=minimum)
    return int(value) if isinstance(value, Integral) else round(number)


def check_interval(name: str, low: float | None, high: float | None) -> None:
    """Validate a pair of bounds, of which one may be None."""
    bounds = [validate_finite(f"A bound of {name}", bound) for bound in (low, high) if bound is not None]
    if not bounds:
        raise InputValueError("missing_bounds", "{name} needs low=, high= or both.", name=name)
    if bounds[0] > bounds[-1]:
        template = "{name} needs low at most high, but low={low} and high={high}."
        raise InputValueError("reversed_bounds", template, name=name, low=low, high=high)


def validate_strings(value: str | Iterable[str]) -> list[str]:
    """Return a list of strings. A single string is one item, not a sequence of characters."""
    return [value] if isinstance(value, str) else list(value)
