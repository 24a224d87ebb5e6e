"""The engine's Optuna interface."""

from bo_planner.sampler.sampler import PlannerSampler

__all__ = ["PlannerSampler"]
