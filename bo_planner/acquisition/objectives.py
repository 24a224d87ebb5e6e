"""Objectives: the only code that knows which direction of an outcome is better."""

from dataclasses import dataclass
from typing import Protocol

from bo_planner.arrays import Floats


class Objective(Protocol):
    """An invertible map from an outcome to a loss, which keeps differences at their size."""

    def compute_loss[T: (float, Floats)](self, values: T) -> T: ...

    def invert_loss[T: (float, Floats)](self, losses: T) -> T: ...

    def compute_loss_bounds(self, low: float, high: float) -> tuple[float, float]:
        """The lowest and highest loss of the outcomes from `low` to `high`."""
        ...


@dataclass(frozen=True)
class Minimize:
    def compute_loss[T: (float, Floats)](self, values: T) -> T:
        return values

    def invert_loss[T: (float, Floats)](self, losses: T) -> T:
        return losses

    def compute_loss_bounds(self, low: float, high: float) -> tuple[float, float]:
        return low, high


@dataclass(frozen=True)
class Maximize:
    def compute_loss[T: (float, Floats)](self, values: T) -> T:
        return -values

    def invert_loss[T: (float, Floats)](self, losses: T) -> T:
        return -losses

    def compute_loss_bounds(self, low: float, high: float) -> tuple[float, float]:
        return -high, -low


OBJECTIVES: dict[str, Objective] = {"minimize": Minimize(), "maximize": Maximize()}
