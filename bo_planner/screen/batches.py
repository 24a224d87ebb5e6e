"""The batch filter: find the groups whose runs share an offset.

Such runs corroborate each other under leave-one-out, so each group is held out whole. Least squares estimates
its offset, and a density ratio checks that its residuals lie where those of the reference runs are rare.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtrc, stdtrit

from bo_planner.anomaly import ULSIF
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.gp.kernels import compute_squared_distances
from bo_planner.models import Surrogate
from bo_planner.models.refit import ChannelState
from bo_planner.screen.channel import ChannelResult
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.drift import Drift, Groups
from bo_planner.screen.neighbors import compute_near_duplicate_mask
from bo_planner.screen.offsets import Regression
from bo_planner.screen.residuals import compute_residuals

type Offsets = Mapping[int, float]  # by group key


@lru_cache(maxsize=256)
def _compute_gain_thresholds(false_alarm_rate: float) -> tuple[float, float]:
    """Return the squared critical t-values of one batch, and of the maximum over the segments."""
    levels = 1 - false_alarm_rate / 2 / np.array([1, SCREEN_CONFIG.effective_segment_count])
    degrees = [SCREEN_CONFIG.batch_degrees_of_freedom, SCREEN_CONFIG.segment_degrees_of_freedom]
    batch_threshold, segment_threshold = stdtrit(degrees, levels) ** 2
    return batch_threshold, segment_threshold


def is_within_offset_tolerance(errors: Floats, offset: float) -> Mask:
    return np.abs(errors) < abs(offset) / SCREEN_CONFIG.offset_match_ratio


@dataclass(frozen=True, eq=False)
class DriftSearch:
    """The inputs that are constant while one channel's offsets are iterated. A `group` indexes `keys`."""

    groups: Groups
    keys: Ints
    member_mask: Mask  # for each key, its screened runs
    previous_offsets: Offsets  # from the previous step
    false_alarm_rate: float
    resolution: float
    is_diagnostic: bool

    @classmethod
    def build_for_channel(
        cls,
        groups: Groups,
        screened_mask: Mask,
        state: ChannelState | None,
        previous_offsets: Offsets,
        false_alarm_rate: float,
        resolution: float,
        is_diagnostic: bool,
    ) -> DriftSearch:
        run_count = len(screened_mask)
        new_count = max(run_count - len(state.screened_mask), 0) if state else run_count
        lookback = min(SCREEN_CONFIG.segment_lookback + new_count, SCREEN_CONFIG.max_segment_lookback)
        keys = groups.select_testable_keys(screened_mask, lookback)
        if previous_offsets:
            # A batch label may have changed since the previous step.
            previous_offsets = {
                key: offset
                for key, offset in previous_offsets.items()
                if key < run_count and (key in keys or not groups.is_batch(key))
            }
            keys = np.union1d(keys, np.fromiter(previous_offsets, np.intp))
        member_mask = groups.compute_member_mask(keys) & screened_mask
        return cls(groups, keys, member_mask, previous_offsets, false_alarm_rate, resolution, is_diagnostic)

    def detect_drifts(self, result: ChannelResult, applied: Offsets) -> list[Drift]:
        """Find all drifts by forward selection. The values in `result` are corrected by `applied`."""
        if result.outlier_scores is None or not len(self.keys):
            return []
        training_mask = self.member_mask[:, result.model.rows]
        corrections = np.array([applied.get(key, 0.0) for key in self.keys.tolist()]) if applied else None
        initial = remaining = Regression.build_from_model(result.model, training_mask, corrections)
        max_gain, type_thresholds = (
            initial.compute_gains().max(),
            _compute_gain_thresholds(self.false_alarm_rate),
        )
        min_threshold = type_thresholds[not self.groups.has_batches]
        if not self.previous_offsets and max_gain <= min_threshold * initial.estimate_variance(max_gain):
            return []

        batch_mask, known_mask = (
            self.groups.is_batch(self.keys),
            np.isin(self.keys, list(self.previous_offsets)),
        )
        thresholds = np.where(batch_mask, *type_thresholds)
        thresholds *= np.where(known_mask, SCREEN_CONFIG.relaxed_threshold_ratio**2, 1.0)  # hysteresis
        min_sizes = np.where(batch_mask, SCREEN_CONFIG.min_batch_size, SCREEN_CONFIG.min_segment_length)
        eligible_mask, selected = training_mask.sum(axis=1) >= min_sizes, list[int]()
        while len(selected) < SCREEN_CONFIG.max_drift_count:
            reference_counts = (~(training_mask | training_mask[selected].any(axis=0))).sum(axis=1)
            eligible_mask &= reference_counts >= SCREEN_CONFIG.min_reference_count
            gains = remaining.compute_gains() * eligible_mask
            group = self.break_tie(gains >= gains.max() * (1 - 1e-6))
            variance = remaining.estimate_variance(gains[group])
            if gains[group] <= thresholds[eligible_mask].min(initial=np.inf) * variance:
                break
            eligible_mask[group] = False
            if (
                gains[group] > thresholds[group] * variance
                and self._is_offset_plausible(result, group, remaining.estimate_offset(group), applied)
                and (
                    known_mask[group]
                    or self._is_offset_robust(
                        remaining, group, training_mask[group], thresholds[group], applied
                    )
                )
            ):
                selected.append(group)
                remaining = remaining.project_out_group(group)
            elif not batch_mask[group]:
                eligible_mask &= batch_mask | known_mask  # the other segments overlap this one
        if not selected:
            return []
        offsets, errors = initial.estimate_joint_offsets(selected, remaining.estimate_variance())
        return list(map(Drift, self.keys[selected].tolist(), offsets.tolist(), errors.tolist(), strict=True))

    def break_tie(self, tied_mask: Mask) -> int:
        """Of groups that only differ from each other, select the latest, unless it is much larger."""
        sizes = self.member_mask.sum(axis=1)
        max_size = SCREEN_CONFIG.max_tied_size_ratio * sizes[tied_mask].min()
        return int(np.flatnonzero(tied_mask & (sizes <= max_size))[-1])

    def _is_offset_plausible(
        self, result: ChannelResult, group: int, offset: float, applied: Offsets
    ) -> bool:
        """Whether `offset` is consistent with the outliers, which least squares does not include."""
        member_mask, data, inlier_mask = self.member_mask[group], result.model.data, result.inlier_mask
        correction = applied.get(int(self.keys[group]), 0.0)
        if abs(offset) <= self.resolution:
            return False
        if correction and inlier_mask[member_mask].mean() < SCREEN_CONFIG.min_corrected_inlier_fraction:
            return False
        if not self.resolution and 2 * len(np.unique(data.y[member_mask])) <= member_mask.sum():
            return False  # a shifted response still varies, so equal values are a plateau
        if correction and result.outlier_scores is not None:
            # A member that fits only without the correction did not drift: a fault would not match by chance.
            residuals = compute_residuals(result.model, result.outlier_scores.held_out) + correction
            unshifted_mask = member_mask & ~inlier_mask & is_within_offset_tolerance(residuals, correction)
            if unshifted_mask.sum() > SCREEN_CONFIG.max_unshifted_fraction * member_mask.sum():
                return False
        member_rows, other_rows = (
            np.flatnonzero(member_mask),
            np.flatnonzero(result.state.screened_mask & ~member_mask),
        )
        pairs = np.nonzero(compute_near_duplicate_mask(data.X[member_rows], data.X[other_rows]))
        member_rows, other_rows = member_rows[pairs[0]], other_rows[pairs[1]]
        inlier_pair_mask = inlier_mask[member_rows] & inlier_mask[other_rows]
        refuting_mask = is_within_offset_tolerance(
            data.y[member_rows] + correction - data.y[other_rows], offset
        )
        return bool((refuting_mask & ~inlier_pair_mask).sum() <= (~refuting_mask).sum())

    def _is_offset_robust(
        self, regression: Regression, group: int, member_mask: Mask, threshold: float, applied: Offsets
    ) -> bool:
        """Whether neither local misfit, nor one outlier, nor variance between groups explains the offset."""
        model, order = regression.model, np.argsort(regression.model.rows)
        if not has_input_overlap(model.gp.factor.scaled_inputs[order], member_mask[order]):
            return False
        gain, remaining = regression.compute_gains()[group], regression.project_out_group(group)
        group_residuals, squared_distance = regression.compute_group_residuals(member_mask)
        variance = remaining.estimate_variance()
        null_variance = max(variance, (squared_distance - gain) / (len(group_residuals) - 1))
        batch_mask = self.groups.is_batch(self.keys)
        # A diagnostic may have a steady trend, so its segments are compared with each other too. An outcome's
        # batches are compared only after correction, since the offset distorts the fit to all of them.
        if self.is_diagnostic or (batch_mask[group] and self.keys[group] in applied):
            peer_gains = remaining.compute_gains()[batch_mask == batch_mask[group]]
            peer_gains = peer_gains[peer_gains > 0]
            if _do_groups_differ(peer_gains / variance):
                # Groups differ as a rule, so they are the sample, and give its few degrees of freedom.
                null_variance = max(null_variance, float(peer_gains.mean()))
                threshold = max(threshold, stdtrit(len(peer_gains) - 1, 1 - self.false_alarm_rate / 2) ** 2)
        if gain <= threshold * null_variance:
            return False
        if (
            regression.compute_min_leave_one_out_gain(group)
            <= SCREEN_CONFIG.relaxed_threshold_ratio**2 * threshold * variance
        ):
            return False
        is_marginal = gain <= SCREEN_CONFIG.extrapolation_std_ratio**2 * threshold * null_variance
        if is_marginal and not self.is_diagnostic and _is_extrapolated(model, member_mask):
            return False
        reference_residuals, std = remaining.compute_leave_one_out_residuals()[~member_mask], variance**0.5
        log_ratio = estimate_log_density_ratio(reference_residuals / std, group_residuals / std)
        return log_ratio > math.log(SCREEN_CONFIG.min_density_ratio)


