"""Parsing of numbers in locale-dependent formats."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from bo_planner.tables.cells import Cell, is_missing, normalize_text

_MAX_NUMBER_LENGTH = 400  # characters; no float needs more
_NUMBER_PATTERN = re.compile(
    r"(?P<sign>[-+]?) ?(?P<currency>[$€£¥]?) ?(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)"
    r"(?P<power>[eE][-+]?[0-9]+)?(?P<minus>-?)(?P<unit> ?[%°€]\S*| [^\W\d]\S{0,11})?"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{groups}' ])[0-9]{{3}}(?:\1[0-9]{{3}})*)(?:[{mark}][0-9]*)?"
    )
    for mark, groups in (".,", ",.")
}
# NFKC normalization would turn 10² into 102.
_SUPERSCRIPTS = {ord(power): f"^{digit}" for digit, power in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
_SIGNS = str.maketrans("−–‐’", "---'")


class NumericCell(NamedTuple):
    """A cell's value under each valid decimal mark. "1,234" has two distinct values, and "1,5" has one."""

    value_by_decimal_mark: dict[str, float]  # keyed by "." or ","
    unit: str = ""


@lru_cache(maxsize=1 << 16)
def parse_numeric_cell(cell: Cell) -> NumericCell | None:
    """Parse `cell` as a finite number with an optional unit, or return None."""
    if not isinstance(cell, str):
        return NumericCell({".": cell, ",": cell})
    text = normalize_text(cell.translate(_SUPERSCRIPTS)).translate(_SIGNS)
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    parts = _NUMBER_PATTERN.fullmatch(text) if len(text) <= _MAX_NUMBER_LENGTH else None
    if parts is None or (parts["sign"] and parts["minus"]):
        return None
    value_by_decimal_mark = {}
    for mark, pattern in _DIGITS.items():
        if (match := pattern.fullmatch(parts["digits"])) and not (match[1] and parts["power"]):
            digits = (match[0].replace(match[1], "") if match[1] else match[0]).replace(",", ".")
            value_by_decimal_mark[mark] = float(
                f"{parts['sign']}{parts['minus']}{digits}{parts['power'] or ''}"
            )
    if not value_by_decimal_mark or not all(map(math.isfinite, value_by_decimal_mark.values())):
        return None
    return NumericCell(value_by_decimal_mark, parts["currency"] + (parts["unit"] or "").strip())


def scale_to_percent(fraction: float) -> str:
    """Format `fraction` as an exact percentage. The exponent rules out parsing it with digit grouping."""
    return f"{Decimal(repr(fraction)).scaleb(2):e}%"


def is_number(cell: Cell) -> bool:
    return parse_numeric_cell(cell) is not None


def is_word(cell: Cell) -> bool:
    """Whether `cell` is neither a number nor a missing-value marker."""
    return not is_number(cell) and not is_missing(cell)


def is_mostly_numeric(cells: Iterable[Cell]) -> bool:
    numeric_flags = [is_number(cell) for cell in cells if is_number(cell) or not is_missing(cell)]
    return 2 * sum(numeric_flags) > len(numeric_flags)


def infer_decimal_marks(cells: Iterable[Cell]) -> set[str]:
    """Return the decimal marks that are the only valid one for some cell."""
    parsed_cells = filter(None, map(parse_numeric_cell, cells))
    return {
        mark
        for parsed in parsed_cells
        if len(parsed.value_by_decimal_mark) == 1
        for mark in parsed.value_by_decimal_mark
    }
