"""Radial kernels: covariance as a function of the squared distance r², in lengthscales."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bo_planner.arrays import Floats
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.priors import NormalPrior
from bo_planner.gp.protocols import HyperparameterSpec, Parameterized

# Correlations below exp(−200) change nothing, and their products would be slow subnormal numbers.
_MAX_EXPONENT = 200.0


def rbf(r2: Floats, with_slope: bool) -> tuple[Floats, Floats]:
    """exp(−r²), with no ½ in the exponent."""
    np.minimum(r2, _MAX_EXPONENT, out=r2)
    correlation = np.exp(np.negative(r2, out=r2), out=r2)
    return correlation, -correlation if with_slope else correlation


def matern(r2: Floats, with_slope: bool) -> tuple[Floats, Floats]:
    """Matérn-5/2: (1 + s + s²/3) exp(−s), with s = √5 r."""
    r2 *= 5.0
    np.minimum(r2, _MAX_EXPONENT**2, out=r2)
    linear = np.sqrt(r2)
    decay = np.negative(linear)
    np.exp(decay, out=decay)
    linear += 1.0
    r2 *= 1 / 3
    r2 += linear
    r2 *= decay
    if with_slope:
        linear *= decay
        linear *= -5 / 6
    return r2, linear


class RadialKernel(Parameterized, Protocol):
    """`ARDKernel` makes a `Kernel` of one. Terms are summed at this level, so that they share one r² matrix.

    Both methods may overwrite `r2`.
    """

    @property
    def name(self) -> str:
        """The name of the underlying correlation function."""

    @property
    def variance(self) -> float:
        """The value at r² = 0."""

    def compute_values(self, r2: Floats, with_slope: bool) -> tuple[Floats, Floats]:
        """k and, if `with_slope`, ∂k/∂r²."""

    def compute_derivatives(self, r2: Floats) -> tuple[Floats, Floats, tuple[Floats, ...]]:
        """k, ∂k/∂r², and ∂k/∂θ for each entry of θ."""


@dataclass(frozen=True)
class BaseKernel:
    """A correlation function with no hyperparameters."""

    name: str
    function: Callable[[Floats, bool], tuple[Floats, Floats]]

    specs = ()
    theta = np.empty(0)
    variance = 1.0

    def replace_theta(self, theta: Floats) -> BaseKernel:
        return self

    def compute_values(self, r2: Floats, with_slope: bool) -> tuple[Floats, Floats]:
        return self.function(r2, with_slope)

    def compute_derivatives(self, r2: Floats) -> tuple[Floats, Floats, tuple[Floats, ...]]:
        return *self.function(r2, True), ()


@dataclass(frozen=True)
class RescaledKernel:
    """variance · base(frequency_ratio² · r²). Leaves `r2` unchanged."""

    base: BaseKernel
    variance: float = MODEL_CONFIG.typical_variance_ratio
    frequency_ratio: float = MODEL_CONFIG.typical_frequency_ratio

    specs = (
        HyperparameterSpec("log_variance_ratio", MODEL_CONFIG.log_variance_ratio_bounds),
        HyperparameterSpec(
            "log_frequency_ratio",
            (
                math.log(MODEL_CONFIG.frequency_ratio_bounds[0]),
                math.log(MODEL_CONFIG.frequency_ratio_bounds[1]),
            ),
            NormalPrior(
                math.log(MODEL_CONFIG.typical_frequency_ratio),
                MODEL_CONFIG.log_frequency_ratio_std,
                MODEL_CONFIG.two_scale_penalty,
            ),
        ),
    )

    @property
    def theta(self) -> Floats:
        return np.log([self.variance, self.frequency_ratio])

    def replace_theta(self, theta: Floats) -> RescaledKernel:
        return RescaledKernel(self.base, *np.exp(theta).tolist())

    def compute_values(self, r2: Floats, with_slope: bool) -> tuple[Floats, Floats]:
        values, slopes = self.base.function(r2 * self.frequency_ratio**2, with_slope)
        values *= self.variance
        if with_slope:
            slopes *= self.variance * self.frequency_ratio**2
        return values, slopes

    def compute_derivatives(self, r2: Floats) -> tuple[Floats, Floats, tuple[Floats, ...]]:
        values, slopes = self.compute_values(r2, True)
        frequency_derivative = slopes * r2
        frequency_derivative *= 2.0
        return values, slopes, (values, frequency_derivative)


@dataclass(frozen=True)
class RadialSumKernel:
    """base + rescaled. The short-scale term keeps ripples and cusps from being fitted as noise."""

    base: BaseKernel
    rescaled: RescaledKernel  # evaluated first, because `base` overwrites r²

    @property
    def specs(self) -> tuple[HyperparameterSpec, ...]:
        return self.rescaled.specs

    @property
    def theta(self) -> Floats:
        return self.rescaled.theta

    @property
    def variance(self) -> float:
        return self.base.variance + self.rescaled.variance

    @property
    def name(self) -> str:
        return self.base.name

    def replace_theta(self, theta: Floats) -> RadialSumKernel:
        return RadialSumKernel(self.base, self.rescaled.replace_theta(theta))

    def _add_base(
        self, r2: Floats, values: Floats, slopes: Floats, with_slope: bool
    ) -> tuple[Floats, Floats]:
        total, total_slopes = self.base.function(r2, with_slope)
        total += values
        if with_slope:
            total_slopes += slopes
        return total, total_slopes

    def compute_values(self, r2: Floats, with_slope: bool) -> tuple[Floats, Floats]:
        return self._add_base(r2, *self.rescaled.compute_values(r2, with_slope), with_slope)

    def compute_derivatives(self, r2: Floats) -> tuple[Floats, Floats, tuple[Floats, ...]]:
        values, slopes, derivatives = self.rescaled.compute_derivatives(r2)
        return *self._add_base(r2, values, slopes, True), derivatives


BASE_KERNELS = {base.name: base for base in (BaseKernel("matern", matern), BaseKernel("rbf", rbf))}
TWO_SCALE_NAMES = {name: f"two-scale {name}" for name in BASE_KERNELS}
RADIAL_KERNELS: dict[str, RadialKernel] = {
    **BASE_KERNELS,
    **{
        TWO_SCALE_NAMES[name]: RadialSumKernel(base, RescaledKernel(base))
        for name, base in BASE_KERNELS.items()
    },
}


def compute_squared_distances(left: Floats, right: Floats) -> Floats:
    """‖a − b‖² for every pair of rows, by one matrix product. Center the rows first, for accuracy."""
    r2 = (-2.0 * left) @ right.T
    squared_norms = np.vecdot(left, left)
    r2 += squared_norms[:, None]
    r2 += squared_norms if right is left else np.vecdot(right, right)
    return np.abs(r2, out=r2)  # rounding can leave a zero distance just below zero
