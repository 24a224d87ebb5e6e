"""Implementations of `NoiseModel`."""

import math
from dataclasses import dataclass

import numpy as np

from bo_planner.arrays import Floats
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.protocols import HyperparameterSpec, NoiseContraction

MIN_VARIANCE = 1e-30  # of values scaled to a unit range; reached only when they are all equal
_MAX_STD_RATIO = 1e50  # keeps its square finite


@dataclass(frozen=True)
class HomoscedasticNoise:
    """Every run has variance σ², whose maximum-likelihood value has a closed form."""

    specs = ()
    theta = np.empty(0)
    variance = None

    def replace_theta(self, theta: Floats) -> HomoscedasticNoise:
        return self

    def compute_relative_variances(self, slopes: Floats) -> float:
        return 1.0

    def differentiate_variances(self, slopes: Floats) -> tuple[float, NoiseContraction]:
        return 1.0, lambda weights, log_variance_gradient: (self.theta, 0.0)


@dataclass(frozen=True, eq=False)
class KnownNoise:
    """σ², plus each run's declared variance propagated through the outcome transform to first order."""

    stds: Floats  # in the units of y
    variance: float

    specs = (
        HyperparameterSpec(
            "log_noise_variance", (math.log(MIN_VARIANCE), MODEL_CONFIG.max_log_noise_variance)
        ),
    )

    @property
    def theta(self) -> Floats:
        return np.log([self.variance])

    def replace_theta(self, theta: Floats) -> KnownNoise:
        return KnownNoise(self.stds, math.exp(theta.item()))

    def _compute_declared_variances(self, slopes: Floats) -> Floats:
        return np.minimum(self.stds * slopes / math.sqrt(self.variance), _MAX_STD_RATIO) ** 2

    def compute_relative_variances(self, slopes: Floats) -> Floats:
        return 1.0 + self._compute_declared_variances(slopes)

    def differentiate_variances(self, slopes: Floats) -> tuple[Floats, NoiseContraction]:
        declared = self._compute_declared_variances(slopes)

        def contract_gradient(weights: Floats, log_variance_gradient: float) -> tuple[Floats, Floats]:
            weighted = weights * declared
            return np.array([log_variance_gradient - weighted.sum()]), 2.0 * weighted

        return 1.0 + declared, contract_gradient