def _do_groups_differ(gains: Floats) -> bool:
    """Whether the typical group has an offset, beyond chance. Without one, each of `gains` is χ²(1)."""
    return bool(
        len(gains) >= SCREEN_CONFIG.min_peer_group_count
        and np.median(gains) > SCREEN_CONFIG.null_median_gain
        and chdtrc(len(gains), gains.sum()) < SCREEN_CONFIG.group_variance_p_value
    )


def _is_extrapolated(model: Surrogate, member_mask: Mask) -> bool:
    """Whether a group's runs mostly lie where the other runs cannot show the surrogate to be unbiased.

    The acquisition selects the points with the best predictions and the largest uncertainty. Wherever the
    surrogate misfits, the residuals of those points all have the same sign, as those of drifted runs do.
    """
    member_rows, other_rows = model.rows[member_mask], model.rows[~member_mask]
    gp = model.restrict_to_rows(np.isin(np.arange(len(model.data.y)), other_rows)).gp
    reference, predicted = gp.leave_one_out(), gp.compute_posterior(model.data.X[member_rows])
    stds = np.sqrt(predicted.std**2 + gp.noise_variance)
    interpolated_mask = predicted.mean > np.quantile(
        reference.mean, SCREEN_CONFIG.extrapolation_mean_quantile
    )
    interpolated_mask &= stds < np.quantile(reference.std, SCREEN_CONFIG.extrapolation_std_quantile)
    return bool(interpolated_mask.mean() <= SCREEN_CONFIG.max_interpolated_fraction)


