"""The planner and the baselines with one signature: each uses a budget and returns its best point."""

# mypy: disable-error-code="import-untyped, import-not-found"

import logging
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import optuna
lazy import torch
lazy from ax.api.client import Client
lazy from ax.api.configs import RangeParameterConfig
lazy from botorch.acquisition.analytic import LogExpectedImprovement
lazy from botorch.fit import fit_gpytorch_mll
lazy from botorch.models import SingleTaskGP
lazy from botorch.optim.optimize import optimize_acqf
lazy from gpytorch.mlls import ExactMarginalLogLikelihood

import bo_planner as bp

Objective = Callable[[np.ndarray], float]
optuna.logging.set_verbosity(optuna.logging.ERROR)


def list_parameter_names(dimension: int) -> list[str]:
    return [f"x{axis}" for axis in range(dimension)]


def build_unit_cube(dimension: int) -> dict[str, bp.Float]:
    return {name: bp.Float(0, 1) for name in list_parameter_names(dimension)}


def suggest_point(trial: optuna.Trial, dimension: int) -> np.ndarray:
    return np.array([trial.suggest_float(name, 0, 1) for name in list_parameter_names(dimension)])


def convert_to_point(params: Mapping[str, Any]) -> np.ndarray:
    return np.array([params[name] for name in list_parameter_names(len(params))])


def run_planner(objective: Objective, dimension: int, budget: int, seed: int, **options: Any) -> np.ndarray:
    planner = bp.Planner(build_unit_cube(dimension), seed=seed, **options)
    return convert_to_point(
        planner.optimize(lambda params: objective(convert_to_point(params)), budget, progress=False).params
    )


def run_optuna(sampler: str, objective: Objective, dimension: int, budget: int, seed: int) -> np.ndarray:
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    study.optimize(lambda trial: objective(suggest_point(trial, dimension)), n_trials=budget)
    return convert_to_point(study.best_params)


def build_botorch_log_ei(points: np.ndarray, values: np.ndarray) -> Any:
    """Fit a SingleTaskGP and return its LogEI for minimization."""
    model = SingleTaskGP(torch.tensor(points), -torch.tensor(values)[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return LogExpectedImprovement(model, best_f=-values.min())


def run_botorch(objective: Objective, dimension: int, budget: int, seed: int) -> np.ndarray:
    warnings.simplefilter("ignore")
    torch.manual_seed(seed)
    bounds = torch.tensor([[0.0] * dimension, [1.0] * dimension], dtype=torch.double)
    sobol = torch.quasirandom.SobolEngine(dimension, scramble=True, seed=seed)  # type: ignore[no-untyped-call]
    points = list(sobol.draw(10).double().numpy())
    values = [objective(point) for point in points]
    while len(points) < budget:
        acquisition = build_botorch_log_ei(np.array(points), np.array(values))
        point, _ = optimize_acqf(acquisition, bounds, q=1, num_restarts=10, raw_samples=512)
        points.append(point[0].numpy())
        values.append(objective(points[-1]))
    return points[int(np.argmin(values))]


def run_ax(objective: Objective, dimension: int, budget: int, seed: int) -> np.ndarray:
    """Return Ax's own recommendation, which is the run with the best model prediction."""
    warnings.simplefilter("ignore")
    client = Client(random_seed=seed)
    logging.getLogger("ax.api.client").setLevel(logging.ERROR)
    client.configure_experiment(
        [RangeParameterConfig(name, (0.0, 1.0), "float") for name in list_parameter_names(dimension)]
    )
    client.configure_optimization(objective="-loss")
    for _ in range(budget):
        [(trial_index, params)] = client.get_next_trials(max_trials=1).items()
        client.complete_trial(trial_index, {"loss": objective(convert_to_point(params))})
    return convert_to_point(client.get_best_parameterization()[0])


OPTIMIZERS: dict[str, Callable[[Objective, int, int, int], np.ndarray]] = {
    "planner": run_planner,
    "planner-unscreened": partial(run_planner, screen=False),
    "GPSampler": partial(run_optuna, "GPSampler"),
    "TPESampler": partial(run_optuna, "TPESampler"),
    "BoTorch": run_botorch,
    "Ax": run_ax,
}
