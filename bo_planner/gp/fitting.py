"""Assemble a model's parts from `Hyperparameters`, optimize them, and convert the result back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bo_planner.arrays import Floats, Ints
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.hyperparameters import Hyperparameters
from bo_planner.gp.marginal_likelihood import MarginalLikelihood
from bo_planner.gp.noise import HomoscedasticNoise, KnownNoise
from bo_planner.gp.options import ModelOptions
from bo_planner.gp.protocols import NoiseModel, OutcomeTransform
from bo_planner.gp.transforms import AffineTransform, Warp


@dataclass(frozen=True, eq=False)
class HyperparameterFitter:
    X: Floats
    y: Floats
    groups: Ints  # the lengthscale index of each column
    options: ModelOptions
    known_noise: Floats | None = None  # standard deviations, in the units of y
    allow_warp: bool = True

    @cached_property
    def _is_warped(self) -> bool:
        return self.allow_warp and len(np.unique(self.y)) >= MODEL_CONFIG.min_distinct_values_to_warp

    def build_likelihood(self, hyper: Hyperparameters) -> MarginalLikelihood:
        """The marginal likelihood whose `initial_theta` represents `hyper`."""
        warp = Warp.build_from_values(self.y, hyper.warp_curvature)
        transform: OutcomeTransform = warp if self._is_warped else AffineTransform(warp.low, warp.span)
        noise: NoiseModel = HomoscedasticNoise()
        if self.known_noise is not None:
            variance = (hyper.noise_std * transform.max_slope) ** 2
            noise = KnownNoise(
                self.known_noise, variance or MODEL_CONFIG.initial_signal_variance / hyper.gamma
            )
        kernel = self.options.build_kernel(hyper, self.X, self.groups)
        return MarginalLikelihood(self.X, self.y, hyper.gamma, transform, noise, kernel, self.options.prior)

    def evaluate_start(self, start: Hyperparameters) -> float:
        likelihood = self.build_likelihood(start)
        return likelihood(likelihood.initial_theta)[0]

    def fit_hyperparameters(self, starts: Sequence[Hyperparameters], tolerance: float) -> Hyperparameters:
        """The best of the local maxima reached from `starts`."""
        results = (self._maximize_from_start(start, tolerance) for start in starts)
        return max(results, key=lambda result: result[0])[1]

    def _maximize_from_start(self, start: Hyperparameters, tolerance: float) -> tuple[float, Hyperparameters]:
        likelihood = self.build_likelihood(start)
        value, theta = likelihood.maximize(tolerance)
        gamma, transform, noise, kernel = likelihood.unpack_theta(theta)
        return value, Hyperparameters(
            start.kernel,
            gamma,
            tuple(np.exp(kernel.theta).tolist()),
            transform.warp_curvature if isinstance(transform, Warp) else 0.0,
            math.sqrt(noise.variance or 0.0) / transform.max_slope,
        )
