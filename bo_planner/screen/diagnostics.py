"""The diagnostics filter: k-NN on the residuals of a surrogate of each diagnostic."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import stdtrit

from bo_planner.anomaly import KNN
from bo_planner.arrays import Floats, Mask
from bo_planner.gp import ValueScale
from bo_planner.gp.scale import select_linear_scale
from bo_planner.models import Observations
from bo_planner.models.refit import ChannelState, build_surrogate
from bo_planner.screen.channel import ChannelResult, screen_channel
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.gross import NORMAL_MAD, GrossOutlierScan
from bo_planner.screen.neighbors import find_nearest_rows
from bo_planner.screen.outlier_inputs import OutlierTestConfig
from bo_planner.screen.outlier_scores import compute_outlier_scores


def find_converged_residuals(values: Floats) -> Mask:
    """Mask the solver residuals that indicate convergence. Their magnitude carries no information."""
    magnitudes = np.abs(values)
    rounding_count = np.count_nonzero(magnitudes < SCREEN_CONFIG.rounding_level)
    is_solver_residual = 4 * rounding_count >= np.count_nonzero(~np.isnan(values))
    return is_solver_residual & (magnitudes <= SCREEN_CONFIG.solver_tolerance)


def select_diagnostic_scale(values: Floats) -> ValueScale:
    """Logarithmic if the values span a decade, as residuals and durations do, and otherwise linear."""
    positive, negative = np.sort(values[values > 0]), values[values < 0]
    # A few zeros, or one error code such as −1, are compatible with a positive quantity.
    min_positive_count = max(SCREEN_CONFIG.log_scale_positive_fraction * len(values), 3)
    is_positive = len(positive) >= min_positive_count and not (negative != negative[:1]).any()
    if is_positive and positive[-2] / SCREEN_CONFIG.log_scale_min_ratio > positive[1]:
        return ValueScale(float(positive[0]), knee=1.0)
    return select_linear_scale(values)


@dataclass(frozen=True, eq=False)
class ConstantDiagnostic:
    """A diagnostic that has one value in nearly all runs, and so has no surrogate."""

    mode: float
    z_scores: Floats  # in units of the last digit; 0 where neighbors also depart from the mode


def detect_constant_diagnostic(X: Floats, values: Floats, screened_mask: Mask) -> ConstantDiagnostic | None:
    scale = select_linear_scale(values[screened_mask])
    values = scale.scale_values(values)
    screened_values = values[screened_mask]
    mode = _compute_upper_median(screened_values)
    if np.count_nonzero(screened_values == mode) < SCREEN_CONFIG.constant_fraction * len(screened_values):
        return None
    z_scores = np.where(np.isnan(values), np.nan, 0.0)
    rows = np.flatnonzero((values != mode) & ~np.isnan(values))
    if len(rows):
        neighbor_rows = find_nearest_rows(
            X, rows, np.flatnonzero(screened_mask), SCREEN_CONFIG.constant_neighbor_count
        )
        isolated_mask = (values[neighbor_rows] != mode).sum(axis=1) < 2
        resolution = _infer_decimal_resolution(np.array([mode, *values[rows]]))
        z_scores[rows] = (values[rows] - mode) / resolution * isolated_mask
    return ConstantDiagnostic(float(scale.unscale_values(np.array(mode))), z_scores)


def _compute_upper_median(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _infer_decimal_resolution(levels: Floats) -> float:
    """Return the unit of the last decimal digit of `levels`, at least the rounding error of `levels[0]`."""
    units = 10.0 ** -np.arange(13)
    multiples = levels[:, None] / units
    integral_mask = (np.abs(multiples - multiples.round()) <= 1e-14 * np.abs(multiples)).all(axis=0)
    return max(units[integral_mask].max(initial=units[-1]), 1e-6 * abs(levels[0]))


def screen_diagnostic(
    data: Observations, screened_mask: Mask, scan: GrossOutlierScan, state: ChannelState | None
) -> ChannelResult:
    """Model a diagnostic robustly. A step whose new values are all well predicted costs one factorization."""
    # The user's acceptance applies to a run's outcomes, and does not make its diagnostics inliers.
    accepted_mask = np.zeros_like(screened_mask)
    test = OutlierTestConfig(
        screened_mask, accepted_mask, scan.gross_mask, SCREEN_CONFIG.diagnostic_fault_rate, scan.resolution
    )
    if state and not state.is_refit_due(test.screened_count, SCREEN_CONFIG.diagnostic_refit_growth):
        previous_inlier_mask, previous_mask = state.resize_masks(len(screened_mask))
        inlier_mask = test.plausible_mask & (previous_inlier_mask | ~previous_mask)
        has_enough_inliers = np.count_nonzero(inlier_mask) >= SCREEN_CONFIG.min_diagnostic_count
        if has_enough_inliers and (value_std := float(data.y[inlier_mask].std())):
            model = build_surrogate(data, inlier_mask, state.hyper)
            active_mask = screened_mask & (model.training_mask | ~inlier_mask)
            scores = compute_outlier_scores(model, replace(test, value_std=value_std), active_mask)
            new_z_scores = np.abs(scores.z_scores[screened_mask & ~previous_mask])
            if (new_z_scores < SCREEN_CONFIG.diagnostic_stale_z_score).all():
                state = replace(state, inlier_mask=inlier_mask, screened_mask=screened_mask)
                return ChannelResult(model, inlier_mask, state, scores)
    return screen_channel(data, test, state)


def rescale_with_std_floor(z_scores: Floats, std: Floats) -> Floats:
    """Recompute `z_scores` with `std` at least the robust std of all residuals, in case of overfitting."""
    magnitudes = np.abs(z_scores * std)
    min_std = _compute_upper_median(magnitudes[~np.isnan(magnitudes)]) / NORMAL_MAD
    return z_scores * std / np.maximum(std, min_std)


def compute_isolation_scores(z_scores: Floats, screened_mask: Mask) -> Floats:
    """Return the radius around each z-score that contains `min_mode_fraction` of all z-scores."""
    scores, rows = np.full(len(screened_mask), np.nan), np.flatnonzero(screened_mask & np.isfinite(z_scores))
    reference_count, fraction = SCREEN_CONFIG.isolation_reference_count, SCREEN_CONFIG.min_mode_fraction
    indices = ((np.arange(reference_count) + 0.5) / reference_count * len(rows)).astype(int)
    detector = KNN.fit(np.sort(z_scores[rows])[indices], k=int(fraction * reference_count))
    # In one dimension, the detector's score is ln(2 × radius / fraction).
    scores[rows] = np.exp(detector.score(z_scores[rows])) * fraction / 2
    return scores


def compute_abnormal_mask(z_scores: Floats, screened_mask: Mask, false_alarm_rate: float) -> Mask:
    """Mask the runs whose z-score is both large and isolated."""
    # With few runs the std is uncertain, so the tails are heavier.
    degrees = min(SCREEN_CONFIG.diagnostic_degrees_of_freedom, int(np.count_nonzero(screened_mask)) // 2)
    threshold = _compute_t_threshold(degrees, false_alarm_rate)
    large_mask = screened_mask & (np.abs(z_scores) > threshold)
    if not large_mask.any():
        return large_mask
    # The outermost quarter of normal z-scores on either side begins at |z| = NORMAL_MAD.
    return large_mask & (compute_isolation_scores(z_scores, screened_mask) > threshold - NORMAL_MAD)


@lru_cache(maxsize=256)
def _compute_t_threshold(degrees_of_freedom: int, false_alarm_rate: float) -> float:
    return float(stdtrit(degrees_of_freedom, 1 - false_alarm_rate / 2))
