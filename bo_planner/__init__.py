"""A Bayesian-optimization experiment planner that is not fooled by bad runs."""

# Names load on first use, so that the command's help needs no scipy and a Planner no Optuna.
lazy import bo_planner.anomaly as anomaly  # noqa: F401
lazy import bo_planner.plots as plots  # noqa: F401
lazy from bo_planner.config.campaign_file import load_campaign
lazy from bo_planner.errors import InputError, NoUsableRun, SpaceExhausted
lazy from bo_planner.gp import GaussianProcess
lazy from bo_planner.history import Limit, Run, Status
lazy from bo_planner.planner import Planner
lazy from bo_planner.sampler import PlannerSampler
lazy from bo_planner.sheet_screening.screening import screen_sheet
lazy from bo_planner.space import Candidates, Choice, Float, Int, Linear

__all__ = [
    "Candidates",
    "Choice",
    "Float",
    "GaussianProcess",
    "InputError",
    "Int",
    "Limit",
    "Linear",
    "NoUsableRun",
    "Planner",
    "PlannerSampler",
    "Run",
    "SpaceExhausted",
    "Status",
    "load_campaign",
    "screen_sheet",
]
