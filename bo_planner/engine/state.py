"""The warm state that is saved with each ask."""

from dataclasses import dataclass, field, replace

from bo_planner.models.refit import ChannelState
from bo_planner.screen import ScreenState


@dataclass(frozen=True, eq=False)
class WarmState:
    screen: ScreenState = field(default_factory=ScreenState)
    failure_model: ChannelState | None = None
    gains: tuple[float, ...] = ()  # the expected improvements of the latest asks, in the goal's units

    def forget_run(self, row: int) -> WarmState:
        """The state after a run's value or its manual override has changed."""
        return replace(self, screen=self.screen.forget_run(row), gains=())
