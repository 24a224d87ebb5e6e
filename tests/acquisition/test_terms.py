"""The acquisition's terms against quadrature, closed forms and finite differences."""

import numpy as np
import pytest
from scipy import integrate, stats

from bo_planner.acquisition import (
    Acquisition,
    ExpectedHypervolume,
    ExpectedImprovement,
    IntervalProbability,
    SearchConfig,
)
from bo_planner.acquisition.normal import compute_log_improvement, compute_log_probability
from bo_planner.acquisition.terms import CompressedTerm, FeasibilityBarrier
from bo_planner.gp import GaussianProcess
from tests.acquisition.warps import LogWarp

X = np.random.default_rng(0).random((14, 3))
MODELS = [GaussianProcess.fit(X, np.sin(5 * X @ weights)) for weights in np.eye(3) + 0.3]
SINGLE_MODEL = (MODELS[0],)
FRONT = np.array([[-0.8, 0.5, 0.1], [0.0, -0.4, 0.3], [0.4, 0.2, -0.6]])
CONFIG = SearchConfig()
TERMS = {
    "ei": ExpectedImprovement(SINGLE_MODEL, -0.5),
    "ei in the tail": ExpectedImprovement(SINGLE_MODEL, -30.0),
    "below": IntervalProbability(SINGLE_MODEL, high=0.1),
    "above": IntervalProbability(SINGLE_MODEL, low=0.1),
    "between": IntervalProbability(SINGLE_MODEL, -0.2, 0.3),
    "between, in the tail": IntervalProbability(SINGLE_MODEL, 20.0, 20.1),
    "equal": IntervalProbability(SINGLE_MODEL, 0.2, 0.2),
    "compressed": CompressedTerm(ExpectedImprovement(SINGLE_MODEL, -3.0), CONFIG.compression_scale),
    "barrier": FeasibilityBarrier(SINGLE_MODEL, 1.5, CONFIG.barrier_steepness),
    "hypervolume": ExpectedHypervolume.build_from_front(
        MODELS, [LogWarp(1.0, -1.0, 2.0)] * 3, FRONT, np.ones(3), CONFIG
    ),
}


def compute_log_value(term, mean, std):
    return term.compute_scores([np.array([mean])], [np.array([std])])[0][0]


@pytest.mark.parametrize("z", [-1e9, -1e6, -10_001.0, -9999.0, -3000.0, -200.0, -38.0, -6.0, -1.0, 0.0, 2.0])
def test_log_improvement_and_its_slope_match_quadrature(z):
    # EI = φ(z) ∫ t exp(zt − t²/2) dt and Φ = φ(z) ∫ exp(zt − t²/2) dt, over t > 0.
    scale = max(-z, 1.0)

    def compute_moment(power):
        integral = integrate.quad(lambda u: u**power * np.exp(z * u / scale - (u / scale) ** 2 / 2), 0, 60)
        return integral[0] / scale ** (power + 1)

    value, slope = compute_log_improvement(np.array([z]))
    assert value[0] == pytest.approx(stats.norm.logpdf(z) + np.log(compute_moment(1)), rel=1e-14, abs=1e-7)
    assert slope[0] == pytest.approx(compute_moment(0) / compute_moment(1), rel=1e-6)
    assert compute_log_probability(np.array([z]))[1][0] == pytest.approx(1 / compute_moment(0), rel=1e-9)


@pytest.mark.parametrize("z", [29.0, 31.0, 1e3, 1e12])
def test_improvement_approaches_z_for_large_z(z):
    value, slope = compute_log_improvement(np.array([z]))
    assert (value[0], slope[0]) == pytest.approx((np.log(z), 1 / z))


def test_expected_improvement_matches_its_definition():
    expected = stats.norm(1.3, 0.7).expect(lambda f: 0.9 - f, ub=0.9)
    assert compute_log_value(ExpectedImprovement(SINGLE_MODEL, 0.9), 1.3, 0.7) == pytest.approx(
        np.log(expected)
    )


@pytest.mark.parametrize("mean", [-3.0, 0.4, 2.0, 500.0])
def test_probability_of_improvement_measures_from_the_mean(mean):
    assert compute_log_value(IntervalProbability(SINGLE_MODEL, high=0.9), mean, 0.7) == pytest.approx(
        stats.norm.logcdf((0.9 - mean) / 0.7)
    )


@pytest.mark.parametrize("mean", [-20.0, -1.0, 0.3, 0.6, 20.0])
def test_probability_between_bounds_holds_in_both_tails(mean):
    expected = integrate.quad(stats.norm(mean, 0.7).pdf, 0.1, 0.8, epsabs=0)[0]
    assert compute_log_value(IntervalProbability(SINGLE_MODEL, 0.1, 0.8), mean, 0.7) == pytest.approx(
        np.log(expected)
    )


def test_barrier_applies_only_within_margin():
    assert compute_log_value(
        FeasibilityBarrier(SINGLE_MODEL, 1.0, CONFIG.barrier_steepness), -2.0, 1.0
    ) == pytest.approx(stats.norm.logcdf(2.0))
    assert compute_log_value(FeasibilityBarrier(SINGLE_MODEL, 1.0, CONFIG.barrier_steepness), 0.0, 1.0) < -50


@pytest.mark.parametrize(
    "names", [*([name] for name in TERMS), ["hypervolume", "between", "barrier"]], ids=str
)
def test_gradients_match_finite_differences(names):
    acquisition = Acquisition([TERMS[name] for name in names])
    points = np.random.default_rng(1).random((12, 3))
    values, gradients = acquisition.compute_values_and_gradients(points)
    differences = [
        (acquisition(points + step) - acquisition(points - step)) / 2e-5 for step in 1e-5 * np.eye(3)
    ]
    np.testing.assert_allclose(values, acquisition(points))
    np.testing.assert_allclose(gradients, np.transpose(differences), rtol=1e-3, atol=1e-3)
