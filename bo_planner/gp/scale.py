"""The fixed map from a quantity's own units to a range in which the model's arithmetic cannot overflow."""

import math
import sys
from dataclasses import dataclass

import numpy as np

from bo_planner.arrays import Floats
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.kernels import compute_squared_distances

MAX_LINEAR = 1e50  # in units; larger magnitudes are compressed, and those below its inverse become 0
_UNIT_EXPONENT_STEP = 128  # binary; the unit is 1 for magnitudes from 1e-19 to 1e19, and seldom changes
_MAX_EXPONENT = 1023


@dataclass(frozen=True)
class ValueScale:
    """s = y / unit up to |y| = knee · unit, and s = ±knee · (1 + ln(|y| / (knee · unit))) beyond.

    With a knee of 1 this is a signed logarithm. The default is the identity on all ordinary values.
    """

    unit: float = 1.0
    knee: float = MAX_LINEAR

    @property
    def is_logarithmic(self) -> bool:
        return self.knee < MAX_LINEAR

    @property
    def _threshold(self) -> float:
        return min(self.knee * self.unit, sys.float_info.max)

    def is_compatible_with(self, other: ValueScale) -> bool:
        """Whether hyperparameters fitted on one scale fit the other. Two logarithms differ by a shift."""
        return self == other or (self.is_logarithmic and other.is_logarithmic)

    def scale_values(self, y: Floats) -> Floats:
        """Finite and monotonic for all floats, infinities included. NaN stays NaN."""
        magnitudes, threshold = np.minimum(np.abs(y), sys.float_info.max), self._threshold
        scaled = np.minimum(magnitudes, threshold) * (magnitudes >= self.unit / MAX_LINEAR) / self.unit
        if (magnitudes > threshold).any():
            logarithms = np.log(np.maximum(magnitudes, threshold)) - math.log(threshold)
            scaled = scaled + self.knee * logarithms * (magnitudes > threshold)
        return np.copysign(scaled, y)

    def unscale_values(self, scaled: Floats) -> Floats:
        """The inverse of `scale_values`, saturating at the largest float."""
        magnitudes = np.abs(scaled)
        with np.errstate(over="ignore"):
            compressed = np.exp(magnitudes / self.knee - 1 + math.log(self._threshold))
            values = np.where(magnitudes > self.knee, compressed, magnitudes * self.unit)
        return np.copysign(np.minimum(values, sys.float_info.max), scaled)

    def compute_log_slopes(self, y: Floats) -> Floats:
        """ln(ds/dy)."""
        threshold = self._threshold
        return math.log(threshold / self.unit) - np.log(np.maximum(np.abs(y), threshold))

    def scale_stds(self, stds: Floats, y: Floats) -> Floats:
        """Standard deviations of the values `y`, to first order. 0 stays 0."""
        logarithms = np.log(np.where(stds > 0, stds, 1.0)) + self.compute_log_slopes(np.nan_to_num(y))
        return np.exp(np.minimum(logarithms, math.log(MAX_LINEAR))) * (stds > 0)


def select_linear_scale(y: Floats) -> ValueScale:
    """The scale whose unit suits the lower quartile of the values. `y` has no NaN."""
    nonzero = y[y != 0]
    if not len(nonzero):
        return ValueScale()
    index = (len(nonzero) - 1) // 4
    exponent = math.frexp(np.partition(nonzero, index)[index])[1]
    return ValueScale(2.0 ** min(_UNIT_EXPONENT_STEP * round(exponent / _UNIT_EXPONENT_STEP), _MAX_EXPONENT))


def select_outcome_scale(X: Floats, y: Floats) -> ValueScale:
    """Logarithmic if the magnitudes are spread evenly over many decades, and otherwise linear.

    Runs that converge on an optimum of 0 span many decades on any function, so a cluster counts as one run.
    """
    nonzero_rows, levels = np.flatnonzero(y), MODEL_CONFIG.log_scale_quantiles
    rows = nonzero_rows[:: len(nonzero_rows) // MODEL_CONFIG.log_scale_max_sample_size + 1]
    log_magnitudes, min_gap = np.log(np.abs(y[rows])), math.log(MODEL_CONFIG.log_scale_min_quantile_ratio)
    if len(rows) >= len(levels) and np.ptp(log_magnitudes) > min_gap * (len(levels) - 1):
        min_squared_distance = MODEL_CONFIG.log_scale_min_separation**2 * X.shape[1]
        near_mask = compute_squared_distances(X[rows], X[rows]) < min_squared_distance
        separated = np.sort(log_magnitudes[near_mask.argmax(axis=1) == np.arange(len(rows))])
        quantiles = np.interp(levels, np.linspace(0, 1, len(separated)), separated)
        if len(separated) >= len(levels) and np.diff(quantiles).min() > min_gap:
            return ValueScale(float(np.abs(y[nonzero_rows]).min()), knee=1.0)
    return select_linear_scale(y)
