"""Alternate screening and drift correction of one channel, until its inlier mask and offsets agree.

A large offset distorts the inlier mask and the warp, and thereby its own least-squares estimate.
Median-based offsets remove most of it first.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bo_planner.screen.batches import DriftSearch, Offsets, has_input_overlap, is_within_offset_tolerance
from bo_planner.screen.channel import ChannelResult
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.drift import Drift


def iterate_drift_correction(
    result: ChannelResult, search: DriftSearch, screen_corrected: Callable[[Offsets], ChannelResult]
) -> tuple[ChannelResult, list[Drift]]:
    """Return the final result and its drifts, each of which was detected again after its correction.

    `result` is corrected by `search.previous_offsets`. `screen_corrected` screens under other offsets.
    """
    applied, visited_keys = dict(search.previous_offsets), set(search.previous_offsets)
    confirmed: tuple[ChannelResult, list[Drift]] | None = None
    for _ in range(SCREEN_CONFIG.max_correction_passes):
        drifts = search.detect_drifts(result, applied)
        proposed = {drift.key: drift.offset for drift in drifts}
        if applied.keys() <= proposed.keys():
            confirmed = result, [replace(d, offset=applied[d.key]) for d in drifts if d.key in applied]
            if initial_offsets := _propose_initial_offset(result, search, visited_keys):
                proposed = applied | initial_offsets
            elif new_keys := proposed.keys() - applied.keys():
                proposed |= {key: _cross_check_offset(proposed[key], result, search, key) for key in new_keys}
            elif all(abs(drift.offset - applied[drift.key]) <= drift.error / 2 for drift in drifts):
                proposed = _extend_segments(result, search, applied)
                if proposed.keys() <= visited_keys:
                    break
        elif confirmed is not None and proposed.keys() == {drift.key for drift in confirmed[1]}:
            break  # the new offset was not detected again
        applied, result = proposed, screen_corrected(proposed)
        visited_keys.update(proposed)
    return confirmed or (screen_corrected({}), [])


def _cross_check_offset(offset: float, result: ChannelResult, search: DriftSearch, key: int) -> float:
    """Return `offset`, or the held-out group's median residual if the two disagree."""
    model, member_mask = result.model, search.member_mask[search.keys == key][0]
    reference_model = model.restrict_to_rows(model.training_mask & ~member_mask)
    predictions = reference_model.unwarp_values(
        reference_model.gp.compute_posterior(model.data.X[member_mask]).mean
    )
    median = float(np.median(model.data.y[member_mask] - predictions))
    return offset if abs(offset - median) < abs(offset) / SCREEN_CONFIG.median_offset_match_ratio else median


def _propose_initial_offset(
    result: ChannelResult, search: DriftSearch, visited_keys: set[int]
) -> dict[int, float]:
    """Return at most one offset, for a group that least squares cannot detect."""
    if result.outlier_scores is None or not len(search.keys):
        return {}
    key, offset = (
        _detect_level_shift(result, search) or _detect_consistent_offset(result, search) or (-1, 0.0)
    )
    return {key: offset} if offset and key not in visited_keys else {}


def _detect_level_shift(result: ChannelResult, search: DriftSearch) -> tuple[int, float] | None:
    """Return the key and offset of a group that a wide gap separates from the other values."""
    screened_mask, y = result.state.screened_mask, result.model.data.y
    trimmed_count = SCREEN_CONFIG.min_batch_size - 1
    values = np.sort(y[screened_mask])[trimmed_count:-trimmed_count]
    gaps = values[1:] - values[:-1]
    if gaps.max() <= (values[-1] - values[0]) / 2:
        return None
    high_mask = y > values[gaps.argmax()]
    side_masks = np.array([screened_mask & high_mask, screened_mask & ~high_mask])
    mismatch_counts = (search.member_mask[:, None] ^ side_masks).sum(axis=2)
    group = search.break_tie(mismatch_counts.min(axis=1) == mismatch_counts.min())
    if mismatch_counts.min() > search.member_mask[group].sum() / 3:
        return None
    if not has_input_overlap(result.model.data.X[screened_mask], search.member_mask[group, screened_mask]):
        return None
    key, side_mask = int(search.keys[group]), side_masks[mismatch_counts[group].argmin()]
    if not result.inlier_mask[
        side_mask
    ].any():  # the surrogate is trained on the other level alone, so is accurate
        return key, float(np.median(result.raw_residuals[side_mask]))
    return key, float(np.median(y[side_mask]) - np.median(y[screened_mask & ~side_mask]))


def _detect_consistent_offset(result: ChannelResult, search: DriftSearch) -> tuple[int, float] | None:
    """Return the key and offset of a group in which most runs share the median residual of its outliers."""
    outlier_mask, min_size = result.state.screened_mask & ~result.inlier_mask, SCREEN_CONFIG.min_batch_size
    if np.count_nonzero(outlier_mask) < min_size:
        return None
    outlier_counts, sizes = (search.member_mask & outlier_mask).sum(axis=1), search.member_mask.sum(axis=1)
    groups = np.flatnonzero(
        (outlier_counts > min_size - search.groups.is_batch(search.keys)) & (3 * outlier_counts >= sizes)
    )
    if not len(groups):
        return None
    residuals, member_mask = result.raw_residuals, search.member_mask[groups]
    medians = np.array([np.median(residuals[mask]) for mask in member_mask & outlier_mask])[:, None]
    tolerances = np.where(
        outlier_mask, SCREEN_CONFIG.outlier_offset_tolerance, SCREEN_CONFIG.inlier_offset_tolerance
    )
    match_counts = (member_mask & (np.abs(residuals - medians) < np.abs(medians) * tolerances)).sum(axis=1)
    majorities = 2 * match_counts - sizes[groups]
    index = majorities.argmax()
    return (int(search.keys[groups[index]]), medians[index].item()) if majorities[index] > 0 else None


def _extend_segments(result: ChannelResult, search: DriftSearch, applied: Offsets) -> dict[int, float]:
    """Return `applied`, with each segment extended back over the outliers that have the same offset."""
    extended = {}
    for key, offset in applied.items():
        if not search.groups.is_batch(key):
            for row in search.keys[search.keys < key][::-1].tolist():
                if result.inlier_mask[row] or search.groups.is_batch(row) or row in applied:
                    break
                if not is_within_offset_tolerance(result.raw_residuals[row] - offset, offset):
                    break
                key = row
        extended[key] = offset
    return extended
