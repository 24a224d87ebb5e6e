"""The engine's output for one suggested run."""

from dataclasses import dataclass

from bo_planner.arrays import Floats


@dataclass(frozen=True, eq=False)
class Proposal:
    point: Floats
    repeat_of: int | None = None  # the row of the original run
