"""A fitted Gaussian process: prediction, draws, leave-one-out and the anomaly score."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.arrays import Floats, Ints, validate_matrix, validate_vector
from bo_planner.blas import limit_blas_threads
from bo_planner.gp.ard import ARDKernel
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.factor import InverseCholeskyFactor
from bo_planner.gp.fitting import HyperparameterFitter
from bo_planner.gp.hyperparameters import Hyperparameters
from bo_planner.gp.marginal_likelihood import MAX_GAMMA, compute_log_likelihood, estimate_mean
from bo_planner.gp.noise import MIN_VARIANCE
from bo_planner.gp.options import ModelOptions
from bo_planner.gp.protocols import Kernel

MAX_ROWS = 5000  # an exact fit takes O(N³) time and several N × N arrays
_BLOCK_ENTRIES = 2**17  # predictions go in blocks that stay in the processor's cache
_MIN_VARIANCE_RATIO = 1e-4  # of σ²; rounding can take γ − k̃ᵀA⁻¹k̃ below zero


class Prediction(NamedTuple):
    mean: Floats
    std: Floats


class Posterior(Protocol):
    """What the acquisition and the predictions need of a model, in the units of its targets `y`."""

    @property
    def y(self) -> Floats: ...

    @property
    def map_process(self) -> GaussianProcess:
        """The evidence-maximized member, which supplies lengthscales and joint covariances."""

    @property
    def noise_variance(self) -> float: ...

    def compute_posterior(self, X: Floats) -> Prediction:
        """The mean and standard deviation of f."""

    def compute_posterior_with_gradients(self, X: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """μ and s at each point, then ∂μ/∂x and ∂s/∂x."""

    def leave_one_out(self) -> Prediction:
        """Each run's value as the others predict it, noise included."""

    def condition_on_observations(self, X: Floats, y: Floats, variances: Floats | float) -> Self:
        """The model after more observations with these noise variances, with no refit."""


