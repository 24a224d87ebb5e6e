"""The 95% interval that estimates, reasons and reports show."""

from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from bo_planner.acquisition.objectives import Objective
from bo_planner.arrays import Floats
from bo_planner.gp import Prediction
from bo_planner.models import SurrogateModel

INTERVAL_LEVELS = np.array([0.025, 0.975])
_PREDICTION_LEVELS = np.concatenate([ndtr([0.0, -1.0, 1.0]), INTERVAL_LEVELS])


class IntervalPrediction(Prediction):
    """Unpacks as `mean, std`. `low` and `high` bound the central 95% interval, which may be asymmetric."""

    low: Floats
    high: Floats

    @classmethod
    def build_from_model(
        cls, model: SurrogateModel, objective: Objective, X: Floats, include_noise: bool = False
    ) -> Self:
        """`mean` is the median, and `std` half the width of the central 68% interval."""
        quantiles = objective.invert_loss(model.predict_quantiles(X, _PREDICTION_LEVELS, include_noise))
        prediction = cls(quantiles[0], np.abs(quantiles[2] / 2 - quantiles[1] / 2))
        prediction.low, prediction.high = np.sort(quantiles[3:], axis=0)
        return prediction

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, low={self.low!r}, high={self.high!r})"


def compute_normal_interval(mean: Floats, std: Floats) -> Floats:
    """Return the quantiles of N(mean, std²) at `INTERVAL_LEVELS`, along a new last axis."""
    bounds: Floats = mean[..., None] + std[..., None] * ndtri(INTERVAL_LEVELS)
    return bounds
