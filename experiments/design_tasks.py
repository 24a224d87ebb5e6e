"""Design problems built from the standard functions, each as an Optuna objective with a known optimum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import optuna
from scipy.optimize import minimize
from scipy.stats import iqr

from experiments.conditions import FAULT_RATE, sample_fault_offset
from experiments.optimizers import suggest_point
from experiments.problems import HELD_OUT, TUNING, Problem, levy

MIN_REGRET = 1e-6  # added to each regret, so that the geometric mean is defined
STEP_COUNT = 27  # of a full training curve


@dataclass
class Task:
    """Minimize a function in batches of `batch_size`, with `inert_count` parameters that have no effect."""

    problem: Problem
    budget: int
    batch_size: int = 1
    inert_count: int = 0
    goal_count = 1

    def suggest_point(self, trial: optuna.Trial) -> np.ndarray:
        return suggest_point(trial, self.problem.dimension + self.inert_count)[: self.problem.dimension]

    def compute_true_outcomes(self, point: np.ndarray) -> np.ndarray:
        """Return the noise-free goal values, then the constraint values. NaN denotes a crash."""
        return np.array([self.problem(point)])

    @cached_property
    def robust_stds(self) -> np.ndarray:
        points = np.random.default_rng(0).random((1000, self.problem.dimension))
        return iqr([self.compute_true_outcomes(point) for point in points], axis=0, nan_policy="omit") / 1.349

    def observe_outcomes(self, point: np.ndarray, trial_number: int, is_faulty: bool) -> np.ndarray:
        """Return the observed outcomes. A fault adds an offset to one of them."""
        values, rng = (
            self.compute_true_outcomes(point),
            np.random.default_rng([self.problem.seed, trial_number, 2]),
        )
        if is_faulty and rng.random() < FAULT_RATE:
            outcome = rng.integers(len(values))
            values[outcome] += self.robust_stds[outcome] * sample_fault_offset(rng)
        return values

    def compute_regret(self, recommended: Sequence[np.ndarray]) -> float:
        gap = self.problem(recommended[0]) - self.problem(self.problem.location)
        return max(gap, 0) / self.problem.robust_std + MIN_REGRET

    def compute_constrained_regret(
        self, compute_margin: Callable[[np.ndarray], float], recommended: np.ndarray
    ) -> float:
        """Return the regret relative to the optimum subject to `compute_margin(point) >= 0`."""
        solutions = [
            minimize(
                lambda point: self.problem(point) / self.problem.robust_std,
                start,
                bounds=[(0, 1)] * len(start),
                constraints={"type": "ineq", "fun": compute_margin},
                tol=1e-12,
            )
            for start in np.random.default_rng(0).random((20, self.problem.dimension))
        ]
        optimum = min(solution.fun for solution in solutions if compute_margin(solution.x) > -1e-9)
        return max(self.problem(recommended) / self.problem.robust_std - optimum, 0) + MIN_REGRET

    @cached_property
    def unit_direction(self) -> np.ndarray:
        direction = np.random.default_rng([self.problem.seed, 3]).normal(size=self.problem.dimension)
        return direction / np.linalg.norm(direction)


@dataclass
class CrashTask(Task):
    """Runs crash beyond a plane that passes `margin` from the optimum. Below 0, it cuts the optimum off."""

    margin: float = 0.0

    def compute_margin(self, point: np.ndarray) -> float:
        return self.margin - (point - self.problem.location) @ self.unit_direction

    def compute_true_outcomes(self, point: np.ndarray) -> np.ndarray:
        return np.array([np.nan if self.compute_margin(point) < 0 else self.problem(point)])

    def compute_regret(self, recommended: Sequence[np.ndarray]) -> float:
        if not recommended:
            return 1.0
        return (
            super().compute_regret(recommended)
            if self.margin >= 0
            else self.compute_constrained_regret(self.compute_margin, recommended[0])
        )


class ConstrainedTask(Task):
    """An outcome constraint restricts the search to a ball that excludes the unconstrained optimum."""

    def compute_true_outcomes(self, point: np.ndarray) -> np.ndarray:
        inward = 0.5 - self.problem.location
        center = self.problem.location + 0.45 * inward / np.linalg.norm(inward)
        return np.array([self.problem(point), np.sum((point - center) ** 2) - 0.35**2])

    def compute_regret(self, recommended: Sequence[np.ndarray]) -> float:
        """Return the regret in robust standard deviations; 1 if `recommended` is empty or infeasible."""
        if not recommended or self.compute_true_outcomes(recommended[0])[1] > 0:
            return 1.0
        return self.compute_constrained_regret(
            lambda point: -self.compute_true_outcomes(point)[1], recommended[0]
        )


class MixedTask(Task):
    """The axes cycle through a float, a choice of five shuffled levels, and an integer of eleven."""

    def suggest_point(self, trial: optuna.Trial) -> np.ndarray:
        rng, point = np.random.default_rng([self.problem.seed, 4]), []
        for axis, optimum_coordinate in enumerate(self.problem.location):
            if axis % 3 == 0:
                point.append(trial.suggest_float(f"x{axis}", 0, 1))
            elif axis % 3 == 1:
                level = rng.permutation(5)["abcde".index(trial.suggest_categorical(f"x{axis}", [*"abcde"]))]
                point.append(optimum_coordinate % 0.2 + 0.2 * level)
            else:
                point.append(optimum_coordinate % 0.1 + 0.1 * trial.suggest_int(f"x{axis}", 0, 10))
        return np.array(point)


class TwoGoalTask(Task):
    """Two goals with a quarter-circle front, attained where the function of the other axes is minimal."""

    goal_count = 2
    reference = 1.5
    unattainable_area = np.pi / 4  # the area between the origin and the front

    def suggest_point(self, trial: optuna.Trial) -> np.ndarray:
        return suggest_point(trial, self.problem.dimension + 1)

    @cached_property
    def robust_stds(self) -> np.ndarray:
        points = np.random.default_rng(0).random((1000, self.problem.dimension + 1))
        return iqr([self.compute_true_outcomes(point) for point in points], axis=0) / 1.349

    def compute_true_outcomes(self, point: np.ndarray) -> np.ndarray:
        return self.compute_goal_values(point[0], 1 + Task.compute_regret(self, [point[1:]]) - MIN_REGRET)

    def compute_goal_values(self, position: float, scale: float) -> np.ndarray:
        return scale * np.array([np.cos(position * np.pi / 2), np.sin(position * np.pi / 2)])

    def compute_regret(self, recommended: Sequence[np.ndarray]) -> float:
        """Return the fraction of the attainable hypervolume that `recommended` does not dominate."""
        values = np.minimum(
            sorted(self.compute_true_outcomes(point).tolist() for point in recommended), self.reference
        )
        heights = self.reference - np.minimum.accumulate(values[:, 1])
        return 1 - float(np.diff(values[:, 0], append=self.reference) @ heights) / (
            self.reference**2 - self.unattainable_area
        )


class ConvexFrontTask(TwoGoalTask):
    """The front is y = 1 − √x, as in the ZDT1 problem."""

    unattainable_area = 1 / 3

    def compute_goal_values(self, position: float, scale: float) -> np.ndarray:
        return np.array([position, scale - np.sqrt(position * scale)])


@dataclass
class PruningTask(Task):
    """A noisy learning curve that decays to the function's value. The budget counts full curves."""

    pruner: str = "median"

    def compute_learning_curve(self, point: np.ndarray, trial_number: int) -> np.ndarray:
        excess_loss = (1 / np.sqrt(np.arange(1, STEP_COUNT + 1)) - STEP_COUNT**-0.5) * self.problem.robust_std
        noise = np.random.default_rng([self.problem.seed, trial_number, 5]).normal(0, 0.05, STEP_COUNT)
        return self.problem(point) + excess_loss * (1 + 0.3 * (point - 0.5) @ self.unit_direction + noise)


