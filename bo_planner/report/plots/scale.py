"""The limits and scale type of a value axis, robust to extreme values."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from bo_planner.arrays import Floats
from bo_planner.report.plots.text import format_plain_ticks

_EXTREME_GAP_RATIO = 100.0  # a gap of this ratio in distance from the median marks the extreme values
_MAX_EXTENSION = 1.5  # excluded values extend the axis by at most this multiple of its length
_MIN_LOG_RATIO = 300.0
_MIN_LOG_VALUE = 1e-150  # matplotlib puts log ticks far beyond the limits, where they must not overflow
_MARGIN = 0.07


@dataclass(frozen=True)
class AxisScale:
    low: float
    high: float
    kind: Literal["linear", "log", "symlog"] = "linear"
    bottom_margin: float = 0.0  # extra margin below the values, as a fraction of their range

    @classmethod
    def from_values(cls, inliers: Floats, outliers: Floats) -> AxisScale:
        """Cover the non-extreme `inliers`, and the `outliers` within `_MAX_EXTENSION` of them."""
        inliers, outliers = inliers[np.isfinite(inliers)], outliers[np.isfinite(outliers)]
        typical_values = drop_extreme_values(inliers if len(inliers) else outliers)
        if not len(typical_values):
            return cls(0.0, 1.0)
        low, high = float(typical_values.min()), float(typical_values.max())
        if low > _MIN_LOG_VALUE and high > _MIN_LOG_RATIO * low and np.median(typical_values) < high / 10:
            return cls(low, high, "log").extend_to_values(outliers)
        padding = 0.0 if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1.0
        return cls(low - padding, high + padding).extend_to_values(outliers)

    def extend_to_values(self, values: Floats) -> AxisScale:
        lower_limit, upper_limit = self.interpolate_values(np.array([-_MAX_EXTENSION, 1 + _MAX_EXTENSION]))
        included = values[(values >= lower_limit) & (values <= upper_limit)]
        return replace(
            self, low=float(included.min(initial=self.low)), high=float(included.max(initial=self.high))
        )

    def interpolate_values(self, fractions: Floats) -> Floats:
        """Return the values at `fractions` of the range from `low` to `high`."""
        if self.kind == "log":
            low, high = np.log([self.low, self.high])
            return np.exp(np.clip(low + fractions * (high - low), -400, 400))
        return self.low + fractions * (self.high - self.low)

    def compute_limits(self) -> Floats:
        if self.kind == "symlog":
            return np.array([self.low * 1.4 - 0.3, self.high * 1.4])
        return self.interpolate_values(np.array([-_MARGIN - self.bottom_margin, 1 + _MARGIN]))

    def clip_values(self, values: Floats) -> Floats:
        """Clip out-of-range `values` to the middle of the margin."""
        edges = self.interpolate_values(np.array([-_MARGIN / 2 - self.bottom_margin, 1 + _MARGIN / 2]))
        return np.clip(values, *((self.low, self.high) if self.kind == "symlog" else edges))

    def clip_curve(self, values: Floats) -> Floats:
        """Clip a curve beyond the visible range, keeping it finite, and positive on a log axis."""
        return np.clip(values, *self.interpolate_values(np.array([-1.0, 2.0])))

    def configure_axis(self, ax: Axes, axis: Literal["x", "y"]) -> None:
        ax.set(**{f"{axis}scale": self.kind})
        ax.set(**{f"{axis}lim": self.compute_limits()})
        if self.kind == "linear":
            format_plain_ticks(ax.xaxis if axis == "x" else ax.yaxis)


def drop_extreme_values(values: Floats) -> Floats:
    """Drop the minority of `values` that lie beyond a gap of `_EXTREME_GAP_RATIO`."""
    if len(values) < 3:
        return values
    distances = np.abs(values - np.median(values))
    outer_distances = np.sort(distances)[max(2 * len(values) // 3 - 1, 1) :]
    # If most values are equal, their magnitude substitutes for their spread.
    previous_distances = np.where(
        outer_distances[:-1] > 0, outer_distances[:-1], abs(np.median(values)) or np.inf
    )
    gap_indices = np.flatnonzero(outer_distances[1:] > _EXTREME_GAP_RATIO * previous_distances)
    return values[distances <= outer_distances[gap_indices[0]]] if len(gap_indices) else values
