"""The next suggestions, computed from a snapshot without modifying the campaign."""

from dataclasses import dataclass

from bo_planner.engine import Proposal, propose_runs
from bo_planner.errors import SpaceExhausted
from bo_planner.history import CampaignSnapshot

_PROPOSAL_COUNT = 3


@dataclass(frozen=True)
class SuggestionPreview:
    proposals: list[Proposal]  # empty if the space is exhausted
    expected_improvement: float | None  # of the first new proposal, in outcome units

    @classmethod
    def from_snapshot(cls, snapshot: CampaignSnapshot) -> SuggestionPreview:
        try:
            proposals, warm_state = propose_runs(snapshot.assessment, len(snapshot.records), _PROPOSAL_COUNT)
        except SpaceExhausted:
            return cls([], None)
        return cls(proposals, warm_state.gains[-1] if warm_state.gains else None)
