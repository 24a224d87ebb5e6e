"""Keep proposals off the bounds in a study with dependent ranges."""

from collections.abc import Collection
from typing import Any

import numpy as np

from bo_planner.engine import Assessment
from bo_planner.sampler.distributions import to_distribution, to_fraction
from bo_planner.sampler.grids import TieStatistics, select_grid_value
from bo_planner.space import Float

_INSET = 0.1  # of the distance from the best trial to the bound


def move_off_bounds(
    model_params: dict[str, Any],
    names: Collection[str],
    assessment: Assessment,
    ties: TieStatistics,
    trial_number: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Apply the fraction-to-boundary rule of interior-point methods to the numeric parameters in `names`.

    A value on a bound ties with the parameter that defines the bound, or collapses the next range. The inset
    shrinks as the best trial approaches the bound, so the search still converges to an optimum there.
    """
    best = np.clip(assessment.history.points[assessment.front], 0, 1)
    # A model of few trials extrapolates to the bounds, so the inset starts larger.
    scales = max(_INSET, 2 / (trial_number + 2)) * rng.uniform(0.5, 1, best.shape[1])
    lows = scales * np.fmin.reduce(best, axis=0, initial=0.5)
    highs = 1 - scales * np.fmin.reduce(1 - best, axis=0, initial=0.5)
    moved = dict(model_params)
    for column, (name, parameter) in enumerate(assessment.problem.space.parameters.items()):
        if name not in names or not isinstance(parameter, Float):
            continue
        moved[name] = parameter.decode(
            float(np.clip(parameter.encode(model_params[name]), lows[column], highs[column]))
        )
        if parameter.step is not None:
            grid: Any = to_distribution(parameter)
            excluded_sides = ties.get_excluded_sides(name, trial_number)
            moved[name] = select_grid_value(grid, to_fraction(grid, moved[name]), excluded_sides)
    return moved
