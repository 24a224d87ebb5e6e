"""A kernel from outside the package works in every interface that takes `kernel=`."""

import numpy as np
import optuna
import pytest
from gp.periodic_kernel import PeriodicKernel

import bo_planner as bp
from bo_planner.gp import HyperparameterSpec, NormalPrior

SPACE = {"x": bp.Float(0, 1), "y": bp.Float(0, 1)}
PERIOD = 0.3


def compute_objective(x, y):
    """Periodic, with minimum −2."""
    return np.sin(2 * np.pi * x / PERIOD) + np.cos(2 * np.pi * y / PERIOD)


def run_campaign(planner, run_count):
    for _ in range(run_count):
        run = planner.ask()
        planner.tell(run, compute_objective(**run.params))
    return planner


def test_campaign_finds_the_optimum_and_the_period():
    planners = [
        run_campaign(bp.Planner(SPACE, kernel=PeriodicKernel(0.32), seed=seed), 22) for seed in range(4)
    ]
    assert sum(planner.best().value < -1.999 for planner in planners) >= 3
    assert sum(abs(planner.model.kernel.period - PERIOD) < 0.003 for planner in planners) >= 3


def test_reopened_campaign_continues_like_an_uninterrupted_one(tmp_path):
    options = {"kernel": PeriodicKernel(0.32), "seed": 0}
    expected = run_campaign(bp.Planner(SPACE, **options), 11)
    run_campaign(bp.Planner(SPACE, path=tmp_path / "campaign.db", **options), 9)
    reopened = run_campaign(bp.Planner(SPACE, path=tmp_path / "campaign.db", **options), 2)
    assert [run.params for run in reopened.runs] == [run.params for run in expected.runs]
    with pytest.raises(ValueError, match=r"PeriodicKernel\(log_period, log_width\)"):
        bp.Planner(SPACE, path=tmp_path / "campaign.db")


def test_optuna_study_finds_the_optimum():
    study = optuna.create_study(sampler=bp.PlannerSampler(kernel=PeriodicKernel(PERIOD), seed=0))
    study.optimize(lambda trial: compute_objective(trial.suggest_float("x", 0, 1), 0.0), n_trials=14)
    assert study.best_value == pytest.approx(0.0, abs=0.01)


def test_gaussian_process_extrapolates_periodically():
    X, distant = np.linspace(0, 1, 25), np.linspace(2, 3, 7)
    gp = bp.GaussianProcess.fit(X, compute_objective(X, 0.0), kernel=PeriodicKernel(0.31))
    assert gp.predict(distant).mean == pytest.approx(compute_objective(distant, 0.0), abs=0.01)
    assert "kernel='PeriodicKernel'" in repr(gp)


def test_normal_prior_covers_a_block_of_entries():
    log_density, gradient = NormalPrior(1.0, 2.0).compute_log_density(np.array([3.0, -3.0]))
    assert (log_density, *gradient) == (-2.5, -0.5, 1.0)


def test_theta_outside_its_bounds_is_refused():
    with pytest.raises(ValueError, match=r"log_period=4\.5, outside its bounds"):
        bp.Planner(SPACE, kernel=PeriodicKernel(90.0))


@pytest.mark.parametrize("method", ["differentiate_theta", "differentiate_inputs"])
def test_gradient_with_the_wrong_sign_is_refused(method, monkeypatch):
    differentiate = getattr(PeriodicKernel, method)

    def differentiate_negated(*arguments):
        covariance, contract_gradient = differentiate(*arguments)
        return covariance, lambda weights: -contract_gradient(weights)

    monkeypatch.setattr(PeriodicKernel, method, differentiate_negated)
    with pytest.raises(ValueError, match=f"kernel.{method} gives"):
        run_campaign(bp.Planner(SPACE, kernel=PeriodicKernel(0.32), seed=0), 8)


class WrongThetaKernel(PeriodicKernel):
    theta = np.zeros(3)


class WrongLengthscalesKernel(PeriodicKernel):
    lengthscales = np.ones(5)


@pytest.mark.parametrize(
    "kernel, error, message",
    [
        (object(), TypeError, "lacks adapt_to_inputs, compute_covariance"),
        (PeriodicKernel, TypeError, "not the class PeriodicKernel"),
        (WrongThetaKernel(0.3), ValueError, r"theta has shape \(3,\), but kernel.specs describes 2"),
        (WrongLengthscalesKernel(0.3), ValueError, r"lengthscales has shape \(5,\)"),
    ],
)
def test_invalid_kernel_raises_an_error_that_names_the_defect(kernel, error, message):
    with pytest.raises(error, match=message):
        bp.GaussianProcess.fit([0, 1, 2], [0, 1, 0], kernel=kernel)


def test_reversed_bounds_raise():
    with pytest.raises(ValueError, match=r"'log_period' needs low <= high"):
        HyperparameterSpec("log_period", (1.0, 0.0))
