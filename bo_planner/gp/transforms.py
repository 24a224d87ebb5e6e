"""Implementations of `OutcomeTransform`."""

import math
from dataclasses import dataclass

import numpy as np

from bo_planner.arrays import Floats
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.priors import NormalPrior
from bo_planner.gp.protocols import HyperparameterSpec, TransformContraction

_MIN_ABS_STRENGTH = 1e-5  # the formulas divide by the strength; this close to zero they are the identity
_MIN_SIGNED_STRENGTH = -30.0  # below about −37, eᵗ − 1 rounds to −1 and the highest value hits the pole
_MAX_EXPONENT = 100.0  # keeps the inverse, and its square, finite
_TIE_TOLERANCE = 1e-12  # of the range: values this close differ only by rounding


def compute_span(y: Floats) -> float:
    """The range of `y`, or a positive substitute if all values are equal."""
    low = float(y.min())
    return float(y.max()) - low or abs(low) or 1.0


@dataclass(frozen=True)
class AffineTransform:
    """z = (y − low) / span."""

    low: float
    span: float

    specs = ()
    theta = np.empty(0)

    def replace_theta(self, theta: Floats) -> AffineTransform:
        return self

    @property
    def max_slope(self) -> float:
        return 1.0 / self.span

    def __call__(self, y: Floats) -> Floats:
        return (y - self.low) / self.span

    def compute_slopes(self, y: Floats) -> Floats:
        return np.full(y.shape, self.max_slope)

    def invert_values(self, z: Floats) -> Floats:
        return self.low + self.span * z

    def differentiate_values(self, y: Floats, points: Floats) -> tuple[Floats, Floats, TransformContraction]:
        return self(y), self.compute_slopes(points), lambda value_weights, log_slope_weights: self.theta


@dataclass(frozen=True)
class Warp:
    """z = ln(1 + (eᵗ − 1)u) / t, where u = (y − low) / span runs from 0 to 1 over the fitted values.

    A strength t > 0 compresses high values, t < 0 compresses low ones, and the slopes at the two ends differ
    by eᵗ. Past the stretched end, where the logarithm has its pole, the warp continues as a straight line.
    """

    low: float
    span: float
    strength: float

    specs = (
        HyperparameterSpec(
            "warp_strength",
            MODEL_CONFIG.warp_strength_bounds,
            NormalPrior(0.0, MODEL_CONFIG.warp_strength_std),
        ),
    )

    @classmethod
    def build_from_values(cls, y: Floats, warp_curvature: float) -> Warp:
        """The warp over `y` whose pole lies 1/|`warp_curvature`| outside their range.

        Unlike the strength, `warp_curvature` stays valid when the range grows.
        """
        low, span = float(y.min()), compute_span(y)
        strength = math.copysign(math.log1p(abs(warp_curvature) * span), warp_curvature)
        return cls(low, span, 0.0).with_strength(max(strength, _MIN_SIGNED_STRENGTH))

    def with_strength(self, strength: float) -> Warp:
        return Warp(self.low, self.span, strength if abs(strength) > _MIN_ABS_STRENGTH else _MIN_ABS_STRENGTH)

    @property
    def theta(self) -> Floats:
        return np.array([self.strength])

    def replace_theta(self, theta: Floats) -> Warp:
        return self.with_strength(theta.item())

    @property
    def warp_curvature(self) -> float:
        return math.copysign(math.expm1(abs(self.strength)) / self.span, self.strength)

    @property
    def max_slope(self) -> float:
        """dz/dy at the stretched end."""
        return abs(self.warp_curvature / self.strength)

    def _clip_to_curved_range(self, unit: Floats) -> Floats:
        return np.maximum(unit, 0.0) if self.strength > 0 else np.minimum(unit, 1.0)

    def __call__(self, y: Floats) -> Floats:
        growth, unit = math.expm1(self.strength), (y - self.low) / self.span
        curved = self._clip_to_curved_range(unit)
        bent = growth * curved
        return (np.log1p(bent) + (unit - curved) * growth / (1.0 + bent)) / self.strength

    def compute_slopes(self, y: Floats) -> Floats:
        """dz/dy."""
        growth = math.expm1(self.strength)
        curved = self._clip_to_curved_range((y - self.low) / self.span)
        return (growth / self.strength / self.span) / (1.0 + growth * curved)

    def invert_values(self, z: Floats) -> Floats:
        curved = self._clip_to_curved_range(z)
        bent = np.expm1(np.minimum(self.strength * curved, _MAX_EXPONENT))
        unit = (bent + (z - curved) * self.strength * (1.0 + bent)) / math.expm1(self.strength)
        return self.low + self.span * unit

    def differentiate_values(self, y: Floats, points: Floats) -> tuple[Floats, Floats, TransformContraction]:
        # Within the fitted range there is no linear continuation, which saves most array operations.
        strength, growth = self.strength, math.expm1(self.strength)
        rate = growth / self.span
        offsets = (y - self.low) * rate  # (eᵗ − 1)u
        values = np.log1p(offsets) / strength
        slopes = (rate / strength) / (1.0 + (points - self.low) * rate)

        def contract_gradient(value_weights: Floats, log_slope_weights: Floats) -> Floats:
            log_growth_slope = (growth + 1.0) / growth  # d ln|eᵗ − 1| / dt
            value_gradients = log_growth_slope * offsets / (1.0 + offsets) - values  # times t
            log_slope_gradients = (log_growth_slope / rate * strength) * slopes - 1.0 / strength
            return np.array(
                [value_weights @ value_gradients / strength + log_slope_weights @ log_slope_gradients]
            )

        return values, slopes, contract_gradient


def compute_jacobian_points(y: Floats) -> Floats:
    """The values at which to evaluate the Jacobian: `y`, with each extreme moved halfway to its neighbor.

    Otherwise the evidence grows without bound as the pole approaches an extreme value.
    """
    ordered = np.sort(y)
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > _TIE_TOLERANCE * (ordered[-1] - ordered[0])]
    return y if len(distinct) < 3 else np.clip(y, distinct[:2].mean(), distinct[-2:].mean())
