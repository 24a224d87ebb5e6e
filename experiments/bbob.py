"""COCO's BBOB functions. The seed selects the instance and the dimension."""

from functools import cached_property

import numpy as np
lazy import cocoex  # type: ignore[import-untyped]

from experiments.problems import Problem

_TUNING_FUNCTIONS = (3, 4, 5, 9, 11, 12, 15, 16, 18, 19)
BBOB_TUNING = {f"bbob-f{number}": number for number in _TUNING_FUNCTIONS}
BBOB_HELD_OUT = {f"bbob-f{number}": number for number in range(1, 25) if number not in _TUNING_FUNCTIONS}
BBOB = BBOB_TUNING | BBOB_HELD_OUT
DIMENSIONS = (2, 3, 5, 2, 3, 10)
_BOX_WIDTH = 10


class BbobProblem(Problem):
    """Maps the unit cube to [-5, 5] on each axis, where the instance has already shifted the optimum."""

    @classmethod
    def from_name(cls, name: str, seed: int) -> BbobProblem:
        dimension = DIMENSIONS[(list(BBOB).index(name) + seed) % len(DIMENSIONS)]
        function = cocoex.BareProblem("bbob", BBOB[name], dimension, seed + 1)
        return cls(
            lambda x: function(x) - function.best_value(), _BOX_WIDTH, list(function.best_parameter()), seed
        )

    @cached_property
    def location(self) -> np.ndarray:
        return np.array(self.minimizer) / _BOX_WIDTH + 0.5

    @cached_property
    def optimum(self) -> float:
        return 0.0
