"""Select a value on a dependent grid, where the model sees only a fraction of the range."""

import math
from collections import defaultdict
from collections.abc import Sequence

from optuna.trial import FrozenTrial, TrialState

from bo_planner.sampler.distributions import NUMERIC_TYPES, NumericDistribution, from_fraction, to_fraction

_RETRY_INTERVAL = 40  # trials per invalid tie, in case it failed for an unrelated reason
SIDES = ("low", "high")
type _Bound = tuple[str, str]  # a parameter's name, and "low" or "high"


class TieStatistics:
    """Outcomes of ties: grid values equal to a bound, such as b == a in suggest_int("b", a, 9)."""

    def __init__(self) -> None:
        self._bound_values: dict[_Bound, set[float]] = defaultdict(set)
        self._valid_bounds: set[_Bound] = set()
        self._invalid_trials: dict[_Bound, set[int]] = defaultdict(set)

    def add_trial(self, trial: FrozenTrial) -> None:
        for name, distribution in trial.distributions.items():
            if not isinstance(distribution, NUMERIC_TYPES) or distribution.step is None:
                continue
            for side in SIDES:
                self._bound_values[name, side].add(getattr(distribution, side))
                if trial.params[name] != getattr(distribution, side) or distribution.single():
                    continue
                if _is_valid(trial):
                    self._valid_bounds.add((name, side))
                else:
                    self._invalid_trials[name, side].add(trial.number)

    def get_excluded_sides(self, name: str, trial_number: int) -> list[str]:
        """The bounds of `name` to avoid. Invalid ties are pooled over parameters, to need only one."""
        trusted = {bound for bound, values in self._bound_values.items() if len(values) == 1}
        trusted = trusted - self._invalid_trials.keys() | self._valid_bounds
        invalid = [numbers for bound, numbers in self._invalid_trials.items() if bound not in trusted]
        invalid_count = len(set[int]().union(*invalid))
        if trial_number >= invalid_count * _RETRY_INTERVAL:
            return []
        return [side for side in SIDES if (name, side) not in trusted]


def _is_valid(trial: FrozenTrial) -> bool:
    if trial.state == TrialState.COMPLETE:
        return all(map(math.isfinite, trial.values))
    return trial.state == TrialState.PRUNED and bool(trial.intermediate_values)


def select_grid_value(
    distribution: NumericDistribution, fraction: float, excluded_sides: Sequence[str]
) -> float:
    """The value at `fraction`, or its neighbor if that is an excluded bound."""
    assert distribution.step is not None
    value = from_fraction(distribution, fraction)
    excluded = {getattr(distribution, side) for side in excluded_sides}
    if value not in excluded or distribution.single():
        return value
    offset = distribution.step if value == distribution.low else -distribution.step
    neighbor = from_fraction(distribution, to_fraction(distribution, value + offset))
    return value if neighbor in excluded else neighbor
