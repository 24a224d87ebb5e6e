"""Standard test functions, minimized, with the optimum moved by the seed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.stats import iqr, special_ortho_group

Function = Callable[[np.ndarray], float]


@cache
def _build_rotation(dimension: int) -> np.ndarray:
    return special_ortho_group.rvs(dimension, random_state=0)


# These functions have their names from the literature. `lab.py` derives seeds from the names.
def sphere(x: np.ndarray) -> float:
    return x @ x


def ellipsoid(x: np.ndarray) -> float:
    return np.logspace(0, 3, len(x)) @ (_build_rotation(len(x)) @ x) ** 2


def branin(x: np.ndarray) -> float:
    a, b = x
    return (
        (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2
        + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)
        + 10
    )


def goldstein_price(x: np.ndarray) -> float:
    a, b = x
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    return first * (30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2))


def camel(x: np.ndarray) -> float:
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def beale(x: np.ndarray) -> float:
    a, b = x
    return (1.5 - a + a * b) ** 2 + (2.25 - a + a * b**2) ** 2 + (2.625 - a + a * b**3) ** 2


def _evaluate_hartmann(x: np.ndarray, widths: list[list[float]], centers: list[list[int]]) -> float:
    return -np.array([1, 1.2, 3, 3.2]) @ np.exp(-(widths * (x - 1e-4 * np.array(centers)) ** 2).sum(axis=1))


def hartmann3(x: np.ndarray) -> float:
    centers = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    return _evaluate_hartmann(x, [[3, 10, 30], [0.1, 10, 35]] * 2, centers)


def hartmann6(x: np.ndarray) -> float:
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centers = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return _evaluate_hartmann(x, widths, centers)


def rosenbrock(x: np.ndarray) -> float:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def ackley(x: np.ndarray) -> float:
    return -20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def rastrigin(x: np.ndarray) -> float:
    return np.sum(x**2 - 10 * np.cos(2 * np.pi * x))


def griewank(x: np.ndarray) -> float:
    return x @ x / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1))))


def levy(x: np.ndarray) -> float:
    w = 1 + (x - 1) / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def styblinski_tang(x: np.ndarray) -> float:
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


def zakharov(x: np.ndarray) -> float:
    weighted = np.arange(1, len(x) + 1) @ x / 2
    return x @ x + weighted**2 + weighted**4


def step(x: np.ndarray) -> float:
    return np.sum(np.floor(x + 0.5) ** 2)


def cliff(x: np.ndarray) -> float:
    return x @ x + 30 * (x[0] + x[1] > 1)


def sharp_ridge(x: np.ndarray) -> float:
    return x[0] ** 2 + 10 * np.linalg.norm(x[1:])


def different_powers(x: np.ndarray) -> float:
    return np.sum(np.abs(_build_rotation(len(x)) @ x) ** np.linspace(2, 6, len(x)))


# name: function, width of its usual box, a global minimizer
TUNING: dict[str, tuple[Function, float, list[float]]] = {
    "branin-2": (branin, 15, [np.pi, 2.275]),
    "goldstein-price-2": (goldstein_price, 4, [0, -1]),
    "hartmann-3": (hartmann3, 1, [0.114614, 0.555649, 0.852547]),
    "step-3": (step, 20, [0] * 3),
    "rosenbrock-4": (rosenbrock, 4, [1] * 4),
    "sharp-ridge-4": (sharp_ridge, 10, [0] * 4),
    "ackley-5": (ackley, 30, [0] * 5),
    "ellipsoid-6": (ellipsoid, 10, [0] * 6),
    "levy-8": (levy, 20, [1] * 8),
}
HELD_OUT: dict[str, tuple[Function, float, list[float]]] = {
    "camel-2": (camel, 4, [0.0898, -0.7126]),
    "beale-2": (beale, 6, [3, 0.5]),
    "rastrigin-3": (rastrigin, 10, [0] * 3),
    "cliff-3": (cliff, 10, [0] * 3),
    "zakharov-4": (zakharov, 15, [0] * 4),
    "styblinski-tang-4": (styblinski_tang, 10, [-2.903534] * 4),
    "different-powers-5": (different_powers, 4, [0] * 5),
    "hartmann-6": (hartmann6, 1, [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573]),
    "griewank-10": (griewank, 1200, [0] * 10),
}


@dataclass(frozen=True)
class Problem:
    """A function on the unit cube, with its optimum sampled by the seed from [0.15, 0.85] on each axis."""

    function: Function
    width: float
    minimizer: list[float]
    seed: int

    @classmethod
    def from_name(cls, name: str, seed: int) -> Problem:
        return cls(*(TUNING | HELD_OUT)[name], seed)

    @property
    def dimension(self) -> int:
        return len(self.minimizer)

    @property
    def budget(self) -> int:
        return 20 + 12 * self.dimension

    @cached_property
    def location(self) -> np.ndarray:
        return np.random.default_rng([self.seed, 1]).uniform(0.15, 0.85, self.dimension)

    def __call__(self, point: np.ndarray) -> float:
        return float(self.function(self.minimizer + self.width * (point - self.location)))

    @cached_property
    def robust_std(self) -> float:
        points = np.random.default_rng(0).random((1000, self.dimension))
        return iqr([self(point) for point in points]) / 1.349

    @cached_property
    def optimum(self) -> float:
        # Published minimizers are rounded, so refine the optimum numerically.
        return minimize(self, self.location, method="Nelder-Mead", options={"fatol": 1e-13}).fun

    def compute_regret(self, point: np.ndarray) -> float:
        return max(self(point) - self.optimum, 0) / self.robust_std + 1e-6
