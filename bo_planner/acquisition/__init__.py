"""The log acquisition as a sum of terms, and its optimizer."""

from bo_planner.acquisition.config import SearchConfig
from bo_planner.acquisition.exclusion import Exclusion
from bo_planner.acquisition.front import compute_dominated_mask, compute_nondominated_mask
from bo_planner.acquisition.hypervolume import ExpectedHypervolume
from bo_planner.acquisition.search import maximize_acquisition
from bo_planner.acquisition.space_filling import select_space_filling_point
from bo_planner.acquisition.terms import Acquisition, ExpectedImprovement, IntervalProbability, Term

__all__ = [
    "Acquisition",
    "Exclusion",
    "ExpectedHypervolume",
    "ExpectedImprovement",
    "IntervalProbability",
    "SearchConfig",
    "Term",
    "compute_dominated_mask",
    "compute_nondominated_mask",
    "maximize_acquisition",
    "select_space_filling_point",
]
