"""Pareto dominance, and the box decomposition of the nondominated region. All goals are minimized."""

import numpy as np

from bo_planner.arrays import Floats, Mask


def compute_nondominated_mask(values: Floats) -> Mask:
    """Which rows no other row dominates. Of equal rows, only the first is marked."""
    if values.shape[1] == 1 and len(values):
        return np.arange(len(values)) == values.argmin()
    front_mask, remaining_rows = np.zeros(len(values), dtype=bool), np.lexsort(values.T[::-1])
    while len(remaining_rows):
        front_mask[remaining_rows[0]] = True
        remaining_rows = remaining_rows[(values[remaining_rows] < values[remaining_rows[0]]).any(axis=1)]
    return front_mask


def compute_dominated_mask(values: Floats, front: Floats) -> Mask:
    """Which rows of `values` some point of `front` weakly dominates."""
    return np.any(np.all(front[None] <= values[:, None], axis=2), axis=1)


def partition_nondominated_region(front: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Lower and upper corners of disjoint boxes that fill the nondominated region up to `reference`.

    The sweep runs along the first goal. Each open box is closed by the first point that dominates part of
    it, and the nondominated remainder of its cross-section opens as new boxes.
    """
    lower, upper = np.full((1, len(reference)), -np.inf), reference[None].astype(float)
    closed_lower, closed_upper = [], []
    for point in front[np.argsort(front[:, 0])]:
        intersected_mask = (point < upper).all(axis=1)
        low, high = lower[intersected_mask], upper[intersected_mask]
        closed_lower.append(low.copy())
        closed_upper.append(np.column_stack([np.full(len(high), point[0]), high[:, 1:]]))
        pieces = [(lower[~intersected_mask], upper[~intersected_mask])]
        low[:, 0] = point[0]
        for goal in range(1, len(point)):
            clipped = high.copy()
            clipped[:, goal] = point[goal]
            pieces.append((low[low[:, goal] < point[goal]], clipped[low[:, goal] < point[goal]]))
            low[:, goal] = np.maximum(low[:, goal], point[goal])
        lower, upper = (np.vstack(corners) for corners in zip(*pieces, strict=True))
    lower, upper = np.vstack([*closed_lower, lower]), np.vstack([*closed_upper, upper])
    nonempty_mask = (lower < upper).all(axis=1)
    return lower[nonempty_mask], upper[nonempty_mask]


def coarsen_front(front: Floats) -> Floats:
    """Shrink `front` by a fifth, merging the closest pairs into points that dominate both."""
    scaled = front / (np.ptp(front, axis=0) + 1e-300)
    front, merged_mask = front.copy(), np.zeros(len(front), dtype=bool)
    distances = np.array([np.abs(scaled - point).max(axis=1) for point in scaled])
    np.fill_diagonal(distances, np.inf)
    for _ in range(max(len(front) // 5, 1)):
        kept_row, merged_row = np.unravel_index(distances.argmin(), distances.shape)
        front[kept_row], merged_mask[merged_row] = np.minimum(front[kept_row], front[merged_row]), True
        distances[[kept_row, merged_row]] = distances[:, [kept_row, merged_row]] = np.inf
    return front[~merged_mask]
