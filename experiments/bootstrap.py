"""95% percentile bootstrap intervals."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.arrays import Floats

RESAMPLE_COUNT = 2000


def resample_values(values: ArrayLike, rng: np.random.Generator) -> Floats:
    """Resample `values` with replacement into shape `(RESAMPLE_COUNT, len(values))`."""
    return rng.choice(np.asarray(values, dtype=float), (RESAMPLE_COUNT, np.size(values)))


def resample_seed_means(values_by_problem: Iterable[ArrayLike], rng: np.random.Generator) -> Floats:
    """Average each problem's values over resampled seeds, into shape `(problems, RESAMPLE_COUNT)`."""
    return np.array([resample_values(values, rng).mean(axis=1) for values in values_by_problem])


def resample_problem_means(statistics: Floats, rng: np.random.Generator) -> Floats:
    """Average `statistics` of shape `(problems, RESAMPLE_COUNT)` over resampled problems."""
    problem_indices = rng.integers(len(statistics), size=statistics.shape)
    return np.take_along_axis(statistics, problem_indices, axis=0).mean(axis=0)


def format_interval(estimate: float, resampled: Floats, format_spec: str) -> str:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return f"{estimate:{format_spec}} ({low:{format_spec}} to {high:{format_spec}})"
