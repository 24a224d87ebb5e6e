"""The status of every run, and the runs that each outcome's model is trained on."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from bo_planner.arrays import Ints, Mask
from bo_planner.engine.inputs import History, Problem, RunState
from bo_planner.engine.replication import ReplicationState
from bo_planner.screen import Cause, Channel, Screening


class RunStatus(IntEnum):
    PENDING = 0
    KEPT = 1
    SUSPECT = 2  # excluded from the models until a repeat confirms or refutes it
    REJECTED = 3
    FAILED = 4
    CANCELLED = 5  # includes pruned runs


@dataclass(frozen=True, eq=False)
class RunClassification:
    statuses: Ints  # a `RunStatus` for each run
    causes: Ints  # the screen's `Cause` for each run
    training_mask: Mask  # (runs, outcomes): the values that the models may use
    diverged_mask: Mask  # runs with an outcome too large to model; like failures, they mark a region to avoid

    @cached_property
    def kept_mask(self) -> Mask:
        return self.statuses == RunStatus.KEPT.value

    @cached_property
    def suspect_mask(self) -> Mask:
        return self.statuses == RunStatus.SUSPECT.value

    @cached_property
    def failed_mask(self) -> Mask:
        return self.statuses == RunStatus.FAILED.value

    @cached_property
    def excluded_mask(self) -> Mask:
        """Suspect and rejected runs: those with a value that the models do not use."""
        return self.suspect_mask | (self.statuses == RunStatus.REJECTED.value)


def classify_runs(
    problem: Problem,
    history: History,
    screening: Screening,
    replication: ReplicationState,
    improving_mask: Mask | None = None,
) -> RunClassification:
    """Decide the status of every run.

    `improving_mask` marks the unresolved runs that would improve on the incumbents. It only turns REJECTED
    into SUSPECT, so the models that it depends on can be trained on a classification made without it.
    """
    states, causes = history.kind, screening.cause
    told_mask = states == RunState.TOLD
    kept_mask = told_mask & (causes == Cause.NONE) & ~replication.quarantined_mask
    suspect_mask = replication.quarantined_mask
    if problem.strategy.screen.confirm:
        suspect_mask = suspect_mask | replication.conflict_mask
        if improving_mask is not None:
            suspect_mask |= improving_mask

    # Later assignments take precedence.
    statuses = np.full(len(history), RunStatus.REJECTED, dtype=np.intp)
    statuses[suspect_mask] = RunStatus.SUSPECT
    statuses[kept_mask] = RunStatus.KEPT
    statuses[causes == Cause.SENTINEL] = RunStatus.FAILED
    statuses[~told_mask] = RunStatus.CANCELLED
    statuses[states == RunState.FAILED] = RunStatus.FAILED
    statuses[states == RunState.PENDING] = RunStatus.PENDING

    channels = [Channel(name) for name in problem.outcomes]
    diverged_masks = np.array([screening.diverged[channel] for channel in channels])
    missing_masks = np.array([np.isnan(screening.scaled[channel].y) for channel in channels])
    training_masks = kept_mask & ~screening.readings.duplicate_mask & ~missing_masks & ~diverged_masks
    return RunClassification(statuses, causes, training_masks.T, diverged_masks.any(axis=0))
