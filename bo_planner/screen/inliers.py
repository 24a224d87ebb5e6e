"""Search for the inlier mask: iterate it under one surrogate, alternate with refits, and compare results."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bo_planner.arrays import Mask
from bo_planner.gp import Hyperparameters
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.models import Observations, Surrogate
from bo_planner.models.refit import fit_surrogate, select_training_mask
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.outlier_inputs import OutlierTestConfig
from bo_planner.screen.outlier_scores import OutlierScores, compute_outlier_scores


@dataclass(frozen=True, eq=False)
class InlierFit:
    model: Surrogate
    inlier_mask: Mask
    outlier_scores: OutlierScores
    corroborated_mask: Mask  # admitted despite their scores, because other runs agree

    def compute_log_evidence(self, test: OutlierTestConfig) -> float:
        """ln p(y): the inliers under the surrogate, the outliers as faults, and the prior on their count."""
        rate, prior_rate = _estimate_fault_rate(test, self.inlier_mask), test.fault_rate
        log_prior = test.screened_count * math.log1p(-rate)
        log_prior += SCREEN_CONFIG.fault_prior_run_count * (
            prior_rate * math.log(rate) + (1 - prior_rate) * math.log1p(-rate)
        )
        log_fault_densities = self.outlier_scores.log_fault_densities[test.screened_mask & ~self.inlier_mask]
        return self.model.compute_log_posterior() + float(log_fault_densities.sum()) + log_prior


def _estimate_fault_rate(test: OutlierTestConfig, inlier_mask: Mask) -> float:
    """Return the posterior mean rate. One outlier is discounted, so that none is evidence against itself."""
    run_count, prior_count = test.screened_count, SCREEN_CONFIG.fault_prior_run_count
    outlier_count = max(run_count - int(np.count_nonzero(inlier_mask)) - 1, 0)
    rate = (test.fault_rate * prior_count + outlier_count) / (prior_count + run_count)
    return min(rate, SCREEN_CONFIG.max_fault_rate_ratio * test.fault_rate)


def _compute_min_inlier_count(test: OutlierTestConfig) -> float:
    ordinary_count = np.count_nonzero(test.screened_mask & ~test.gross_mask)
    return max(SCREEN_CONFIG.min_inlier_fraction * ordinary_count, SCREEN_CONFIG.min_run_count - 1)


def _is_predicted_magnitude(model: Surrogate, scores: OutlierScores) -> Mask:
    """Whether a value is in its predictive interval, or is predicted at least half as far out."""
    y = model.data.y
    median = np.median(y[model.rows])
    predicted_offsets = (model.unwarp_values(scores.held_out.mean) - median) * np.sign(y - median)
    within_mask = ~(np.abs(scores.z_scores) > SCREEN_CONFIG.min_outlier_z_score)
    return within_mask | (predicted_offsets >= np.abs(y - median) / 2)


def iterate_inlier_mask(model: Surrogate, inlier_mask: Mask, test: OutlierTestConfig) -> InlierFit:
    """Remove the largest outliers and admit supported runs, with fixed hyperparameters, to a fixed point.

    Inliers outside the training set of `model` are not tested again.
    """
    inlier_mask = inlier_mask.copy()
    min_inlier_count = _compute_min_inlier_count(test)
    removal_counts, corroborated_mask = np.zeros(len(inlier_mask), dtype=int), np.zeros_like(inlier_mask)
    for update_count in range(SCREEN_CONFIG.max_mask_updates + 1):
        active_mask = test.screened_mask & (model.training_mask | ~inlier_mask)
        fault_rate = _estimate_fault_rate(test, inlier_mask)
        scores = compute_outlier_scores(model, replace(test, fault_rate=fault_rate), active_mask)
        if update_count == SCREEN_CONFIG.max_mask_updates:
            break
        # A gross value is admitted only if it is corroborated or close to its prediction.
        unsupported_mask = test.gross_mask & ~inlier_mask & ~scores.corroborated_mask
        if unsupported_mask.any():
            unsupported_mask &= ~_is_predicted_magnitude(model, scores)
        outlier_mask = (scores.outlier_mask | unsupported_mask) & ~test.accepted_mask
        admission_mask = active_mask & ~inlier_mask & ~outlier_mask
        admission_mask &= removal_counts < SCREEN_CONFIG.max_removal_count
        removal_mask = model.training_mask & outlier_mask & scores.local_maximum_mask
        removable_count = int(np.count_nonzero(inlier_mask) - min_inlier_count)
        if removable_count > 0 and removal_mask.any():
            severities = np.where(removal_mask, np.abs(scores.z_scores), -1.0)
            removed_rows = np.argsort(-severities)[:removable_count]
            removed_rows = removed_rows[severities[removed_rows] >= severities.max() / 2]
            inlier_mask[removed_rows] = False
            removal_counts[removed_rows] += 1
            model = model.restrict_to_rows(model.training_mask & inlier_mask)
        elif admission_mask.any():
            inlier_mask |= admission_mask
            corroborated_mask |= admission_mask & scores.corroborated_mask
            model = model.restrict_to_rows(
                select_training_mask(model.data.y, model.training_mask | admission_mask)
            )
        else:
            break
    return InlierFit(model, inlier_mask, scores, corroborated_mask)


def _contains_mask(masks: Iterable[Mask], mask: Mask) -> bool:
    return any((mask == other).all() for other in masks)


def search_inlier_mask(
    data: Observations,
    initial_mask: Mask,
    test: OutlierTestConfig,
    starts: list[Hyperparameters],
    visited_masks: Sequence[Mask] = (),
) -> InlierFit:
    """Alternate refits and mask iterations, until the mask is unchanged or in `visited_masks`."""
    mask = initial_mask
    for _ in range(SCREEN_CONFIG.max_refit_count):
        fit = iterate_inlier_mask(fit_surrogate(data, mask, starts), mask, test)
        if _contains_mask([mask, *visited_masks], fit.inlier_mask):
            break
        mask, starts = fit.inlier_mask, [fit.model.hyper]
    return fit


def select_best_inlier_mask(
    current: InlierFit, initial_masks: Iterable[Mask], test: OutlierTestConfig, starts: list[Hyperparameters]
) -> InlierFit:
    """Search from each of `initial_masks` to escape a local optimum, and return the highest evidence."""
    if test.screened_count > MODEL_CONFIG.max_training_count:
        return current  # the evidence of different subsamples is not comparable
    data, visited_masks, fits = current.model.data, [current.inlier_mask], list[InlierFit]()
    for mask in initial_masks:
        is_new = not _contains_mask(visited_masks, mask)
        if is_new and np.count_nonzero(mask) >= SCREEN_CONFIG.min_run_count - 1 and np.ptp(data.y[mask]):
            fits.append(search_inlier_mask(data, mask, test, starts, visited_masks))
            visited_masks += [mask, fits[-1].inlier_mask]
    fits = [fit for fit in fits if np.count_nonzero(fit.inlier_mask) >= _compute_min_inlier_count(test)]
    return max([current, *fits], key=lambda fit: fit.compute_log_evidence(test)) if fits else current
