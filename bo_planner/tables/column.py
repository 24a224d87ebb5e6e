"""One column of a sheet. Cells are addressed by row number, and errors name the file, row and column."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bo_planner.errors import InputValueError, format_name_suggestion
from bo_planner.tables.cells import Cell, fold_text, format_cell, is_missing, normalize_text
from bo_planner.tables.labels import label_choices
from bo_planner.tables.numbers import (
    NumericCell,
    infer_decimal_marks,
    is_mostly_numeric,
    parse_numeric_cell,
    scale_to_percent,
)
from bo_planner.tables.units import find_conflicting_unit, has_unit, normalize_unit
from bo_planner.tables.workbook import UNCALCULATED


@dataclass(frozen=True, eq=False)
class Column:
    source: str
    name: str  # unique in its sheet; "column C" if the header is blank there
    unit: str  # from a second header row
    is_named: bool
    cells: dict[int, Cell] = field(repr=False)  # by row number
    get_sheet_decimal_marks: Callable[[], set[str]] = field(repr=False)  # inferred from all columns
    merged_rows: frozenset[int] = field(default=frozenset(), repr=False)  # merged with the cell above

    def locate_cell(self, row: int) -> dict[str, Any]:
        """Return the error fields that identify a cell."""
        location = f"{self.source}, row {row}, column {self.name!r}"
        return {"location": location, "source": self.source, "row": row, "column": self.name}

    def build_error(self, row: int, problem: str) -> InputValueError:
        return InputValueError("invalid_cell", "{problem}", problem=problem, **self.locate_cell(row))

    def get_text(self, row: int) -> str:
        """Return the cell's text without padding, or "" if it is blank."""
        if self.cells[row] == UNCALCULATED:
            raise self.build_error(
                row,
                f"this is {UNCALCULATED}. Recalculate all formulas in a spreadsheet, and save the file.",
            )
        return format_cell(self.cells[row])

    @cached_property
    def is_numeric(self) -> bool:
        return is_mostly_numeric(self.cells.values())

    def parse_number(self, row: int, quantity: str = "") -> float | None:
        """Parse the cell as a finite number. Return None if it is blank or a marker such as "n/a".

        `quantity` is the campaign's name for the column, which may state a unit that the header omits.
        """
        parsed = self._parsed_cells[row]
        if parsed is None:
            if is_missing(self.cells[row]):
                return None
            raise self.build_error(
                row, f"{self.get_text(row)!r} is not a number. Write one, or leave the cell empty."
            )
        self._check_unit(row, parsed, [f"{self.name} ({self.unit})", quantity])
        values = set(parsed.value_by_decimal_mark.values())
        if len(values) == 1:
            return values.pop()
        decimal_marks = self.decimal_marks or self.get_sheet_decimal_marks()
        if len(decimal_marks) == 1:
            return parsed.value_by_decimal_mark[next(iter(decimal_marks))]
        if not decimal_marks and "." in normalize_text(self.get_text(row)):
            return parsed.value_by_decimal_mark["."]
        small, large = sorted(values, key=abs)
        raise self.build_error(
            row,
            f"{self.get_text(row)!r} may be {format_cell(small)} or {format_cell(large)}. "
            "Write it without a thousands separator, or with a fourth decimal.",
        )

    @cached_property
    def decimal_marks(self) -> set[str]:
        return infer_decimal_marks(self.cells.values())

    def is_percentage(self, row: int) -> bool:
        parsed = self._parsed_cells[row]
        return parsed is not None and parsed.unit == "%"

    def _check_unit(self, row: int, parsed: NumericCell, headers: Sequence[str]) -> None:
        unit = parsed.unit or "%" * self._may_be_fraction(parsed)
        if not unit:
            return
        for header in headers:
            if expected := find_conflicting_unit(header, unit):
                raise self.build_error(
                    row,
                    f"the cell says {self.get_text(row)!r}, but the column's unit is {expected}. "
                    f"Convert the value to {expected}.",
                )
        if any(has_unit(header, unit) for header in headers):
            return
        if not parsed.unit:
            raise self.build_error(
                row,
                f"{self.get_text(row)!r} may be a fraction or a percentage, since other cells are in %. "
                "Write every cell with %, or none.",
            )
        if normalize_unit(unit) != self._most_common_unit:
            unit_description = (
                f"are in {self._most_common_unit}" if self._most_common_unit else "are plain numbers"
            )
            raise self.build_error(
                row,
                f"the cell says {self.get_text(row)!r}, but others {unit_description}. Write it as they are.",
            )

    @cached_property
    def _parsed_cells(self) -> dict[int, NumericCell | None]:
        """A workbook stores 74% as 0.74, so a number that lacks its column's percent format is scaled too."""
        return {
            row: parse_numeric_cell(scale_to_percent(cell))
            if isinstance(cell, float) and self._may_be_fraction(parse_numeric_cell(cell))
            else parse_numeric_cell(cell)
            for row, cell in self.cells.items()
        }

    def _may_be_fraction(self, parsed: NumericCell | None) -> bool:
        """Whether a unitless number, times 100, is on the scale of the column's percentages."""
        return parsed is not None and 0 < _get_magnitude(parsed) <= self._fraction_limit

    @cached_property
    def _fraction_limit(self) -> float:
        parsed_cells = filter(None, map(parse_numeric_cell, self.cells.values()))
        percentages = [_get_magnitude(parsed) for parsed in parsed_cells if parsed.unit == "%"]
        return max(1, 2 * max(percentages) / 100) if percentages else 0

    @cached_property
    def _most_common_unit(self) -> str:
        units = Counter(normalize_unit(parsed.unit) for parsed in self._parsed_cells.values() if parsed)
        return units.most_common(1)[0][0]

    def parse_choice(self, row: int, choices: Sequence[Any], quantity: str = "") -> Any:
        """Return the element of `choices` that the cell matches, ignoring letter case and number format."""
        text, labeled = self.get_text(row), list(zip(label_choices(choices), choices, strict=True))
        for normalize in (str, normalize_text, fold_text):
            if (
                len(matches := [choice for label, choice in labeled if normalize(label) == normalize(text)])
                == 1
            ):
                return matches[0]
        if parse_numeric_cell(self.cells[row]):
            # A spreadsheet turns the label "007" into 7.
            number = self.parse_number(row, quantity)
            parsed_labels = [(choice, parse_numeric_cell(label)) for label, choice in labeled]
            if (
                len(
                    matches := [
                        choice
                        for choice, parsed in parsed_labels
                        if parsed and parsed.value_by_decimal_mark.get(".") == number
                    ]
                )
                == 1
            ):
                return matches[0]
        if not text and None in choices:
            return None
        message = f"{text!r} is not a choice" if text else "the cell is empty"
        raise self.build_error(row, f"{message}. {format_name_suggestion(text, choices)}")


def _get_magnitude(parsed: NumericCell) -> float:
    return min(map(abs, parsed.value_by_decimal_mark.values()))
