"""The part of a Gaussian process that depends on the inputs alone: L⁻¹, where A = LLᵀ."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from bo_planner.arrays import Floats
from bo_planner.gp.ard import ARDKernel
from bo_planner.gp.kernels import BASE_KERNELS
from bo_planner.gp.protocols import Kernel


def compute_cholesky(matrix: Floats, diagonal: Floats | float, multiplier: float = 1.0) -> Floats:
    """The lower Cholesky factor of `multiplier * matrix + diag(diagonal)`, for a symmetric `matrix`.

    Where runs nearly coincide, rounding can make the sum indefinite. The diagonal then grows until it is not.
    """
    while True:
        total = np.multiply(matrix.T, multiplier, order="F")
        total.flat[:: len(total) + 1] += diagonal
        lower, error_code = lapack.dpotrf(total, lower=True, overwrite_a=True)
        if not error_code:
            return lower
        diagonal = diagonal * 10.0
        if not np.isfinite(diagonal).all():
            raise np.linalg.LinAlgError("The covariance matrix is not finite.")


def compute_inverse_cholesky(matrix: Floats, diagonal: Floats | float, multiplier: float = 1.0) -> Floats:
    """The inverse of `compute_cholesky`'s factor."""
    return lapack.dtrtri(compute_cholesky(matrix, diagonal, multiplier), lower=True, overwrite_c=True)[0]


@dataclass(frozen=True, eq=False)
class InverseCholeskyFactor:
    """Holding L⁻¹ turns predictions and leave-one-out into matrix products, and lets runs be appended."""

    kernel: Kernel
    gamma: float
    X: Floats
    inverse: Floats  # L⁻¹

    @classmethod
    def build_from_kernel(
        cls, X: Floats, kernel: Kernel, gamma: float, noise: Floats | float
    ) -> InverseCholeskyFactor:
        """`noise` is each run's noise variance in units of σ²."""
        return cls(kernel, gamma, X, compute_inverse_cholesky(kernel.compute_covariance(X, X), noise, gamma))

    @classmethod
    def build_from_lengthscales(
        cls, X: Floats, kernel_name: str, gamma: float, lengthscales: Floats, noise: Floats | float
    ) -> InverseCholeskyFactor:
        """The factor of a built-in single-scale kernel with one lengthscale for each column."""
        kernel = ARDKernel(BASE_KERNELS[kernel_name], lengthscales, np.arange(X.shape[1]), X.mean(axis=0))
        return cls.build_from_kernel(X, kernel, gamma, noise)

    @cached_property
    def lengthscales(self) -> Floats:
        return self.kernel.lengthscales

    @cached_property
    def _center(self) -> Floats:
        return self.X.sum(axis=0) / len(self.X)

    def scale_inputs(self, X: Floats) -> Floats:
        """Centered inputs in units of the lengthscales, for neighbor searches."""
        return (X - self._center) / self.lengthscales

    @cached_property
    def scaled_inputs(self) -> Floats:
        return self.scale_inputs(self.X)

    def compute_covariance(self, left: Floats, right: Floats) -> Floats:
        """K̃ between two sets of inputs."""
        covariance = self.kernel.compute_covariance(left, right)
        covariance *= self.gamma
        return covariance

    @cached_property
    def prior_variance(self) -> float:
        """The prior variance of f, over σ²."""
        return self.gamma * self.kernel.variance

    def whiten(self, rows: Floats, multiplier: float = 1.0) -> Floats:
        """`multiplier` times L⁻¹k for each row k."""
        return blas.dtrmm(multiplier, self.inverse, rows.T, lower=True).T

    def unwhiten(self, rows: Floats) -> Floats:
        """L⁻ᵀv for each row v, so that `unwhiten(whiten(k))` is A⁻¹k."""
        return blas.dtrmm(1.0, self.inverse, rows.T, lower=True, trans_a=True).T

    def whiten_cross_covariance(self, X: Floats) -> Floats:
        """L⁻¹k̃ for each row of `X`."""
        return self.whiten(self.kernel.compute_covariance(X, self.X), self.gamma)

    def compute_conditional(self, X: Floats) -> tuple[Floats, Floats]:
        """L⁻¹k̃ for each row of `X`, and the rows' joint covariance given the runs, over σ²."""
        whitened = self.whiten_cross_covariance(X)
        return whitened, self.compute_covariance(X, X) - whitened @ whitened.T

    def append_rows(self, X: Floats, noise: Floats | float) -> InverseCholeskyFactor:
        """The factor with more runs at its end, in O(N²) a run."""
        old_count = len(self.X)
        whitened, covariance = self.compute_conditional(X)
        corner = compute_inverse_cholesky(covariance, noise)
        inverse = np.zeros((old_count + len(X),) * 2, order="F")
        inverse[:old_count, :old_count] = self.inverse
        inverse[old_count:, :old_count] = -corner @ self.unwhiten(whitened)
        inverse[old_count:, old_count:] = corner
        return replace(self, X=np.concatenate([self.X, X]), inverse=inverse)
