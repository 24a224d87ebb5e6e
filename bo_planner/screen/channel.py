"""Screen the values of one channel, starting from the previous step's inlier mask where there is one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bo_planner.arrays import Floats, Mask
from bo_planner.gp import Prediction
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.models import Observations, Surrogate
from bo_planner.models.refit import (
    ChannelState,
    advance_state,
    build_surrogate,
    fit_without_screening,
    select_fitting_mask,
    select_scheduled_starts,
    select_short_scale_starts,
)
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.screen.gross import compute_neighbor_inlier_mask, find_reproduced_levels
from bo_planner.screen.inliers import (
    InlierFit,
    iterate_inlier_mask,
    search_inlier_mask,
    select_best_inlier_mask,
)
from bo_planner.screen.masking import refit_without_large_residuals
from bo_planner.screen.outlier_inputs import OutlierTestConfig
from bo_planner.screen.outlier_scores import OutlierScores, compute_outlier_scores
from bo_planner.screen.residuals import compute_residuals, standardize_residuals


@dataclass(frozen=True, eq=False)
class ChannelResult:
    model: Surrogate
    inlier_mask: Mask  # the training set of `model` may be a subsample of it
    state: ChannelState
    outlier_scores: OutlierScores | None = None  # None if the values were not tested

    @cached_property
    def held_out(self) -> Prediction:
        """Each value's prediction from the other inliers, in warped units."""
        return self.model.predict_warped_held_out(
            np.flatnonzero(np.isfinite(self.model.data.y) & ~self.model.training_mask)
        )

    @cached_property
    def raw_residuals(self) -> Floats:
        return compute_residuals(self.model, self.held_out)

    @cached_property
    def z_scores(self) -> Floats:
        """The outlier test's z-scores, and those of `held_out` for the runs that it did not score."""
        z_scores = standardize_residuals(self.model, self.held_out.mean, self.held_out.std)
        if self.outlier_scores is None:
            return z_scores
        return np.where(np.isnan(self.outlier_scores.z_scores), z_scores, self.outlier_scores.z_scores)


def _can_test_values(values: Floats) -> bool:
    return len(values) >= SCREEN_CONFIG.min_run_count and bool(np.ptp(values))


def screen_channel(data: Observations, test: OutlierTestConfig, state: ChannelState | None) -> ChannelResult:
    if test.families is not None and not _can_test_values(data.y[test.plausible_mask]):
        reproduced_mask = find_reproduced_levels(
            data.X, data.y, test.gross_mask, test.plausible_mask, test.families
        )
        test = replace(test, gross_mask=test.gross_mask & ~reproduced_mask)
    plausible_mask, run_count = test.plausible_mask, test.screened_count
    if not _can_test_values(data.y[plausible_mask]):
        model, state = fit_without_screening(data, plausible_mask, state)
        return ChannelResult(model, plausible_mask, state.reset_schedule())

    # A gross value starts as an outlier at every step, so it must be corroborated again.
    initial_mask = plausible_mask & (
        state.resize_masks(len(data.y))[0] | test.accepted_mask if state else False
    )
    if initial_mask.sum() < max(SCREEN_CONFIG.min_run_count - 1, run_count / 2) or not np.ptp(
        data.y[initial_mask]
    ):
        state = None
    if run_count > MODEL_CONFIG.max_training_count:
        fit, is_refit = _screen_long_history(data, initial_mask, test, state)
        is_restart = is_refit
    elif state is None:
        fit, is_refit, is_restart = _screen_from_cold_start(data, test), True, True
    else:
        is_restart = state.is_restart_due(run_count)
        test = test.calibrate_fault_width(data.y[initial_mask])
        fit, is_refit = _screen_from_warm_start(data, initial_mask, test, state, is_restart)
    # An accepted run is not stored as an inlier, so that it is tested if the user withdraws the override.
    stored_mask = fit.inlier_mask & ~test.accepted_mask
    state = advance_state(
        state, fit.model, stored_mask, test.screened_mask, is_refit=is_refit, is_restart=is_restart
    )
    return ChannelResult(fit.model, fit.inlier_mask, state, fit.outlier_scores)


def _build_initial_inlier_mask(data: Observations, test: OutlierTestConfig) -> Mask:
    mask = compute_neighbor_inlier_mask(data.X, data.y, test.plausible_mask, test.resolution)
    mask |= test.screened_mask & test.accepted_mask
    # Under a surrogate of a plateau alone, such as zero yields, every other value would be an outlier.
    has_variation = mask.sum() >= SCREEN_CONFIG.min_run_count - 1 and np.ptp(
        np.quantile(data.y[mask], [0.25, 0.75])
    )
    return mask if has_variation else test.plausible_mask


def _screen_from_cold_start(data: Observations, test: OutlierTestConfig) -> InlierFit:
    initial_mask = _build_initial_inlier_mask(data, test)
    starts = select_scheduled_starts(data, None, test.screened_count)
    test = test.calibrate_fault_width(data.y[initial_mask])
    fit = search_inlier_mask(data, initial_mask, test, starts)
    fit = select_best_inlier_mask(fit, [test.plausible_mask], test, starts)
    return refit_without_large_residuals(fit, test)


