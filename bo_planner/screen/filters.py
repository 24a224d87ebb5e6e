"""Apply each enabled filter to each channel, and combine their flags."""

from dataclasses import dataclass, replace

import numpy as np

from bo_planner.arrays import Mask
from bo_planner.gp import ValueScale
from bo_planner.gp.scale import select_outcome_scale
from bo_planner.models import Observations
from bo_planner.models.refit import ChannelState, fit_without_screening
from bo_planner.screen import diagnostics
from bo_planner.screen.batches import DriftSearch, Offsets
from bo_planner.screen.channel import ChannelResult, screen_channel
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.correction import iterate_drift_correction
from bo_planner.screen.error_codes import count_error_codes
from bo_planner.screen.gross import GrossOutlierScan, scan_gross_outliers
from bo_planner.screen.outlier_inputs import OutlierTestConfig
from bo_planner.screen.screening import Cause, Channel, Readings, Screening, ScreenOptions, ScreenState
from bo_planner.screen.supervised import compute_feature_z_scores, learn_fault_model


def screen(readings: Readings, options: ScreenOptions, state: ScreenState) -> Screening:
    causes = np.where(readings.told_mask & readings.rejected_mask, Cause.USER, 0)
    screening = Screening(readings, causes, filters=options.filters)
    pipeline = _FilterPipeline(readings, options, state, screening)
    if set(options.filters) - {"values"}:
        for channel, data in readings.diagnostics.items():
            pipeline.check_diagnostic(channel, data)
    # Each outcome is screened on the same runs, so that no flag depends on the outcomes' order.
    screened_mask = readings.told_mask & (screening.cause == 0)
    for index, (channel, data) in enumerate(readings.outcomes.items()):
        pipeline.check_outcome(channel, data, screened_mask & ~np.isnan(data.y), index)
    if "taught" in options.filters:
        pipeline.apply_supervised_filter()
    screening.copy_flags_to_duplicates()
    return screening


