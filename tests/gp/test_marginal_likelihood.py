"""What maximizing the marginal likelihood selects, and the gradients of the resulting posterior."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bo_planner.gp import ModelOptions
from bo_planner.gp.transforms import Warp
from bo_planner.models import Observations, Surrogate

RNG = np.random.default_rng(0)
X = RNG.random((25, 3))
Y = np.exp(2 * np.sin(4 * X[:, 0]) + X[:, 1])


def fit_surrogate(X, y):
    data = Observations(X, y, np.arange(X.shape[1]), ModelOptions())
    rows = np.arange(len(y))
    return Surrogate.build_from_hyperparameters(data, rows, data.fit(rows, data.build_starts()))


@pytest.mark.parametrize("known_noise", [None, np.linspace(0, 0.3, 25)])
def test_surrogate_log_posterior_equals_the_maximized_objective(known_noise):
    data, rows = Observations(X, Y, np.arange(3), ModelOptions(), known_noise), np.arange(25)
    hyper = data.fit(rows, data.build_starts())
    expected = data.build_fitter(rows).evaluate_start(hyper) - 25 * np.log(np.ptp(Y))
    assert Surrogate.build_from_hyperparameters(data, rows, hyper).compute_log_posterior() == pytest.approx(
        expected, abs=1e-3
    )


def compute_rippled_bowl(x):
    return 20 * (x[:, 0] - 0.4) ** 2 + 0.1 * np.abs(np.sin(40 * x[:, 0]))


@pytest.mark.parametrize("values", [Y, np.abs(X[:, 0] - 0.5) + 0.3 * (X[:, 1] > 0.5)])
def test_posterior_gradients_match_finite_differences(values):
    model = fit_surrogate(X, values)
    hyper = model.hyper if values is Y or model.hyper.has_short_scale else model.hyper.build_two_scale_start()
    gp, points = Surrogate.build_from_hyperparameters(model.data, model.rows, hyper).gp, RNG.random((5, 3))
    _, _, by_mean, by_std = gp.compute_posterior_with_gradients(points)
    for axis, step in enumerate(1e-4 * np.eye(3)):
        mean, std = (
            np.subtract(gp.compute_posterior(points + step), gp.compute_posterior(points - step)) / 2e-4
        )
        assert by_mean[:, axis] == pytest.approx(mean, abs=1e-3)
        assert by_std[:, axis] == pytest.approx(std, abs=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_warp_linearizes_an_exponential_of_either_sign(sign):
    model = fit_surrogate(X, sign * Y)
    assert np.corrcoef(model.gp.y, sign * np.log(Y))[0, 1] > 0.999


def test_linear_function_is_not_warped():
    assert abs(fit_surrogate(X, X[:, 0] + X[:, 1]).warp.strength) < 0.05


def test_two_scale_kernel_is_selected_only_for_a_rippled_function():
    x = np.linspace(0, 1, 120)[:, None]
    assert fit_surrogate(x, compute_rippled_bowl(x)).hyper.has_short_scale
    assert not fit_surrogate(x[::6], (x[::6, 0] - 0.4) ** 2).hyper.has_short_scale


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.floats(-8, 12), st.floats(-5, 5))
def test_warp_is_increasing_and_invertible_inside_and_outside_its_span(strength, unit):
    warp, y = Warp(3.0, 2.0, 0.0).with_strength(strength), np.array([3.0 + 2.0 * unit])
    assert warp.invert_values(warp(y)) == pytest.approx(y, abs=1e-6)
    assert (warp(y + 1e-9) - warp(y - 1e-9)) / 2e-9 == pytest.approx(
        warp.compute_slopes(y), rel=1e-3, abs=1e-5
    )
    assert warp.compute_slopes(y) > 0
