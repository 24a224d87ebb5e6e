"""Score each value by the odds of two hypotheses: that it is a fault, or genuine."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.gp import Prediction
from bo_planner.models import Surrogate
from bo_planner.models.refit import build_unwarped_surrogate
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.corroboration import FlaggedRuns, compute_corroborated_mask
from bo_planner.screen.neighbors import find_nearest_rows
from bo_planner.screen.outlier_inputs import OutlierTestConfig
from bo_planner.screen.residuals import standardize_residuals

_NORMAL_MEAN_LOG_MAGNITUDE = -0.635  # the mean of ln|z| for a standard normal z


@dataclass(frozen=True, eq=False)
class OutlierScores:
    """One entry for each run; NaN for the runs that were not scored."""

    held_out: Prediction  # in warped units
    z_scores: Floats  # of the held-out prediction; for a flagged run, divided by its local noise factor
    log_fault_densities: Floats
    log_odds: Floats  # of a fault
    corroborated_mask: Mask  # flagged, but near duplicates or neighbors agree
    local_maximum_mask: Mask  # outliers in the training set with no larger outlier among their neighbors

    @property
    def outlier_mask(self) -> Mask:
        return (self.log_odds > 0) & ~self.corroborated_mask


class _PredictiveDensity(NamedTuple):
    """One surrogate's held-out Student-t density, at each run's value."""

    held_out: Prediction
    z_scores: Floats
    stds: Floats  # on the scale of the values, to first order


def compute_outlier_scores(model: Surrogate, test: OutlierTestConfig, active_mask: Mask) -> OutlierScores:
    """Score the training runs by leave-one-out prediction, and the rest of `active_mask` by the posterior."""
    X, y, other_rows = model.data.X, model.data.y, np.flatnonzero(active_mask & ~model.training_mask)
    densities = [_predict_density(member, test, other_rows) for member in _select_pooled_models(model, test)]
    held_out, z_scores, _ = densities[0]
    predictions = model.unwarp_values(held_out.mean)
    log_fault_densities = test.compute_log_fault_density(y - predictions)
    log_odds = _compute_log_odds(log_fault_densities, densities, 1.0)
    corroborated_mask, local_maximum_mask = np.zeros((2, len(y)), dtype=bool)
    scores = OutlierScores(
        held_out, z_scores, log_fault_densities, log_odds, corroborated_mask, local_maximum_mask
    )
    flagged_rows = np.flatnonzero((scores.outlier_mask | test.gross_mask & active_mask) & ~test.accepted_mask)
    if not len(flagged_rows):
        return scores

    # The neighbors of the flagged runs revise the arrays of `scores` in place.
    reference_rows = _select_reference_rows(model, test, active_mask)
    neighbor_rows = find_nearest_rows(X, flagged_rows, reference_rows, SCREEN_CONFIG.neighbor_count)
    severities = np.abs(z_scores) * (scores.outlier_mask & model.training_mask & ~test.accepted_mask)
    noise_factors = np.ones(len(y))
    noise_factors[flagged_rows] = np.maximum(
        _estimate_roughness(model, scores, flagged_rows, neighbor_rows),
        _estimate_noise_trend(X[reference_rows], z_scores[reference_rows], X[flagged_rows]),
    )
    log_odds[:] = _compute_log_odds(log_fault_densities, densities, noise_factors)
    z_scores /= noise_factors
    if test.families is not None:
        corroborated_mask[flagged_rows] = compute_corroborated_mask(
            FlaggedRuns(model, test, test.families, predictions, flagged_rows, neighbor_rows)
        )
    severities *= scores.outlier_mask
    local_maximum_mask[flagged_rows] = (severities[flagged_rows] > 0) & (
        severities[flagged_rows] >= severities[neighbor_rows].max(axis=1)
    )
    return scores


def _select_pooled_models(model: Surrogate, test: OutlierTestConfig) -> list[Surrogate]:
    """Return `model`, and for an outcome its unwarped version unless the inliers rule that out.

    A warp fitted to bounded values, such as yields, extrapolates a long tail in which a fault is plausible.
    """
    if test.families is None:
        return [model]
    unwarped = build_unwarped_surrogate(model)
    log_slope_ratios = np.log(model.compute_slopes(model.data.y[model.rows]) * model.value_span)
    gain = (model.gp.log_evidence - unwarped.gp.log_evidence) / len(model.rows) + log_slope_ratios.mean()
    return [model] if gain > SCREEN_CONFIG.max_pooled_warp_gain else [model, unwarped]


def _predict_density(model: Surrogate, test: OutlierTestConfig, other_rows: Ints) -> _PredictiveDensity:
    held_out, slopes = model.predict_warped_held_out(other_rows), model.compute_slopes(model.data.y)
    std = np.hypot(held_out.std, test.resolution / 2 * slopes) if test.resolution else held_out.std
    return _PredictiveDensity(held_out, standardize_residuals(model, held_out.mean, std), std / slopes)


def _compute_log_odds(
    log_fault_densities: Floats, densities: list[_PredictiveDensity], noise_factors: Floats | float
) -> Floats:
    """Return the log odds of a fault against the geometric mean of `densities`, scaled by `noise_factors`."""
    magnitudes = np.abs([density.z_scores for density in densities]) / noise_factors
    stds = np.array([density.stds for density in densities]) * noise_factors
    log_odds = log_fault_densities - (_compute_log_t_density(magnitudes) - np.log(stds)).sum(axis=0) / len(
        stds
    )
    large_mask = magnitudes.max(axis=0) > SCREEN_CONFIG.min_outlier_z_score
    return np.where(large_mask, log_odds, np.minimum(log_odds, 0.0))


def _select_reference_rows(model: Surrogate, test: OutlierTestConfig, active_mask: Mask) -> Ints:
    """Return the rows among which neighbors are searched.

    If the training set is a subsample of the inliers, the outliers are subsampled at the same rate.
    Otherwise they would be overrepresented, and corroborate each other.
    """
    other_rows = np.flatnonzero(active_mask & ~model.training_mask)
    stride = math.ceil((test.screened_count - len(other_rows)) / len(model.rows))
    latest_rows = other_rows[-SCREEN_CONFIG.neighbor_count :]
    return np.union1d(model.rows, np.concatenate([other_rows[::stride], latest_rows]))


def _compute_log_t_density(z_scores: Floats) -> Floats:
    """The Student-t log density, without the import time and call overhead of `scipy.stats`."""
    degrees = SCREEN_CONFIG.inlier_degrees_of_freedom
    log_peak = math.lgamma(degrees / 2 + 0.5) - math.lgamma(degrees / 2) - math.log(degrees * math.pi) / 2
    return log_peak - (degrees + 1) / 2 * np.log1p(z_scores**2 / degrees)


def _estimate_noise_trend(X: Floats, z_scores: Floats, query_points: Floats) -> Floats | float:
    """Return the std of `z_scores` at `query_points` if ln|z| has a significant slope in a column, else 1."""
    log_magnitudes = np.log(np.clip(np.abs(z_scores), *SCREEN_CONFIG.noise_trend_z_range))
    center, widths = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    slopes = log_magnitudes @ ((X - center) / widths) / len(X)
    column = np.abs(slopes).argmax()
    if abs(slopes[column]) * math.sqrt(len(X)) <= SCREEN_CONFIG.noise_trend_t_value * log_magnitudes.std():
        return 1.0
    offsets = slopes[column] * (query_points[:, column] - center[column]) / widths[column]
    return np.exp(log_magnitudes.mean() - _NORMAL_MEAN_LOG_MAGNITUDE + offsets)


def _estimate_roughness(
    model: Surrogate, scores: OutlierScores, flagged_rows: Ints, neighbor_rows: Ints
) -> Floats:
    """Return the factor by which the std is underestimated around each flagged run, as at a discontinuity.

    A fault in the training set distorts its neighbors' z-scores, so those are recomputed without it.
    """
    z_scores = scores.z_scores[neighbor_rows]
    training_mask = model.training_mask[flagged_rows]
    if training_mask.any():
        gp, indices = model.gp, np.zeros(len(model.training_mask), dtype=np.intp)
        indices[model.rows] = np.arange(len(model.rows))
        rows, neighbors = flagged_rows[training_mask, None], neighbor_rows[training_mask]
        own_indices, neighbor_indices = indices[rows], indices[neighbors]
        couplings = np.take_along_axis(gp.compute_precision_rows(own_indices[:, 0]), neighbor_indices, axis=1)
        weights = couplings / gp.precision_diagonal[own_indices]
        precisions = np.maximum(gp.precision_diagonal[neighbor_indices] - weights * couplings, 1e-300)
        noise_stds = scores.held_out.std[rows] * np.sqrt(gp.precision_diagonal[own_indices])
        alpha = gp.alpha[neighbor_indices] - weights * gp.alpha[own_indices]
        z_scores[training_mask] = np.where(
            model.training_mask[neighbors],
            alpha / (noise_stds * np.sqrt(precisions)),
            z_scores[training_mask],
        )
    magnitudes = np.abs(z_scores)
    magnitudes.sort(axis=1)
    return np.maximum(magnitudes[:, (magnitudes.shape[1] - 1) // 2] * SCREEN_CONFIG.roughness_factor, 1.0)
