"""Build and fit the surrogate of a mask of runs, and schedule the refits of its hyperparameters.

A *refit* optimizes from the previous hyperparameters. A *restart* also starts from each kernel's defaults.
Both are due when the run count has grown by a fixed factor, so their number is logarithmic in that count.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bo_planner.arrays import Floats, Mask
from bo_planner.gp import GaussianProcess, Hyperparameters, ValueScale
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.models.surrogate import Observations, Surrogate, subsample_fitting_rows


def _is_due(run_count: int, previous_count: int, growth: float) -> bool:
    return not previous_count <= run_count < previous_count * growth


@dataclass(frozen=True, eq=False)
class ChannelState:
    """The warm start of one quantity's surrogate, carried from one step to the next."""

    hyper: Hyperparameters
    inlier_mask: Mask  # the inliers; runs added since then lie beyond its end
    screened_mask: Mask  # the runs that have been screened
    refit_run_count: int  # the run count at the last refit
    restart_run_count: int  # the run count at the last restart
    scale: ValueScale  # of the hyperparameters and drift offsets

    def is_refit_due(self, run_count: int, growth: float = MODEL_CONFIG.refit_growth) -> bool:
        return _is_due(run_count, self.refit_run_count, growth)

    def is_restart_due(self, run_count: int) -> bool:
        return _is_due(run_count, self.restart_run_count, MODEL_CONFIG.restart_growth)

    def resize_masks(self, run_count: int) -> tuple[Mask, Mask]:
        """Return the inlier mask and the screened mask, truncated or padded with False to `run_count`."""
        inlier_mask, screened_mask = np.zeros((2, run_count), dtype=bool)
        inlier_mask[: len(self.inlier_mask)] = self.inlier_mask[:run_count]
        screened_mask[: len(self.screened_mask)] = self.screened_mask[:run_count]
        return inlier_mask, screened_mask

    def reset_schedule(self) -> ChannelState:
        """Make a restart due at the next step."""
        return replace(self, refit_run_count=0, restart_run_count=0)

    def forget_run(self, row: int) -> ChannelState:
        """Treat `row` as a new run at the next step."""
        other_mask = np.arange(len(self.screened_mask)) != row
        return replace(
            self.reset_schedule(),
            inlier_mask=self.inlier_mask & other_mask,
            screened_mask=self.screened_mask & other_mask,
        )


class ScheduledFit(NamedTuple):
    model: Surrogate
    state: ChannelState


def advance_state(
    previous: ChannelState | None,
    model: Surrogate,
    inlier_mask: Mask,
    screened_mask: Mask,
    *,
    is_refit: bool,
    is_restart: bool,
) -> ChannelState:
    """Return the state after a step that produced `model`, with the schedule's counters updated."""
    run_count = int(np.count_nonzero(screened_mask))
    return ChannelState(
        model.hyper,
        inlier_mask,
        screened_mask,
        run_count if is_refit or previous is None else previous.refit_run_count,
        run_count if is_restart or previous is None else previous.restart_run_count,
        model.data.scale,
    )


def select_scheduled_starts(
    data: Observations, state: ChannelState | None, run_count: int, is_stale: bool = False
) -> list[Hyperparameters]:
    """Return the optimizer's starts for this step, or none if the previous hyperparameters can be reused.

    `is_stale` forces a refit ahead of the schedule.
    """
    if state is None or state.is_restart_due(run_count):
        return data.build_starts(state.hyper if state else None)
    return [state.hyper] if is_stale or state.is_refit_due(run_count) else []


def select_default_starts(data: Observations) -> list[Hyperparameters]:
    """Return a single start that is independent of previous fits, which outliers may have distorted."""
    return data.build_starts()[:1]


def select_short_scale_starts(state: ChannelState) -> list[Hyperparameters]:
    """Return a start with a short-scale component, for structure that other starts would fit as noise."""
    return [state.hyper.build_narrow_scale_start()]


def select_fitting_mask(mask: Mask) -> Mask:
    """Return the subsample of `mask` to which hyperparameters are fitted."""
    fitting_mask = np.zeros_like(mask)
    fitting_mask[subsample_fitting_rows(np.flatnonzero(mask))] = True
    return fitting_mask


def select_training_mask(y: Floats, mask: Mask) -> Mask:
    """Return `mask`, or above `max_training_count` its lowest runs, latest runs and an even subsample."""
    rows = np.flatnonzero(mask)
    if len(rows) <= MODEL_CONFIG.max_training_count:
        return mask
    quarter_count, training_mask = MODEL_CONFIG.max_training_count // 4, np.zeros(len(mask), dtype=bool)
    training_mask[rows[np.argpartition(y[rows], quarter_count)[:quarter_count]]] = True
    training_mask[rows[-quarter_count // 2 :]] = True
    other_rows = np.flatnonzero(mask & ~training_mask)
    training_mask[other_rows[np.linspace(0, len(other_rows) - 1, 2 * quarter_count).astype(int)]] = True
    return training_mask


def build_surrogate(data: Observations, mask: Mask, hyper: Hyperparameters) -> Surrogate:
    """Condition on the runs in `mask` with fixed hyperparameters."""
    return Surrogate.build_from_hyperparameters(
        data, np.flatnonzero(select_training_mask(data.y, mask)), hyper
    )


def build_unwarped_surrogate(model: Surrogate) -> Surrogate:
    """Return `model` with a linear outcome transform. It shares the factor, so it costs O(N²)."""
    warp = model.warp.with_strength(0.0)
    gp = GaussianProcess.build_from_factor(model.gp.factor, warp(model.data.y[model.rows]))
    return replace(model, warp=warp, gp=gp)


def fit_surrogate(data: Observations, mask: Mask, starts: list[Hyperparameters]) -> Surrogate:
    """Optimize the hyperparameters from `starts`, and condition on the runs in `mask`."""
    return build_surrogate(data, mask, data.fit(np.flatnonzero(mask), starts))


def fit_without_screening(data: Observations, mask: Mask, state: ChannelState | None) -> ScheduledFit:
    """Model all runs in `mask`, and refit the hyperparameters if the schedule requires it."""
    run_count = int(np.count_nonzero(mask))
    starts = select_scheduled_starts(data, state, run_count)
    if state is None or starts:
        model = fit_surrogate(data, mask, starts)
    else:
        model = build_surrogate(data, mask, state.hyper)
    is_restart = state is None or state.is_restart_due(run_count)
    return ScheduledFit(
        model, advance_state(state, model, mask, mask, is_refit=bool(starts), is_restart=is_restart)
    )
