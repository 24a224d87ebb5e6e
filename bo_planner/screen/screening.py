"""The screen's inputs, options, warm state and result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.errors import check_option, validate_finite
from bo_planner.models import Observations
from bo_planner.models.refit import ChannelState
from bo_planner.screen import diagnostics
from bo_planner.screen.batches import compute_group_scores
from bo_planner.screen.channel import ChannelResult
from bo_planner.screen.drift import Drift, Groups
from bo_planner.screen.gross import compute_neighbor_scores
from bo_planner.screen.supervised import SupervisedFaultModel

FILTERS = ("values", "diagnostics", "batches", "taught")


class Cause(IntEnum):
    """Why a run with a value is excluded from the surrogate."""

    NONE = 0
    USER = 1
    SENTINEL = 2
    GROSS = 3
    VALUE = 4
    DIAGNOSTIC = 5
    TAUGHT = 6


class Channel(NamedTuple):
    name: str
    is_diagnostic: bool = False


@dataclass(frozen=True)
class ScreenOptions:
    filters: tuple[str, ...] = FILTERS
    confirm: bool = True
    false_alarms: float = 0.01

    def __post_init__(self) -> None:
        for name in self.filters:
            check_option("A filter in screen", name, FILTERS)
        check_option("confirm", self.confirm, (True, False))
        if not 0 < validate_finite("false_alarms", self.false_alarms) <= 0.05:
            raise ValueError(f"false_alarms must be above 0 and at most 0.05, not {self.false_alarms!r}.")

    @property
    def false_alarms_per_filter(self) -> float:
        return self.false_alarms / len(FILTERS)


@dataclass(frozen=True, eq=False)
class Readings:
    """The screen's input. Each array has one entry for each run, except `loss_inverters`."""

    outcomes: dict[Channel, Observations]  # in their own units, negated where maximized
    diagnostics: dict[Channel, Observations]
    goal_count: int  # the first outcomes are goals
    told_mask: Mask
    accepted_mask: Mask  # by the user
    rejected_mask: Mask  # by the user
    example_mask: Mask  # the runs whose rejection is an example for the supervised filter
    groups: Groups
    loss_inverters: Sequence[Callable[[Floats], Floats]]  # for each outcome, from losses to the user's values
    families: Ints  # for each run, the row that it replicates, or its own
    limited_diagnostics: frozenset[str]  # those that a `valid` limit checks instead
    duplicate_mask: Mask  # replicates that are not independent evidence; they share the first run's flag


@dataclass(frozen=True, eq=False)
class ScreenState:
    channels: dict[Channel, ChannelState] = field(default_factory=dict)
    offsets: dict[Channel, dict[int, float]] = field(default_factory=dict)  # by channel, then by group

    def drop_channel(self, channel: Channel) -> ScreenState:
        return ScreenState(
            {name: state for name, state in self.channels.items() if name != channel},
            {name: offsets for name, offsets in self.offsets.items() if name != channel},
        )

    def forget_run(self, row: int) -> ScreenState:
        return replace(self, channels={name: state.forget_run(row) for name, state in self.channels.items()})


@dataclass(eq=False)
class Screening:
    readings: Readings
    cause: Ints
    flagging_channels: dict[int, Channel | None] = field(
        default_factory=dict
    )  # by row, the channel that flagged it
    channel_results: dict[Channel, ChannelResult] = field(default_factory=dict)
    drifts: dict[Channel, list[Drift]] = field(default_factory=dict)
    constant_diagnostics: dict[Channel, diagnostics.ConstantDiagnostic] = field(default_factory=dict)
    scaled: dict[Channel, Observations] = field(default_factory=dict)  # before any drift correction
    diverged: dict[Channel, Mask] = field(default_factory=dict)  # by outcome
    fault_model: SupervisedFaultModel | None = None
    filters: tuple[str, ...] = ()

    def flag_rows(self, mask: Mask, cause: Cause, channel: Channel | None) -> None:
        """Set the cause of each run in `mask` that has none yet."""
        for row in np.flatnonzero(mask & (self.cause == 0)).tolist():
            self.cause[row], self.flagging_channels[row] = cause, channel

    def copy_flags_to_duplicates(self) -> None:
        for row in np.flatnonzero(self.readings.duplicate_mask & (self.cause == 0)).tolist():
            first_row = int(self.readings.families[row])
            self.cause[row], self.flagging_channels[row] = (
                self.cause[first_row],
                self.flagging_channels.get(first_row),
            )

    def get_genuine_probability(self, row: int) -> float:
        """The posterior probability that a value flagged by the value filter is genuine; otherwise 0."""
        channel = self.flagging_channels.get(row)
        result = self.channel_results.get(channel) if channel and self.cause[row] == Cause.VALUE else None
        if result is None or result.outlier_scores is None:
            return 0.0
        return float(expit(-result.outlier_scores.log_odds[row]))

    def compute_z_scores(self) -> dict[Channel, Floats]:
        """Return the held-out z-scores of each tested channel."""
        z_scores = {
            channel: diagnostics.rescale_with_std_floor(result.z_scores, result.held_out.std)
            if channel.is_diagnostic
            else result.z_scores
            for channel, result in self.channel_results.items()
            if result.outlier_scores is not None
        }
        return z_scores | {
            channel: constant.z_scores for channel, constant in self.constant_diagnostics.items()
        }

    def compute_scores(self) -> dict[str, Floats]:
        """Return each filter's score for every run, maximized over the channels. NaN where not scored."""
        channel_scores: dict[str, list[Floats]] = {"gp": [], "neighbors": [], "diagnostics": [], "batch": []}
        for channel, z_scores in self.compute_z_scores().items():
            if channel.is_diagnostic and "diagnostics" in self.filters:
                channel_scores["diagnostics"].append(
                    diagnostics.compute_isolation_scores(z_scores, self.readings.told_mask)
                )
            if not channel.is_diagnostic and "values" in self.filters:
                data = self.channel_results[channel].model.data
                channel_scores["gp"].append(np.abs(z_scores))
                channel_scores["neighbors"].append(
                    compute_neighbor_scores(data.X, data.y, ~np.isnan(data.y), 0.0)
                )
            if channel in self.drifts:
                channel_scores["batch"].append(
                    compute_group_scores(
                        self.channel_results[channel], self.readings.groups, self.drifts[channel]
                    )
                )
        channel_scores["taught"] = [] if self.fault_model is None else [self.fault_model.scores]
        return {name: np.fmax.reduce(columns) for name, columns in channel_scores.items() if columns}

    @property
    def state(self) -> ScreenState:
        return ScreenState(
            {channel: result.state for channel, result in self.channel_results.items()},
            {
                channel: {drift.key: drift.offset for drift in drifts}
                for channel, drifts in self.drifts.items()
                if drifts
            },
        )
