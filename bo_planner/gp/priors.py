"""Weakly informative priors on entries of θ."""

import math
from dataclasses import dataclass

import numpy as np

from bo_planner.arrays import Floats


@dataclass(frozen=True)
class NormalPrior:
    """Each entry is normal. `penalty` lowers the log density, which matters only between different models."""

    mean: float
    std: float
    penalty: float = 0.0

    def compute_log_density(self, theta: Floats) -> tuple[float, Floats]:
        z_scores = (theta - self.mean) / self.std
        return -self.penalty - float(z_scores @ z_scores) / 2, z_scores / -self.std


@dataclass(frozen=True)
class NoiseRatioPrior:
    """For ln γ: 1/√γ is exponential, because a few runs are evidence of neither pure noise nor exactness."""

    mean: float

    def compute_log_density(self, theta: Floats) -> tuple[float, float]:
        ratio = math.exp(-theta.item() / 2) / self.mean
        return math.log(ratio) - ratio, (ratio - 1) / 2


@dataclass(frozen=True)
class HierarchicalPrior:
    """The mean of the entries is normal, and each entry is Student-t about that mean."""

    mean: float
    std: float
    scatter: float
    degrees_of_freedom: float

    def compute_log_density(self, theta: Floats) -> tuple[float, Floats]:
        level, exponent = theta.sum() / len(theta), self.degrees_of_freedom + 1
        z_score = (level - self.mean) / self.std
        residuals, width = theta - level, self.degrees_of_freedom * self.scatter**2
        squares = residuals**2
        shrinkage = exponent * residuals / (width + squares)
        gradient = (shrinkage.sum() - z_score / self.std) / len(theta) - shrinkage
        return -0.5 * (z_score**2 + exponent * np.log1p(squares / width).sum()), gradient
