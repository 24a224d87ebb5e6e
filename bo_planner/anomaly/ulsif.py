"""Unconstrained least-squares importance fitting.

With G the mean of ψψᵀ over new rows and g the mean of ψ over trusted rows, θ minimizes
½θᵀGθ − gᵀθ + ½λ‖θ‖², and is then clipped at zero.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.anomaly.checks import validate_fraction, validate_positive_values
from bo_planner.anomaly.ratio import CenterDistances, DensityRatio, compute_ratio_threshold
from bo_planner.arrays import Floats
from bo_planner.blas import limit_blas_threads

REGULARIZATIONS = np.geomspace(1e-3, 10, 9)
MIN_REGULARIZATION = 1e-10  # a smaller λ is lost in the rounding of G


@dataclass(frozen=True, eq=False, kw_only=True)
class ULSIF(DensityRatio):
    """A density ratio fitted by least squares.

    >>> trusted = np.linspace(-1, 1, 50)
    >>> ULSIF.fit(trusted, [*trusted, 6.0]).flag([0.0, 6.0]).tolist()
    [False, True]
    """

    regularization: float

    @classmethod
    @limit_blas_threads()
    def fit(
        cls,
        trusted: ArrayLike,
        new: ArrayLike,
        *,
        bandwidth: ArrayLike | None = None,
        regularization: ArrayLike | None = None,
        false_alarms: float = 0.01,
    ) -> Self:
        """Select h and λ by leave-one-out. `bandwidth` and `regularization` take a number or candidates."""
        false_alarms = validate_fraction(false_alarms, "false_alarms")
        ridges = (
            REGULARIZATIONS
            if regularization is None
            else validate_positive_values(regularization, "regularization")
        )
        if ridges.min() < MIN_REGULARIZATION:
            raise ValueError(f"regularization must be at least {MIN_REGULARIZATION:g}, not {ridges.min():g}.")
        distances = CenterDistances.from_samples(trusted, new)
        bandwidths = distances.list_bandwidths(bandwidth)
        selected_bandwidth, ridge = _select_hyperparameters(
            distances.subsample_for_tuning(), bandwidths, ridges
        )
        trusted_bases, new_bases = distances.compute_bases(selected_bandwidth)
        system = new_bases.T @ new_bases / len(new_bases) + ridge * np.eye(len(distances.centers))
        weights = np.maximum(np.linalg.solve(system, trusted_bases.mean(axis=0)), 0)
        return cls(
            columns=distances.centers.shape[1],
            threshold=compute_ratio_threshold(distances, selected_bandwidth, weights, false_alarms),
            bandwidth=selected_bandwidth,
            centers=distances.centers,
            weights=weights,
            regularization=ridge,
        )


def _select_hyperparameters(
    distances: CenterDistances, bandwidths: Floats, ridges: Floats
) -> tuple[float, float]:
    losses = np.zeros((len(bandwidths), len(ridges)))
    if losses.size > 1:
        losses[:] = [
            compute_leave_one_out_losses(*distances.compute_bases(bandwidth), ridges)
            for bandwidth in bandwidths
        ]
    bandwidth_index, ridge_index = np.unravel_index(losses.argmin(), losses.shape)
    return float(bandwidths[bandwidth_index]), float(ridges[ridge_index])


def compute_leave_one_out_losses(trusted_bases: Floats, new_bases: Floats, ridges: Floats) -> Floats:
    """Return ½ mean′(r²) − mean(r) for each λ, where r at each row comes from a fit without that row."""
    trusted_count, new_count = len(trusted_bases), len(new_bases)
    # One decomposition of Σψψᵀ gives the inverse for every λ.
    eigenvalues, eigenvectors = np.linalg.eigh(new_bases.T @ new_bases)
    mean = trusted_bases.mean(axis=0)
    leave_one_out_means = (trusted_count * mean - trusted_bases) / (trusted_count - 1)

    def compute_inverse(row_count: int, ridge: float) -> Floats:
        return (eigenvectors / (eigenvalues / row_count + ridge)) @ eigenvectors.T

    losses = np.empty(len(ridges))
    for index, ridge in enumerate(ridges):
        trusted_ratios = _predict_held_out_trusted(
            trusted_bases, leave_one_out_means, compute_inverse(new_count, ridge)
        )
        new_ratios = _predict_held_out_new(new_bases, mean, compute_inverse(new_count - 1, ridge))
        losses[index] = new_ratios @ new_ratios / (2 * new_count) - trusted_ratios.mean()
    return losses


def _predict_held_out_trusted(trusted_bases: Floats, leave_one_out_means: Floats, inverse: Floats) -> Floats:
    weights = leave_one_out_means @ inverse
    # Holding out a center removes its basis. Otherwise the loss would favor the narrowest bandwidth.
    center_weights = weights[: len(inverse)]
    center_weights -= (center_weights.diagonal() / inverse.diagonal())[:, None] * inverse
    return _compute_clipped_ratios(trusted_bases, weights)


def _predict_held_out_new(new_bases: Floats, mean: Floats, inverse: Floats) -> Floats:
    # Sherman-Morrison takes each row's ψψᵀ out of G.
    solved = new_bases @ inverse
    divisors = len(new_bases) - 1 - np.vecdot(solved, new_bases)
    solved *= (solved @ mean / np.maximum(divisors, np.finfo(float).eps))[:, None]
    solved += inverse @ mean
    return _compute_clipped_ratios(new_bases, solved)


def _compute_clipped_ratios(bases: Floats, weights: Floats) -> Floats:
    return np.vecdot(bases, np.maximum(weights, 0, out=weights))
