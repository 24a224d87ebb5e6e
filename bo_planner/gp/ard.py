"""The built-in `Kernel`: a radial kernel with automatic relevance determination (ARD)."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from bo_planner.arrays import Floats, Ints
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.kernels import RadialKernel, compute_squared_distances
from bo_planner.gp.priors import HierarchicalPrior
from bo_planner.gp.protocols import Contraction, HyperparameterSpec


def compute_typical_lengthscale(group_count: int) -> float:
    """Distances in the unit cube grow with the square root of the dimension."""
    return MODEL_CONFIG.typical_lengthscale * math.sqrt(group_count)


@cache
def _build_lengthscale_spec(group_count: int) -> HyperparameterSpec:
    prior = HierarchicalPrior(
        math.log(compute_typical_lengthscale(group_count)),
        MODEL_CONFIG.lengthscale_level_std,
        MODEL_CONFIG.lengthscale_scatter,
        MODEL_CONFIG.lengthscale_degrees_of_freedom,
    )
    low, high = MODEL_CONFIG.lengthscale_bounds
    return HyperparameterSpec("log_lengthscales", (math.log(low), math.log(high)), prior, group_count)


@dataclass(frozen=True, eq=False)
class ARDKernel:
    """k(x, x′) = radial(Σⱼ ((xⱼ − x′ⱼ) / ℓⱼ)²). θ is the radial kernel's, then ln ℓ for each group."""

    radial: RadialKernel
    group_lengthscales: Floats
    groups: Ints  # the lengthscale index of each column
    center: Floats  # subtracted from the inputs, to limit cancellation in r²

    @classmethod
    def build_for_inputs(cls, radial: RadialKernel, X: Floats, groups: Ints) -> ARDKernel:
        group_count = int(groups.max()) + 1
        lengthscales = np.full(group_count, compute_typical_lengthscale(group_count))
        return cls(radial, lengthscales, groups, X.sum(axis=0) / len(X))

    def adapt_to_inputs(self, X: Floats, groups: Ints) -> ARDKernel:
        return self.build_for_inputs(self.radial, X, groups)

    @property
    def specs(self) -> tuple[HyperparameterSpec, ...]:
        return (*self.radial.specs, _build_lengthscale_spec(len(self.group_lengthscales)))

    @property
    def theta(self) -> Floats:
        return np.concatenate([self.radial.theta, np.log(self.group_lengthscales)])

    def replace_theta(self, theta: Floats) -> ARDKernel:
        split = len(theta) - len(self.group_lengthscales)
        return ARDKernel(
            self.radial.replace_theta(theta[:split]), np.exp(theta[split:]), self.groups, self.center
        )

    @property
    def variance(self) -> float:
        return self.radial.variance

    @cached_property
    def lengthscales(self) -> Floats:
        return self.group_lengthscales[self.groups]

    def _scale_inputs(self, X: Floats) -> Floats:
        return (X - self.center) / self.lengthscales

    def compute_covariance(self, left: Floats, right: Floats) -> Floats:
        scaled = self._scale_inputs(left)
        r2 = compute_squared_distances(scaled, scaled if right is left else self._scale_inputs(right))
        return self.radial.compute_values(r2, False)[0]

    def differentiate_theta(self, X: Floats) -> tuple[Floats, Contraction]:
        scaled = self._scale_inputs(X)
        covariance, slopes, derivatives = self.radial.compute_derivatives(
            compute_squared_distances(scaled, scaled)
        )

        def contract_gradient(weights: Floats) -> Floats:
            radial_gradient = [np.vdot(weights, derivative) for derivative in derivatives]
            weights *= slopes
            ones = np.ones(len(weights))  # a matrix product is faster than `sum`
            totals = ones @ weights + weights @ ones
            by_column = np.vecdot(scaled, totals[:, None] * scaled - 2.0 * (weights @ scaled), axis=0)
            return np.concatenate([radial_gradient, np.bincount(self.groups, -2.0 * by_column)])

        return covariance, contract_gradient

    def differentiate_inputs(self, left: Floats, right: Floats) -> tuple[Floats, Contraction]:
        left, right = self._scale_inputs(left), self._scale_inputs(right)
        covariance, slopes = self.radial.compute_values(compute_squared_distances(left, right), True)

        def contract_gradient(weights: Floats) -> Floats:
            weights *= slopes
            gradients = weights.sum(axis=2, keepdims=True) * left - weights @ right
            gradients *= 2.0 / self.lengthscales
            return gradients

        return covariance, contract_gradient
