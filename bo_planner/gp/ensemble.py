"""Bayesian model averaging over hyperparameters: the evidence-maximized process and draws from the prior.

A few runs do not identify the hyperparameters, and their maximum overfits. The draws carry the prediction
until the evidence for the maximum outweighs its freedom, as it soon does on a smooth, exact response.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bo_planner.arrays import Floats, Ints
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.factor import compute_inverse_cholesky
from bo_planner.gp.process import GaussianProcess, Posterior, Prediction
from bo_planner.gp.sampled_kernels import SampledKernels, sample_kernels

_BLOCK_ENTRIES = 2**14  # temporaries this small stay in the cache, and cause no page faults
_MIN_RELATIVE_VARIANCE = 1e-8  # of the signal variance; keeps a member's covariance well conditioned


@dataclass(frozen=True, eq=False)
class _SampledMembers:
    """The processes of `kernels`. Arrays have a first axis of K; variances are over `signal_variances`."""

    kernels: SampledKernels
    X: Floats
    y: Floats
    mean: float
    noises: Floats  # (K, N)
    signal_variances: Floats

    @cached_property
    def inverses(self) -> Floats:
        """L⁻¹."""
        covariances = self.kernels.compute_covariances(self.X, self.X)
        return np.array(list(map(compute_inverse_cholesky, covariances, self.noises, strict=True)))

    @cached_property
    def whitened(self) -> Floats:
        return self.inverses @ (self.y - self.mean)

    @cached_property
    def alphas(self) -> Floats:
        return np.vecmat(self.whitened, self.inverses)

    def compute_moments(self, covariances: Floats) -> tuple[Floats, Floats, Floats]:
        """Each member's mean and variance of f from its covariances with the runs, and L⁻¹k."""
        whitened = covariances @ self.inverses.mT
        variances = np.maximum(self.kernels.variance - np.vecdot(whitened, whitened), _MIN_RELATIVE_VARIANCE)
        means = self.mean + np.matvec(covariances, self.alphas)
        return means, variances * self.signal_variances[:, None], whitened


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A `Posterior` with the mean and variance of the mixture of its members."""

    map_process: GaussianProcess
    members: _SampledMembers
    map_weight: float
    weights: Floats  # of `members`

    @property
    def y(self) -> Floats:
        return self.map_process.y

    @cached_property
    def noise_variance(self) -> float:
        variances = self.members.kernels.noise_variances * self.members.signal_variances
        return self.map_weight * self.map_process.noise_variance + float(self.weights @ variances)

    def _mix_moments(self, means: Floats, variances: Floats, map_mean: Floats, map_std: Floats) -> Prediction:
        mean = self.weights @ means + self.map_weight * map_mean
        variance = self.weights @ (variances + (means - mean) ** 2)
        return Prediction(mean, np.sqrt(variance + self.map_weight * (map_std**2 + (map_mean - mean) ** 2)))

    def compute_posterior(self, X: Floats) -> Prediction:
        members, (mean, std) = self.members, self.map_process.compute_posterior(X)
        block = max(_BLOCK_ENTRIES // (len(self.y) * max(members.kernels.precisions.shape)), 32)
        for start in range(0, len(X), block):
            rows = slice(start, start + block)
            means, variances, _ = members.compute_moments(
                members.kernels.compute_covariances(X[rows], members.X)
            )
            mean[rows], std[rows] = self._mix_moments(means, variances, mean[rows], std[rows])
        return Prediction(mean, std)

    def compute_posterior_with_gradients(self, X: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        members = self.members
        map_mean, map_std, map_mean_gradient, map_std_gradient = (
            self.map_process.compute_posterior_with_gradients(X)
        )
        covariances, contract_gradient = members.kernels.differentiate_inputs(X, members.X)
        means, variances, whitened = members.compute_moments(covariances)
        mean, std = self._mix_moments(means, variances, map_mean, map_std)
        # The derivatives of the mean, and of half the variance, in each covariance.
        weights = np.empty((2, *covariances.shape))
        weights[0] = members.alphas[:, None]
        weights[1] = (means - mean)[:, :, None] * weights[0]
        weights[1] -= members.signal_variances[:, None, None] * (whitened @ members.inverses)
        mean_gradient, variance_gradient = contract_gradient(weights * self.weights[:, None, None])
        mean_gradient += self.map_weight * map_mean_gradient
        variance_gradient += self.map_weight * (
            map_std[:, None] * map_std_gradient + (map_mean - mean)[:, None] * map_mean_gradient
        )
        return mean, std, mean_gradient, variance_gradient / std[:, None]

    def leave_one_out(self) -> Prediction:
        members = self.members
        precisions = np.vecdot(members.inverses.mT, members.inverses.mT)
        means, variances = (
            self.y - members.alphas / precisions,
            members.signal_variances[:, None] / precisions,
        )
        return self._mix_moments(means, variances, *self.map_process.leave_one_out())

    def condition_on_observations(self, X: Floats, y: Floats, variances: Floats | float) -> Ensemble:
        members = self.members
        noises = np.maximum(
            np.ones(len(y)) * variances / members.signal_variances[:, None], _MIN_RELATIVE_VARIANCE
        )
        extended = replace(
            members,
            X=np.concatenate([members.X, X]),
            y=np.concatenate([members.y, y]),
            noises=np.hstack([members.noises, noises]),
        )
        return replace(
            self, map_process=self.map_process.condition_on_observations(X, y, variances), members=extended
        )


def build_ensemble(gp: GaussianProcess, groups: Ints, declared_variances: Floats | float = 0.0) -> Posterior:
    """Weight `gp` and the prior's draws by evidence. Returns `gp` itself if no draw has any weight."""
    config, count = MODEL_CONFIG, len(gp.y)
    # Values that agree better than their declared noise do so by chance, and do not bound the signal.
    prior_variance = config.member_signal_variance * float(max(gp.y.var(), np.median(declared_variances)))
    if count > config.max_ensemble_runs or not prior_variance:
        return gp
    kernels = sample_kernels(tuple(np.bincount(groups).tolist()))
    noises = kernels.noise_variances[:, None] + np.ones(count) * declared_variances / prior_variance
    members = _SampledMembers(kernels, gp.factor.X, gp.y, float(gp.y.mean()), noises, np.ones(len(noises)))
    log_evidences, signal_variances = _integrate_signal_variance(members, prior_variance)

    # The maximum is penalized for fitting the kernel's θ, γ, σ² and the mean.
    penalty = config.map_penalty * (len(gp.kernel.theta) + 3)
    weights = softmax([gp.log_evidence - penalty, *(log_evidences - math.log(len(noises)))])
    indices = np.argsort(-weights[1:])[: config.max_active_members]
    indices = indices[weights[1:][indices] > config.min_member_weight]
    if not len(indices):
        return gp
    active = replace(
        members,
        kernels=kernels.select_members(indices),
        noises=noises[indices],
        signal_variances=signal_variances[indices],
    )
    member_weights = weights[1:][indices]
    return Ensemble(gp, active, weights[0], member_weights * (1 - weights[0]) / member_weights.sum())


def _integrate_signal_variance(members: _SampledMembers, prior_mean: float) -> tuple[Floats, Floats]:
    """Each member's log evidence and posterior mean signal variance, under an inverse-gamma prior."""
    count, prior_shape = len(members.y), MODEL_CONFIG.member_signal_variance_shape
    prior_scale, shape = prior_mean * (prior_shape - 1), prior_shape + count / 2
    scales = prior_scale + np.vecdot(members.whitened, members.whitened) / 2
    constant = math.lgamma(shape) - math.lgamma(prior_shape) + prior_shape * math.log(prior_scale)
    log_determinants = np.log(members.inverses.diagonal(axis1=1, axis2=2)).sum(axis=1)
    log_evidences = constant - count / 2 * math.log(2 * math.pi) + log_determinants - shape * np.log(scales)
    return log_evidences, scales / (shape - 1)
