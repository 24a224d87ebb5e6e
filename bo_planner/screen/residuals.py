"""Residuals of a surrogate's held-out predictions, raw and standardized."""

import numpy as np

from bo_planner.arrays import Floats
from bo_planner.gp import Prediction
from bo_planner.models import Surrogate

MAX_Z_SCORE = 1e100  # its square does not overflow


def compute_residuals(model: Surrogate, held_out: Prediction) -> Floats:
    """Return each value minus its held-out median, on the scale of `model.data.y`."""
    return model.data.y - model.unwarp_values(held_out.mean)


def standardize_residuals(model: Surrogate, mean: Floats, std: Floats) -> Floats:
    """Return each value's z-score under a prediction in warped units."""
    return np.clip((model.warp_values(model.data.y) - mean) / std, -MAX_Z_SCORE, MAX_Z_SCORE)
