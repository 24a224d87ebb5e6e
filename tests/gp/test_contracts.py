"""One contract for each protocol, over all its implementations. Finite differences check gradients."""

from dataclasses import replace

import numpy as np
import pytest
from gp.periodic_kernel import PeriodicKernel
from scipy.special import ndtr

from bo_planner.gp import GaussianProcess, ModelOptions, ValueScale
from bo_planner.gp.ard import ARDKernel
from bo_planner.gp.ensemble import Ensemble, build_ensemble
from bo_planner.gp.kernels import RADIAL_KERNELS
from bo_planner.gp.marginal_likelihood import MarginalLikelihood
from bo_planner.gp.noise import HomoscedasticNoise, KnownNoise
from bo_planner.gp.transforms import AffineTransform, Warp
from bo_planner.models import Observations, Surrogate

RNG = np.random.default_rng(0)
X, POINTS = RNG.random((25, 3)), RNG.random((4, 3))
Y = np.exp(2 * np.sin(4 * X[:, 0]) + X[:, 1])
GROUPS = np.array([0, 1, 1])
KERNELS = {
    **{
        name: ARDKernel(radial, np.array([0.5, 1.3]), GROUPS, X[0]) for name, radial in RADIAL_KERNELS.items()
    },
    "periodic": PeriodicKernel(0.7).adapt_to_inputs(X, GROUPS),
}
NOISE_MODELS = {"homoscedastic": HomoscedasticNoise(), "known": KnownNoise(np.linspace(0, 1, 25), np.exp(-6))}
TRANSFORMS = {
    "affine": AffineTransform(Y.min(), np.ptp(Y)),
    "concave warp": Warp(Y.min(), np.ptp(Y), 2.0),
    "convex warp": Warp(Y.min(), np.ptp(Y), -1.5),
}


def parametrize_by_name(argument, implementations):
    return pytest.mark.parametrize(argument, implementations.values(), ids=list(implementations))


def assert_gradient_matches(gradient, function, point):
    """Compare with central differences of the scalar `function` at `point`."""
    steps = 1e-5 * np.eye(point.size).reshape(point.size, *point.shape)
    expected = [(function(point + step) - function(point - step)) / 2e-5 for step in steps]
    assert np.ravel(gradient) == pytest.approx(expected, abs=1e-5)


def assert_parameterized_contract(part):
    theta = part.theta.copy()
    bounds = np.reshape([spec.bounds for spec in part.specs for _ in range(spec.size)], (-1, 2))
    assert theta.shape == (len(bounds),) and (bounds[:, 0] <= theta).all() and (theta <= bounds[:, 1]).all()
    assert len({spec.name for spec in part.specs}) == len(part.specs)
    assert part.replace_theta(theta + 0.1).theta == pytest.approx(theta + 0.1)
    assert (part.theta == theta).all()


@parametrize_by_name("kernel", KERNELS)
def test_kernel_contract(kernel):
    assert_parameterized_contract(kernel)
    assert_parameterized_contract(kernel.adapt_to_inputs(X, GROUPS))
    assert kernel.lengthscales.shape == (3,) and (kernel.lengthscales > 0).all()

    covariance, contract_gradient = kernel.differentiate_theta(X)
    assert covariance == pytest.approx(kernel.compute_covariance(X, X))
    assert covariance == pytest.approx(covariance.T) and np.linalg.eigvalsh(covariance).min() > -1e-10
    assert covariance.diagonal() == pytest.approx(kernel.variance)
    weights = np.random.default_rng(1).normal(size=covariance.shape)
    assert_gradient_matches(
        contract_gradient(weights.copy()),
        lambda theta: np.vdot(weights, kernel.replace_theta(theta).compute_covariance(X, X)),
        kernel.theta,
    )

    covariance, contract_gradient = kernel.differentiate_inputs(POINTS, X)
    assert covariance == pytest.approx(kernel.compute_covariance(POINTS, X))
    stack = np.random.default_rng(2).normal(size=(2, *covariance.shape))
    for gradient, layer in zip(contract_gradient(stack.copy()), stack, strict=True):
        assert_gradient_matches(
            gradient, lambda points, layer=layer: np.vdot(layer, kernel.compute_covariance(points, X)), POINTS
        )


@parametrize_by_name("noise", NOISE_MODELS)
def test_noise_model_contract(noise):
    assert_parameterized_contract(noise)
    slopes, weights = np.linspace(0.01, 0.1, 25), np.random.default_rng(1).normal(size=25)
    variances, contract_gradient = noise.differentiate_variances(slopes)
    assert np.all(variances == noise.compute_relative_variances(slopes)) and np.all(variances > 0)

    def compute_total(model, slopes):
        return (weights * model.compute_relative_variances(slopes)).sum() + 0.7 * np.log(model.variance or 1)

    by_theta, by_log_slope = contract_gradient(weights, 0.7)
    assert_gradient_matches(
        by_theta, lambda theta: compute_total(noise.replace_theta(theta), slopes), noise.theta
    )
    assert_gradient_matches(
        np.broadcast_to(by_log_slope, 25), lambda logs: compute_total(noise, np.exp(logs)), np.log(slopes)
    )


