"""Comparison of a cell's unit with the unit in its column's header. No value is converted."""

import re
from functools import lru_cache

from bo_planner.tables.cells import normalize_text

_PREFIX = "[pnμmcdkMG]?"
_DIMENSIONS = {
    "time": rf"{_PREFIX}s|min|h|d|week",
    "mass": rf"{_PREFIX}g|lb|oz",
    "volume": rf"{_PREFIX}L",
    "length": rf"{_PREFIX}m|inch|ft|Å",
    "amount": rf"{_PREFIX}mol|eq",
    "concentration": rf"{_PREFIX}M|%|ppm|ppb",
    "temperature": "C|F|K",
    "pressure": rf"{_PREFIX}(Pa|bar|torr)|hPa|atm|psi",
    "frequency": rf"{_PREFIX}Hz|rpm",
    "energy": rf"{_PREFIX}(J|cal|eV|Wh)",
    "power": rf"{_PREFIX}W",
    "voltage": rf"{_PREFIX}V",
    "current": rf"{_PREFIX}A",
    "force": rf"{_PREFIX}N",
    "angle": "deg|rad",
    "currency": "[$€£¥]",
}
_SYNONYMS = {
    "s": "sec(ond)?s?",
    "min": "min(ute)?s?",
    "h": "(hr|hour)s?",
    "d": "days?",
    "week": "weeks?",
    "g": "grams?",
    "L": "l|lit(er|re)s?",
    "m": "met(er|re)s?",
    "eq": "equiv(alent)?s?",
    "%": "percent|pct|(wt|mol|vol|at) ?%",
    "C": "(°|deg) ?c|celsius",
    "F": "(°|deg) ?f|fahrenheit",
    "K": "kelvin",
    "deg": "°|degrees?",
    "$": "usd",
    "€": "eur",
    "£": "gbp",
    "¥": "jpy",
}
_DELIMITED = re.compile(r"[(\[]([^()\[\]]*)[)\]]|(?: /|,) *(\S+)$")


@lru_cache(maxsize=1024)
def normalize_unit(unit: str) -> str:
    """Return the canonical form of `unit`. Symbols are case-sensitive: mM is not mm.

    >>> normalize_unit("Hours"), normalize_unit("ul/min"), normalize_unit("°C")
    ('h', 'μL/min', 'C')
    """
    return "/".join(
        _normalize_symbol(part.strip()) for part in normalize_text(unit).removesuffix(".").split("/")
    )


def _normalize_symbol(symbol: str) -> str:
    for canonical, pattern in _SYNONYMS.items():
        if re.fullmatch(pattern, symbol, re.IGNORECASE):
            return canonical
    symbol = re.sub(r"^u(?=[sglLmM]$|mol$)", "μ", symbol)
    return re.sub(rf"^({_PREFIX})l$", r"\1L", symbol)


def _get_dimension(unit: str) -> tuple[str, ...] | None:
    dimensions = tuple(
        next((name for name, pattern in _DIMENSIONS.items() if re.fullmatch(pattern, symbol)), "")
        for symbol in unit.split("/")
    )
    return dimensions if all(dimensions) else None


@lru_cache(maxsize=1024)
def _parse_header(header: str) -> tuple[list[str], list[str]]:
    """Return the header's delimited parts, as in "time (h)", and its words, as in "time_h"."""
    header = normalize_text(header)
    delimited = [normalize_unit("".join(groups)) for groups in _DELIMITED.findall(header)]
    return delimited, [normalize_unit(word) for word in re.split(r"[ _,()\[\]]+|(?=%)", header)]


def has_unit(header: str, unit: str) -> bool:
    return any(normalize_unit(unit) in parts for parts in _parse_header(header))


def find_conflicting_unit(header: str, unit: str) -> str | None:
    """Return the unit that `header` states instead of `unit`, if any.

    >>> [find_conflicting_unit(header, "min") for header in ("t (h)", "t_s", "t (set)", "t [minutes]")]
    ['h', 's', None, None]
    """
    if has_unit(header, unit):
        return None
    delimited, words = _parse_header(header)
    dimension = _get_dimension(normalize_unit(unit))
    conflicts = [part for part in delimited if _get_dimension(part)]
    # An undelimited word is a unit only if its dimension matches: "component C" is not in Celsius.
    conflicts += [word for word in words[1:] if dimension and _get_dimension(word) == dimension]
    return next(iter(conflicts), None)
