"""Large-margin metric learning: find L so that, under d(x, x′) = ‖L(x − x′)‖, neighbors share a class.

An anchor is a row; its targets are its nearest rows of the same class, chosen once; an impostor is a row of
the other class that comes within a unit margin of a target's squared distance. The loss is a mean over
anchors n and their targets j, in which each class has weight ½:

    (1 − μ) d²(n, j) + μ Σₗ max(0, 1 + d²(n, j) − d²(n, l))
"""

import numpy as np
lazy from scipy.optimize import minimize

from bo_planner.anomaly.neighbors import NeighborIndex
from bo_planner.anomaly.sampling import iterate_blocks
from bo_planner.arrays import Floats, Mask

PUSH_WEIGHT = 0.5  # μ
MAX_ITERATIONS = 100
TOLERANCE = 1e-4  # convergence threshold on the relative decrease of the loss
MIN_STD = 1e-100


class MarginLoss:
    """The loss and its gradient, as a function of L."""

    def __init__(self, points: Floats, anomaly_mask: Mask, targets: int) -> None:
        self._classes = [
            (points[class_rows], _compute_target_offsets(points[class_rows], targets), points[~class_rows])
            for class_rows in (anomaly_mask, ~anomaly_mask)
            if class_rows.sum() > 1  # a singleton class has no target, but is still an impostor
        ]

    def __call__(self, components: Floats) -> tuple[float, Floats]:
        # Once the active hinges are known the loss is linear in A = LᵀL: margins + trace(A · scatter).
        margins, scatter = 0.0, np.zeros_like(components)
        for anchors, offsets, other_class_points in self._classes:
            hinge_counts, impostor_scatter = _count_active_hinges(
                components, anchors, offsets, other_class_points
            )
            weight = 0.5 / hinge_counts.size
            margins += weight * PUSH_WEIGHT * hinge_counts.sum()
            scatter += weight * (
                _compute_scatter_matrix(offsets, 1 - PUSH_WEIGHT + PUSH_WEIGHT * hinge_counts)
                - PUSH_WEIGHT * impostor_scatter
            )
        half_gradient = components @ scatter
        return margins + float(np.vdot(components, half_gradient)), 2 * half_gradient


def learn_components(points: Floats, anomaly_mask: Mask, targets: int) -> Floats:
    """Return L in the units of `points`. It is learned on standardized columns, so units do not matter."""
    # Subtracting a row first leaves a constant column exactly zero, which its rounded mean would not.
    shifted = points - points[0]
    std = shifted.std(axis=0)
    varying_mask = std > MIN_STD
    inverse_std = varying_mask / np.where(varying_mask, std, 1.0)
    loss = MarginLoss((shifted - shifted.mean(axis=0)) * inverse_std, anomaly_mask, targets)
    start = np.eye(points.shape[1])

    def compute_flat_loss(flat: Floats) -> tuple[float, Floats]:
        value, gradient = loss(flat.reshape(start.shape))
        return value, gradient.ravel()

    options = {"maxiter": MAX_ITERATIONS, "maxfun": 2 * MAX_ITERATIONS, "ftol": TOLERANCE}
    result = minimize(compute_flat_loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return result.x.reshape(start.shape) * inverse_std


def _compute_target_offsets(class_rows: Floats, targets: int) -> Floats:
    """Return the vectors from targets to their anchors, of shape `(anchors, targets, columns)`."""
    _, neighbor_indices = NeighborIndex(class_rows).find_nearest_excluding_self(
        min(targets, len(class_rows) - 1)
    )
    return class_rows[:, None] - class_rows[neighbor_indices]


def _count_active_hinges(
    components: Floats, anchors: Floats, offsets: Floats, other_class_points: Floats
) -> tuple[Floats, Floats]:
    """Return the impostor count per (anchor, target) pair, and the scatter of impostors about anchors."""
    mapped_anchors, mapped_impostors = anchors @ components.T, other_class_points @ components.T
    # ‖anchor‖² is left out of both sides of the comparison, which saves a pass over all pairs.
    margin_bounds = 1 + ((offsets @ components.T) ** 2).sum(axis=2) - (mapped_anchors**2).sum(axis=1)[:, None]
    other_norms, cross_factor = (mapped_impostors**2).sum(axis=1), -2 * mapped_impostors.T
    hinge_counts, scatter = np.zeros(margin_bounds.shape), np.zeros_like(components)
    for block in iterate_blocks(len(anchors), len(other_class_points)):
        distances = mapped_anchors[block] @ cross_factor
        distances += other_norms
        close_indices = np.flatnonzero(distances < margin_bounds[block].max(axis=1, keepdims=True))
        anchor, impostor = np.divmod(close_indices, len(other_class_points))
        active_mask = distances.ravel()[close_indices, None] < margin_bounds[block][anchor]
        for target, is_active in enumerate(active_mask.T):
            hinge_counts[block, target] = np.bincount(anchor[is_active], minlength=len(distances))
        scatter += _compute_scatter_matrix(
            anchors[block][anchor] - other_class_points[impostor], active_mask.sum(axis=1)
        )
    return hinge_counts, scatter


def _compute_scatter_matrix(vectors: Floats, weights: Floats) -> Floats:
    """Return Σ weight · vector vectorᵀ."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    return (flat.T * weights.ravel()) @ flat
