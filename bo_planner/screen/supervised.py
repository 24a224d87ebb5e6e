"""The `taught` filter: labeled k-NN under a learned metric, for fault types that the user has rejected.

A few accepted runs cannot cover the inlier distribution, but most unlabeled runs are inliers. So a run must
first be an outlier among those along a fault type's discriminant, which bounds the false alarm rate. Then its
neighbors vote: the rejected runs against the accepted and the typical unlabeled ones.
The *background* is all runs that the user has not rejected.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from bo_planner.anomaly import LabeledKNN
from bo_planner.anomaly.labeled import DEFAULT_TARGET_COUNT
from bo_planner.anomaly.metric import learn_components
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.screen.channel import ChannelResult
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.gross import NORMAL_MAD, scan_gross_outliers


def compute_feature_z_scores(result: ChannelResult) -> Floats:
    """Return z-scores from the surrogate, or from the mean if the parameters explain little variance.

    A surrogate of pure noise adds its own errors, which weaken the correlations between channels.
    """
    model, residuals = result.model, result.raw_residuals
    y = model.data.y
    if residuals[model.rows].var() < (1 - SCREEN_CONFIG.min_explained_variance) * y[model.rows].var():
        resolution = scan_gross_outliers(model.data.X, y, model.training_mask).resolution
        stds = result.held_out.std / model.compute_slopes(y - residuals)
        return residuals / np.hypot(stds, resolution / 2) if resolution else result.z_scores
    return (y - y[model.rows].mean()) / (y[model.rows].std() or 1.0)


@dataclass(frozen=True, eq=False)
class SupervisedFaultModel:
    features: Floats
    accepted_rows: Ints
    fault_rows: Ints  # the rejected runs that belong to a fault type
    unlabeled_mask: Mask
    margins: Floats  # each run's largest discriminant score, minus the false alarm threshold

    @cached_property
    def scores(self) -> Floats:
        """Positive for the runs to flag. NaN for those that the user has labeled."""
        scores = np.where(self.unlabeled_mask, self.margins, np.nan)
        candidate_mask = self.unlabeled_mask & (self.margins > 0)
        if candidate_mask.any():
            typical_mask = self.unlabeled_mask & (self.margins < -SCREEN_CONFIG.inlier_example_margin)
            rows = np.concatenate([self.fault_rows, self.accepted_rows, _select_latest_rows(typical_mask)])
            fault_mask = np.arange(len(rows)) < len(self.fault_rows)
            # LMNN starts from the Euclidean metric, which misses a fault that only breaks a correlation.
            whitened = self.features @ np.linalg.cholesky(_estimate_precision(self.features[typical_mask]))
            embedded = whitened @ learn_components(whitened[rows], fault_mask, DEFAULT_TARGET_COUNT).T
            classifier = LabeledKNN.fit(embedded[rows], fault_mask, SCREEN_CONFIG.voting_neighbor_count)
            scores[candidate_mask] *= classifier.flag(embedded[candidate_mask])
        return scores

    def find_similar_faults(self, row: int) -> tuple[list[int], dict[int, float]]:
        """Return the fault rows nearest to `row`, and the signs of its two largest shared features."""
        distances = np.linalg.norm(self.features[self.fault_rows] - self.features[row], axis=1)
        nearest_indices = np.argsort(distances)[: SCREEN_CONFIG.voting_neighbor_count]
        nearest_rows = np.sort(self.fault_rows[nearest_indices])
        products = self.features[nearest_rows].mean(axis=0) * self.features[row]
        return nearest_rows.tolist(), {
            column: float(np.sign(self.features[row, column]))
            for column in np.argsort(-products)[:2].tolist()
            if products[column] >= min(products.max(), 1.0)
        }


def learn_fault_model(
    z_scores: Floats, accepted_mask: Mask, rejected_mask: Mask, unlabeled_mask: Mask, false_alarm_rate: float
) -> SupervisedFaultModel | None:
    """`z_scores` has shape (runs, channels). Returns None if the examples establish no fault type."""
    bound, min_count = SCREEN_CONFIG.max_feature_z_score, SCREEN_CONFIG.min_example_count
    features = np.clip(np.nan_to_num(z_scores), -bound, bound)  # a missing value equals its prediction
    background_mask, remaining_rows = accepted_mask | unlabeled_mask, _select_latest_rows(rejected_mask)
    if accepted_mask.sum() < min_count or background_mask.sum() < SCREEN_CONFIG.min_background_count:
        return None
    features = features - np.median(features[background_mask], axis=0)
    type_scores, fault_rows = [], list[int]()
    while len(remaining_rows) >= min_count:
        scores = _score_largest_fault_type(features, background_mask, remaining_rows)
        if scores is None:
            break
        type_scores.append(scores)
        member_mask = scores[remaining_rows] > SCREEN_CONFIG.fault_member_z_score
        fault_rows += remaining_rows[member_mask].tolist()
        remaining_rows = remaining_rows[~member_mask]
    if not type_scores:
        return None
    degrees_of_freedom = max(background_mask.sum() - features.shape[1], 3)
    margins = np.max(type_scores, axis=0) - stdtrit(
        degrees_of_freedom, 1 - false_alarm_rate / len(type_scores)
    )
    return SupervisedFaultModel(
        features, _select_latest_rows(accepted_mask), np.array(fault_rows), unlabeled_mask, margins
    )


def _select_latest_rows(mask: Mask) -> Ints:
    return np.flatnonzero(mask)[-SCREEN_CONFIG.max_example_count :]


def _score_largest_fault_type(features: Floats, background_mask: Mask, fault_rows: Ints) -> Floats | None:
    """Score all runs along the linear discriminant of the largest cluster of `fault_rows`, if one exists."""
    member_z_score, min_count = SCREEN_CONFIG.fault_member_z_score, SCREEN_CONFIG.min_example_count
    # Either all faults have one type, or some single fault is representative of a type.
    seeds = np.vstack([features[fault_rows].mean(axis=0), features[fault_rows]])
    precision = _estimate_precision(features[background_mask])
    scores = _standardize_scores(features @ precision @ seeds.T, background_mask)
    scores = scores[:, (scores[fault_rows] > member_z_score).sum(axis=0).argmax()]
    for _ in range(SCREEN_CONFIG.discriminant_step_count):
        member_rows = fault_rows[scores[fault_rows] > member_z_score / 2]
        if len(member_rows) < min_count:
            return None
        # Unlabeled faults, of this type or its opposite, would inflate the variance along the discriminant.
        precision = _estimate_precision(features[background_mask & (np.abs(scores) < member_z_score)])
        directions = features[member_rows] @ precision
        # The mean of a few examples is nonzero in every column by chance, so only significant ones count.
        errors = np.sqrt(np.maximum(directions.var(axis=0), precision.diagonal()) / len(member_rows))
        weights = directions.mean(axis=0)
        weights *= np.abs(weights) > SCREEN_CONFIG.discriminant_weight_t_value * errors
        scores = _standardize_scores(features @ weights, background_mask)
    return scores if (scores[fault_rows] > SCREEN_CONFIG.fault_type_z_score).sum() >= min_count else None


def _estimate_precision(samples: Floats) -> Floats:
    covariance = np.atleast_2d(np.cov(samples.T)) + np.eye(samples.shape[1]) / len(samples)
    return np.asarray(np.linalg.inv(covariance), dtype=float)


def _standardize_scores(scores: Floats, background_mask: Mask) -> Floats:
    """Standardize each column by the background's inliers. Unlabeled faults may lie in either tail."""
    background = scores[background_mask]
    deviations = np.abs(background - np.median(background, axis=0))
    robust_stds = np.median(deviations, axis=0) / NORMAL_MAD
    inlier_mask = deviations <= SCREEN_CONFIG.fault_type_z_score * robust_stds
    stds = np.maximum(background.std(axis=0, where=inlier_mask), 1e-9)
    return (scores - background.mean(axis=0, where=inlier_mask)) / stds
