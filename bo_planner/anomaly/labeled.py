"""Detectors that learn from rows labeled normal (0) or anomalous (1)."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.anomaly.checks import validate_labels, validate_points
from bo_planner.anomaly.detector import Detector
from bo_planner.anomaly.metric import learn_components
from bo_planner.anomaly.neighbors import NeighborIndex
from bo_planner.anomaly.sampling import sample_row_indices
from bo_planner.anomaly.votes import compute_log_odds, select_best_rule
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.blas import limit_blas_threads
from bo_planner.errors import validate_integer

MAX_K = 15
DEFAULT_TARGET_COUNT = 3
METRIC_FOLD_COUNT = 3
METRIC_MAX_ROWS = 10_000
METRIC_MAX_COLUMNS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class NeighborVote(Detector):
    """Scores a point by the number of anomalies among its k nearest training rows."""

    k: int
    f_score: float  # leave-one-out, and cross-validated for a learned metric
    components: Floats = field(repr=False)  # L in d(x, x′) = ‖L(x − x′)‖
    _neighbors: NeighborIndex = field(repr=False)
    _anomaly_mask: Mask = field(repr=False)

    @classmethod
    @limit_blas_threads()
    def _fit_vote(cls, X: ArrayLike, labels: ArrayLike, k: int | None, targets: int | None) -> Self:
        """Fit the vote. The metric is Euclidean if `targets` is None."""
        points = validate_points(X, "X", min_row_count=2)
        anomaly_mask = validate_labels(labels, len(points))
        max_k = min(MAX_K if k is None else validate_integer("k", k, 1), len(points) - 1)
        if targets is None:
            components, neighbors = np.eye(points.shape[1]), NeighborIndex(points)
            _, held_out_indices = neighbors.find_nearest_excluding_self(max_k)
        else:
            _check_metric_size(*points.shape)
            components = learn_components(points, anomaly_mask, targets)
            neighbors = NeighborIndex(points @ components.T)
            held_out_indices = _find_cross_validated_neighbors(points, anomaly_mask, max_k, targets)
        rule = select_best_rule(anomaly_mask[held_out_indices], anomaly_mask, min_k=1 if k is None else max_k)
        return cls(
            columns=points.shape[1],
            threshold=rule.threshold,
            k=rule.k,
            f_score=rule.f_score,
            components=components,
            _neighbors=neighbors,
            _anomaly_mask=anomaly_mask,
        )

    def transform(self, X: ArrayLike) -> Floats:
        """Map rows to the space where this detector's metric is the Euclidean one."""
        return validate_points(X, "X", self.columns) @ self.components.T

    def _compute_scores(self, points: Floats) -> Floats:
        _, neighbor_indices = self._neighbors.find_nearest(points @ self.components.T, self.k)
        return compute_log_odds(
            self._anomaly_mask[neighbor_indices].sum(axis=1), self.k, self._anomaly_mask.mean()
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class LabeledKNN(NeighborVote):
    """A vote among labeled neighbors.

    >>> detector = LabeledKNN.fit([0, 1, 2, 3, 10, 11, 12], [0, 0, 0, 0, 1, 1, 1])
    >>> detector.f_score, detector.flag([2.5, 9.0]).tolist()
    (1.0, [False, True])
    """

    @classmethod
    def fit(
        cls,
        X: ArrayLike,
        labels: ArrayLike,
        k: int | None = None,
        *,
        metric: Literal["euclidean", "lmnn"] = "euclidean",
    ) -> Self:
        """Choose the threshold, and k unless it is given, to maximize the leave-one-out F."""
        if metric not in ("euclidean", "lmnn"):
            raise ValueError(f"metric must be 'euclidean' or 'lmnn', not {metric!r}.")
        return cls._fit_vote(X, labels, k, DEFAULT_TARGET_COUNT if metric == "lmnn" else None)


@dataclass(frozen=True, eq=False, kw_only=True)
class LMNN(NeighborVote):
    """A neighbor vote under a learned large-margin metric."""

    @classmethod
    def fit(
        cls, X: ArrayLike, labels: ArrayLike, k: int | None = None, *, targets: int = DEFAULT_TARGET_COUNT
    ) -> Self:
        """Learn the metric with `targets` same-class neighbors per row, then select k and the threshold."""
        return cls._fit_vote(X, labels, k, validate_integer("targets", targets, 1))


def _check_metric_size(row_count: int, column_count: int) -> None:
    if row_count > METRIC_MAX_ROWS or column_count > METRIC_MAX_COLUMNS:
        raise ValueError(
            f"LMNN takes at most {METRIC_MAX_ROWS:,} rows and {METRIC_MAX_COLUMNS} columns, but X has "
            f"{row_count:,} and {column_count}; fit it to a subset, "
            "or use LabeledKNN with the Euclidean metric."
        )


def _find_cross_validated_neighbors(points: Floats, anomaly_mask: Mask, k: int, targets: int) -> Ints:
    """Find each row's `k` nearest neighbors under a metric learned without that row.

    A metric can separate a small sample under any labels, so an in-sample F-score would be biased upward.
    """
    order = sample_row_indices(len(points))
    rows_by_class = order[np.argsort(anomaly_mask[order], kind="stable")]
    neighbor_indices = np.empty((len(points), k), dtype=np.intp)
    for fold in range(min(METRIC_FOLD_COUNT, len(points))):
        held_out_indices = rows_by_class[fold::METRIC_FOLD_COUNT]
        training_rows = np.delete(np.arange(len(points)), held_out_indices)
        components = learn_components(points[training_rows], anomaly_mask[training_rows], targets)
        _, neighbor_indices[held_out_indices] = NeighborIndex(
            points @ components.T
        ).find_nearest_excluding_self(k, held_out_indices)
    return neighbor_indices
