"""Decide whether other runs corroborate a flagged value, which then stays an inlier.

Masks have one entry for each flagged run, or shape (flagged runs, neighbors), unless stated otherwise.
"""

import math

import numpy as np

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.models import Surrogate
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.outlier_inputs import OutlierTestConfig


class FlaggedRuns:
    """Flagged runs, compared with their replicates and nearest neighbors."""

    def __init__(
        self,
        model: Surrogate,
        test: OutlierTestConfig,
        families: Ints,
        predictions: Floats,
        rows: Ints,
        neighbor_rows: Ints,
    ) -> None:
        X, y = model.data.X, model.data.y
        self.model, self.test, self.families, self.rows = model, test, families, rows
        self.values, self.predictions = y[rows, None], predictions[rows, None]
        self.residuals = self.values - self.predictions
        self.magnitudes = np.abs(self.residuals)
        self.refuted_mask = self._is_refuted_by_replicates(families)

        # A refuted value is no evidence, for itself or for another fault of the same size.
        valid_mask = np.ones(len(y), dtype=bool)
        valid_mask[rows] = ~self.refuted_mask
        self.differences = np.where(valid_mask[neighbor_rows], np.abs(y[neighbor_rows] - self.values), np.inf)
        self.reproduced_mask = self.is_reproduced_by(neighbor_rows) & valid_mask[neighbor_rows]
        self.distances = np.sqrt(((X[neighbor_rows] - X[rows, None]) ** 2).mean(axis=2))
        self.distances[families[neighbor_rows] == families[rows, None]] = 0.0  # a grid may move a replicate
        self.near_duplicate_mask = self.distances <= SCREEN_CONFIG.near_duplicate_radius

    def is_reproduced_by(self, other_rows: Ints) -> Mask:
        """Whether each of `other_rows` departs from the prediction in the same direction, half as far."""
        return (self.model.data.y[other_rows] - self.values) * np.sign(self.residuals) >= -self.magnitudes / 2

    def _is_refuted_by_replicates(self, families: Ints) -> Mask:
        """Whether most of a run's own replicates fail to reproduce it."""
        replicated_rows = np.flatnonzero(self.test.screened_mask & (np.bincount(families)[families] > 1))
        replicate_mask = families[replicated_rows] == families[self.rows, None]
        replicate_mask &= replicated_rows != self.rows[:, None]
        return (np.where(self.is_reproduced_by(replicated_rows), 1, -1) * replicate_mask).sum(axis=1) < 0


def compute_corroborated_mask(flagged: FlaggedRuns) -> Mask:
    uncontradicted_mask = ~flagged.refuted_mask & ~_is_contradicted_by_neighbors(flagged)
    corroborated_mask = uncontradicted_mask & (
        _is_matched_by_duplicates(flagged) | _is_matched_by_neighbors(flagged)
    )
    # At the edge of a cliff, adjacent runs disagree as a rule.
    corroborated_mask |= ~flagged.refuted_mask & _is_confirmed_level(flagged)
    if flagged.test.is_goal and corroborated_mask.any():
        corroborated_mask |= uncontradicted_mask & _is_saturated_optimum(flagged, corroborated_mask)
    return corroborated_mask


def _is_matched_by_duplicates(flagged: FlaggedRuns) -> Mask:
    """Whether near duplicates have the same value, within the noise."""
    model, magnitudes = flagged.model, flagged.magnitudes
    noise_stds = math.sqrt(2 * model.gp.noise_variance) / model.compute_slopes(flagged.predictions)
    noise_tolerances = np.minimum(SCREEN_CONFIG.duplicate_noise_z_score * noise_stds, magnitudes / 3)
    match_mask = flagged.differences <= SCREEN_CONFIG.duplicate_tolerance * magnitudes + noise_tolerances
    # Gross errors of one type often agree, as do faults once they are common: these need two matches.
    has_faults = (
        len(flagged.rows) > SCREEN_CONFIG.max_single_duplicate_flag_count or flagged.refuted_mask.any()
    )
    required_counts = 1 + (flagged.test.gross_mask[flagged.rows] | has_faults)
    return (match_mask & flagged.near_duplicate_mask).sum(axis=1) >= required_counts


def _is_confirmed_level(flagged: FlaggedRuns) -> Mask:
    """Whether a poor value matches one that a replicate has confirmed at any point, as beyond a cliff."""
    rows = flagged.model.rows
    families = flagged.families[rows]
    confirmed_rows = rows[np.bincount(families)[families] > 1]
    differences = np.abs(flagged.model.data.y[confirmed_rows] - flagged.values)
    match_mask = differences <= SCREEN_CONFIG.neighbor_tolerance * flagged.residuals
    return (match_mask & (flagged.families[confirmed_rows] != flagged.families[flagged.rows, None])).any(
        axis=1
    )


def _is_matched_by_neighbors(flagged: FlaggedRuns) -> Mask:
    """Whether two neighbors have a similar value, as beside a step, or three where two could by chance."""
    match_counts = (flagged.differences <= SCREEN_CONFIG.neighbor_tolerance * flagged.magnitudes).sum(axis=1)
    # On a slope, neighbors take every value, so each that matches only roughly cancels a match.
    rough_match_counts = (flagged.differences <= flagged.magnitudes / 2).sum(axis=1) - match_counts
    has_many_flags = len(flagged.rows) > SCREEN_CONFIG.max_two_neighbor_flag_count
    required_counts = 2 + (_is_common_fault_size(flagged, match_counts == 0) | has_many_flags)
    return match_counts - rough_match_counts >= required_counts


def _is_common_fault_size(flagged: FlaggedRuns, isolated_mask: Mask) -> Mask:
    """Whether two isolated flagged runs have a similar residual. Equal values are a plateau, not faults."""
    similar_mask = np.abs(flagged.residuals.T - flagged.residuals) < flagged.magnitudes / 2
    similar_mask &= flagged.values != flagged.values.T
    return similar_mask[:, isolated_mask].sum(axis=1) >= 2


def _is_contradicted_by_neighbors(flagged: FlaggedRuns) -> Mask:
    """Whether a weighted vote of the adjacent runs rejects the value."""
    votes = np.where(flagged.reproduced_mask, 1, -SCREEN_CONFIG.contradiction_weight)
    return (votes * (flagged.distances <= SCREEN_CONFIG.min_feature_width)).sum(axis=1) < 0


def _is_saturated_optimum(flagged: FlaggedRuns, corroborated_mask: Mask) -> Mask:
    """Whether a value equals the minimum, and that minimum is corroborated at some point."""
    y = flagged.model.data.y
    minimum_mask = y[flagged.rows] == y[flagged.model.rows].min()
    return minimum_mask & (corroborated_mask & minimum_mask).any()
