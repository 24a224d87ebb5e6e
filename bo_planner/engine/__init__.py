"""One step of the loop, on arrays: from a history and a warm state to statuses or suggestions.

A step depends on nothing else, and keeps no cache, so a resumed campaign or another worker suggests exactly
what an uninterrupted one would.
"""

from bo_planner.engine.acquisition_builder import build_acquisition
from bo_planner.engine.assessment import Assessment, assess_history
from bo_planner.engine.classification import RunClassification, RunStatus
from bo_planner.engine.inputs import History, Problem, RunState, Strategy
from bo_planner.engine.proposal import Proposal
from bo_planner.engine.state import WarmState
from bo_planner.engine.stopping import has_reached_target
from bo_planner.engine.suggestion import propose_runs

__all__ = [
    "Assessment",
    "History",
    "Problem",
    "Proposal",
    "RunClassification",
    "RunState",
    "RunStatus",
    "Strategy",
    "WarmState",
    "assess_history",
    "build_acquisition",
    "has_reached_target",
    "propose_runs",
]
