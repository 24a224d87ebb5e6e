"""A frozen snapshot of a campaign, with the screen's verdicts in the user's terms."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
lazy import pandas as pd

from bo_planner.arrays import Floats
from bo_planner.blas import limit_blas_threads
from bo_planner.engine import Assessment, RunState
from bo_planner.engine.classification import RunStatus
from bo_planner.errors import NoUsableRun, check_option
from bo_planner.history import reasons
from bo_planner.history.campaign import Campaign
from bo_planner.history.column_names import assign_column_names
from bo_planner.history.display import format_counts
from bo_planner.history.intervals import IntervalPrediction
from bo_planner.history.record import Record
from bo_planner.history.run import Estimate, Run, Status, Verdict, count_statuses
from bo_planner.models import Surrogate
from bo_planner.space import Choice

_RECORD_ATTRIBUTES = {"parameter": "params", "outcome": "outcomes", "diagnostic": "diagnostics"}
_STATUSES = {status.value: Status[status.name] for status in RunStatus}


def build_pending_run(record: Record) -> Run:
    return Run(record, partial(Verdict, Status.PENDING, reasons.explain_missing_result(record)))


@dataclass(frozen=True, eq=False, repr=False)
class CampaignSnapshot:
    campaign: Campaign
    records: tuple[Record, ...]
    assessment: Assessment

    def get_run(self, row: int) -> Run:
        return Run(self.records[row], partial(self.build_verdict, row))

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        return tuple(map(self.get_run, range(len(self.records))))

    @property
    def budget_run_count(self) -> int:
        """The runs that count against a budget."""
        return int((self.assessment.history.kind != RunState.CANCELLED).sum())

    @property
    def finished_run_count(self) -> int:
        return self.budget_run_count - int((self.assessment.history.kind == RunState.PENDING).sum())

    def get_status(self, row: int) -> Status:
        return _STATUSES[self.assessment.classification.statuses[row]]

    @cached_property
    def statuses(self) -> tuple[Status, ...]:
        return tuple(map(self.get_status, range(len(self.records))))

    def format_status_counts(self) -> str:
        """Return the run count of each status, as text."""
        return format_counts(count_statuses(self.statuses))

    def format_reason(self, row: int, format_run_name: Callable[[int], str] = "run {}".format) -> str:
        """Return a run's reason. `format_run_name` names the run at which a drift starts."""
        return reasons.explain_status(self.records[row], self.campaign, self.assessment, format_run_name)

    def build_verdict(self, row: int) -> Verdict:
        estimates = {name: Estimate(*table[row].tolist()) for name, table in self._estimates.items()}
        scores = {
            name: float(column[row]) for name, column in self.scores.items() if not np.isnan(column[row])
        }
        reason = self.format_reason(row)
        return Verdict(
            self.get_status(row), reason, estimates if self.records[row].kind == RunState.TOLD else {}, scores
        )

    @cached_property
    def scores(self) -> dict[str, Floats]:
        """By filter, a score for each run. NaN where the filter did not look."""
        with limit_blas_threads():
            return self.assessment.screening.compute_scores()

    @cached_property
    def _estimates(self) -> dict[str, Floats]:
        """For each outcome, a row of mean, deviation, low and high for each run."""
        tables = {}
        with limit_blas_threads():
            for (name, objective), model in zip(
                self.campaign.objectives.items(), self.assessment.models, strict=False
            ):
                prediction = IntervalPrediction.build_from_model(model, objective, self.assessment.X)
                tables[name] = np.column_stack([*prediction, prediction.low, prediction.high])
        return tables

    def unconfirmed(self) -> list[Run]:
        """Suspects that would beat the best run, or join the front, if they were true; the best first."""
        assessment = self.assessment
        rows = np.flatnonzero(assessment.compute_improving_mask(assessment.suspect_mask))
        return [self.get_run(row) for row in rows[np.argsort(assessment.scaled_values[rows, 0])].tolist()]

    def best(self) -> Run:
        if len(self.campaign.goals) > 1:
            raise ValueError("With several goals no one run is the best. Use pareto().")
        if not len(self.assessment.front):
            raise NoUsableRun(self.explain_missing_best())
        row = int(self.assessment.front[0])
        return Run(self.records[row], partial(self._build_best_verdict, row))

    def _build_best_verdict(self, row: int) -> Verdict:
        verdict, note = (
            self.build_verdict(row),
            reasons.describe_better_runs(row, self.campaign, self.assessment),
        )
        screening_note = "" if self.assessment.is_screened else "There are too few runs to check its value."
        return replace(verdict, reason=" ".join(filter(None, [verdict.reason, note, screening_note])))

    def explain_missing_best(self) -> str:
        if self.assessment.kept_mask.any():
            return "There is no usable run yet: no kept run is feasible, within the ranges and constraints."
        summary = f"There is no usable run yet: {self.format_status_counts() or 'the campaign is empty'}."
        failed = np.flatnonzero(self.assessment.failed_mask)
        return (
            f"{summary} Run {failed[-1]}: {self.build_verdict(int(failed[-1])).reason}"
            if len(failed)
            else summary
        )

    def pareto(self) -> list[Run]:
        front = self.assessment.front
        return [
            self.get_run(row) for row in front[np.argsort(self.assessment.scaled_values[front, 0])].tolist()
        ]

    def model(self, outcome: str | None = None) -> Surrogate:
        """The model of an outcome, by default the first goal. It sees a maximised outcome negated."""
        outcome = self.campaign.first_goal if outcome is None else outcome
        check_option("outcome", outcome, self.campaign.outcomes)
        if not self.assessment.models:
            raise NoUsableRun(self.explain_missing_best())
        return self.assessment.models[list(self.campaign.outcomes).index(outcome)]

    def _is_measured(self, outcome: str) -> bool:
        training_mask = self.assessment.outcome_models.classification.training_mask
        return bool(training_mask[:, self.campaign.outcomes.index(outcome)].any())

    @limit_blas_threads()
    def predict(
        self,
        settings: Iterable[Mapping[str, Any]] | Any,
        outcome: str | None = None,
        *,
        include_noise: bool = False,
    ) -> IntervalPrediction:
        check_option("include_noise", include_noise, (True, False))
        space, model = self.campaign.space, self.model(outcome)
        outcome = outcome or self.campaign.first_goal
        if not self._is_measured(outcome):
            raise NoUsableRun(f"No kept run has a value for {outcome!r}, so it cannot be predicted.")
        if hasattr(settings, "to_dict") and hasattr(settings, "columns"):
            settings = settings.to_dict("records")
        rows = [settings] if isinstance(settings, Mapping) else settings
        points = np.array([space.encode(space.validate_params(params)) for params in rows]).reshape(
            -1, len(space.parameters)
        )
        objective = self.campaign.objectives[outcome]
        return IntervalPrediction.build_from_model(
            model, objective, space.compute_features(points), include_noise
        )

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each run. A column whose name is taken gets its kind as a prefix."""
        runs, reserved_names = self.runs, ("status", "reason", "estimate", "batch", "repeat_of")
        names_by_kind: dict[str, Iterable[str]] = {
            "parameter": self.campaign.space.parameters,
            "outcome": self.campaign.outcomes,
            "diagnostic": sorted({name for record in self.records for name in record.diagnostics}),
        }
        column_names = assign_column_names(names_by_kind, lambda name: name in ("id", *reserved_names))
        columns: dict[str, Any] = {
            column_name: [getattr(record, _RECORD_ATTRIBUTES[kind]).get(name) for record in self.records]
            for (kind, name), column_name in column_names.items()
        }
        for name, parameter in zip(list(columns), self.campaign.space.parameters_by_column, strict=False):
            # Type inference would turn the choice None into NaN, and the choice 1 beside 1.5 into 1.0.
            if isinstance(parameter, Choice) and len({type(choice) for choice in parameter.choices}) > 1:
                columns[name] = pd.Series(columns[name], dtype=object)
        frame = pd.DataFrame({"id": [run.id for run in runs], **columns})
        for name in reserved_names:
            frame[name] = [str(run.status) if name == "status" else getattr(run, name) for run in runs]
        return frame.astype({"repeat_of": "Int64"})
