"""The stored data of a run, without the screen's verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from bo_planner.engine import RunState


@dataclass(frozen=True)
class ManualOverride:
    """The user's acceptance or rejection of a run."""

    accepted: bool
    note: str = ""
    teaches: bool = True


@dataclass(frozen=True)
class Record:
    id: int  # its index in the order of creation
    params: Mapping[str, Any]
    kind: RunState = RunState.PENDING
    outcomes: Mapping[str, float] = field(default_factory=dict)  # an unmeasured outcome is absent
    noise: Mapping[str, float] = field(default_factory=dict)  # known deviations, by outcome
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    batch: str | None = None
    repeat_of: int | None = None
    note: str = ""  # why it failed or was cancelled, and the non-numeric entries of its result
    ruling: ManualOverride | None = None
    claim: str = ""  # runner id, token and attempt count; empty after a manual `ask`
    first_goal: str = field(default="", compare=False, repr=False)  # set by `RunTable`; not stored

    @property
    def is_manually_pending(self) -> bool:
        return self.kind == RunState.PENDING and not self.claim

    @property
    def counts_against_budget(self) -> bool:
        return self.kind != RunState.CANCELLED

    @property
    def effective_note(self) -> str:
        """The note of the override if there is one, otherwise the run's note."""
        return self.ruling.note if self.ruling else self.note


@dataclass(frozen=True)
class Change:
    """A step in a run's history."""

    action: (
        str  # asked, assigned, told, added, failed, cancelled, corrected, accepted, rejected or reconsidered
    )
    time: datetime
    record: Record  # the run as this step left it
    source: str = ""  # where it came from, such as an imported sheet
