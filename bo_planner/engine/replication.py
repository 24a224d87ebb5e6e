"""What repeats have established about flagged runs and drifted groups."""

from dataclasses import dataclass

import numpy as np

from bo_planner.anomaly.sampling import iterate_blocks
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.engine.inputs import History, Problem, RunState
from bo_planner.screen import Cause, Screening, compute_near_duplicate_mask
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.drift import Groups


@dataclass(frozen=True, eq=False)
class DriftedGroup:
    key: int
    is_batch: bool  # otherwise the group is every run from row `key` on
    members: Mask
    cross_group_replicate_count: int  # inliers that replicate a point across the group's boundary
    is_measured: bool  # there are enough of them to estimate the offset
    repeat_source_mask: Mask  # the runs whose repeat would be another one


@dataclass(frozen=True, eq=False)
class ReplicationState:
    repeatable_mask: Mask  # excluded for a reason that a repeat could resolve
    unresolved_mask: Mask  # repeatable, flagged by the screen, and not a duplicate
    conflict_mask: Mask  # excluded, and in conflict with the one inlier at the same point
    replicates_exhausted_mask: Mask  # no repeat gave an inlier either, so the point counts as a failure
    quarantined_mask: Mask  # not flagged individually, but excluded until repeats arrive
    groups: list[DriftedGroup]


def compute_replication_state(
    problem: Problem, history: History, X: Floats, screening: Screening
) -> ReplicationState:
    max_repeats = problem.strategy.search.max_repeats
    told_mask, causes = history.kind == RunState.TOLD, screening.cause
    inlier_mask = told_mask & (causes == Cause.NONE)
    repeatable_mask, unresolved_mask, conflict_mask, exhausted_mask, quarantined_mask = np.zeros(
        (5, len(history)), dtype=bool
    )
    if len(rows := np.flatnonzero(causes > Cause.SENTINEL)):
        duplicate_mask = screening.readings.duplicate_mask
        finished_mask = told_mask & ~duplicate_mask | (history.kind == RunState.FAILED)
        repeat_counts = history.count_replicates(finished_mask)[rows] - 1
        inlier_counts = np.maximum(
            _count_near_duplicates(X[rows], X[inlier_mask & ~duplicate_mask]),
            history.count_replicates(inlier_mask)[rows],  # a grid can move a repeat beyond the radius
        )
        exhausted_mask[rows] = (inlier_counts == 0) & (repeat_counts >= max_repeats)
        # One inlier resolves a run that was repeated. One that is nearby by coincidence is only a tie.
        required_counts = np.where(repeat_counts > 0, 1, 2)
        repeatable_mask[rows] = (inlier_counts < required_counts) & (repeat_counts < max_repeats)
        unresolved_mask = repeatable_mask & ~duplicate_mask
        value_outlier_mask = (causes[rows] == Cause.VALUE) | (causes[rows] == Cause.GROSS)
        for row in rows[unresolved_mask[rows] & value_outlier_mask & (inlier_counts == 1)]:
            conflict_mask[row] = (X[inlier_mask] == X[row]).all(axis=1).any()
    if (later_row := _find_initial_conflict(problem, history, X, inlier_mask)) is not None:
        quarantined_mask[later_row] = conflict_mask[later_row] = repeatable_mask[later_row] = True

    keys = sorted({drift.key for drifts in screening.drifts.values() for drift in drifts})
    groups = [
        _build_drifted_group(key, screening.readings.groups, history, X, inlier_mask, max_repeats)
        for key in keys
    ]
    for group in groups:
        # Channels may flag different groups, but some runs must remain to train on.
        remaining_count = (inlier_mask & ~quarantined_mask & ~group.members).sum()
        if not group.is_measured and remaining_count >= SCREEN_CONFIG.min_reference_count / 2:
            quarantined_mask |= inlier_mask & group.members & ~history.accepted
    return ReplicationState(
        repeatable_mask, unresolved_mask, conflict_mask, exhausted_mask, quarantined_mask, groups
    )


def _find_initial_conflict(problem: Problem, history: History, X: Floats, inlier_mask: Mask) -> int | None:
    """The later row, if the only two inliers share a point and have conflicting values."""
    strategy = problem.strategy
    if not strategy.screen.confirm or "values" not in strategy.screen.filters or inlier_mask.sum() != 2:
        return None
    rows = np.flatnonzero(inlier_mask)
    if (X[rows[0]] != X[rows[1]]).any() or history.accepted[rows].any():
        return None
    first, second = history.outcomes[rows, 0]
    # Halving keeps the difference from overflowing.
    tolerance = (strategy.search.conflict_ratio - 1) / 2 * min(abs(first), abs(second))
    return int(rows[1]) if abs(first / 2 - second / 2) > tolerance else None


def _build_drifted_group(
    key: int, groups: Groups, history: History, X: Floats, inlier_mask: Mask, max_repeats: int
) -> DriftedGroup:
    member_mask, is_batch = groups.compute_member_mask([key])[0], bool(groups.is_batch(key))
    inside_mask, outside_mask = inlier_mask & member_mask, inlier_mask & ~member_mask
    # A batch is measured by repeating its own points, and an ongoing drift by repeating earlier points.
    is_ongoing = member_mask[-1] and not is_batch
    source_mask, other_mask = (outside_mask, inside_mask) if is_ongoing else (inside_mask, outside_mask)
    replicate_count = int((_count_near_duplicates(X[other_mask], X[source_mask]) > 0).sum())
    if is_batch:
        # Repeats within the batch do not measure its offset. Wait for the next batch, and cap the attempts.
        internal_count = (inside_mask & (history.repeat_of >= 0) & member_mask[history.repeat_of]).sum()
        is_latest_batch = member_mask[history.kind == RunState.TOLD][-1]
        if internal_count >= (1 if is_latest_batch else 3 * max_repeats):
            source_mask = np.zeros_like(source_mask)
    is_measured = replicate_count >= max_repeats
    return DriftedGroup(key, is_batch, member_mask, replicate_count, is_measured, source_mask)


def _count_near_duplicates(X: Floats, reference: Floats) -> Ints:
    """For each row of `X`, the number of its near-duplicates in `reference`."""
    counts = np.zeros(len(X), dtype=np.intp)
    for block in iterate_blocks(len(X), len(reference)):
        counts[block] = compute_near_duplicate_mask(X[block], reference).sum(axis=1)
    return counts
