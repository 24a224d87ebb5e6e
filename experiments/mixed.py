"""Problems in named parameters: test functions with integer and unordered axes, and the demo's reactor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import optuna
from scipy.optimize import minimize
from scipy.stats import iqr

import bo_planner as bp
from bo_planner.arrays import Floats
from bo_planner.cli.demo import reactor
from bo_planner.cli.demo.campaign import BUDGET, is_solver_fault
from bo_planner.space import Parameter
from experiments.conditions import NoisyObjective
from experiments.optimizers import list_parameter_names
from experiments.problems import Problem

Params = dict[str, Any]
_FLOAT, _INT, _CHOICE = bp.Float(0, 1), bp.Int(0, 11), bp.Choice(list("abcde"))
MIXED: dict[str, tuple[str, list[Parameter]]] = {
    "mixed-styblinski-tang-4": ("styblinski-tang-4", [_FLOAT, _INT, _FLOAT, _CHOICE]),
    "mixed-hartmann-6": ("hartmann-6", [_CHOICE, _FLOAT, _INT, _FLOAT, _INT, _CHOICE]),
}
REACTOR = "reactor"
SAMPLERS = ("GPSampler", "TPESampler")


@dataclass(frozen=True)
class NamedProblem:
    space: dict[str, Parameter]
    budget: int
    evaluate_params: Callable[[Params], float]  # the loss to minimize
    compute_regret: Callable[[Params], float]

    def run_optimizer(self, optimizer: str, seed: int) -> float:
        """Run `optimizer` and return the regret of its recommendation."""
        if optimizer in SAMPLERS:
            study = optuna.create_study(sampler=getattr(optuna.samplers, optimizer)(seed=seed))
            study.optimize(
                lambda trial: self.evaluate_params(self._suggest_params(trial)), n_trials=self.budget
            )
            return self.compute_regret(study.best_params)
        planner = bp.Planner(self.space, seed=seed, screen=optimizer == "planner")
        return self.compute_regret(planner.optimize(self.evaluate_params, self.budget, progress=False).params)

    def _suggest_params(self, trial: optuna.Trial) -> Params:
        for name, parameter in self.space.items():
            if isinstance(parameter, bp.Choice):
                trial.suggest_categorical(name, parameter.choices)
            elif isinstance(parameter, bp.Int):
                trial.suggest_int(name, int(parameter.low), int(parameter.high))
            else:
                trial.suggest_float(name, parameter.low, parameter.high)
        return trial.params


def _encode_params(problem: Problem, space: dict[str, Parameter], params: Params) -> Floats:
    """Map `params` to the unit cube. Levels are evenly spaced through the optimum, shuffled for a choice."""
    point = np.empty(problem.dimension)
    for axis, (name, parameter) in enumerate(space.items()):
        level = params[name]
        if isinstance(parameter, bp.Choice):
            order = np.random.default_rng([problem.seed, axis, 2]).permutation(len(parameter.choices))
            level = order[parameter.choices.index(level)]
        spacing = 1 / parameter.levels  # zero on a continuous axis
        point[axis] = problem.location[axis] % spacing + level * spacing if spacing else level
    return point


def build_mixed_problem(name: str, condition: str, seed: int) -> NamedProblem:
    base_name, parameters = MIXED[name]
    problem = Problem.from_name(base_name, seed)
    space = dict(zip(list_parameter_names(problem.dimension), parameters, strict=True))
    objective, encode_params = NoisyObjective(problem, condition), partial(_encode_params, problem, space)
    return NamedProblem(
        space,
        problem.budget,
        lambda params: objective(encode_params(params)),
        lambda params: problem.compute_regret(encode_params(params)),
    )


@cache
def _compute_reactor_statistics() -> tuple[float, float]:
    def compute_loss(point: Floats) -> float:
        return -reactor.compute_true_profit(dict(zip(reactor.SPACE, point, strict=True)))

    bounds = np.array([(parameter.low, parameter.high) for parameter in reactor.SPACE.values()])
    points = np.random.default_rng(0).uniform(bounds[:, 0], bounds[:, 1], (300, len(bounds)))
    losses = [compute_loss(point) for point in points]
    optimum = minimize(compute_loss, points[np.argmin(losses)], method="Nelder-Mead", bounds=bounds)
    return -optimum.fun, iqr(losses) / 1.349


def build_reactor_problem(condition: str) -> NamedProblem:
    """Build the reactor problem, whose faults come from its solver. Under `told` they return NaN."""
    optimum, robust_std = _compute_reactor_statistics()

    def evaluate_params(design: Params) -> float:
        profit = reactor.simulate_profit(design)
        return (
            np.nan
            if condition == "told" and is_solver_fault(profit, reactor.compute_true_profit(design))
            else -profit
        )

    def compute_regret(design: Params) -> float:
        return max(optimum - reactor.compute_true_profit(design), 0) / robust_std + 1e-6

    return NamedProblem(dict(reactor.SPACE), BUDGET, evaluate_params, compute_regret)
