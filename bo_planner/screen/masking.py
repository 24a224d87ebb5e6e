"""Alternative inlier masks against masking: several faults that the surrogate jointly fits as noise."""

import numpy as np

from bo_planner.arrays import Ints, Mask
from bo_planner.models import Surrogate
from bo_planner.models.refit import select_default_starts
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.gross import NORMAL_MAD
from bo_planner.screen.inliers import InlierFit, select_best_inlier_mask
from bo_planner.screen.neighbors import compute_proximity_mask
from bo_planner.screen.outlier_inputs import OutlierTestConfig
from bo_planner.screen.residuals import compute_residuals


def refit_without_large_residuals(fit: InlierFit, test: OutlierTestConfig, *other_masks: Mask) -> InlierFit:
    """If some inliers have residuals typical of faults, try masks without them, and `other_masks`."""
    model, scores = fit.model, fit.outlier_scores
    is_noise_free = model.gp.noise_variance**0.5 < SCREEN_CONFIG.negligible_noise_ratio * model.gp.y.std()
    if not other_masks and is_noise_free and not model.hyper.has_short_scale:
        return fit  # neither the noise nor a short-scale component can have absorbed a fault
    magnitudes = np.abs(compute_residuals(model, scores.held_out)[model.rows])
    levels = np.unique(model.data.y[model.rows])  # ties, as on a plateau, would make the MAD zero
    robust_std = np.median(np.abs(levels - np.median(levels))) / NORMAL_MAD
    threshold = max(
        SCREEN_CONFIG.large_residual_in_std * robust_std,
        np.quantile(magnitudes, SCREEN_CONFIG.min_inlier_fraction),
    )
    large_rows = model.rows[(magnitudes > threshold) & ~test.accepted_mask[model.rows]]
    removals = _split_contradicting_pairs(model, test)
    if (np.abs(scores.z_scores[large_rows]) > SCREEN_CONFIG.large_residual_z_score).any():
        removals.append(large_rows)
    if not removals:
        return fit
    masks = [fit.inlier_mask & ~np.isin(np.arange(len(fit.inlier_mask)), rows) for rows in removals]
    return select_best_inlier_mask(fit, [*masks, *other_masks], test, select_default_starts(model.data))


def _split_contradicting_pairs(model: Surrogate, test: OutlierTestConfig) -> list[Ints]:
    """Return the lower rows, then the higher rows, of the adjacent pairs whose values differ widely."""
    if model.gp.noise_variance**0.5 <= SCREEN_CONFIG.masking_noise_ratio * model.gp.y.std():
        return []
    X, warped = model.data.X[model.rows], model.gp.y
    pair_mask = compute_proximity_mask(X, X, SCREEN_CONFIG.min_feature_width)
    pair_mask &= warped - warped[:, None] > SCREEN_CONFIG.contradiction_in_std * warped.std()
    sides = [model.rows[pair_mask.any(axis=axis) & ~test.accepted_mask[model.rows]] for axis in (1, 0)]
    max_outlier_count = (1 - SCREEN_CONFIG.min_inlier_fraction) * len(model.rows)
    return [rows for rows in sides if 0 < len(rows) <= max_outlier_count]
