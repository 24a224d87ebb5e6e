"""A value warp for the tests of the hypervolume term."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LogWarp:
    """z = ln(1 + (eᵗ − 1)u) / t with u = (y − low) / span, continued linearly past the steep end."""

    strength: float
    low: float = 0.0
    span: float = 1.0

    def _clip_to_curve(self, unit):
        return np.maximum(unit, 0.0) if self.strength > 0 else np.minimum(unit, 1.0)

    def warp_values(self, values):
        unit = (values - self.low) / self.span
        clipped = self._clip_to_curve(unit)
        curve = np.log1p(np.expm1(self.strength) * clipped) / self.strength
        return curve + (unit - clipped) * self.span * self.compute_slopes(values)

    def unwarp_values(self, warped):
        clipped = self._clip_to_curve(warped)
        values = self.low + self.span * np.expm1(self.strength * clipped) / np.expm1(self.strength)
        return values + (warped - clipped) / self.compute_slopes(values)

    def compute_slopes(self, values):
        growth, clipped = np.expm1(self.strength), self._clip_to_curve((values - self.low) / self.span)
        return growth / (self.strength * self.span * (1.0 + growth * clipped))
