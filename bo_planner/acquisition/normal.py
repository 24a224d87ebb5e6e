"""Logarithms of normal integrals that stay accurate far into the tail, each with its derivative."""

import math

import numpy as np
from scipy.special import erfcx, log_ndtr

from bo_planner.arrays import Floats

_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_MAX_Z = 30.0  # beyond this Φ is 1 and φ is 0 to rounding, and erfcx would soon overflow
_ASYMPTOTIC_Z = -1e4  # below this 1 + zΦ/φ is lost to cancellation, so use its limit 1/z²


def _compute_mills_ratio(z: Floats) -> Floats:
    """Φ(z) / φ(z)."""
    return math.sqrt(math.pi / 2) * erfcx(z * -math.sqrt(0.5))


def compute_log_probability(z: Floats) -> tuple[Floats, Floats]:
    """ln Φ(z)."""
    return log_ndtr(z), 1.0 / _compute_mills_ratio(np.minimum(z, _MAX_Z))


def compute_log_improvement(z: Floats) -> tuple[Floats, Floats]:
    """ln(zΦ(z) + φ(z)) = ln φ + ln(1 + zΦ/φ)."""
    capped = np.minimum(z, _MAX_Z)
    mills_ratio = _compute_mills_ratio(capped)
    ratio = 1.0 + z * mills_ratio
    if z.min(initial=0.0) < _ASYMPTOTIC_Z:
        tail_mask = z < _ASYMPTOTIC_Z
        ratio[tail_mask] = z[tail_mask] ** -2.0
    return np.log(ratio) - (0.5 * capped * capped + _LOG_ROOT_2PI), mills_ratio / ratio


def compute_log_difference(larger: Floats, smaller: Floats) -> tuple[Floats, Floats]:
    """ln(eᵃ − eᵇ), and its derivative d with respect to a. That with respect to b is 1 − d."""
    remainder = np.maximum(-np.expm1(np.minimum(smaller - larger, 0.0)), 1e-300)
    return larger + np.log(remainder), 1.0 / np.maximum(remainder, 1e-12)
