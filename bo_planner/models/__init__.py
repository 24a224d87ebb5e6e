"""Fitted models of outcomes and failures, and the schedule on which they are refitted."""

from bo_planner.models.protocols import SurrogateModel
from bo_planner.models.surrogate import Observations, Surrogate

__all__ = ["Observations", "Surrogate", "SurrogateModel"]