def _screen_long_history(
    data: Observations, initial_mask: Mask, test: OutlierTestConfig, state: ChannelState | None
) -> tuple[InlierFit, bool]:
    """When a refit is due, screen a subsample from a cold start, and test all runs under its surrogate.

    Returns the fit, and whether the hyperparameters were refitted.
    """
    if state is not None and not state.is_refit_due(test.screened_count):
        model = build_surrogate(data, initial_mask, state.hyper)
        test = test.calibrate_fault_width(data.y[initial_mask])
        return iterate_inlier_mask(model, initial_mask, test), False
    subsample_test = replace(test, screened_mask=select_fitting_mask(test.plausible_mask))
    pilot_model = _screen_from_cold_start(data, subsample_test).model
    test = test.calibrate_fault_width(data.y[pilot_model.rows])
    outlier_mask = compute_outlier_scores(pilot_model, test, test.screened_mask).outlier_mask
    inlier_mask = test.plausible_mask & (test.accepted_mask | ~outlier_mask)
    return iterate_inlier_mask(build_surrogate(data, inlier_mask, pilot_model.hyper), inlier_mask, test), True


def _screen_from_warm_start(
    data: Observations, initial_mask: Mask, test: OutlierTestConfig, state: ChannelState, is_restart: bool
) -> tuple[InlierFit, bool]:
    """Test the new runs under the previous hyperparameters, and request a refit if those are stale.

    Returns the fit, and whether the hyperparameters were refitted.
    """
    previous_inlier_mask, previous_mask = state.resize_masks(len(initial_mask))
    new_mask = test.screened_mask & ~previous_mask
    fit = iterate_inlier_mask(build_surrogate(data, initial_mask, state.hyper), initial_mask, test)
    if (fit.corroborated_mask & ~previous_inlier_mask).any():
        starts = select_short_scale_starts(state)  # a value admitted only by corroboration is a narrow peak
    else:
        changed_mask = (fit.inlier_mask != previous_inlier_mask) & previous_mask & ~test.accepted_mask
        new_z_scores = np.abs(fit.outlier_scores.z_scores[new_mask & fit.inlier_mask])
        is_stale = bool(changed_mask.any() or (new_z_scores > SCREEN_CONFIG.stale_model_z_score).any())
        starts = select_scheduled_starts(data, state, test.screened_count, is_stale)
    if starts:
        fit = search_inlier_mask(data, fit.inlier_mask, test, starts)
    best_fit = _retest_new_outliers(fit, new_mask, test)
    if not starts and best_fit is fit:
        return fit, False
    if not is_restart:
        return refit_without_large_residuals(best_fit, test), True
    best_fit = select_best_inlier_mask(best_fit, [test.plausible_mask], test, [best_fit.model.hyper])
    return refit_without_large_residuals(best_fit, test, _build_initial_inlier_mask(data, test)), True


def _retest_new_outliers(fit: InlierFit, new_mask: Mask, test: OutlierTestConfig) -> InlierFit:
    """Try masks that include the new outliers, which may be the first sign of noise or fine structure."""
    flagged_mask = new_mask & ~fit.inlier_mask & ~test.gross_mask
    if not flagged_mask.any():
        return fit
    masks = _swap_replicates(fit.inlier_mask, flagged_mask, test) + _swap_best_run(fit, flagged_mask, test)
    fault_count = np.count_nonzero(test.screened_mask & ~new_mask & ~fit.inlier_mask)
    if (
        fault_count < SCREEN_CONFIG.established_fault_count
        or np.abs(fit.outlier_scores.z_scores[flagged_mask]).min() < SCREEN_CONFIG.decisive_z_score
    ):
        masks.append(fit.inlier_mask | flagged_mask)
    return select_best_inlier_mask(fit, masks, test, [fit.model.hyper])


def _swap_best_run(fit: InlierFit, flagged_mask: Mask, test: OutlierTestConfig) -> list[Mask]:
    """Return the mask in which unexpectedly poor new runs replace a best run that nothing has verified."""
    best_row, scores = fit.model.rows[fit.model.gp.y.argmin()], fit.outlier_scores
    poor_mask = flagged_mask & (scores.z_scores > 0)
    is_unverified = scores.held_out.std[best_row] > SCREEN_CONFIG.unverified_best_std
    if not (test.is_goal and is_unverified and poor_mask.any()) or test.accepted_mask[best_row]:
        return []
    return [(fit.inlier_mask | poor_mask) & (np.arange(len(poor_mask)) != best_row)]


def _swap_replicates(inlier_mask: Mask, flagged_mask: Mask, test: OutlierTestConfig) -> list[Mask]:
    """Return the mask in which flagged replicates replace the inliers that they contradict, if any do."""
    if test.families is None:
        return []
    family_mask = np.isin(test.families, test.families[flagged_mask])
    family_mask &= test.plausible_mask & ~test.accepted_mask
    return [inlier_mask ^ family_mask] if (inlier_mask & family_mask).any() else []