def build_tasks(seed: int) -> dict[str, Task]:
    """Build all tasks, keyed by "family/problem"."""
    standard = {name: Problem.from_name(name, seed) for name in TUNING | HELD_OUT}
    high_dimensional = {size: Problem(levy, 20, [1] * size, seed) for size in (20, 50)}
    tasks_by_name: dict[str, Task] = {}

    def add_family(family: str, task_class: type[Task], names: Sequence[str], **options: float | str) -> None:
        for name in names:
            tasks_by_name[f"{family}/{name}"] = task_class(standard[name], standard[name].budget, **options)  # type: ignore[arg-type]

    for position_name, margin in (("beside", 0.07), ("edge", 0.0), ("cut off", -0.1)):
        add_family(
            f"crash {position_name}",
            CrashTask,
            ["camel-2", "hartmann-3", "different-powers-5"],
            margin=margin,
        )
    add_family("constrained", ConstrainedTask, ["branin-2", "hartmann-3", "rosenbrock-4"])
    for size in (4, 8):
        add_family(f"batch of {size}", Task, ["branin-2", "hartmann-3", "rosenbrock-4"], batch_size=size)
    add_family("mixed", MixedTask, ["hartmann-3", "rosenbrock-4", "ackley-5"])
    add_family("two goals", TwoGoalTask, ["branin-2", "hartmann-3"])
    add_family("two goals", ConvexFrontTask, ["rosenbrock-4"])
    for size, budget in ((20, 120), (50, 150)):
        tasks_by_name[f"{size} parameters/levy"] = Task(high_dimensional[size], budget)
        tasks_by_name[f"{size} parameters/hartmann-6"] = Task(
            standard["hartmann-6"], budget, inert_count=size - 6
        )
    for pruner in ("median", "hyperband"):
        for name in ("hartmann-3", "rosenbrock-4"):
            tasks_by_name[f"{pruner} pruner/{name}"] = PruningTask(standard[name], 25, pruner=pruner)
    return tasks_by_name
