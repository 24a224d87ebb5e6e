"""A linear constraint on parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bo_planner.arrays import Floats
from bo_planner.errors import check_interval, validate_finite
from bo_planner.space.constraints import format_bounds


@dataclass(frozen=True)
class Linear:
    """low ≤ Σ weight · parameter ≤ high. `low == high` makes an equality, as for a mixture."""

    weights: Mapping[str, float] = field(hash=False)
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping) or not any(self.weights.values()):
            raise ValueError(f"Linear needs a dict of parameter names and weights, not {self.weights!r}.")
        weights = {
            name: validate_finite(f"The weight of {name!r}", weight) for name, weight in self.weights.items()
        }
        object.__setattr__(self, "weights", weights)
        check_interval(f"Linear on {list(weights)}", self.low, self.high)

    def __str__(self) -> str:
        terms = " + ".join(str(name) if w == 1 else f"{w:g}*{name}" for name, w in self.weights.items())
        if self.low == self.high:
            return f"{terms} = {self.low:g}"
        return format_bounds(terms, self.low, self.high)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(self.weights)

    def compute_margins(self, values: Floats) -> Floats:
        """Return `sum - low` and `high - sum`, each only if that bound is set."""
        signs, bounds = self._get_signed_bounds()
        sums = values @ np.array(list(self.weights.values()))
        return signs * (sums[:, None] - bounds)

    def compute_jacobian(self, values: Floats) -> Floats:
        """Return the derivatives of the margins, which are the same at every row of `values`."""
        signs, _ = self._get_signed_bounds()
        return np.tile(np.outer(signs, list(self.weights.values())), (len(values), 1, 1))

    def _get_signed_bounds(self) -> Floats:
        pairs = [(sign, bound) for sign, bound in ((1, self.low), (-1, self.high)) if bound is not None]
        return np.array(pairs, dtype=float).T
