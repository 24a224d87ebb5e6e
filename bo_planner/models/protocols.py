"""The interface of a fitted model of one outcome."""

from typing import Protocol

from bo_planner.arrays import Floats, Ints


class SurrogateModel(Protocol):
    """All values are in the outcome's own units. Quantiles have shape `(len(levels), point count)`."""

    def predict_quantiles(self, X: Floats, levels: Floats, include_noise: bool = False) -> Floats:
        """Quantiles of the noise-free outcome at `X`, or with `include_noise`, of a new measurement."""

    def predict_held_out(self, rows: Ints, levels: Floats) -> Floats:
        """Predictive quantiles, noise included, of each run in `rows` given the other training runs."""
