"""The Gaussian process against dense formulas, brute force and scikit-learn."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

import bo_planner as bp
from bo_planner.gp.factor import InverseCholeskyFactor

TEXTBOOK = {"kernel": "rbf", "ard": False, "prior": False}


def sample_data(seed=0, count=30, dimension=3, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 2, (count, dimension))
    return X, 5 + np.sin(2 * X[:, 0]) + X[:, -1] ** 2 + noise * rng.normal(size=count)


def fit_reference_model(gp, kernel, X, y):
    shape = RBF(gp.lengthscales / np.sqrt(2)) if kernel == "rbf" else Matern(gp.lengthscales, nu=2.5)
    prior = ConstantKernel(gp.gamma * gp.noise_variance) * shape
    return GaussianProcessRegressor(prior, alpha=gp.noise_variance, optimizer=None).fit(X, y - gp.mean)


@pytest.mark.parametrize("options", [TEXTBOOK, {"kernel": "matern"}, {"kernel": "rbf", "prior": False}])
def test_predictions_evidence_and_score_match_scikit_learn(options):
    (X, y), (new, values) = sample_data(), sample_data(1, 8)
    gp = bp.GaussianProcess.fit(X, y, **options)
    reference = fit_reference_model(gp, options["kernel"], X, y)
    mean, std = reference.predict(new, return_std=True)
    assert gp.predict(new).mean == pytest.approx(mean + gp.mean, abs=1e-6)
    assert gp.predict(new).std == pytest.approx(std, abs=1e-6)
    assert gp.log_evidence == pytest.approx(reference.log_marginal_likelihood_value_, abs=1e-6)
    expected = -norm.logpdf(values, mean + gp.mean, np.sqrt(std**2 + gp.noise_variance))
    assert gp.anomaly_score(new, values) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("count", [10, 20])
def test_textbook_fit_is_at_least_as_good_as_a_grid(seed, count):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-np.pi, np.pi, count)
    y = np.sin(5 * x) + np.sin(2 * x) + 0.2 * x + 0.05 * rng.normal(size=count)

    def compute_log_evidence(gamma, length):
        A, centered = np.eye(count) + gamma * np.exp(-((x[:, None] - x) ** 2) / length**2), y - y.mean()
        return multivariate_normal.logpdf(centered, cov=A * (centered @ np.linalg.solve(A, centered)) / count)

    grid = itertools.product([10, 100, 1000], np.arange(0.1, 1.45, 0.1))
    assert (
        bp.GaussianProcess.fit(x, y, **TEXTBOOK).log_evidence
        >= max(itertools.starmap(compute_log_evidence, grid)) - 1e-6
    )


def test_fit_recovers_the_noise_and_ignores_an_irrelevant_parameter():
    gp = bp.GaussianProcess.fit(*sample_data(count=120))
    assert np.sqrt(gp.noise_variance) == pytest.approx(0.1, rel=0.2)
    assert gp.lengthscales[1] > 10 * gp.lengthscales[0]


def test_leave_one_out_matches_refitting_without_each_run():
    X, y = sample_data(count=15)
    gp = bp.GaussianProcess.fit(X, y, **TEXTBOOK)
    A = np.eye(15) + gp.gamma * np.exp(-cdist(X, X, "sqeuclidean") / gp.lengthscales[0] ** 2)
    for row, (mean, std) in enumerate(zip(*gp.leave_one_out(), strict=True)):
        rest = np.arange(15) != row
        inverse, k = np.linalg.inv(A[rest][:, rest]), A[row, rest]
        level = inverse.sum(axis=0) @ y[rest] / inverse.sum()
        centered = y[rest] - level
        ratio = A[row, row] - k @ inverse @ k + (1 - (inverse @ k).sum()) ** 2 / inverse.sum()
        assert mean == pytest.approx(level + k @ inverse @ centered)
        assert std**2 == pytest.approx(centered @ inverse @ centered / 14 * ratio)


def test_leave_one_out_z_score_of_an_outlier_can_exceed_root_n():
    X, y = sample_data()
    y[3] += 1e4
    mean, std = bp.GaussianProcess.fit(X, y).leave_one_out()
    assert (y[3] - mean[3]) / std[3] > 1000


def test_samples_have_the_posterior_mean_and_covariance():
    (X, y), new = sample_data(), sample_data(1, 4)[0]
    gp = bp.GaussianProcess.fit(X, y)
    mean, covariance = fit_reference_model(gp, "matern", X, y).predict(new, return_cov=True)
    draws = gp.sample(new, 40_000, seed=0)
    assert draws.mean(axis=0) == pytest.approx(mean + gp.mean, abs=0.01)
    assert np.cov(draws.T) == pytest.approx(covariance, abs=0.03 * covariance.max())


def test_many_runs_do_not_overflow_the_determinant():
    X, y = sample_data(count=400, noise=1e-3)
    gp = bp.GaussianProcess.fit(X, 1e9 * y, **TEXTBOOK)
    assert gp.log_evidence == pytest.approx(
        fit_reference_model(gp, "rbf", X, 1e9 * y).log_marginal_likelihood_value_, abs=0.1
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(-9, 9), st.integers(-9, 9))
def test_fit_is_equivariant_to_input_and_output_scaling(x_power, y_power):
    (X, y), a, b = sample_data(count=20), 10.0**x_power, 10.0**y_power
    plain, scaled = bp.GaussianProcess.fit(X, y), bp.GaussianProcess.fit(a * X, b * y)
    assert scaled.lengthscales / a == pytest.approx(plain.lengthscales, rel=1e-2)
    assert scaled.noise_variance / b**2 == pytest.approx(plain.noise_variance, rel=1e-2)
    assert scaled.anomaly_score(a * X, b * y) - np.log(b) == pytest.approx(
        plain.anomaly_score(X, y), abs=1e-2
    )


@pytest.mark.parametrize("X, y", [([[1.0]], [2.0]), ([1, 2, 3], [2, 2, 2]), ([1, 1, 1], [1, 2, 3])])
def test_degenerate_data_predicts_its_mean(X, y):
    mean, std = bp.GaussianProcess.fit(X, y).predict([1.0])
    assert mean == pytest.approx(2.0)
    assert np.isfinite(std).all()


def test_appending_runs_gives_the_same_factor():
    X, lengths = sample_data()[0], np.array([1.0, 2.0, 0.5])
    grown = InverseCholeskyFactor.build_from_lengthscales(X[:20], "matern", 100.0, lengths, 1.0).append_rows(
        X[20:], 1.0
    )
    A = np.eye(30) + 100 * Matern(lengths, nu=2.5)(X)
    assert grown.inverse == pytest.approx(np.linalg.inv(np.linalg.cholesky(A)), abs=1e-9)


@pytest.mark.parametrize(
    "X, y, options, message",
    [
        ([1, 2], [1], {}, "one number for each of 2"),
        ([1, 2], [1, np.nan], {}, "y has a NaN or an infinity in row 1"),
        ([["a"]], [1], {}, "X must hold only numbers"),
        ([1, 2], [1, 2], {"kernel": "mattern"}, "Did you mean 'matern'"),
        (np.zeros(5001), np.zeros(5001), {}, "1 to 5,000"),
    ],
)
def test_invalid_input_raises_a_descriptive_error(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        bp.GaussianProcess.fit(X, y, **options)