def has_input_overlap(points: Floats, member_mask: Mask) -> bool:
    """Whether enough of a group's runs are adjacent to other runs. A separate region may truly differ.

    `points` are in run order. A member counts if one of its two nearest runs is a nonmember, or if its
    nearest earlier run is, since later suggestions may cluster around it.
    """
    rows = np.flatnonzero(member_mask)
    distances = compute_squared_distances(points[rows], points)
    distances[np.arange(len(rows)), rows] = np.inf
    to_nonmember, to_members = distances[:, ~member_mask].min(axis=1), distances[:, member_mask]
    to_earlier_member = np.where(np.tri(len(rows), dtype=bool), to_members, np.inf).min(axis=1)
    to_second_member = np.partition(to_members, 1)[:, 1]
    overlap_mask = to_nonmember <= np.maximum(to_earlier_member, to_second_member)
    return bool(overlap_mask.sum() >= SCREEN_CONFIG.min_batch_size)


def estimate_log_density_ratio(reference_z_scores: Floats, group_z_scores: Floats) -> float:
    """Return the median over a group's runs of ln(group density / reference density)."""
    bound = SCREEN_CONFIG.density_ratio_max_z_score
    reference, group = np.clip(reference_z_scores, -bound, bound), np.clip(group_z_scores, -bound, bound)
    # The basis functions are centered on the group: the inverse ratio is unbounded where the group is absent.
    ridge = SCREEN_CONFIG.density_ratio_ridge_per_run * min(len(group), 100)
    return -float(np.median(ULSIF.fit(group, reference, bandwidth=1.0, regularization=ridge).score(group)))


def compute_group_scores(result: ChannelResult, groups: Groups, drifts: Sequence[Drift]) -> Floats:
    """Return the uncorrected log density ratio of each run's batch, drifted segment or the latest runs."""
    scores, scored_mask = np.full(len(result.inlier_mask), np.nan), np.isfinite(result.z_scores)
    offsets, model = {drift.key: drift.offset for drift in drifts}, result.model
    slopes = model.compute_slopes(model.unwarp_values(result.held_out.mean))
    uncorrected_z_scores = (
        result.z_scores + groups.compute_run_offsets(offsets) * slopes / result.held_out.std
    )
    keys = groups.select_testable_keys(scored_mask, 2 * SCREEN_CONFIG.min_segment_length)
    batch_mask = groups.is_batch(keys)
    scored_keys = [*keys[~batch_mask][:1], *keys[batch_mask], *sorted(offsets)]
    for member_mask in groups.compute_member_mask(scored_keys) & scored_mask:
        reference_z_scores = result.z_scores[result.inlier_mask & ~member_mask]
        if min(len(reference_z_scores), member_mask.sum()) > 1:
            scores[member_mask] = estimate_log_density_ratio(
                reference_z_scores, uncorrected_z_scores[member_mask]
            )
    return scores
