"""The inputs of one channel's outlier test, and its fault density."""

from dataclasses import dataclass, replace

import numpy as np

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.residuals import MAX_Z_SCORE


@dataclass(frozen=True, eq=False)
class OutlierTestConfig:
    """The inputs that are constant while one channel's inlier mask is iterated."""

    screened_mask: Mask
    accepted_mask: Mask  # by the user
    gross_mask: Mask
    fault_rate: float
    resolution: float  # the step between quantized values, or 0
    is_goal: bool = False  # lower values are better, and a replicate can be requested
    families: Ints | None = None  # for each run, the row that it replicates; None disables corroboration
    value_std: float = 0.0  # of the inlier values; see `calibrate_fault_width`

    @property
    def plausible_mask(self) -> Mask:
        return self.screened_mask & (~self.gross_mask | self.accepted_mask)

    @property
    def screened_count(self) -> int:
        return int(np.count_nonzero(self.screened_mask))

    def calibrate_fault_width(self, inlier_values: Floats) -> OutlierTestConfig:
        value_std = float(inlier_values.std()) or float(np.abs(inlier_values).max()) or 1.0
        return replace(self, value_std=value_std)

    def compute_log_fault_density(self, residuals: Floats) -> Floats:
        """Return ln(prior odds of a fault × density), with a log-logistic or log-uniform magnitude."""
        width = SCREEN_CONFIG.fault_width_in_std * self.value_std
        weight, log_range = SCREEN_CONFIG.log_uniform_fault_fraction, SCREEN_CONFIG.log_uniform_fault_range
        magnitudes = np.minimum(np.abs(residuals) / width, MAX_Z_SCORE)
        squares = 1 + magnitudes**2
        density = (1 - weight) * magnitudes / squares / squares + weight / (2 * log_range) / (1 + magnitudes)
        return np.log(density * (self.fault_rate / (1 - self.fault_rate) / width))
