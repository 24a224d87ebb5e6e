"""Detectors that score a point by the local density of the training rows.

If a ball of radius ε in M dimensions holds k of N rows, the density there is about k / (N · volume), and
the score is minus its logarithm: −ln k + M ln ε + a constant. `KNN` fixes k; `EpsilonNeighbors` fixes ε.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.anomaly.checks import validate_fraction, validate_points, validate_positive_values
from bo_planner.anomaly.detector import Detector, compute_upper_quantile
from bo_planner.anomaly.neighbors import NeighborIndex
from bo_planner.anomaly.sampling import sample_row_indices
from bo_planner.arrays import Floats, Ints
from bo_planner.errors import validate_integer

DEFAULT_K = 5
MIN_RADIUS = 1e-150  # duplicates are at distance zero, which has no logarithm
CALIBRATION_ALARM_COUNT = 100  # estimates the false-alarm rate to a relative error of about 10%


@dataclass(frozen=True, eq=False, kw_only=True)
class KNN(Detector):
    """Scores a point by the distance to its k-th nearest training row.

    >>> detector = KNN.fit([0.0, 1.0, 2.0, 4.0], k=1)
    >>> detector.distances.tolist()
    [1.0, 1.0, 1.0, 2.0]
    >>> detector.flag([3.0, 9.0]).tolist()
    [False, True]
    """

    k: int
    distances: Floats = field(repr=False)  # from each training row to the k-th nearest of the others
    _neighbors: NeighborIndex = field(repr=False)

    @classmethod
    def fit(cls, X: ArrayLike, k: int = DEFAULT_K, *, false_alarms: float = 0.01) -> Self:
        """Fit to mostly normal rows. `k` is capped at `len(X) - 1`."""
        points = validate_points(X, "X", min_row_count=2)
        row_count, column_count = points.shape
        k = min(validate_integer("k", k, 1), row_count - 1)
        false_alarms = validate_fraction(false_alarms, "false_alarms")
        neighbors = NeighborIndex(points)
        distances = neighbors.find_nearest_excluding_self(k)[0][:, -1].copy()
        threshold = compute_upper_quantile(
            _compute_negative_log_density(k, distances, row_count, column_count), false_alarms
        )
        return cls(columns=column_count, threshold=threshold, k=k, distances=distances, _neighbors=neighbors)

    def _compute_scores(self, points: Floats) -> Floats:
        distances, _ = self._neighbors.find_nearest(points, self.k)
        return _compute_negative_log_density(self.k, distances[:, -1], len(self._neighbors), self.columns)


@dataclass(frozen=True, eq=False, kw_only=True)
class EpsilonNeighbors(Detector):
    """Scores a point by how few training rows lie within `radius` of it.

    >>> EpsilonNeighbors.fit([0.0, 1.0, 2.0, 3.0], radius=1.5).flag([1.5, 9.0]).tolist()
    [False, True]
    """

    radius: float
    _neighbors: NeighborIndex = field(repr=False)

    @classmethod
    def fit(cls, X: ArrayLike, radius: float | None = None, *, false_alarms: float = 0.01) -> Self:
        """Fit to mostly normal rows. The default `radius` is the median distance to the fifth neighbor."""
        points = validate_points(X, "X", min_row_count=2)
        row_count, column_count = points.shape
        false_alarms = validate_fraction(false_alarms, "false_alarms")
        neighbors = NeighborIndex(points)
        calibration_rows = sample_row_indices(
            row_count, math.ceil(min(row_count, CALIBRATION_ALARM_COUNT / false_alarms))
        )
        distances, _ = neighbors.find_nearest_excluding_self(min(DEFAULT_K, row_count - 1), calibration_rows)
        if radius is None:
            # The margin keeps the neighbors that define the radius inside it despite rounding.
            radius = float(np.median(distances[:, -1])) * (1 + 1e-9)
        elif np.ndim(radius) == 0:
            radius = validate_positive_values(radius, "radius").item()
        else:
            raise ValueError(f"radius must be one number, not {radius!r}.")
        neighbor_counts = neighbors.count_within_radius(points[calibration_rows], radius) - 1
        held_out_scores = _compute_negative_log_density(
            np.maximum(neighbor_counts, 1), np.maximum(distances[:, 0], radius), row_count, column_count
        )
        threshold = compute_upper_quantile(held_out_scores, false_alarms)
        return cls(columns=column_count, threshold=threshold, radius=radius, _neighbors=neighbors)

    def _compute_scores(self, points: Floats) -> Floats:
        counts = self._neighbors.count_within_radius(points, self.radius)
        # Expand an empty ball to the nearest row, so that isolated points get finite, ordered scores.
        empty_mask = counts == 0
        radii = np.full(len(points), self.radius)
        radii[empty_mask] = self._neighbors.find_nearest(points[empty_mask], 1)[0][:, 0]
        return _compute_negative_log_density(np.maximum(counts, 1), radii, len(self._neighbors), self.columns)


def _compute_negative_log_density(
    neighbor_counts: Ints | int, radii: Floats, row_count: int, column_count: int
) -> Floats:
    log_unit_ball = column_count / 2 * math.log(math.pi) - math.lgamma(column_count / 2 + 1)
    return (
        log_unit_ball
        + column_count * np.log(np.maximum(radii, MIN_RADIUS))
        - np.log(neighbor_counts / row_count)
    )
