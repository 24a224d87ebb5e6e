"""A sheet's target, inputs and search space, inferred from its columns."""

from collections.abc import Sequence
from pathlib import Path

from bo_planner.errors import InputValueError
from bo_planner.history.campaign import MAX_DIAGNOSTICS
from bo_planner.history.run_table import MAX_RUNS
from bo_planner.planner import MAX_BATCH
from bo_planner.tables import read_sheet
from bo_planner.tables.layout import infer_layout
from bo_planner.tables.overrides import read_overrides
from bo_planner.tables.search_space import SearchSpace

MAX_ROWS = MAX_RUNS - MAX_BATCH


class SheetDataset:
    def __init__(
        self,
        path: Path,
        target: str,
        *,
        inputs: Sequence[str],
        diagnostics: Sequence[str],
        batch: str | None,
        sheet_name: str | None,
        encoding: str | None,
        ranges: Sequence[str],
        steps: Sequence[str],
    ) -> None:
        self.path = path
        self.sheet = sheet = read_sheet(path, sheet_name, [target, *inputs], encoding)
        self.target = sheet.get_column(target)
        self.diagnostics = list(dict.fromkeys(map(sheet.get_column, diagnostics)))
        self.batch = None if batch is None else sheet.get_column(batch)
        self._check_size()
        self.values = {row: self.target.parse_number(row) for row in sheet.rows}
        range_overrides = read_overrides(sheet, "ranges", ranges)
        step_overrides = read_overrides(sheet, "steps", steps)
        reserved = [column.name for column in (*self.diagnostics, self.batch) if column]
        self.layout = infer_layout(sheet, [self.target.name], inputs, reserved, list(range_overrides))
        self.space = SearchSpace.from_layout(sheet, self.layout, range_overrides, step_overrides)
        reasons = {
            row: self.space.describe_encoding_error(params)
            for row, params in self.layout.params_by_row.items()
        }
        # Counted once per row, a merged value would look like replicates that agree.
        reasons |= dict.fromkeys(self.target.merged_rows, "It shares its result with the row above.")
        self.exclusion_reasons = {row: reason for row, reason in reasons.items() if reason}
        self.row_numbers = [row for row in sheet.rows if row not in self.exclusion_reasons]  # by run id
        if not self.row_numbers:
            row, reason = next(iter(self.exclusion_reasons.items()))
            template = "{source} has no row with usable inputs. Row {row}: {reason}"
            raise InputValueError("no_usable_row", template, source=sheet.source, row=row, reason=reason)

    def list_warnings(self, row: int) -> list[str]:
        """Return a warning for each input of `row` that may be mistyped."""
        return self.space.list_warnings(row, self.layout.params_by_row[row])

    def _check_size(self) -> None:
        if len(self.sheet.rows) > MAX_ROWS:
            raise InputValueError(
                "too_many_rows",
                "{source} has {row_count:,} rows, and the limit is {limit:,}. Use a subset of the rows.",
                source=self.sheet.source,
                row_count=len(self.sheet.rows),
                limit=MAX_ROWS,
            )
        if len(self.diagnostics) > MAX_DIAGNOSTICS:
            raise InputValueError(
                "too_many_diagnostics",
                "{argument:diagnostics} names {column_count} columns, and the limit is {limit}.",
                column_count=len(self.diagnostics),
                limit=MAX_DIAGNOSTICS,
            )