@dataclass(eq=False)
class _FilterPipeline:
    readings: Readings
    options: ScreenOptions
    state: ScreenState
    screening: Screening

    def _apply_scale(self, channel: Channel, data: Observations, scale: ValueScale) -> Observations:
        if (state := self.state.channels.get(channel)) and not state.scale.is_compatible_with(scale):
            self.state = self.state.drop_channel(channel)
        noise = None if data.known_noise is None else scale.scale_stds(data.known_noise, data.y)
        data = replace(data, y=scale.scale_values(data.y), known_noise=noise, scale=scale)
        self.screening.scaled[channel] = data
        return data

    def check_diagnostic(self, channel: Channel, data: Observations) -> None:
        readings, screening, min_count = self.readings, self.screening, SCREEN_CONFIG.min_diagnostic_count
        screened_mask = readings.told_mask & ~readings.rejected_mask & ~np.isnan(data.y)
        values = np.where(readings.told_mask, data.y, np.nan)
        converged_mask = diagnostics.find_converged_residuals(values)
        if np.count_nonzero(screened_mask) < min_count or converged_mask[screened_mask].all():
            return
        if constant := diagnostics.detect_constant_diagnostic(data.X, values, screened_mask):
            screening.constant_diagnostics[channel], z_scores = constant, constant.z_scores
        else:
            scale = diagnostics.select_diagnostic_scale(values[screened_mask])
            if scale.is_logarithmic:
                values = np.where(values < 0, -np.inf, values)  # an error code among positive values
            data = self._apply_scale(channel, replace(data, y=values), scale)
            scan = scan_gross_outliers(data.X, data.y, screened_mask)
            if np.count_nonzero(screened_mask & ~scan.gross_mask) < min_count / 2:
                return
            result = self._screen_with_drift(channel, data, screened_mask, scan, np.zeros_like(screened_mask))
            if (scores := result.outlier_scores) is None:
                return
            z_scores = diagnostics.rescale_with_std_floor(scores.z_scores, scores.held_out.std)
        if "diagnostics" in self.options.filters and channel.name not in readings.limited_diagnostics:
            false_alarm_rate = self.options.false_alarms_per_filter / len(readings.diagnostics)
            abnormal_mask = diagnostics.compute_abnormal_mask(z_scores, screened_mask, false_alarm_rate)
            abnormal_mask &= ~converged_mask
            abnormal_mask &= ~self._compute_reproduced_mask(data, abnormal_mask) & ~readings.accepted_mask
            screening.flag_rows(abnormal_mask, Cause.DIAGNOSTIC, channel)

    def _compute_reproduced_mask(self, data: Observations, abnormal_mask: Mask) -> Mask:
        """Mask the runs whose replicates are all abnormal too, so that the parameters are the cause."""
        families, measured_mask = self.readings.families, self.readings.told_mask & ~np.isnan(data.y)
        abnormal_counts = np.bincount(families, abnormal_mask)[families]
        return (abnormal_counts > 1) & (abnormal_counts == np.bincount(families, measured_mask)[families])

    def check_outcome(self, channel: Channel, data: Observations, screened_mask: Mask, index: int) -> None:
        readings, screening = self.readings, self.screening
        accepted_mask = readings.accepted_mask if "values" in self.options.filters else screened_mask
        screened_mask = screened_mask & ~readings.duplicate_mask
        user_values = np.where(screened_mask, readings.loss_inverters[index](data.y), np.nan)
        code_counts = count_error_codes(user_values) * ~accepted_mask
        screening.flag_rows(code_counts > 1, Cause.SENTINEL, channel)
        screening.flag_rows(code_counts == 1, Cause.GROSS, channel)  # one value can equal a code by chance
        screened_mask = screened_mask & (code_counts == 0)
        scale = select_outcome_scale(data.X[screened_mask], data.y[screened_mask])
        data = self._apply_scale(channel, data, scale)
        scan = scan_gross_outliers(data.X, data.y, screened_mask)
        screening.diverged[channel] = scan.diverged_mask
        screening.flag_rows(scan.diverged_mask & ~accepted_mask, Cause.GROSS, channel)
        screened_mask = screened_mask & ~scan.diverged_mask
        if not self.options.filters:
            if screened_mask.any():
                model, state = fit_without_screening(data, screened_mask, self.state.channels.get(channel))
                screening.channel_results[channel] = ChannelResult(model, screened_mask, state)
            return
        outlier_mask = screened_mask
        if (screened_mask & (~scan.gross_mask | accepted_mask)).any():
            is_goal = index < readings.goal_count and self.options.confirm
            result = self._screen_with_drift(channel, data, screened_mask, scan, accepted_mask, is_goal)
            outlier_mask = screened_mask & ~result.inlier_mask
        screening.flag_rows(outlier_mask & scan.gross_mask, Cause.GROSS, channel)
        screening.flag_rows(outlier_mask, Cause.VALUE, channel)

    def _screen_with_drift(
        self,
        channel: Channel,
        data: Observations,
        screened_mask: Mask,
        scan: GrossOutlierScan,
        accepted_mask: Mask,
        is_goal: bool = False,
    ) -> ChannelResult:
        """Screen one channel, corrected for drift if the batch filter is enabled, and record the result."""
        readings, groups, previous_state = (
            self.readings,
            self.readings.groups,
            self.state.channels.get(channel),
        )

        def screen_corrected(offsets: Offsets, state: ChannelState | None = None) -> ChannelResult:
            corrected, corrected_scan = data, scan
            if offsets:
                corrected = replace(data, y=data.y - groups.compute_run_offsets(offsets))
                corrected_scan = scan_gross_outliers(data.X, corrected.y, screened_mask)
            if channel.is_diagnostic:
                return diagnostics.screen_diagnostic(corrected, screened_mask, corrected_scan, state)
            test = OutlierTestConfig(
                screened_mask,
                accepted_mask,
                corrected_scan.gross_mask & screened_mask,
                SCREEN_CONFIG.fault_rate_per_false_alarm * self.options.false_alarms_per_filter,
                corrected_scan.resolution,
                is_goal,
                readings.families,
            )
            return screen_channel(corrected, test, state)

        if "batches" in self.options.filters:
            # The outcomes have half of this filter's false alarm rate, and the diagnostics the other half.
            channel_count = len(readings.diagnostics if channel.is_diagnostic else readings.outcomes)
            search = DriftSearch.build_for_channel(
                groups,
                screened_mask,
                previous_state,
                self.state.offsets.get(channel, {}),
                self.options.false_alarms_per_filter / channel_count / (2 if readings.diagnostics else 1),
                scan.resolution,
                channel.is_diagnostic,
            )
            result = screen_corrected(search.previous_offsets, previous_state)
            result, drifts = iterate_drift_correction(result, search, screen_corrected)
            if result.outlier_scores is not None:
                self.screening.drifts[channel] = drifts
        else:
            result = screen_corrected({}, previous_state)
        self.screening.channel_results[channel] = result
        return result

    def apply_supervised_filter(self) -> None:
        readings, screening = self.readings, self.screening
        example_mask = readings.told_mask & readings.rejected_mask & readings.example_mask
        if example_mask.any() and (z_scores := screening.compute_z_scores()):
            for channel in z_scores.keys() & screening.channel_results.keys():
                z_scores[channel] = compute_feature_z_scores(screening.channel_results[channel])
            screening.fault_model = learn_fault_model(
                np.column_stack([*z_scores.values()]),
                readings.told_mask & readings.accepted_mask,
                example_mask,
                readings.told_mask & ~readings.accepted_mask & ~readings.rejected_mask,
                self.options.false_alarms_per_filter,
            )
            if screening.fault_model is not None:
                screening.flag_rows(screening.fault_model.scores > 0, Cause.TAUGHT, None)