@dataclass(frozen=True, eq=False, repr=False)
class GaussianProcess:
    """y = f(x) + noise, with a constant mean. Make one with `fit`.

    >>> X = np.linspace(0, 3, 12)
    >>> gp = GaussianProcess.fit(X, np.sin(X))
    >>> gp.predict([1.0]).mean.round(2)
    array([0.84])
    """

    factor: InverseCholeskyFactor
    y: Floats
    mean: float
    noise_variance: float

    @classmethod
    @limit_blas_threads()
    def fit(
        cls, X: ArrayLike, y: ArrayLike, kernel: str | Kernel = "matern", ard: bool = True, prior: bool = True
    ) -> GaussianProcess:
        """Choose γ, ℓ and σ² by evidence. `kernel="rbf", ard=False, prior=False` is the textbook model."""
        options, rows = ModelOptions(kernel, prior), validate_matrix(X, "X")
        values = validate_vector(y, "y", len(rows))
        if not 0 < len(rows) <= MAX_ROWS:
            raise ValueError(f"X has {len(rows):,} rows, but a GaussianProcess takes 1 to {MAX_ROWS:,}.")
        groups = np.arange(rows.shape[1]) * bool(ard)
        if options.custom_kernel is None:
            factor = _fit_builtin_kernel(rows, values, groups, options, ard)
        else:
            factor = _fit_custom_kernel(rows, values, groups, options)
        return cls.build_from_factor(factor, values)

    @classmethod
    def build_from_factor(cls, factor: InverseCholeskyFactor, y: Floats) -> GaussianProcess:
        """The process with the factor's hyperparameters, and the mean and σ² of highest evidence."""
        whitened_y, whitened_ones = factor.inverse @ (y - y[0]), factor.inverse.sum(axis=1)
        shift = estimate_mean(whitened_y, whitened_ones)
        centered = whitened_y - shift * whitened_ones
        variance = float(centered @ centered) / len(y) or MIN_VARIANCE
        return cls(factor, y, float(y[0]) + shift, variance)

    def condition_on_observations(self, X: Floats, y: Floats, variances: Floats | float) -> GaussianProcess:
        noise = np.maximum(variances / self.noise_variance, min(100 * self.gamma / MAX_GAMMA, 1.0))
        return replace(self, factor=self.factor.append_rows(X, noise), y=np.concatenate([self.y, y]))

    def __repr__(self) -> str:
        return (
            f"GaussianProcess(runs={len(self.y)}, kernel={self._kernel_name!r}, gamma={self.gamma:.3g}, "
            f"noise_variance={self.noise_variance:.3g}, "
            f"lengthscales={np.array2string(self.lengthscales, precision=3)})"
        )

    @property
    def _kernel_name(self) -> str:
        kernel = self.factor.kernel
        return kernel.radial.name if isinstance(kernel, ARDKernel) else type(kernel).__name__

    @property
    def map_process(self) -> GaussianProcess:
        return self

    @property
    def kernel(self) -> Kernel:
        """The kernel with its fitted hyperparameters."""
        return self.factor.kernel

    @property
    def gamma(self) -> float:
        return self.factor.gamma

    @property
    def lengthscales(self) -> Floats:
        return self.factor.lengthscales.copy()

    @property
    def log_evidence(self) -> float:
        half_log_det = -float(np.log(self.factor.inverse.diagonal()).sum())
        return compute_log_likelihood(
            len(self.y), float(self.whitened @ self.whitened), self.noise_variance, half_log_det
        )

    @property
    def log_signal_odds(self) -> float:
        """ln of the Bayes factor against a constant with white noise."""
        variance = max(float(self.y.var()), MIN_VARIANCE)
        return self.log_evidence - compute_log_likelihood(len(self.y), len(self.y) * variance, variance, 0.0)

    @cached_property
    def whitened(self) -> Floats:
        """L⁻¹(y − mean)."""
        return self.factor.inverse @ (self.y - self.mean)

    @cached_property
    def alpha(self) -> Floats:
        """A⁻¹(y − mean)."""
        return self.whitened @ self.factor.inverse

    @cached_property
    def _kernel_weights(self) -> Floats:
        """γα, so that μ = mean + k(x, X) · γα."""
        return self.gamma * self.alpha

    @limit_blas_threads()
    def predict(self, X: ArrayLike) -> Prediction:
        """The mean and standard deviation of f. A new observation's variance adds `noise_variance`."""
        return self.compute_posterior(validate_matrix(X, "X", self.factor.X.shape[1]))

    def compute_posterior(self, X: Floats) -> Prediction:
        """`predict` for trusted arrays."""
        mean, std, block = np.empty(len(X)), np.empty(len(X)), max(_BLOCK_ENTRIES // len(self.y), 256)
        for start in range(0, len(X), block):
            rows = slice(start, start + block)
            mean[rows], std[rows] = self._compute_moments(self.factor.whiten_cross_covariance(X[rows]))
        return Prediction(mean, std)

    def _compute_moments(self, whitened: Floats) -> tuple[Floats, Floats]:
        """μ = mean + k̃ᵀA⁻¹y and s = σ √(γ − k̃ᵀA⁻¹k̃), from L⁻¹k̃."""
        variance = np.maximum(self.factor.prior_variance - np.vecdot(whitened, whitened), _MIN_VARIANCE_RATIO)
        return self.mean + whitened @ self.whitened, np.sqrt(self.noise_variance * variance)

    def compute_posterior_with_gradients(self, X: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """μ and s at each point, then ∂μ/∂x and ∂s/∂x."""
        factor = self.factor
        covariance, contract_gradient = factor.kernel.differentiate_inputs(X, factor.X)
        whitened = factor.whiten(covariance, factor.gamma)
        mean, std = self._compute_moments(whitened)
        weights = np.empty((2, *covariance.shape))
        weights[0] = self._kernel_weights
        multipliers = -self.noise_variance * factor.gamma / std
        np.multiply(factor.unwhiten(whitened), multipliers[:, None], out=weights[1])
        gradients = contract_gradient(weights)
        return mean, std, gradients[0], gradients[1]

    @limit_blas_threads()
    def sample(self, X: ArrayLike, count: int = 1, seed: int | None = None) -> Floats:
        """`count` joint draws of f from the posterior, one a row."""
        rows = validate_matrix(X, "X", self.factor.X.shape[1])
        if len(rows) > MAX_ROWS:
            raise ValueError(f"X has {len(rows):,} rows, but a joint draw takes at most {MAX_ROWS:,}.")
        whitened, covariance = self.factor.compute_conditional(rows)
        variances, axes = np.linalg.eigh(self.noise_variance * covariance)
        normals = np.random.default_rng(seed).standard_normal((count, len(rows)))
        return self._compute_moments(whitened)[0] + (normals * np.sqrt(np.maximum(variances, 0.0))) @ axes.T

    def anomaly_score(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """a(x, y) = −ln p(y | x) for new observations. It shifts with the units of y.

        A run that the process was fitted to gets a low score here: use `leave_one_out`.
        """
        mean, std = self.predict(X)
        variance = std**2 + self.noise_variance
        return 0.5 * (
            np.log(2 * np.pi * variance) + (validate_vector(y, "y", len(mean)) - mean) ** 2 / variance
        )

    @cached_property
    def _mean_direction(self) -> Floats:
        """A⁻¹1 / √(1ᵀA⁻¹1): what estimating the mean takes out of A⁻¹."""
        whitened_ones = self.factor.inverse.sum(axis=1)
        return whitened_ones @ self.factor.inverse / np.sqrt(whitened_ones @ whitened_ones)

    @cached_property
    def precision_diagonal(self) -> Floats:
        diagonal = np.vecdot(self.factor.inverse.T, self.factor.inverse.T)
        # If one run alone determines the mean, the difference is rounding error, and may be 0 or negative.
        return np.maximum(diagonal - self._mean_direction**2, np.finfo(float).eps * diagonal)

    def multiply_by_precision(self, rows: Floats) -> Floats:
        """Pv for each row v, where P is A⁻¹ with the mean profiled out."""
        solved = self.factor.unwhiten(self.factor.whiten(rows))
        return solved - np.outer(rows @ self._mean_direction, self._mean_direction)

    def compute_precision_rows(self, indices: Ints) -> Floats:
        return self.multiply_by_precision((indices[:, None] == np.arange(len(self.y))).astype(float))

    def leave_one_out(self) -> Prediction:
        """Each run's value as the others predict it, noise included.

        The run is left out of the mean and of σ² too. Otherwise no z-score could exceed √N.
        """
        if len(self.y) < 2:
            raise ValueError("Leave-one-out needs at least two runs.")
        residuals, squared_distance = self.alpha / self.precision_diagonal, self.whitened @ self.whitened
        others = np.maximum(
            squared_distance - self.alpha * residuals, squared_distance * 1e-14 or MIN_VARIANCE
        )
        return Prediction(self.y - residuals, np.sqrt(others / (len(self.y) - 1) / self.precision_diagonal))


def _fit_builtin_kernel(
    X: Floats, y: Floats, groups: Ints, options: ModelOptions, ard: bool
) -> InverseCholeskyFactor:
    """Fit on inputs scaled to a unit range, which the lengthscale prior and bounds assume."""
    ranges = np.ptp(X, axis=0)
    ranges = np.where(ranges > 0, ranges, 1.0) if ard else np.full(len(ranges), ranges.max() or 1.0)
    fitter = HyperparameterFitter(X / ranges, y, groups, options, allow_warp=False)
    # The evidence is often bimodal: short-scale variation is either signal or noise.
    starts = [
        Hyperparameters.build_typical(name, int(groups[-1]) + 1, gamma, divisor)
        for name in options.base_kernel_names
        for gamma in MODEL_CONFIG.standalone_gammas
        for divisor in MODEL_CONFIG.standalone_lengthscale_divisors
    ]
    starts.sort(key=lambda start: -fitter.evaluate_start(start))
    if len(X) > MODEL_CONFIG.standalone_max_rows_for_all_starts:
        starts = starts[: MODEL_CONFIG.standalone_best_start_count]
    hyper = fitter.fit_hyperparameters(starts, MODEL_CONFIG.standalone_tolerance)
    lengthscales = options.build_kernel(hyper, fitter.X, groups).lengthscales * ranges
    return InverseCholeskyFactor.build_from_lengthscales(X, hyper.kernel, hyper.gamma, lengthscales, 1.0)


def _fit_custom_kernel(X: Floats, y: Floats, groups: Ints, options: ModelOptions) -> InverseCholeskyFactor:
    """Fit in the units of `X`, which the kernel's own bounds and priors refer to."""
    (start,) = options.build_cold_starts(X, groups)
    starts = [replace(start, gamma=gamma) for gamma in MODEL_CONFIG.standalone_gammas]
    fitter = HyperparameterFitter(X, y, groups, options, allow_warp=False)
    hyper = fitter.fit_hyperparameters(starts, MODEL_CONFIG.standalone_tolerance)
    return InverseCholeskyFactor.build_from_kernel(
        X, options.build_kernel(hyper, X, groups), hyper.gamma, 1.0
    )
