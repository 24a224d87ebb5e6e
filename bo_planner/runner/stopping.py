"""The rules that stop a campaign loop."""

import time
from dataclasses import dataclass, field
from enum import StrEnum

from bo_planner.engine.stopping import has_reached_target
from bo_planner.errors import validate_finite, validate_integer
from bo_planner.history import CampaignSnapshot
from bo_planner.history.run_table import MAX_RUNS


class StopReason(StrEnum):
    BUDGET = "budget"
    TIME = "time limit"
    TARGET = "target"
    CONVERGED = "no worthwhile improvement left"
    EXHAUSTED = "space exhausted"


@dataclass(frozen=True)
class StopRules:
    budget: int
    timeout: float | None = None
    target: float | None = None
    min_improvement: float | None = None
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if validate_integer("budget", self.budget, minimum=1) > MAX_RUNS:
            raise ValueError(f"budget is {self.budget:,}, but a campaign holds at most {MAX_RUNS:,} runs.")
        if self.target is not None:
            validate_finite("target", self.target)
        for name, value in (("timeout", self.timeout), ("min_improvement", self.min_improvement)):
            if value is not None and validate_finite(name, value) <= 0:
                raise ValueError(f"{name} must be positive, not {value!r}.")

    def find_stop_reason(self, snapshot: CampaignSnapshot) -> StopReason | None:
        assessment, campaign = snapshot.assessment, snapshot.campaign
        if len(campaign.goals) > 1 and (self.target, self.min_improvement) != (None, None):
            raise ValueError("target and min_improvement need a campaign with one goal.")
        objective = campaign.objectives[campaign.first_goal]
        if self.target is not None and has_reached_target(assessment, objective.compute_loss(self.target)):
            return StopReason.TARGET
        if snapshot.budget_run_count >= self.budget:
            return StopReason.BUDGET
        if self.timeout is not None and time.monotonic() - self.started >= self.timeout:
            return StopReason.TIME
        gains = assessment.warm.gains
        if (
            self.min_improvement is None
            or len(gains) < campaign.strategy.search.gain_history_length
            or assessment.suspect_mask.any()
        ):
            return None
        return StopReason.CONVERGED if max(gains) < self.min_improvement else None
