"""A run as the user sees it: its record, and the screen's verdict on it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from bo_planner.history.display import format_assignments, format_html_table, format_interval, format_number
from bo_planner.history.record import Record


class Status(StrEnum):
    PENDING = "pending"
    KEPT = "kept"
    SUSPECT = "suspect"
    REJECTED = "rejected"
    FAILED = "failed"
    CANCELLED = "cancelled"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Estimate:
    """The posterior of an outcome at a run's settings, free of noise."""

    mean: float
    std: float
    low: float  # the 95% interval
    high: float


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    estimates: dict[str, Estimate] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """An immutable view of a run.

    Its verdict is computed when first read, so that adding a thousand runs does not fit a thousand models.
    """

    _record: Record
    _compute_verdict: Callable[[], Verdict]

    @cached_property
    def _verdict(self) -> Verdict:
        return self._compute_verdict()

    @property
    def id(self) -> int:
        return self._record.id

    @property
    def params(self) -> dict[str, Any]:
        return dict(self._record.params)

    @property
    def value(self) -> float | None:
        """The reading of the first goal, or None if it is unmeasured."""
        return self._record.outcomes.get(self._record.first_goal)

    @property
    def outcomes(self) -> dict[str, float]:
        return dict(self._record.outcomes)

    @property
    def diagnostics(self) -> dict[str, float]:
        return dict(self._record.diagnostics)

    @property
    def batch(self) -> str | None:
        return self._record.batch

    @property
    def repeat_of(self) -> int | None:
        return self._record.repeat_of

    @property
    def status(self) -> Status:
        return self._verdict.status

    @property
    def reason(self) -> str:
        return self._verdict.reason

    @property
    def estimates(self) -> dict[str, Estimate]:
        """By outcome. Empty until the run is finished and there is a model."""
        return dict(self._verdict.estimates)

    @property
    def estimate(self) -> float | None:
        """The posterior median of the first goal at these settings."""
        return next((estimate.mean for estimate in self._verdict.estimates.values()), None)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of `estimate`."""
        return next(((estimate.low, estimate.high) for estimate in self._verdict.estimates.values()), None)

    @property
    def scores(self) -> dict[str, float]:
        """The anomaly score of each filter that evaluated the run. Higher is more anomalous."""
        return dict(self._verdict.scores)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and (self._record, self.status) == (other._record, other.status)

    def __hash__(self) -> int:
        return hash(self.id)

    def __getstate__(self) -> dict[str, Any]:
        return {"_record": self._record, "_verdict": self._verdict}

    def __repr__(self) -> str:
        parts = [f"id={self.id}", f"status={self.status!r}", f"params=({format_assignments(self.params)})"]
        parts += [format_assignments(self.outcomes), self.reason and f"reason={self.reason!r}"]
        return f"Run({', '.join(filter(None, parts))})"

    def _repr_html_(self) -> str:
        estimates = (
            f"{name}={format_number(estimate.mean, estimate.std)} "
            f"(95%: {format_interval(estimate.low, estimate.high)})"
            for name, estimate in self.estimates.items()
        )
        rows = {
            "settings": format_assignments(self.params),
            "result": format_assignments(self.outcomes),
            "estimate": ", ".join(estimates),
            "diagnostics": format_assignments(self.diagnostics),
            "batch": self.batch,
            "repeats": None if self.repeat_of is None else f"run {self.repeat_of}",
            "reason": self.reason,
        }
        return format_html_table(
            f"Run {self.id}: {self.status}", {name: text for name, text in rows.items() if text}
        )


def count_statuses(statuses: Iterable[Status]) -> dict[Status, int]:
    """Return the count of each status that occurs, in the order of `Status`."""
    counts = Counter(statuses)
    return {status: counts[status] for status in Status if counts[status]}
