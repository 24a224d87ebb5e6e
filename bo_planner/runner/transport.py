"""Reduce a result to plain data on the worker, so that no user object has to be pickled or unpickled."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

lazy import numpy as np

from bo_planner.errors import format_object, validate_number

_MAX_DEPTH = 2  # the result, and its "diagnostics" and "noise"
_MAX_TEXT_LENGTH = 400


@dataclass(frozen=True, repr=False)
class ObjectText:
    """Replaces a non-numeric object, and formats as that object does."""

    representation: str
    text: str

    def __repr__(self) -> str:
        return self.representation

    def __str__(self) -> str:
        return self.text


def to_plain_data(value: Any, depth: int = 0) -> Any:
    if value is None or type(value) is float:
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping) and depth < _MAX_DEPTH:
        return {str(key): to_plain_data(item, depth + 1) for key, item in value.items()}
    with suppress(TypeError, ValueError):
        return int(value) if isinstance(value, Integral) else validate_number("value", value)
    representation = text = format_object(value)
    with suppress(Exception):  # a user's __str__
        text = str(value)[:_MAX_TEXT_LENGTH]
    return ObjectText(representation, text)
