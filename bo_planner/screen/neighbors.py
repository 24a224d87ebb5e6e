"""Nearest neighbors, near duplicates and replicate points in the unit cube."""

import numpy as np

from bo_planner.anomaly.sampling import iterate_blocks
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.gp.kernels import compute_squared_distances
from bo_planner.screen.config import SCREEN_CONFIG

_REPLICATE_DECIMALS = 10


def draw_repeat_points(
    family_points: Floats, movable_mask: Mask, rng: np.random.Generator, count: int
) -> Floats:
    """Draw `count` candidate replicates of `family_points[0]`; the other rows are its earlier replicates.

    A fault may depend on one parameter alone, so each coordinate differs from all the earlier ones.
    """
    shape, origin = (count, len(movable_mask)), family_points[0]
    signs = rng.choice([-1.0, 1.0], shape)
    steps = SCREEN_CONFIG.replicate_step * signs * rng.uniform(*SCREEN_CONFIG.replicate_step_jitter, shape)
    multiples = np.array(SCREEN_CONFIG.replicate_step_multiples)
    candidates = np.clip(origin + multiples[:, None, None] * steps, 0.0, 1.0)
    clearances = np.abs(candidates[..., None] - family_points.T).min(axis=-1)
    choices = np.minimum(clearances, SCREEN_CONFIG.replicate_clearance * SCREEN_CONFIG.replicate_step).argmax(
        axis=0
    )
    selected = np.take_along_axis(candidates, choices[None], axis=0)[0]
    return np.where(movable_mask, selected, origin)


def compute_proximity_mask(left: Floats, right: Floats, radius: float) -> Mask:
    """For each pair of rows, whether their root mean square difference is at most `radius`."""
    return compute_squared_distances(left, right) <= radius**2 * left.shape[1]


def compute_near_duplicate_mask(left: Floats, right: Floats) -> Mask:
    """For each pair of rows, whether they have practically the same parameters."""
    return compute_proximity_mask(left, right, SCREEN_CONFIG.near_duplicate_radius)


def label_replicates(X: Floats) -> Ints:
    """For each row, a label from 0 that it shares with the rows of the same features, up to rounding."""
    keys = np.ascontiguousarray(np.round(X, _REPLICATE_DECIMALS) + 0.0).view(f"V{8 * X.shape[1]}")
    return np.unique(keys.ravel(), return_inverse=True)[1]


def find_nearest_rows(X: Floats, query_rows: Ints, reference_rows: Ints, count: int) -> Ints:
    """For each of `query_rows`, its `count` nearest other `reference_rows`, nearest first."""
    count, references = min(count, len(reference_rows) - 1), X[reference_rows]
    neighbor_rows = np.empty((len(query_rows), count), dtype=np.intp)
    for block in iterate_blocks(len(query_rows), len(reference_rows)):
        rows = query_rows[block]
        distances = compute_squared_distances(X[rows], references)
        distances[rows[:, None] == reference_rows] = np.inf
        indices = np.argpartition(distances, count - 1, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(distances, indices, axis=1), axis=1, kind="stable")
        neighbor_rows[block] = reference_rows[np.take_along_axis(indices, order, axis=1)]
    return neighbor_rows
