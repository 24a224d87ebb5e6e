"""Flag the runs that the surrogate should exclude, and estimate the offsets of drifted groups.

A *channel* is one measured quantity, an outcome or a diagnostic. Each has its own surrogate and inlier mask.
A *replicate* repeats a run on request; a *near duplicate* is any run at practically the same parameters.
"""

from bo_planner.screen.filters import screen
from bo_planner.screen.neighbors import compute_near_duplicate_mask, draw_repeat_points
from bo_planner.screen.screening import (
    FILTERS,
    Cause,
    Channel,
    Readings,
    Screening,
    ScreenOptions,
    ScreenState,
)

__all__ = [
    "FILTERS",
    "Cause",
    "Channel",
    "Readings",
    "ScreenOptions",
    "ScreenState",
    "Screening",
    "compute_near_duplicate_mask",
    "draw_repeat_points",
    "screen",
]
