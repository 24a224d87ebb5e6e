"""The log acquisition: improvement, limits and failure probability are each one term of a sum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bo_planner.acquisition.normal import (
    compute_log_difference,
    compute_log_improvement,
    compute_log_probability,
)
from bo_planner.arrays import Floats
from bo_planner.gp import Posterior

# A log value for each of n points, then its derivatives in each model's μ and s, of shape (models, n).
type TermScores = tuple[Floats, Floats, Floats]

_MIN_INTERVAL_WIDTH = 1e-6  # of warped values, which span about 1; equal bounds then give a density


class Term(Protocol):
    @property
    def models(self) -> Sequence[Posterior]: ...

    def compute_scores(self, means: Sequence[Floats], stds: Sequence[Floats]) -> TermScores: ...


def compute_log_expected_improvement(best: Floats | float, mean: Floats, std: Floats) -> TermScores:
    """ln EI = ln s + ln(zΦ(z) + φ(z)), with z = (best − μ)/s."""
    z = (best - mean) / std
    value, slope = compute_log_improvement(z)
    return value + np.log(std), -slope / std, (1.0 - slope * z) / std


@dataclass(frozen=True)
class ExpectedImprovement:
    """How far f is expected to fall below `best`."""

    models: tuple[Posterior]
    best: float

    def compute_scores(self, means: Sequence[Floats], stds: Sequence[Floats]) -> TermScores:
        value, mean_derivative, std_derivative = compute_log_expected_improvement(
            self.best, means[0], stds[0]
        )
        return value, mean_derivative[None], std_derivative[None]


@dataclass(frozen=True)
class PredictedImprovement:
    """−μ, in hundredths of `noise_std`, so that the optimizer's tolerance is far below the noise."""

    models: tuple[Posterior]
    noise_std: float

    def compute_scores(self, means: Sequence[Floats], stds: Sequence[Floats]) -> TermScores:
        slopes = np.full((1, len(means[0])), -100.0 / self.noise_std)
        return slopes[0] * means[0], slopes, np.zeros_like(slopes)


@dataclass(frozen=True)
class IntervalProbability:
    """The probability that f lies between two bounds. Below the best value, this is PI."""

    models: tuple[Posterior]
    low: float = -math.inf
    high: float = math.inf

    def compute_scores(self, means: Sequence[Floats], stds: Sequence[Floats]) -> TermScores:
        mean, std = means[0], stds[0]
        # Mirror the interval so that μ is above its middle: Φ is accurate in the lower tail.
        sign = np.where(mean - self.low < self.high - mean, -1.0, 1.0)
        near_z = sign * (np.where(sign > 0, self.high, self.low) - mean) / std
        value, slope = compute_log_probability(near_z)
        slope_times_z = slope * near_z
        if math.isfinite(self.high - self.low):
            far_z = near_z - max(self.high - self.low, _MIN_INTERVAL_WIDTH) / std
            far_value, far_slope = compute_log_probability(far_z)
            value, weight = compute_log_difference(value, far_value)
            slope_times_z = weight * slope_times_z + (1 - weight) * far_slope * far_z
            slope = weight * slope + (1 - weight) * far_slope
        return value, (-sign * slope / std)[None], (-slope_times_z / std)[None]


@dataclass(frozen=True)
class FeasibilityBarrier:
    """The probability that f is below 0, times a barrier where its mean is less than `margin` stds below.

    The probability alone cannot offset a much larger expected improvement in the infeasible region.
    """

    models: tuple[Posterior]
    margin: float
    steepness: float

    def compute_scores(self, means: Sequence[Floats], stds: Sequence[Floats]) -> TermScores:
        std, z = stds[0], -means[0] / stds[0]
        value, slope = compute_log_probability(z)
        barrier, barrier_slope = compute_log_probability(self.steepness * (z - self.margin))
        slope = (slope + self.steepness * barrier_slope) / std
        return value + barrier, -slope[None], (-slope * z)[None]


@dataclass(frozen=True)
class CompressedTerm:
    """A term with its tail compressed monotonically, so that it cannot outweigh a `FeasibilityBarrier`."""

    term: Term
    scale: float  # in nats; values much smaller than this are unchanged

    @property
    def models(self) -> Sequence[Posterior]:
        return self.term.models

    def compute_scores(self, means: Sequence[Floats], stds: Sequence[Floats]) -> TermScores:
        value, mean_derivatives, std_derivatives = self.term.compute_scores(means, stds)
        slope = 1 / np.hypot(1.0, value / self.scale)
        return self.scale * np.arcsinh(value / self.scale), slope * mean_derivatives, slope * std_derivatives


@dataclass(frozen=True)
class Acquisition:
    terms: Sequence[Term]

    def __call__(self, X: Floats) -> Floats:
        total = np.zeros(len(X))
        for term in self.terms:
            means, stds = zip(*(model.compute_posterior(X) for model in term.models), strict=True)
            total += term.compute_scores(means, stds)[0]
        return total

    def compute_values_and_gradients(self, X: Floats) -> tuple[Floats, Floats]:
        total, gradient = np.zeros(len(X)), np.zeros(X.shape)
        for term in self.terms:
            posteriors = [model.compute_posterior_with_gradients(X) for model in term.models]
            means, stds, mean_gradients, std_gradients = zip(*posteriors, strict=True)
            value, mean_derivatives, std_derivatives = term.compute_scores(means, stds)
            total += value
            for index in range(len(posteriors)):
                gradient += mean_derivatives[index][:, None] * mean_gradients[index]
                gradient += std_derivatives[index][:, None] * std_gradients[index]
        return total, gradient
