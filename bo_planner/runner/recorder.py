"""Record results and failures in the planner, and decide when the loop must abort."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from bo_planner.engine import RunState
from bo_planner.history import edits
from bo_planner.history.results import parse_result
from bo_planner.runner.claims import PlannerProtocol
from bo_planner.runner.jobs import Failure, format_error

_MAX_INITIAL_FAILURES = 8
# Any other error can mean infeasible settings, as NaN does. A Python program's traceback also ends in these.
_PROGRAMMING_ERROR = re.compile(
    r"\b(Attribute|Import|Indentation|Key|ModuleNotFound|Name|NotImplemented|Syntax|Type|UnboundLocal)Error:"
)
_MAX_LOST_RUNS_PER_WORKER = 3
_MAX_INCOMPLETE_RESULTS = 8  # while some outcome has no value in any run


@dataclass
class ResultRecorder:
    planner: PlannerProtocol
    budget: int
    result_count: int = 0
    failures: dict[int, Failure] = field(default_factory=dict)
    lost_run_errors: list[BaseException] = field(default_factory=list)  # since the last result or failure
    spelling_error: ValueError | None = None

    @property
    def has_result(self) -> bool:
        return self.result_count > 0

    def record_result(self, run_id: int, result: Any) -> None:
        """Store whatever `result` holds. `raise_if_unsuccessful` reports its errors later."""
        self.lost_run_errors.clear()
        if isinstance(result, Failure):
            self.planner.fail(run_id, str(result))
            self.failures[run_id] = result
            return
        campaign, record = self.planner.campaign, self.planner.records[run_id]
        parsed = parse_result(campaign, result)
        if parsed.spelling_error:
            self.spelling_error = ValueError(
                f"Run {run_id}: {parsed.spelling_error} The run is stored with that key as a diagnostic."
            )
        try:
            record = edits.apply_result(campaign, record, replace(parsed, spelling_error=None))
            self.result_count += 1
        except (TypeError, ValueError) as error:
            reason = f"Its result is invalid. {parsed.spelling_error or error}"
            failure = Failure(reason, cause=error, is_malformed_result=True)
            record = edits.apply_details(campaign, record, parsed, None, str(failure))
            # A misspelled key is no evidence against the settings.
            record = replace(record, kind=RunState.CANCELLED if parsed.spelling_error else RunState.FAILED)
            self.failures[run_id] = failure
        self.planner.put(record)

    def _find_unmeasured_outcomes(self) -> list[str]:
        """The outcomes that no run has, although some run has a finite value for another."""
        campaign = self.planner.campaign
        if not self.has_result or len(campaign.outcomes) == 1:
            return []
        usable = [record for record in self.planner.records if not campaign.describe_failure(record)]
        measured = {name for record in usable for name in record.outcomes}
        return [name for name in campaign.outcomes if name not in measured] if measured else []

    def record_lost_run(self, run_id: int, error: BaseException) -> None:
        self.planner.cancel(run_id, format_error(error))
        self.lost_run_errors.append(error)

    def _has_objective_bug(self) -> bool:
        """Whether the objective has a bug, as opposed to a small feasible region."""
        return (
            not self.has_result and sum(map(_indicates_bug, self.failures.values())) >= _MAX_INITIAL_FAILURES
        )

    def should_abort(self, worker_count: int) -> bool:
        if (
            self.spelling_error
            or self._has_objective_bug()
            or len(self.lost_run_errors) >= _MAX_LOST_RUNS_PER_WORKER * worker_count
        ):
            return True
        has_enough_results = self.result_count >= min(_MAX_INCOMPLETE_RESULTS, self.budget / 2)
        return has_enough_results and bool(self._find_unmeasured_outcomes())

    def raise_if_unsuccessful(self, stopped_early: bool) -> None:
        """Raise if the loop was aborted or has no usable result."""
        if self.spelling_error:
            raise self.spelling_error
        if unmeasured := self._find_unmeasured_outcomes():
            raise ValueError(
                f"No run has a value for the outcome {unmeasured[0]!r}. The results are stored. "
                "Return it with the other outcomes, or add it to a run with correct."
            )
        if stopped_early and not self._has_objective_bug():
            raise RuntimeError(
                f"{len(self.lost_run_errors)} consecutive runs were lost, and are cancelled. "
                f"Check the workers. Last error: {format_error(self.lost_run_errors[-1])}"
            ) from self.lost_run_errors[-1]
        if self.has_result or not self.failures:
            return
        if (
            len(self.failures) >= _MAX_INITIAL_FAILURES
            or not self.planner.review().assessment.kept_mask.any()
        ):
            *_, last_failure = self.failures.values()
            message = f"All {len(self.failures)} runs failed."
            if self.cancel_systematic_failures(min_count=2):
                message += " All have the same error, so they are cancelled and use no budget."
            raise RuntimeError(f"{message} Last error: {last_failure}") from last_failure.cause

    def cancel_systematic_failures(self, min_count: int = _MAX_INITIAL_FAILURES) -> bool:
        """Cancel the failed runs if every run failed with one message, which no setting is known to avoid."""
        messages = set(map(_normalize_reason, self.failures.values()))
        if self.has_result or len(self.failures) < min_count or len(messages) > 1:
            return False
        with self.planner.transaction():
            records = self.planner.records
            for run_id in self.failures:
                if records[run_id].kind == RunState.FAILED:
                    self.planner.put(replace(records[run_id], kind=RunState.CANCELLED))
        return True


def _indicates_bug(failure: Failure) -> bool:
    return failure.is_malformed_result or bool(_PROGRAMMING_ERROR.search(failure.reason))


def _normalize_reason(failure: Failure) -> str:
    """The reason without numbers, which vary between runs that fail from the same bug."""
    return re.sub(r"-?\d[\d.]*(e[+-]?\d+)?", "", failure.reason)
