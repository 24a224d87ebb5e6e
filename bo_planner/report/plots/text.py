"""User-supplied text in figures: math parsing disabled, with fallback fonts for missing glyphs."""

import textwrap
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from bo_planner.history.display import format_number

_MAX_LABEL_LENGTH = 36


def truncate_text(text: object, width: int = _MAX_LABEL_LENGTH) -> str:
    """Fit `text` on one line of `width` by eliding the middle, since names often differ at the ends."""
    line = "".join(c if c.isprintable() else " " for c in str(text))
    return line if len(line) <= width else f"{line[: width // 2]}…{line[-((width - 1) // 2) :]}"


def get_literal_text_properties(*texts: str) -> dict[str, Any]:
    """Return the matplotlib text properties that render `texts` verbatim."""
    default_font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing = {
        c for text in texts for c in text if c.isprintable() and not default_font.get_char_index(ord(c))
    }
    families = [*rcParams["font.family"], *_find_font_families(frozenset(missing))]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def set_axis_label(axis: Axis, name: str, prefix: str = "") -> None:
    text = textwrap.fill(prefix + truncate_text(name), _MAX_LABEL_LENGTH)
    axis.set_label_text(text, **get_literal_text_properties(text))


def format_plain_ticks(axis: Axis) -> None:
    """Format ticks without a common factor or offset, whose label would overlap the legend."""
    low, high = axis.get_view_interval()
    size, span = max(abs(low), abs(high)), high - low
    if not 1e-3 < size < 1e5 or span < size / 500:
        axis.set_major_locator(MaxNLocator(4 if axis.axes.yaxis is axis else 2, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(
            lambda value, _: format_number(value if abs(value) > 1e-9 * span else 0.0, span / 1e3)
        )


@cache
def _find_font_families(characters: frozenset[str]) -> list[str]:
    families, missing = list[str](), set(characters)
    for path in _list_system_fonts() if missing else ():
        try:
            font = font_manager.get_font(path)
            supported = {c for c in missing if font.get_char_index(ord(c))}
            if supported and font.scalable:
                font_manager.fontManager.addfont(path)  # matplotlib's own list misses newly installed fonts
                families.append(font_manager.ttfFontProperty(font).name)
                missing -= supported
        except OSError, RuntimeError:  # a file that FreeType cannot read
            continue
        if not missing:
            break
    return families


@cache
def _list_system_fonts() -> list[str]:
    """List font paths, regular sans-serif first. Omit LastResort, which maps every glyph to a box."""

    def get_sort_key(path: str) -> tuple[bool, bool, str]:
        name = Path(path).stem.lower()
        is_styled = any(style in name for style in ("bold", "italic", "oblique", "light", "thin", "black"))
        return is_styled, "sans" not in name and "goth" not in name, name

    return sorted(
        (path for path in font_manager.findSystemFonts() if "LastResort" not in path), key=get_sort_key
    )
