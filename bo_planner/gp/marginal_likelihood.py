"""The log marginal likelihood (evidence) of a kernel, a noise model and a transform, with its gradient."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import lapack
lazy from scipy.optimize import fmin_l_bfgs_b

from bo_planner.arrays import Floats
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.factor import compute_cholesky
from bo_planner.gp.noise import MIN_VARIANCE
from bo_planner.gp.priors import NoiseRatioPrior
from bo_planner.gp.protocols import HyperparameterSpec, Kernel, NoiseModel, OutcomeTransform
from bo_planner.gp.transforms import compute_jacobian_points, compute_span

# Rounding in K̃ is about γ·1e-16 an entry, and must stay well below the noise on A's diagonal.
MAX_GAMMA = 1e11
_GAMMA_SPEC = HyperparameterSpec(
    "log_gamma",
    (math.log(MODEL_CONFIG.min_gamma), math.log(MAX_GAMMA)),
    NoiseRatioPrior(MODEL_CONFIG.typical_noise_ratio),
)


def estimate_mean(whitened_y: Floats, whitened_ones: Floats) -> float:
    """The maximum-likelihood constant mean, from L⁻¹y and L⁻¹1."""
    return float(whitened_ones @ whitened_y / (whitened_ones @ whitened_ones))


def compute_log_likelihood(
    count: int, squared_distance: float, variance: float, half_log_det: float
) -> float:
    """ln N(y; mean, σ²A), where `squared_distance` is yᵀA⁻¹y for centered y."""
    return -0.5 * (count * math.log(2 * math.pi * variance) + squared_distance / variance) - half_log_det


def _build_slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


class MarginalLikelihood:
    """ln p(y / span) plus the log prior, as a function of θ: ln γ, then each part's own θ.

    The mean is profiled out, and so is σ² unless the noise model sets it.
    """

    def __init__(
        self,
        X: Floats,
        y: Floats,
        gamma: float,
        transform: OutcomeTransform,
        noise: NoiseModel,
        kernel: Kernel,
        use_prior: bool,
    ) -> None:
        self.X, self.y = X, y
        self.transform, self.noise, self.kernel = transform, noise, kernel
        thetas = [np.log([gamma]), transform.theta, noise.theta, kernel.theta]
        self.initial_theta = np.concatenate(thetas)
        self.specs = [_GAMMA_SPEC, *transform.specs, *noise.specs, *kernel.specs]
        self._part_slices = _build_slices([len(theta) for theta in thetas])
        spec_slices = _build_slices([spec.size for spec in self.specs])
        self._priors = [
            (spec.prior, entries)
            for spec, entries in zip(self.specs, spec_slices, strict=True)
            if use_prior and spec.prior is not None
        ]
        self._jacobian_points, self._span = compute_jacobian_points(y), compute_span(y)
        self._ones = np.ones(len(y))

    def unpack_theta(self, theta: Floats) -> tuple[float, OutcomeTransform, NoiseModel, Kernel]:
        """γ and the parts at `theta`."""
        gamma_slice, transform_slice, noise_slice, kernel_slice = self._part_slices
        return (
            math.exp(theta[gamma_slice].item()),
            self.transform.replace_theta(theta[transform_slice]),
            self.noise.replace_theta(theta[noise_slice]),
            self.kernel.replace_theta(theta[kernel_slice]),
        )

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        """The value and its gradient."""
        gamma, transform, noise, kernel = self.unpack_theta(theta)
        count = len(self.y)
        values, slopes, contract_transform = transform.differentiate_values(self.y, self._jacobian_points)
        covariance, contract_kernel = kernel.differentiate_theta(self.X)
        relative_noise, contract_noise = noise.differentiate_variances(slopes)
        lower = compute_cholesky(covariance, relative_noise, gamma)

        columns = np.array([values, self._ones]).T
        whitened_y, whitened_ones = lapack.dtrtrs(lower, columns, lower=True, overwrite_b=True)[0].T
        centered = whitened_y - estimate_mean(whitened_y, whitened_ones) * whitened_ones
        squared_distance = float(centered @ centered)
        variance = noise.variance or max(squared_distance / count, MIN_VARIANCE)
        log_evidence = compute_log_likelihood(
            count, squared_distance, variance, np.log(lower.diagonal()).sum()
        )
        alpha = lapack.dtrtrs(lower, centered, lower=True, trans=1)[0]

        # ∂L/∂A = ½(ααᵀ/σ² − A⁻¹). LAPACK fills one triangle of A⁻¹, which counts each pair once.
        precision = lapack.dpotri(lower, lower=True, overwrite_c=True)[0].T
        half_alpha = alpha / (2 * variance)
        noise_weights = alpha * half_alpha - 0.5 * precision.diagonal()
        weights = alpha[:, None] * half_alpha
        weights -= precision
        weights.flat[:: count + 1] = noise_weights

        gamma_slice, transform_slice, noise_slice, kernel_slice = self._part_slices
        gradient, log_variance_gradient = np.empty(len(theta)), 0.5 * (squared_distance / variance - count)
        # Scaling γ and the noise together scales σ². Contracting with K̃ instead would cancel at large γ.
        gradient[gamma_slice] = log_variance_gradient - noise_weights @ (self._ones * relative_noise)
        gradient[noise_slice], log_slope_weights = contract_noise(noise_weights, log_variance_gradient)
        gradient[kernel_slice] = gamma * contract_kernel(weights)
        gradient[transform_slice] = contract_transform(-2.0 * half_alpha, self._ones + log_slope_weights)
        value = self._add_jacobian_and_prior(log_evidence, slopes, theta, gradient)
        return value + count * math.log(self._span), gradient

    def _add_jacobian_and_prior(
        self, log_evidence: float, slopes: Floats, theta: Floats, gradient: Floats
    ) -> float:
        """The log posterior. The prior's gradient is added to `gradient` in place."""
        total = log_evidence + float(np.log(slopes).sum())
        for prior, entries in self._priors:
            log_density, prior_gradient = prior.compute_log_density(theta[entries])
            total += log_density
            gradient[entries] += prior_gradient
        return total

    def compute_log_posterior(self, log_evidence: float, transform: OutcomeTransform) -> float:
        """ln p(y) plus the log prior at `initial_theta`, given the log evidence of `transform(y)`."""
        slopes, theta = transform.compute_slopes(self._jacobian_points), self.initial_theta
        return float(self._add_jacobian_and_prior(log_evidence, slopes, theta, np.zeros(len(theta))))

    def maximize(self, tolerance: float) -> tuple[float, Floats]:
        """The value and θ at which L-BFGS-B, from `initial_theta`, has no derivative above `tolerance`."""
        # L-BFGS-B's first step is the whole gradient. The curvature grows with the runs, so divide by them.
        count = len(self.y)

        def compute_loss(theta: Floats) -> tuple[float, Floats]:
            value, gradient = self(theta)
            return -value / count, gradient / -count

        theta, loss, _ = fmin_l_bfgs_b(
            compute_loss,
            self.initial_theta,
            bounds=[spec.bounds for spec in self.specs for _ in range(spec.size)],
            pgtol=tolerance / count,
            factr=tolerance**2 / count / np.finfo(float).eps * 0.1,
            maxfun=MODEL_CONFIG.max_evaluations,
            maxls=MODEL_CONFIG.max_line_search_steps,
        )
        return -loss * count, theta
