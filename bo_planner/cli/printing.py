"""Command output: text tables, or one JSON array."""

import json
import math
import re
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from shutil import get_terminal_size
from typing import Annotated, Any, TextIO

import typer
lazy from rich.cells import cell_len

from bo_planner.errors import replace_control_characters
lazy from bo_planner.history.display import format_value

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON array, and notes on standard error.")]
_COLUMN_SEPARATOR = "  "
_MIN_WRAP_WIDTH = 40


@dataclass(frozen=True)
class Printer:
    """With `as_json`, standard output has only the JSON array."""

    as_json: bool = False

    def print_note(self, text: str = "") -> None:
        _write_line(text, sys.stderr if self.as_json else sys.stdout)

    def print_table(self, names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print a table to the notes' stream. No cell is truncated, and on a terminal the last column wraps.

        `rich.table` is too slow for a listing of thousands of runs.
        """
        rows = list(rows)
        texts = [[replace_control_characters(format_value(cell)) for cell in row] for row in (names, *rows)]
        widths = [max(map(_measure_width, column)) for column in zip(*texts, strict=True)]
        is_text = [any(isinstance(row[c], str) and row[c] for row in rows) for c in range(len(names))]
        indent = sum(widths[:-1]) + len(_COLUMN_SEPARATOR) * (len(names) - 1)
        wrap_width = get_terminal_size().columns - indent if sys.stdout.isatty() else 0
        for row in texts:
            first_line, *wrapped_lines = (
                wrap_width >= _MIN_WRAP_WIDTH and textwrap.wrap(row[-1], wrap_width)
            ) or [row[-1]]
            self.print_note(
                _COLUMN_SEPARATOR.join(
                    map(_pad_cell, [*row[:-1], first_line], widths, is_text, strict=True)
                ).rstrip()
            )
            for line in wrapped_lines:
                self.print_note(" " * indent + line)

    def print_result(
        self, objects: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None
    ) -> None:
        """Print `objects` as JSON, or as a table of `columns`, which defaults to all keys."""
        if self.as_json:
            print(json.dumps(_replace_non_finite(objects), indent=2, default=str))
        elif objects:
            names = (
                list(dict.fromkeys(key for item in objects for key in item)) if columns is None else columns
            )
            self.print_table(names, ([item.get(name) for name in names] for item in objects))


def print_csv(text: str) -> None:
    """Write CSV to standard output as UTF-8, with no control character except tabs and line endings."""
    parts = re.split(r"(\r?\n|\t)", text)
    parts[::2] = map(replace_control_characters, parts[::2])
    sys.stdout.buffer.write("".join(parts).encode(errors="backslashreplace"))


def _replace_non_finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_replace_non_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _measure_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return cell_len(text)


def _pad_cell(text: str, width: int, is_text: bool) -> str:
    padding = " " * (width - _measure_width(text))
    return text + padding if is_text else padding + text


def _write_line(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    line = "\n".join(map(replace_control_characters, text.split("\n")))
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)
