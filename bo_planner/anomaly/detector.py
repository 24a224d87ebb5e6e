"""The detector base class, and threshold calibration without labels."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.anomaly.checks import validate_points
from bo_planner.arrays import Floats, Mask


@dataclass(frozen=True, eq=False, kw_only=True)
class Detector(ABC):
    """A fitted detector. Its attributes and their arrays are immutable."""

    columns: int
    threshold: float

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def score(self, X: ArrayLike) -> Floats:
        """Return a finite score for each row of `X`, treated as a new point. Anomalies score higher."""
        return self._compute_scores(validate_points(X, "X", self.columns))

    def flag(self, X: ArrayLike) -> Mask:
        """Mark the rows of `X` that score above `threshold`."""
        return self.score(X) > self.threshold

    @abstractmethod
    def _compute_scores(self, points: Floats) -> Floats: ...


def compute_upper_quantile(held_out_scores: Floats, false_alarms: float) -> float:
    """Return the score that a new draw exceeds with probability at most `false_alarms`.

    A new draw is equally likely to take each of n + 1 ranks. The smallest attainable rate is 1 / (n + 1), so
    a small sample gives its maximum.
    """
    ranks_above = max(1, math.floor(false_alarms * (len(held_out_scores) + 1)))
    return float(np.sort(held_out_scores)[-ranks_above])
