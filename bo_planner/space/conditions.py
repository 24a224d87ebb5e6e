"""Conditional parameters, which are active only for some values of a parent parameter."""

from dataclasses import dataclass

import numpy as np

from bo_planner.arrays import Floats, Mask


@dataclass(frozen=True)
class Condition:
    """`child` is inactive where `parent` is inactive, in `inactive_values`, or outside `[low, high]`."""

    child: int
    parent: int
    inactive_values: tuple[float, ...] = ()
    low: float = -np.inf
    high: float = np.inf

    def compute_active_mask(self, points: Floats) -> Mask:
        parent = points[:, self.parent]
        return (parent >= self.low) & (parent <= self.high) & ~np.isin(parent, self.inactive_values)


def infer_conditions(points: Floats, unordered_mask: Mask) -> tuple[Condition, ...]:
    """Infer a single-parent condition for each parameter that is NaN in some of `points`.

    A parent is active more often than its child, so sorting by active count is a topological order.
    """
    active_mask = ~np.isnan(points)
    active_counts = active_mask.sum(axis=0)
    order = np.argsort(-active_counts, kind="stable").tolist()
    conditions = []
    for child in order:
        if not 0 < active_counts[child] < len(points):
            continue
        # A choice rarely separates the points by chance, and a number often does, so choices come first.
        parents = sorted(
            (p for p in order if active_counts[p] > active_counts[child]), key=lambda p: not unordered_mask[p]
        )
        for parent in parents:
            active_values, inactive_values = (
                points[active_mask[:, child], parent],
                points[~active_mask[:, child] & active_mask[:, parent], parent],
            )
            if unordered_mask[parent]:
                condition = Condition(
                    child, parent, inactive_values=tuple(np.unique(inactive_values).tolist())
                )
            elif inactive_values.max() < active_values.min():
                condition = Condition(child, parent, low=(inactive_values.max() + active_values.min()) / 2)
            else:
                condition = Condition(child, parent, high=(active_values.max() + inactive_values.min()) / 2)
            if (condition.compute_active_mask(points) == active_mask[:, child]).all():
                conditions.append(condition)
                break
    return tuple(conditions)
