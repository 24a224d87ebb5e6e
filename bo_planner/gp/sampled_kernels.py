"""Kernels whose hyperparameters are drawn from the prior, evaluated together in batched array operations."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from bo_planner.arrays import Floats, Ints
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.kernels import compute_squared_distances, matern
from bo_planner.gp.protocols import Contraction


@dataclass(frozen=True, eq=False)
class SampledKernels:
    """K kernels of the form c + b·Matérn(Σ r²ⱼ / ℓ²ⱼ) + Σ aⱼ·Matérn(r²ⱼ / λ²), over G groups of columns.

    The sum holds each parameter's main effect, which a run reveals for all settings of the others.
    The constant c makes the mean uncertain. b + Σ aⱼ is 1.
    """

    groups: Ints  # the group index of each column, ascending
    precisions: Floats  # 1/ℓ², (K, G)
    main_effect_variances: Floats  # a, (K, G)
    noise_variances: Floats  # relative to the signal variance, (K,)

    def select_members(self, indices: Ints) -> SampledKernels:
        return SampledKernels(
            self.groups,
            self.precisions[indices],
            self.main_effect_variances[indices],
            self.noise_variances[indices],
        )

    @property
    def variance(self) -> float:
        return 1.0 + MODEL_CONFIG.member_mean_variance

    def _compute_group_distances(self, left: Floats, right: Floats) -> Floats:
        """r² of each group and pair of rows, of shape (G, M·N)."""
        widths = np.bincount(self.groups)
        ends = np.cumsum(widths)
        distances = np.square(left.T[ends - 1, :, None] - right.T[ends - 1, None, :])
        for group in np.flatnonzero(widths > 1).tolist():
            columns = slice(ends[group] - widths[group], ends[group])
            distances[group] = compute_squared_distances(left[:, columns], right[:, columns])
        return distances.reshape(len(widths), -1)

    def _evaluate(self, left: Floats, right: Floats, with_slope: bool) -> tuple[Floats, Floats, Floats]:
        """The covariances, and the slopes in r² of the joint term and of each main effect."""
        distances = self._compute_group_distances(left, right)
        covariances, joint_slopes = matern(self.precisions @ distances, with_slope)
        distances *= MODEL_CONFIG.main_effect_lengthscale**-2
        main_effects, main_slopes = matern(distances, with_slope)
        covariances *= 1.0 - self.main_effect_variances.sum(axis=1, keepdims=True)
        covariances += self.main_effect_variances @ main_effects
        covariances += MODEL_CONFIG.member_mean_variance
        return covariances.reshape(-1, len(left), len(right)), joint_slopes, main_slopes

    def compute_covariances(self, left: Floats, right: Floats) -> Floats:
        """Of shape (K, M, N)."""
        return self._evaluate(left, right, False)[0]

    def differentiate_inputs(self, left: Floats, right: Floats) -> tuple[Floats, Contraction]:
        """The covariances, and W ↦ Σₖⱼ Wₛₖᵢⱼ ∂Kₖᵢⱼ/∂left[i], from (S, K, M, N) to (S, M, D)."""
        covariances, joint_slopes, main_slopes = self._evaluate(left, right, True)
        joint_rates = self.precisions * (1.0 - self.main_effect_variances.sum(axis=1, keepdims=True))
        main_rates = self.main_effect_variances / MODEL_CONFIG.main_effect_lengthscale**2

        def contract_gradient(weights: Floats) -> Floats:
            flat = weights.reshape(*weights.shape[:2], -1)
            by_group = joint_rates.T @ (flat * joint_slopes) + (main_rates.T @ flat) * main_slopes
            by_column = by_group.reshape(len(weights), -1, len(left), len(right))[:, self.groups]
            gradients = by_column.sum(axis=3) * left.T - (by_column @ right.T[:, :, None])[..., 0]
            return 2.0 * gradients.swapaxes(1, 2)

        return covariances, contract_gradient


@lru_cache(maxsize=16)
def sample_kernels(widths: tuple[int, ...]) -> SampledKernels:
    """A fixed Latin hypercube sample of the prior. A group of several columns is a choice."""
    config, group_count = MODEL_CONFIG, len(widths)
    levels = (np.arange(config.member_count) + 0.5) / config.member_count
    uniform = np.random.default_rng(0).permuted(np.tile(levels, (group_count + 3, 1)), axis=1)
    main_effect_fractions, (shared, noise), own = uniform[0], ndtri(uniform[1:3]), ndtri(uniform[3:]).T
    medians = np.where(np.array(widths) > 1, config.member_choice_lengthscale, config.member_lengthscale)
    relevances = np.exp(-2 * config.member_log_lengthscale_std * own)
    scales = np.exp(config.member_shared_log_lengthscale_std * shared[:, None]) * math.sqrt(group_count)
    return SampledKernels(
        np.repeat(np.arange(group_count), widths),
        relevances / (medians * scales) ** 2,
        relevances * (main_effect_fractions / relevances.sum(axis=1))[:, None],
        (config.member_noise_ratio * np.exp(config.member_log_noise_ratio_std * noise)) ** 2,
    )
