"""Gaussian-process classification by expectation propagation (EP).

A run fails where a latent f is positive, and elsewhere at random, at a rate ε. Unlike a regression on the
labels, this keeps the boundary sharp however near the runs on its two sides lie.

EP approximates each label's likelihood by a normal *site* of precision τ and mean ν/τ. A run's *cavity* is
the posterior of its f given all other sites.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bo_planner.arrays import Floats, Mask
from bo_planner.gp import GaussianProcess
from bo_planner.gp.factor import InverseCholeskyFactor, compute_inverse_cholesky
from bo_planner.gp.kernels import compute_squared_distances, matern

_JITTER = 1e-8  # a variance added to f, whose prior variance is 1, so that the sites stay finite
_IN_REGION_SUCCESS_PROBABILITY = 1e-4
_MIN_SITE_PRECISION = 1e-6
_MAX_ITERATIONS = 30
_DAMPING = 0.5  # parallel site updates overshoot without it
_CONVERGENCE_TOLERANCE = 0.05  # on the change in each cavity's z-score


@dataclass(frozen=True, eq=False)
class Classifier:
    X: Floats
    lengthscales: Floats
    site_means: Floats
    site_variances: Floats
    log_score: float  # the leave-one-out log likelihood of the labels
    failure_region_probability: Floats  # the probability that f is above 0 at each run

    @classmethod
    def fit(
        cls, X: Floats, failure_mask: Mask, lengthscales: Floats, random_failure_rate: float
    ) -> Classifier:
        scaled = (X - X.mean(axis=0)) / lengthscales
        covariance = matern(compute_squared_distances(scaled, scaled), False)[0]
        inside_likelihood = np.where(
            failure_mask, 1 - _IN_REGION_SUCCESS_PROBABILITY, _IN_REGION_SUCCESS_PROBABILITY
        )
        outside_likelihood = np.where(failure_mask, random_failure_rate, 1 - random_failure_rate)
        tau, nu = np.ones(len(X)), np.where(failure_mask, 1.0, -1.0)
        z = np.full(len(X), np.inf)
        for _ in range(_MAX_ITERATIONS):
            mean, variance = _compute_cavities(covariance, nu / tau, 1 / tau)
            z, previous_z = mean / np.sqrt(variance), z
            likelihood = inside_likelihood * ndtr(z) + outside_likelihood * ndtr(-z)
            if np.abs(np.clip(z, -4, 4) - np.clip(previous_z, -4, 4)).max() < _CONVERGENCE_TOLERANCE:
                break
            # Moment matching, relative to the cavity's standard deviation and variance.
            mean_shift = (
                (inside_likelihood - outside_likelihood)
                * np.exp(-z * z / 2)
                / np.sqrt(2 * np.pi)
                / likelihood
            )
            variance_reduction = np.clip(mean_shift * (mean_shift + z), 0.0, 0.99)
            target_tau = np.maximum(
                variance_reduction / (1 - variance_reduction) / variance, _MIN_SITE_PRECISION
            )
            target_nu = mean * target_tau + mean_shift * np.sqrt(variance) * (target_tau + 1 / variance)
            tau, nu = tau + _DAMPING * (target_tau - tau), nu + _DAMPING * (target_nu - nu)
        return cls(
            X,
            lengthscales,
            nu / tau,
            1 / tau,
            float(np.log(likelihood).sum()),
            inside_likelihood * ndtr(z) / likelihood,
        )

    def build_latent_process(self) -> GaussianProcess:
        factor = InverseCholeskyFactor.build_from_lengthscales(
            self.X, "matern", 1 / _JITTER, self.lengthscales, 1 + self.site_variances / _JITTER
        )
        return GaussianProcess(factor, self.site_means, 0.0, _JITTER)


def _compute_cavities(covariance: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Leave-one-out predictions of f from the sites."""
    inverse = compute_inverse_cholesky(covariance, variances + _JITTER)
    diagonal = np.vecdot(inverse.T, inverse.T)
    return means - inverse @ means @ inverse / diagonal, np.maximum(1 / diagonal - variances, _JITTER)
