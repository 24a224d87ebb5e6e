"""Format numbers, settings and small tables for display."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

lazy from jinja2 import Template

lazy from bo_planner.space import Float

_MAX_LINE_WIDTH = 100  # characters
_MAX_FIXED_POINT = 1e12  # larger floats use scientific notation
_TABLE_TEMPLATE = (
    "<table><caption style='text-align:left;font-weight:bold'>{{ caption }}</caption>"
    "{% for name, text in rows.items() %}"
    "<tr><th style='text-align:left'>{{ name }}</th><td style='text-align:left'>{{ text }}</td></tr>"
    "{% endfor %}</table>"
)


def format_number(value: float, resolution: float = math.inf, digits: int = 4) -> str:
    """At least `digits` digits, and enough to show a difference of `resolution`.

    >>> format_number(2 / 3), format_number(12345.678), format_number(1e12)
    ('0.6667', '12346', '1e+12')
    >>> format_number(1000.00012, resolution=1e-4)
    '1000.0001'
    """
    if value and math.isfinite(value):
        exponent = math.floor(math.log10(abs(value)))
        if exponent < 7:  # written out, even where rounding carries into a new digit
            digits = max(digits, exponent + 1, len(str(round(abs(value)))))
        if 0 < resolution < math.inf:
            digits = max(digits, exponent - math.floor(math.log10(resolution)) + 1)
    return f"{value + 0.0:.{min(digits, 15)}g}"


def format_value(value: object) -> str:
    """Format a float with at least six significant digits, and None as an empty string."""
    if isinstance(value, float):
        return format_number(value, resolution=1.0 if abs(value) < _MAX_FIXED_POINT else math.inf, digits=6)
    return "" if value is None else str(value)


def compute_display_scale(parameter: Float, value: float) -> float:
    """Return the magnitude that `value` is rounded relative to: the range, or a smaller log-scale value."""
    return min(parameter.high - parameter.low, value if parameter.log else math.inf)


def format_assignments(values: Mapping[str, Any], resolutions: Mapping[str, float] | None = None) -> str:
    steps = resolutions or {}
    return ", ".join(
        f"{name}={format_number(value, steps.get(name, math.inf), 6)}"
        if isinstance(value, float)
        else f"{name}={value!r}"
        for name, value in values.items()
    )


def format_interval(low: float, high: float) -> str:
    """Both ends to the same decimal place, which shows the width to two digits.

    >>> format_interval(562.98, 563.51), format_interval(30.63, 429.2), format_interval(1.234e-9, 2e-9)
    ('562.98 to 563.51', '31 to 429', '1.23e-09 to 2e-09')
    """
    if 1e-4 < high - low < 1e6 and abs(high) < 1e7:
        decimal_count = max(1 - math.floor(math.log10(high - low)), 0)
        return f"{low:z.{decimal_count}f} to {high:z.{decimal_count}f}"
    return " to ".join(format_number(end, (high - low) / 2, digits=3) for end in (low, high))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_counts[Label: str](counts: Mapping[Label, int]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts.items())


def format_list(items: Sequence[object], max_count: int = 8) -> str:
    omitted_count = len(items) - max_count
    return ", ".join(map(str, items[:max_count])) + (
        f" and {omitted_count:,} more" if omitted_count > 0 else ""
    )


def format_text_table(caption: str, rows: Mapping[str, str]) -> str:
    """A long row wraps after a comma."""
    width, lines = max(map(len, rows)), [caption]
    for name, text in rows.items():
        first, *rest = text.split(", ")
        lines.append(f"  {name:<{width}}  {first}")
        for item in rest:
            if len(lines[-1]) + len(item) + 3 <= _MAX_LINE_WIDTH:
                lines[-1] += f", {item}"
            else:
                lines[-1:] = [f"{lines[-1]},", " " * (width + 4) + item]
    return "\n".join(lines)


def format_html_table(caption: str, rows: Mapping[str, str]) -> str:
    # Notebooks typeset whatever stands between dollar signs, except inside these classes.
    table = Template(_TABLE_TEMPLATE, autoescape=True).render(caption=caption, rows=rows)
    return f"<div class='tex2jax_ignore mathjax_ignore'>{table}</div>"
