"""The Kullback-Leibler importance estimation procedure.

θ ≥ 0 minimizes mean′(θᵀψ) − mean(ln θᵀψ), where mean′ is over new rows and mean over trusted rows.
The gradient is mean′(ψ) − mean(ψ / θᵀψ).

Unregularized, the weight concentrates on the few bases that have no new rows nearby. A ridge penalty, which
decays as 1/√n with n trusted rows, favors equal weights; θ is then rescaled to undo its shrinkage.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.anomaly.checks import validate_fraction
from bo_planner.anomaly.ratio import CenterDistances, DensityRatio, compute_ratio_threshold
from bo_planner.arrays import Floats, Mask
from bo_planner.blas import limit_blas_threads

FOLD_COUNT = 5
TOLERANCE = 0.01  # on the gradient, relative to its terms
MAX_ITERATIONS = 500


@dataclass(frozen=True, eq=False, kw_only=True)
class KLIEP(DensityRatio):
    """A density ratio fitted by maximum likelihood.

    >>> trusted = np.linspace(-1, 1, 50)
    >>> KLIEP.fit(trusted, [*trusted, 6.0]).flag([0.0, 6.0]).tolist()
    [False, True]
    """

    @classmethod
    @limit_blas_threads()
    def fit(
        cls,
        trusted: ArrayLike,
        new: ArrayLike,
        *,
        bandwidth: ArrayLike | None = None,
        false_alarms: float = 0.01,
    ) -> Self:
        """Select h by cross-validation, from `bandwidth` if it is given. A single number skips the search."""
        false_alarms = validate_fraction(false_alarms, "false_alarms")
        distances = CenterDistances.from_samples(trusted, new)
        bandwidths, tuning_distances = distances.list_bandwidths(bandwidth), distances.subsample_for_tuning()
        losses = (
            [
                compute_cross_validation_loss(*tuning_distances.compute_bases(candidate))
                for candidate in bandwidths
            ]
            if len(bandwidths) > 1
            else [0]
        )
        selected_bandwidth = float(bandwidths[np.argmin(losses)])
        trusted_bases, new_bases = distances.compute_bases(selected_bandwidth)
        trusted_mask, new_mask = (np.ones((len(rows), 1), dtype=bool) for rows in (trusted_bases, new_bases))
        weights = fit_weights(trusted_bases, new_bases, trusted_mask, new_mask)[:, 0]
        return cls(
            columns=distances.centers.shape[1],
            threshold=compute_ratio_threshold(distances, selected_bandwidth, weights, false_alarms),
            bandwidth=selected_bandwidth,
            centers=distances.centers,
            weights=weights,
        )


def compute_cross_validation_loss(trusted_bases: Floats, new_bases: Floats) -> float:
    """Return the objective on held-out rows. New rows are held out too, or the ratio would overfit them."""
    fold_count = min(FOLD_COUNT, len(trusted_bases))
    held_out_trusted_mask, held_out_new_mask = (
        np.arange(len(rows))[:, None] % fold_count == np.arange(fold_count)
        for rows in (trusted_bases, new_bases)
    )
    weights = fit_weights(trusted_bases, new_bases, ~held_out_trusted_mask, ~held_out_new_mask)
    return float(
        (new_bases @ weights)[held_out_new_mask].mean()
        - np.log((trusted_bases @ weights)[held_out_trusted_mask]).mean()
    )


def fit_weights(trusted_bases: Floats, new_bases: Floats, trusted_mask: Mask, new_mask: Mask) -> Floats:
    """Fit one column of weights per column of the masks, which select the training rows of that fit."""
    # A basis that is zero at all new rows would get an unbounded weight, so floor its sum at 1.
    new_basis_means = np.maximum(new_bases.T @ new_mask, 1) / new_mask.sum(axis=0)
    active_basis_mask = trusted_mask[: len(new_basis_means)]  # holding out a center removes its basis
    uniform_weights = active_basis_mask / (active_basis_mask * new_basis_means).sum(axis=0)
    trusted_counts = trusted_mask.sum(axis=0)
    ridge = 1 / (np.sqrt(trusted_counts) * (uniform_weights**2).sum(axis=0))
    weights = minimize_objective(
        trusted_bases, trusted_mask / trusted_counts, new_basis_means, ridge, start=uniform_weights
    )
    return weights / (weights * new_basis_means).sum(axis=0)


def minimize_objective(
    trusted_bases: Floats,
    row_weights: Floats,
    new_basis_means: Floats,
    ridge: Floats,
    start: Floats,
    tolerance: float = TOLERANCE,
) -> Floats:
    """Minimize θᵀnew_basis_means − Σ row_weights · ln θᵀψ + ½ ridge ‖θ‖² per column, by EM.

    Each iteration computes the responsibilities of the bases and solves a quadratic for each weight. The
    objective never increases, positive weights stay positive, and zero weights stay zero.
    """
    weights, active_basis_mask = start, start > 0
    for _ in range(MAX_ITERATIONS):
        likelihood_gradient = active_basis_mask * (
            trusted_bases.T @ (row_weights / (trusted_bases @ weights))
        )
        penalty_gradient = new_basis_means + ridge * weights
        # KKT test: the gradient is penalty_gradient − likelihood_gradient, and θᵀlikelihood_gradient = 1.
        if (
            max(
                (likelihood_gradient / penalty_gradient).max(), (weights * penalty_gradient).sum(axis=0).max()
            )
            < 1 + tolerance
        ):
            break
        responsibilities = weights * likelihood_gradient
        weights = (
            2
            * responsibilities
            / (new_basis_means + np.sqrt(new_basis_means**2 + 4 * ridge * responsibilities))
        )
    return weights
