"""Gradient ascent under linear constraints."""

import numpy as np
lazy from scipy.optimize import minimize

from bo_planner.acquisition.ascent import ValueAndGradientFunction
from bo_planner.acquisition.config import SearchConfig
from bo_planner.arrays import Floats, Mask
from bo_planner.space.region import Region


def maximize_in_region(
    function: ValueAndGradientFunction,
    start: Floats,
    scales: Floats,
    movable_mask: Mask,
    region: Region,
    config: SearchConfig,
) -> Floats:
    """SLSQP from one start, under linear constraints on the parameters' values."""
    scales = scales[movable_mask]

    def compute_points(offsets: Floats) -> Floats:
        points = start[None].repeat(len(offsets), axis=0)
        points[:, movable_mask] += offsets * scales
        return points

    def compute_loss(offset: Floats) -> tuple[float, Floats]:
        value, gradient = function(compute_points(offset[None]))
        return -value[0], -gradient[0, movable_mask] * scales

    def compute_constraint_values(offsets: Floats) -> Floats:
        return region.values(compute_points(offsets)) @ region.weights.T / region.sizes

    def compute_constraint_jacobian(offset: Floats) -> Floats:
        jacobian = np.zeros((len(region.weights), len(start)))
        jacobian[:, region.columns] = (
            region.weights * region.compute_values_and_slopes(compute_points(offset[None]))[1]
        )
        return jacobian[:, movable_mask] * scales / region.sizes[:, None]

    def build_constraint(kind: str, row_mask: Mask, bound: Floats, sign: float) -> dict[str, object]:
        return {
            "type": kind,
            "fun": lambda offset: (
                sign * (compute_constraint_values(offset[None])[0] - bound / region.sizes)[row_mask]
            ),
            "jac": lambda offset: sign * compute_constraint_jacobian(offset)[row_mask],
        }

    origin = np.zeros(len(scales))
    active_mask, equality_mask = compute_constraint_jacobian(origin).any(axis=1), region.low == region.high
    specs = [
        ("eq", active_mask & equality_mask, region.low, 1.0),
        ("ineq", active_mask & ~equality_mask & np.isfinite(region.low), region.low, 1.0),
        ("ineq", active_mask & ~equality_mask & np.isfinite(region.high), region.high, -1.0),
    ]
    result = minimize(
        compute_loss,
        origin,
        jac=True,
        method="SLSQP",
        bounds=np.column_stack([-start[movable_mask] / scales, (1 - start[movable_mask]) / scales]),
        constraints=[
            build_constraint(kind, row_mask, bound, sign)
            for kind, row_mask, bound, sign in specs
            if row_mask.any()
        ],
        options={"maxiter": config.max_ascent_steps, "ftol": config.ascent_tolerance / 100},
    )
    return compute_points(result.x[None])[0] if np.isfinite(result.x).all() else start
