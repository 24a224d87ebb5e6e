"""The model that both density-ratio estimators fit.

r(x) = p(x) / p′(x) is the density of the trusted rows over that of the new rows, and the score is −ln r(x).
It is modelled as θᵀψ(x) with weights θ ≥ 0 and bases ψ(x) = exp(−‖x − c‖² / (2h²)), where the centers c
are trusted rows and h is the bandwidth.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.spatial.distance import cdist

from bo_planner.anomaly.checks import validate_points, validate_positive_values
from bo_planner.anomaly.detector import Detector, compute_upper_quantile
from bo_planner.anomaly.sampling import iterate_blocks, sample_row_indices
from bo_planner.arrays import Floats

MAX_CENTERS = 100
MAX_FITTING_ROWS = 100_000  # per sample; more rows cost memory and barely improve 100 weights
MAX_TUNING_ROWS = 2_000
# Multiples of the median distance between trusted rows. With few anomalies r is almost constant, so held-out
# losses favor the widest bases, which cannot resolve gaps between rows and rank anomalies poorly.
BANDWIDTH_FACTORS = np.geomspace(1 / 16, 1 / 4, 5)
MIN_EXPONENT = -150.0  # products of smaller bases would be subnormal numbers, which are very slow
MAX_SQUARED_DISTANCE = 1e300


@dataclass(frozen=True)
class CenterDistances:
    """The squared distances from each row to each center. Center i is trusted row i."""

    centers: Floats
    trusted: Floats
    new: Floats

    @classmethod
    def from_samples(cls, trusted: ArrayLike, new: ArrayLike) -> Self:
        trusted = validate_points(trusted, "trusted", min_row_count=2)
        new = validate_points(new, "new", min_row_count=2)
        if new.shape[1] != trusted.shape[1]:
            raise ValueError(f"new has {new.shape[1]} columns, but trusted has {trusted.shape[1]}.")
        trusted, new = (rows[sample_row_indices(len(rows), MAX_FITTING_ROWS)] for rows in (trusted, new))
        centers = trusted[:MAX_CENTERS].copy()
        return cls(
            centers, _compute_squared_distances(trusted, centers), _compute_squared_distances(new, centers)
        )

    def subsample_for_tuning(self) -> CenterDistances:
        return CenterDistances(self.centers, self.trusted[:MAX_TUNING_ROWS], self.new[:MAX_TUNING_ROWS])

    def list_bandwidths(self, bandwidth: ArrayLike | None) -> Floats:
        """Return the candidate bandwidths: `bandwidth` if it is given, or else the default grid."""
        if bandwidth is not None:
            return validate_positive_values(bandwidth, "bandwidth")
        for squared_distances in (
            self.trusted[:MAX_CENTERS],
            self.new[:MAX_CENTERS],
        ):  # the trusted rows may all be equal
            nonzero_distances = squared_distances[squared_distances > 1 / MAX_SQUARED_DISTANCE]
            if len(nonzero_distances):
                return np.sqrt(np.median(nonzero_distances)) * BANDWIDTH_FACTORS
        return np.ones(1)

    def compute_bases(self, bandwidth: float) -> tuple[Floats, Floats]:
        """Return ψ at the trusted rows and at the new rows."""
        trusted, new = (
            _exponentiate_with_floor(_compute_log_bases(rows, bandwidth)) for rows in (self.trusted, self.new)
        )
        return trusted, new


@dataclass(frozen=True, eq=False, kw_only=True)
class DensityRatio(Detector):
    """Scores a point by the log ratio of the new density to the trusted density."""

    bandwidth: float
    centers: Floats = field(repr=False)
    weights: Floats = field(repr=False)

    def ratio(self, X: ArrayLike) -> Floats:
        """Return the trusted density divided by the new density at each row of `X`."""
        return np.exp(-self.score(X))

    def _compute_scores(self, points: Floats) -> Floats:
        scores = np.empty(len(points))
        for block in iterate_blocks(len(points), len(self.centers)):
            squared_distances = _compute_squared_distances(points[block], self.centers)
            scores[block] = _compute_ratio_scores(squared_distances, self.bandwidth, self.weights)
        return scores


def compute_ratio_threshold(
    distances: CenterDistances, bandwidth: float, weights: Floats, false_alarms: float
) -> float:
    """Return the score that a fraction `false_alarms` of further trusted rows would exceed."""
    # Approximate leave-one-out: replace each center's distance to itself with its largest distance.
    squared_distances = distances.trusted.copy()
    among_centers = squared_distances[: len(weights)]
    np.fill_diagonal(among_centers, among_centers.max(axis=1))
    scores = [
        _compute_ratio_scores(squared_distances[block], bandwidth, weights)
        for block in iterate_blocks(*squared_distances.shape)
    ]
    return compute_upper_quantile(np.concatenate(scores), false_alarms)


def _compute_ratio_scores(squared_distances: Floats, bandwidth: float, weights: Floats) -> Floats:
    """Return −ln θᵀψ by log-sum-exp, so that distant points stay ordered instead of underflowing."""
    positive_mask = weights > 0
    terms = _compute_log_bases(squared_distances[:, positive_mask], bandwidth) + np.log(
        weights[positive_mask]
    )
    max_terms = terms.max(axis=1)
    terms -= max_terms[:, None]
    return -max_terms - np.log(_exponentiate_with_floor(terms).sum(axis=1))


def _compute_log_bases(squared_distances: Floats, bandwidth: float) -> Floats:
    with np.errstate(over="ignore"):
        exponents = squared_distances * (-0.5 / bandwidth**2)
    return np.maximum(exponents, -MAX_SQUARED_DISTANCE, out=exponents)


def _exponentiate_with_floor(exponents: Floats) -> Floats:
    """Exponentiate in place."""
    return np.exp(np.maximum(exponents, MIN_EXPONENT, out=exponents), out=exponents)


def _compute_squared_distances(points: Floats, centers: Floats) -> Floats:
    return cdist(points, centers, "sqeuclidean")
