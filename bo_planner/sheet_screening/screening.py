"""`screen_sheet` and its result, which identifies runs by their row numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from bo_planner.errors import InputValueError, check_option, validate_strings
from bo_planner.history import Run, Status
from bo_planner.history.run import count_statuses
from bo_planner.messages import Message
from bo_planner.sheet_screening.dataset import SheetDataset
from bo_planner.sheet_screening.loading import build_planner
from bo_planner.sheets.store import discard_changes
lazy from bo_planner.report import Origin, write_report

_MIN_RUNS_FOR_PREDICTION = 3


@dataclass(frozen=True)
class ScreenedRow:
    row: int  # the 1-based row number in the sheet
    status: Status
    reason: str
    value: float | None
    estimate: float | None
    params: dict[str, Any]


@dataclass(frozen=True)
class Suggestion:
    params: dict[str, Any]
    estimate: float | None
    std: float | None
    repeat_of: int | None  # the number of the row that it replicates


class SheetScreening:
    """The status of each row of a sheet, and the suggestions that follow from the kept rows."""

    def __init__(self, dataset: SheetDataset, goal: str | None, seed: int) -> None:
        self.dataset, self.goal = dataset, goal
        self._planner = build_planner(dataset, goal, seed)
        self.snapshot = self._planner.review()

    @cached_property
    def rows(self) -> list[ScreenedRow]:
        """Every data row, in sheet order."""
        runs = dict(zip(self.dataset.row_numbers, self.snapshot.runs, strict=True))
        return [self._build_row(row, runs.get(row)) for row in self.dataset.sheet.rows]

    @property
    def flagged_rows(self) -> list[ScreenedRow]:
        return [row for row in self.rows if row.status in (Status.SUSPECT, Status.REJECTED)]

    @property
    def counts(self) -> dict[Status, int]:
        """The row count of each status that occurs."""
        return count_statuses(row.status for row in self.rows)

    @property
    def inputs(self) -> list[str]:
        return list(self.dataset.space.parameters)

    @property
    def warnings(self) -> list[Message]:
        """Cells that look mistyped, and columns whose role is doubtful."""
        return list(self.dataset.layout.warnings)

    @property
    def notes(self) -> list[Message]:
        """How the file was read, such as the rows that were skipped."""
        return list(self.dataset.sheet.notes)

    @property
    def unused_columns(self) -> dict[str, Message]:
        return dict(self.dataset.layout.exclusion_reasons)

    def find_best_row(self) -> ScreenedRow:
        """Return the row that `Planner.best` recommends. Raises `NoUsableRun` if there is none."""
        self._require_goal()
        return self._get_row(self.snapshot.best().id)

    def find_best_observed_row(self) -> ScreenedRow:
        """Return the feasible kept row with the best value, even if its lead is within the noise."""
        self._require_goal()
        best_id, assessment = self.snapshot.best().id, self.snapshot.assessment
        run_ids, losses = assessment.feasible_inlier_rows, assessment.scaled_values[:, 0]
        observed_id = int(run_ids[losses[run_ids].argmin()])
        return self._get_row(observed_id if losses[observed_id] < losses[best_id] else best_id)

    def find_unconfirmed_rows(self) -> list[ScreenedRow]:
        """Return the suspect rows that would be the best if a replicate confirmed them."""
        self._require_goal()
        return [self._get_row(run.id) for run in self.snapshot.unconfirmed()]

    def suggest_runs(self, count: int = 4) -> list[Suggestion]:
        """Return up to `count` next runs. This stores nothing, so a second call returns the same runs."""
        self._require_goal()
        with discard_changes(self._planner):
            runs = self._planner.ask_batch(count, fixed=self.dataset.space.fixed)
        points = [self.dataset.space.round_params(run.params) for run in runs]
        means = stds = [None] * len(runs)
        if self.snapshot.statuses.count(Status.KEPT) >= _MIN_RUNS_FOR_PREDICTION:
            means, stds = (array.tolist() for array in self.snapshot.predict(points))
        repeats = [None if run.repeat_of is None else self.dataset.row_numbers[run.repeat_of] for run in runs]
        return list(map(Suggestion, points, means, stds, repeats, strict=True))

    def write_report(
        self, path: str | PathLike[str], suggest_command: str = "screening.suggest_runs()"
    ) -> Path:
        """Write the HTML report, which shows `suggest_command` as the way to get the next runs."""
        origin = Origin(
            title=self.dataset.path.name,
            noun="row",
            labels=self.dataset.row_numbers,
            ask=suggest_command,
            has_direction=self.goal is not None,
            skipped_rows=self.dataset.exclusion_reasons,
        )
        return write_report(self.snapshot, path, origin)

    def __repr__(self) -> str:
        return f"SheetScreening(source={self.dataset.sheet.source!r}, counts={self.counts})"

    def _require_goal(self) -> None:
        if self.goal is None:
            template = "The direction of {target!r} is unknown. Pass goal='maximize' or goal='minimize'."
            raise InputValueError("missing_goal", template, target=self.dataset.target.name)

    def _format_row_name(self, run_id: int) -> str:
        return f"row {self.dataset.row_numbers[run_id]}"

    def _get_row(self, run_id: int) -> ScreenedRow:
        return self._build_row(self.dataset.row_numbers[run_id], self.snapshot.runs[run_id])

    def _build_row(self, row: int, run: Run | None) -> ScreenedRow:
        value, params = self.dataset.values[row], dict(self.dataset.layout.params_by_row[row])
        if run is None:
            return ScreenedRow(row, Status.REJECTED, self.dataset.exclusion_reasons[row], value, None, params)
        warnings = self.dataset.list_warnings(row)
        if run.status == Status.PENDING:
            sentences = ["It has no result yet.", *warnings]
        else:
            sentences = [*warnings, self.snapshot.format_reason(run.id, self._format_row_name)]
        return ScreenedRow(row, run.status, " ".join(sentences).strip(), value, run.estimate, params)


def screen_sheet(
    path: str | PathLike[str],
    target: str,
    *,
    goal: str | None = None,
    inputs: Sequence[str] = (),
    diagnostics: Sequence[str] = (),
    batch: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    ranges: Sequence[str] = (),
    steps: Sequence[str] = (),
    seed: int = 0,
) -> SheetScreening:
    """Screen the `target` column of a CSV, TSV or xlsx file for outliers and drift.

    `goal` is "maximize" or "minimize". `inputs` defaults to the columns that are inferred to be inputs.
    `ranges` and `steps` hold strings such as "temperature=30:120" and "temperature=5".
    """
    if goal is not None:
        check_option("goal", goal, ("maximize", "minimize"))
    dataset = SheetDataset(
        Path(path).expanduser(),
        target,
        inputs=validate_strings(inputs),
        diagnostics=validate_strings(diagnostics),
        batch=batch,
        sheet_name=sheet,
        encoding=encoding,
        ranges=validate_strings(ranges),
        steps=validate_strings(steps),
    )
    return SheetScreening(dataset, goal, seed)
