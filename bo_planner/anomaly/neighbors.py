"""Exact Euclidean neighbor searches, for new points and leave-one-out for training rows."""

import numpy as np
lazy from scipy.spatial import cKDTree

from bo_planner.arrays import Floats, Ints

LEAF_SIZE = 64  # in ten dimensions, scanning a leaf is cheaper than descending further
MAX_ABS_COORDINATE = 1e150  # the tree omits a neighbor whose squared distance overflows


class NeighborIndex:
    """A k-d tree over training rows."""

    def __init__(self, points: Floats) -> None:
        # Rows of one leaf are stored contiguously, for cache locality.
        self._rows = _compute_spatial_order(points)
        self._tree = cKDTree(points[self._rows], leafsize=LEAF_SIZE, balanced_tree=False)
        self._points = points

    def __len__(self) -> int:
        return len(self._points)

    def find_nearest(self, points: Floats, k: int) -> tuple[Floats, Ints]:
        """Return the distances and indices of each point's `k` nearest training rows, nearest first."""
        order = _compute_spatial_order(points)
        distances, indices = self._tree.query(
            points[order].clip(-MAX_ABS_COORDINATE, MAX_ABS_COORDINATE), np.arange(1, k + 1)
        )
        inverse_order = np.argsort(order)
        return distances[inverse_order], self._rows[indices[inverse_order]]

    def find_nearest_excluding_self(self, k: int, rows: Ints | None = None) -> tuple[Floats, Ints]:
        """Query the training `rows` (default: all), excluding each row itself but not its duplicates."""
        rows = np.arange(len(self)) if rows is None else rows
        distances, indices = self.find_nearest(self._points[rows], k + 1)
        keep_mask = indices != rows[:, None]
        keep_mask[keep_mask.all(axis=1), -1] = (
            False  # with more than k duplicates, a row may be absent from its own result
        )
        return distances[keep_mask].reshape(-1, k), indices[keep_mask].reshape(-1, k)

    def count_within_radius(self, points: Floats, radius: float) -> Ints:
        """Count the training rows within `radius` of each point."""
        order = _compute_spatial_order(points)
        return self._tree.query_ball_point(points[order], radius, return_length=True)[np.argsort(order)]


def _compute_spatial_order(points: Floats) -> Ints:
    if len(points) <= LEAF_SIZE:
        return np.arange(len(points))
    return cKDTree(points, leafsize=LEAF_SIZE, balanced_tree=False).indices
