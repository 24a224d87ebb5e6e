"""Substitute a run's parameter values into a command's arguments."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from bo_planner.errors import format_name_suggestion

RESERVED_PLACEHOLDERS = ("id", "dir")


def format_command(command: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """Replace each {name} or {name:format}, once, so that braces in a value are not expanded.

    Other braces, as in JSON, an awk script or ${HOME}, are unchanged. In an argument that holds {{, doubled
    braces stand for single ones.

    >>> format_command(["--x={x:.2f}", '{"n": {n}}', "{{n}}"], {"x": 0.5, "n": 3})
    ['--x=0.50', '{"n": 3}', '{n}']
    """
    return [_format_argument(argument, values, {}) for argument in command]


def find_formats(command: Iterable[str], values: Mapping[str, Any]) -> dict[str, set[str]]:
    """The format specifications, "" for none, of each name in `command`. Raises if `values` do not fit."""
    formats: dict[str, set[str]] = {}
    for argument in command:
        _format_argument(argument, values, formats)
    return formats


def _format_argument(argument: str, values: Mapping[str, Any], formats: dict[str, set[str]]) -> str:
    def replace_placeholder(match: re.Match[str]) -> str:
        if match["unknown"]:
            raise ValueError(
                f"{match[0]} names no parameter. {format_name_suggestion(match['unknown'], values)} "
                "Double a brace to escape it."
            )
        if match["name"] is None:
            return match[0][0]
        formats.setdefault(match["name"], set()).add(match["format"] or "")
        value = values[match["name"]]
        try:
            return format(value, match["format"]) if match["format"] else _format_value(value)
        except ValueError as error:
            raise ValueError(f"{match[0]} cannot show {value!r}. {error}.") from None

    if "\0" in argument:
        raise ValueError(f"The argument {argument!r} contains a null character.")
    escape_pattern = r"\{\{|\}\}|" if "{{" in argument else ""
    known_pattern = rf"\{{(?P<name>{'|'.join(map(re.escape, values))})(?::(?P<format>[^{{}}]*))?\}}"
    unknown_pattern = r"(?<!\$)\{(?P<unknown>[^\W\d][\w-]*)(?::[\d.]*[a-z])?\}"
    return re.sub(f"{escape_pattern}{known_pattern}|{unknown_pattern}", replace_placeholder, argument)


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value < 0:
        return format(Decimal(repr(value)), "f")  # argparse parses -1e-05 as an option
    return str(value)
