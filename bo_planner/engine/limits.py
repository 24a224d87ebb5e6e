"""The check of outcomes against their limits."""

from bo_planner.arrays import Floats, Mask


def compute_violation_mask(values: Floats, limits: Floats) -> Mask:
    """Which `values` lie outside `limits`, whose last axis holds low and high. NaN violates no limit."""
    return (values < limits[..., 0]) | (values > limits[..., 1])
