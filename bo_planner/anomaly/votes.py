"""Scores from neighbor labels, and selection of k and the threshold.

Of a point's k nearest rows, N¹ are anomalous and N⁰ normal; π¹ and π⁰ are the classes' fractions of all rows.
F is the harmonic mean of the accuracy on normal rows and the accuracy on anomalous rows. Unlike the
precision-recall F1, it does not depend on those fractions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.arrays import Floats, Ints, Mask


class VoteRule(NamedTuple):
    k: int
    threshold: float
    f_score: float


def compute_log_odds(votes: ArrayLike, k: int, anomaly_fraction: float) -> Floats:
    """Return ln(π⁰N¹ / (π¹N⁰)), smoothed by one pseudo-count that is split by the class fractions."""
    votes = np.asarray(votes)
    return np.log1p(votes / anomaly_fraction) - np.log1p((k - votes) / (1 - anomaly_fraction))


def select_best_rule(neighbor_labels: Mask, anomaly_mask: Mask, min_k: int) -> VoteRule:
    """Return the rule with the highest F, given each row's leave-one-out neighbor labels, nearest first."""
    votes = neighbor_labels.cumsum(axis=1)
    max_k = votes.shape[1]
    # Indexed by k and by the largest vote count that is classified as normal.
    f_scores = np.full((max_k + 1, max_k), -1.0)
    for k in range(min_k, max_k + 1):
        specificity = _compute_vote_cdf(votes[~anomaly_mask, k - 1], k)
        sensitivity = 1 - _compute_vote_cdf(votes[anomaly_mask, k - 1], k)
        f_scores[k, :k] = (
            2 * specificity * sensitivity / np.maximum(specificity + sensitivity, np.finfo(float).tiny)
        )
    # With well-separated classes many rules tie. The median one is farthest from the worse rules.
    best_mask = f_scores == f_scores.max()
    k = _find_median_index(best_mask.any(axis=1))
    max_normal_votes = _find_median_index(best_mask[k])
    threshold = compute_log_odds(max_normal_votes + 0.5, k, anomaly_mask.mean())
    return VoteRule(k, float(threshold), float(f_scores[k, max_normal_votes]))


def _compute_vote_cdf(votes: Ints, k: int) -> Floats:
    """Return the fraction of rows with at most 0, 1, ..., k − 1 votes."""
    return np.bincount(votes, minlength=k).cumsum()[:k] / len(votes)


def _find_median_index(mask: Mask) -> int:
    indices = np.flatnonzero(mask)
    return int(indices[len(indices) // 2])
