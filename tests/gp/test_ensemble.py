"""The ensemble's kernels, weights and moments, against direct formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pass_rates import require_pass_rate
from scipy.stats import multivariate_t
from sklearn.gaussian_process.kernels import Matern

from bo_planner.gp import MODEL_CONFIG, GaussianProcess
from bo_planner.gp.ensemble import build_ensemble
from bo_planner.gp.sampled_kernels import sample_kernels


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.integers(1, 3), min_size=1, max_size=4))
def test_sampled_kernels_match_scikit_learn(widths):
    kernels, X = sample_kernels(tuple(widths)), np.random.default_rng(0).random((6, sum(widths)))
    main_effects = [
        Matern(MODEL_CONFIG.main_effect_lengthscale, nu=2.5)(X[:, kernels.groups == group])
        for group in range(len(widths))
    ]
    for covariance, precisions, variances in zip(
        kernels.compute_covariances(X, X), kernels.precisions, kernels.main_effect_variances, strict=True
    ):
        joint = Matern(nu=2.5)(X * np.sqrt(precisions[kernels.groups]))
        expected = (1 - variances.sum()) * joint + np.tensordot(variances, main_effects, 1)
        assert covariance == pytest.approx(expected + MODEL_CONFIG.member_mean_variance)


def test_weights_are_proportional_to_student_t_densities():
    rng = np.random.default_rng(0)
    X, y = rng.random((10, 3)), rng.normal(size=10)
    ensemble = build_ensemble(GaussianProcess.fit(X, y), np.arange(3))
    kernels, shape = ensemble.members.kernels, MODEL_CONFIG.member_signal_variance_shape
    scale = MODEL_CONFIG.member_signal_variance * y.var() * (shape - 1) / shape
    densities = np.array(
        [
            multivariate_t(np.full(10, y.mean()), scale * (covariance + noise * np.eye(10)), 2 * shape).pdf(y)
            for covariance, noise in zip(
                kernels.compute_covariances(X, X), kernels.noise_variances, strict=True
            )
        ]
    )
    assert len(densities) > 1
    assert ensemble.weights == pytest.approx((1 - ensemble.map_weight) * densities / densities.sum())


@require_pass_rate(5, seed_count=5)
def test_evidence_maximized_process_takes_over_on_exact_smooth_values(seed):
    X = np.random.default_rng(seed).random((30, 2))
    gp = GaussianProcess.fit(X, np.sin(3 * X[:, 0]) * X[:, 1], kernel="rbf")
    assert build_ensemble(gp, np.arange(2)) is gp


@require_pass_rate(6, seed_count=8)
def test_main_effects_predict_untried_combinations(seed):
    rng = np.random.default_rng(seed)
    effects, X = rng.normal(size=(4, 4)), np.eye(4)[rng.integers(4, size=(120, 4))].reshape(120, 16)
    values, X = X @ effects.ravel(), X * 0.5**0.5
    gp = GaussianProcess.fit(X[:20], values[:20] + 0.3 * rng.normal(size=20))
    means = build_ensemble(gp, np.arange(16) // 4).compute_posterior(X[20:]).mean
    assert np.mean((means - values[20:]) ** 2) < 0.5 * values.var()
