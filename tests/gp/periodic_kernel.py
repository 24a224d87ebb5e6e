"""A kernel defined outside the package, as a user would write it."""

from dataclasses import dataclass, replace

import numpy as np

from bo_planner.gp import HyperparameterSpec, NormalPrior


@dataclass(frozen=True)
class PeriodicKernel:
    """exp(−Σⱼ sin²(π(xⱼ − x′ⱼ) / period) / width²)."""

    period: float
    width: float = 1.0
    column_count: int = 1

    variance = 1.0
    specs = (
        HyperparameterSpec("log_period", (-3.0, 1.0)),
        HyperparameterSpec("log_width", (-2.0, 3.0), NormalPrior(0.0, 1.0)),
    )

    @property
    def theta(self):
        return np.log([self.period, self.width])

    @property
    def lengthscales(self):
        return np.full(self.column_count, self.period * self.width / np.pi)

    def replace_theta(self, theta):
        return PeriodicKernel(*np.exp(theta), self.column_count)

    def adapt_to_inputs(self, X, groups):
        return replace(self, column_count=X.shape[1])

    def compute_phases(self, left, right):
        return np.pi * (left[:, None] - right) / self.period

    def compute_exponents(self, left, right):
        return (np.sin(self.compute_phases(left, right)) ** 2).sum(axis=2) / self.width**2

    def compute_covariance(self, left, right):
        return np.exp(-self.compute_exponents(left, right))

    def differentiate_theta(self, X):
        covariance, phases = self.compute_covariance(X, X), self.compute_phases(X, X)
        by_period = (np.sin(2 * phases) * phases).sum(axis=2) / self.width**2
        jacobian = covariance * np.array([by_period, 2 * self.compute_exponents(X, X)])
        return covariance, lambda weights: np.einsum("ij,tij->t", weights, jacobian)

    def differentiate_inputs(self, left, right):
        covariance, phases = self.compute_covariance(left, right), self.compute_phases(left, right)
        jacobian = -covariance[..., None] * np.sin(2 * phases) * np.pi / self.period / self.width**2
        return covariance, lambda weights: np.einsum("sij,ijd->sid", weights, jacobian)
