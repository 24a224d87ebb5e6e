"""Model-free checks on values, which keep gross outliers out of every fit."""

from dataclasses import dataclass

import numpy as np

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.gp.scale import MAX_LINEAR
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.neighbors import compute_near_duplicate_mask, find_nearest_rows

NORMAL_MAD = 0.6745  # the median of |z| for a standard normal z


@dataclass(frozen=True, eq=False)
class GrossOutlierScan:
    gross_mask: Mask
    diverged_mask: Mask  # gross, and too high for any surrogate
    resolution: float  # the step between levels if the values are quantized, else 0


def scan_gross_outliers(X: Floats, y: Floats, screened_mask: Mask) -> GrossOutlierScan:
    values = np.sort(y[screened_mask])
    increase_mask = values[1:] > values[:-1]
    levels = values[np.concatenate([[True], increase_mask])[: len(values)]]
    gross_mask, diverged_mask = np.zeros((2, len(y)), dtype=bool)
    if len(levels) > 1:
        center, radius = _estimate_ordinary_range(levels, X[screened_mask], y[screened_mask])
        if radius < np.inf:
            gross_mask = screened_mask & (np.abs(y - center) > radius)
            threshold = _compute_divergence_threshold(values - center, radius or abs(center))
            diverged_mask = gross_mask & (y - center > threshold)
            levels = levels[np.abs(levels - center) <= radius]
    max_level_count = SCREEN_CONFIG.max_quantized_level_fraction * (screened_mask & ~gross_mask).sum()
    is_quantized = not increase_mask.all() and 1 < len(levels) <= max_level_count
    resolution = float(np.median(np.diff(levels))) if is_quantized else 0.0
    return GrossOutlierScan(gross_mask, diverged_mask, resolution)


def _is_plateau(offsets: Floats) -> bool:
    """Whether the median and upper quartile of the sorted, positive `offsets` have the same magnitude."""
    median, upper_quartile = offsets[(len(offsets) - 1) // 2], offsets[3 * (len(offsets) - 1) // 4]
    return bool(upper_quartile <= SCREEN_CONFIG.plateau_ratio * median < MAX_LINEAR)


def _compute_divergence_threshold(offsets: Floats, radius: float) -> float:
    """Return the offset from the center above which a value has diverged. `offsets` are sorted."""
    high_offsets = offsets[offsets > radius]
    if len(high_offsets) > 3 and _is_plateau(high_offsets):
        radius = float(high_offsets[(len(high_offsets) - 1) // 2])
    return SCREEN_CONFIG.divergence_ratio * radius


def _count_bulk_levels(levels: Floats) -> int:
    """Count the lowest levels, whose median is the center: all of them, unless most have diverged."""
    offsets = levels - levels[0]
    threshold = SCREEN_CONFIG.divergence_ratio * offsets[max(len(levels) // 8, 2)]
    count = int(np.count_nonzero(offsets <= threshold))
    return len(levels) if 2 * count > len(levels) or _is_plateau(offsets[count:]) else count


def _estimate_ordinary_range(levels: Floats, X: Floats, y: Floats) -> tuple[float, float]:
    """Return the center of the distinct values, and their radius up to the first wide gap (inf if none)."""
    gap_ratio = SCREEN_CONFIG.gross_gap_ratio
    if len(levels) == 2:
        # Two levels give no estimate of dispersion, so compare their magnitudes.
        smaller, larger = sorted(levels.tolist(), key=abs)
        is_gross = 0 < gap_ratio**2 * abs(smaller) < abs(larger) and (y == smaller).sum() > 1
        return smaller, 0.0 if is_gross else np.inf
    bulk_count = _count_bulk_levels(levels)
    center = float(levels[bulk_count // 2])
    distances = np.sort(np.abs(levels - center))
    start = max((bulk_count + 1) // 2, 2)
    # In a small sample wide gaps occur by chance, so the required ratio is higher.
    exponents = np.maximum(SCREEN_CONFIG.gross_small_sample_count / np.arange(start, len(levels)), 1.0)
    min_ratios = gap_ratio**exponents
    for index in np.flatnonzero(distances[start:] > min_ratios * distances[start - 1 : -1]).tolist():
        radius, next_distance = distances[start + index - 1], distances[start + index]
        # Runs clustered at an optimum also leave a gap, but the distance between the points explains it.
        ordinary_points, next_points = X[np.abs(y - center) <= radius], X[np.abs(y - center) == next_distance]
        low, high = ordinary_points.min(axis=0), ordinary_points.max(axis=0)
        widths = high - low + SCREEN_CONFIG.near_duplicate_radius
        separations = np.maximum(low - next_points, next_points - high).clip(0) / widths
        if next_distance > min_ratios[index] * radius * (1 + 2 * separations.max(axis=1).min()) ** 2:
            return center, float(radius)
    return center, np.inf


def find_reproduced_levels(
    X: Floats, y: Floats, gross_mask: Mask, ordinary_mask: Mask, families: Ints
) -> Mask:
    """Mask the gross values up to twice as far from the median as one that two replicates reproduce.

    This replaces the outlier test if the ordinary values are too few, or constant.
    """
    rows = np.flatnonzero(gross_mask)[-SCREEN_CONFIG.max_compared_gross_count :]
    if len(rows) <= 2 or not ordinary_mask.any():
        return np.zeros(len(y), dtype=bool)
    offsets = y - np.median(y[ordinary_mask])
    replicate_mask = compute_near_duplicate_mask(X[rows], X[rows]) | (families[rows] == families[rows, None])
    match_mask = np.abs(offsets[rows] - offsets[rows, None]) <= np.abs(offsets[rows, None]) / 2
    levels = offsets[rows[(replicate_mask & match_mask).sum(axis=1) > 2]]
    return gross_mask & (offsets >= 2 * levels.min(initial=0)) & (offsets <= 2 * levels.max(initial=0))


def compute_neighbor_scores(X: Floats, y: Floats, screened_mask: Mask, resolution: float) -> Floats:
    """Return each value's robust |z-score| from its neighbors' median; NaN outside `screened_mask`."""
    rows, scores = np.flatnonzero(screened_mask), np.full(len(y), np.nan)
    if len(rows) > 2:
        neighbor_rows = find_nearest_rows(X, rows, rows, SCREEN_CONFIG.median_neighbor_count)
        errors = np.abs(y[rows] - np.median(y[neighbor_rows], axis=1))
        scores[rows] = errors / (max(np.median(errors) / NORMAL_MAD, resolution) or errors.mean() or 1.0)
    return scores


def compute_neighbor_inlier_mask(X: Floats, y: Floats, screened_mask: Mask, resolution: float) -> Mask:
    """Mask the runs near their neighbors' median: a conservative training set for the first fit."""
    scores = compute_neighbor_scores(X, y, screened_mask, resolution)
    quantile = np.quantile(scores[screened_mask], SCREEN_CONFIG.min_inlier_fraction, method="higher")
    return screened_mask & ~(scores > max(SCREEN_CONFIG.initial_max_z_score, quantile))
