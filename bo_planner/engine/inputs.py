"""The inputs of the engine: the problem definition and the run history."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from bo_planner.acquisition import SearchConfig
from bo_planner.acquisition.objectives import Objective
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.gp import ModelOptions
from bo_planner.screen import ScreenOptions
from bo_planner.space import Space


class RunState(IntEnum):
    PENDING = 0
    TOLD = 1
    FAILED = 2
    CANCELLED = 3
    STOPPED = 4  # pruned; its first outcome, if any, is an estimate of the final value


@dataclass(frozen=True)
class Strategy:
    seed: int
    start_runs: int | None
    acquisition: str
    model: ModelOptions
    screen: ScreenOptions
    search: SearchConfig = field(default_factory=SearchConfig)


@dataclass(frozen=True, eq=False)
class Problem:
    space: Space
    outcomes: tuple[str, ...]  # the goals, all minimized, and then the outcomes that are only limited
    goal_count: int
    limits: Floats  # (outcomes, 2): low and high, infinite where there is none
    strategy: Strategy
    objectives: tuple[Objective, ...]  # for each outcome
    limited_diagnostics: frozenset[str]  # those that have a `valid` limit

    @property
    def initial_run_count(self) -> int:
        """The number of space-filling runs in the initial design."""
        if self.strategy.start_runs is not None:
            return self.strategy.start_runs
        return self.strategy.search.initial_run_count + self.goal_count - 1  # a front needs a wider sample


@dataclass(frozen=True, eq=False)
class History:
    """One row for each run, in the order of creation."""

    points: Floats
    kind: Ints
    outcomes: Floats  # NaN where there is no value
    noise: Floats  # known standard deviations of the outcomes; 0 where unknown
    diagnostics: dict[str, Floats]
    batches: Ints  # −1 for none
    repeat_of: Ints  # the row of the first run at this point, or −1
    accepted: Mask
    rejected: Mask
    teaches: Mask

    @cached_property
    def original_rows(self) -> Ints:
        """For each run, the row of the run that it repeats, or its own."""
        return np.where(self.repeat_of >= 0, self.repeat_of, np.arange(len(self)))

    @cached_property
    def finished_mask(self) -> Mask:
        """Told, failed and pruned runs."""
        return (self.kind != RunState.PENDING) & (self.kind != RunState.CANCELLED)

    def count_replicates(self, run_mask: Mask) -> Ints:
        """For each run, how many runs in `run_mask` have the same original, the run itself included."""
        return np.bincount(self.original_rows[run_mask], minlength=len(self))[self.original_rows]

    def __len__(self) -> int:
        return len(self.kind)