@parametrize_by_name("transform", TRANSFORMS)
def test_outcome_transform_contract(transform):
    assert_parameterized_contract(transform)
    grid = np.linspace(Y.min() - 5, Y.max() + 5, 30)
    assert transform.invert_values(transform(grid)) == pytest.approx(grid)
    assert transform.compute_slopes(grid).min() > 0 and transform.compute_slopes(grid).max() == pytest.approx(
        transform.max_slope
    )
    assert_gradient_matches(transform.compute_slopes(grid), lambda y: transform(y).sum(), grid)

    points = Y[::-1]
    values, slopes, contract_gradient = transform.differentiate_values(Y, points)
    assert values == pytest.approx(transform(Y)) and slopes == pytest.approx(transform.compute_slopes(points))
    value_weights, log_slope_weights = np.random.default_rng(1).normal(size=(2, 25))

    def compute_total(theta):
        replaced = transform.replace_theta(theta)
        return value_weights @ replaced(Y) + log_slope_weights @ np.log(replaced.compute_slopes(points))

    assert_gradient_matches(
        contract_gradient(value_weights, log_slope_weights), compute_total, transform.theta
    )


@parametrize_by_name("kernel", KERNELS)
@parametrize_by_name("noise", NOISE_MODELS)
@parametrize_by_name("transform", TRANSFORMS)
def test_marginal_likelihood_gradient_for_every_combination_of_parts(kernel, noise, transform):
    likelihood = MarginalLikelihood(X, Y, np.exp(4.0), transform, noise, kernel, use_prior=True)
    gradient = likelihood(likelihood.initial_theta)[1]
    assert_gradient_matches(gradient, lambda theta: likelihood(theta)[0], likelihood.initial_theta)
    assert (np.abs(gradient) > 1e-3).all()  # no entry of θ is unused


@parametrize_by_name(
    "data",
    {
        "default": Observations(X, Y, GROUPS, ModelOptions()),
        "known noise": Observations(X, Y, GROUPS, ModelOptions(), np.linspace(0, 0.2, 25)),
        "rescaled": Observations(X, Y, GROUPS, ModelOptions(), scale=ValueScale(1e30)),
        "custom kernel": Observations(X, Y, GROUPS, ModelOptions(PeriodicKernel(2.0))),
    },
)
def test_surrogate_model_contract(data):
    rows, levels, unit = np.arange(22), ndtr(np.array([-1.0, 0.0, 1.0])), data.scale.unit
    model = Surrogate.build_from_hyperparameters(data, rows, data.fit(rows, data.build_starts()))
    low, median, high = model.predict_quantiles(POINTS, levels)
    assert (low < median).all() and (median < high).all()
    assert median == pytest.approx(model.invert_values(model.posterior.compute_posterior(POINTS).mean))
    noisy_low, noisy_median, noisy_high = model.predict_quantiles(POINTS, levels, include_noise=True)
    assert (noisy_low < low).all() and (high < noisy_high).all() and (noisy_median == median).all()

    held_out = model.predict_held_out(np.arange(25), levels)
    assert (np.diff(held_out, axis=0) > 0).all()
    assert np.median(np.abs(held_out[1] / unit - Y)) < 0.1 * Y.std()
    latent = model.predict_quantiles(X[22:], levels)
    assert held_out[1, 22:] == pytest.approx(latent[1]) and (held_out[2, 22:] > latent[2]).all()


def build_posterior(is_ensemble):
    gp = GaussianProcess.fit(X[:9], Y[:9] + np.random.default_rng(1).normal(0, 1, 9))
    posterior = build_ensemble(gp, GROUPS) if is_ensemble else gp
    assert isinstance(posterior, Ensemble) == is_ensemble
    # Both kinds of member must contribute, or a fault in one would not show.
    return (
        replace(posterior, map_weight=0.4, weights=0.6 * posterior.weights / posterior.weights.sum())
        if is_ensemble
        else gp
    )


@pytest.mark.parametrize("is_ensemble", [False, True])
def test_posterior_contract(is_ensemble):
    posterior = build_posterior(is_ensemble)
    mean, std, *gradients = posterior.compute_posterior_with_gradients(POINTS)
    assert np.array([mean, std]) == pytest.approx(np.array(posterior.compute_posterior(POINTS)))
    for index, gradient in enumerate(gradients):
        assert_gradient_matches(
            gradient, lambda points, i=index: posterior.compute_posterior(points)[i].sum(), POINTS
        )
    assert (posterior.leave_one_out().std > 0.5 * posterior.noise_variance**0.5).all()

    precise = posterior.condition_on_observations(POINTS[:1], mean[:1] + std[:1], 0.0).compute_posterior(
        POINTS
    )
    assert precise.mean[0] == pytest.approx(mean[0] + std[0], abs=0.01 * std[0])
    assert precise.std[0] < 0.05 * std[0]
    vague = posterior.condition_on_observations(POINTS[:1], mean[:1] + std[:1], 1e12)
    assert np.array(vague.compute_posterior(POINTS)) == pytest.approx(np.array([mean, std]))
