"""The distributions that a study's finished trials have requested, and which ranges are dependent."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from bo_planner.sampler.attributes import has_proposal
from bo_planner.sampler.distributions import NUMERIC_TYPES, SearchSpace, merge_distributions, to_distribution
from bo_planner.sampler.encoding import Encoding
from bo_planner.space import Linear, Parameter
from bo_planner.space.parameters import MAX_CHOICES
from bo_planner.space.space import MAX_PARAMETERS


class ObservedSpace:
    """Every parameter that is declared or that a finished trial has used."""

    def __init__(self, declared: Mapping[str, Parameter], constraints: Iterable[Linear]) -> None:
        self.parameters: dict[str, ObservedParameter] = defaultdict(ObservedParameter)
        self.constrained = {name for constraint in constraints for name in constraint.weights}
        self._declared = declared
        self._search_encoding: Encoding | None = None
        self._declared_space = {name: to_distribution(parameter) for name, parameter in declared.items()}

    def add_trial(self, trial: FrozenTrial) -> None:
        is_sampled = has_proposal(trial)
        for index, (name, distribution) in enumerate(trial.distributions.items()):
            self.parameters[name].add_request(
                _Request(trial.number, distribution), is_sampled, is_first=index == 0
            )
        # Otherwise the encoding is unchanged, and reusing it keeps its parameters cached.
        if len(self.parameters) + len(self._declared) > MAX_PARAMETERS or not all(
            self.parameters[name].is_constant and self.parameters[name].trial_count > 1
            for name in trial.distributions
        ):
            self._search_encoding = None

    def get_relative_space(self) -> SearchSpace:
        """The parameters for `sample_relative`, whose values Optuna uses in any range that contains them."""
        distributions = self.get_search_encoding().distributions
        return {
            name: distribution
            for name, distribution in distributions.items()
            if name in self.constrained or name not in self.parameters or self.parameters[name].is_predictable
        }

    def get_search_distribution(self, name: str) -> BaseDistribution | None:
        if name in self.constrained or name not in self.parameters:
            return self._declared_space.get(name)
        parameter = self.parameters[name]
        return parameter.widest if parameter.is_dependent or parameter.current.single() else parameter.current

    def get_constant_params(self) -> dict[str, Any]:
        """The parameters that the objective now holds constant with low == high."""
        return {
            name: parameter.current.to_external_repr(getattr(parameter.current, "low", 0))
            for name, parameter in self.parameters.items()
            if parameter.current.single() and not parameter.is_dependent and name not in self.constrained
        }

    def get_search_encoding(self, fixed_names: Collection[str] = ()) -> Encoding:
        """A fixed value is known and its fraction is not, so `fixed_names` are modeled by value."""
        if self._search_encoding is None:
            self._search_encoding = self._build_search_encoding()
        encoding = self._search_encoding
        dependent = encoding.dependent - set(fixed_names)
        return encoding if dependent == encoding.dependent else replace(encoding, dependent=dependent)

    def _build_search_encoding(self) -> Encoding:
        encoding = self._build_encoding(self.get_search_distribution)
        has_foreign_choices = any(
            isinstance(distribution, CategoricalDistribution) and self.parameters[name].widest != distribution
            for name, distribution in encoding.distributions.items()
            if name in self.parameters
        )
        return replace(encoding, skips_unrepresentable=has_foreign_choices)

    def build_review_encoding(self) -> Encoding:
        return self._build_encoding(lambda name: self.parameters[name].recommendable)

    def _build_encoding(self, get_distribution: Callable[[str], Any]) -> Encoding:
        observed = {
            name: distribution
            for name in sorted(self.parameters.keys() - self.constrained)  # those keep their declared ranges
            if not (distribution := get_distribution(name)).single()
            and len(getattr(distribution, "choices", ())) <= MAX_CHOICES
        }
        # Beyond MAX_PARAMETERS, the least used parameters are drawn at random.
        by_usage = sorted(
            observed.keys() - self._declared, key=lambda n: (-self.parameters[n].trial_count, n)
        )
        for name in by_usage[MAX_PARAMETERS - len(self._declared) :]:
            del observed[name]
        dependent = frozenset(name for name in observed if self.parameters[name].is_dependent)
        # The stored warm state depends on this order: observed names sorted, then the other declared names.
        merged = self._declared_space | observed
        names = [*sorted(merged.keys() & self.parameters), *(n for n in merged if n not in self.parameters)]
        distributions = {name: merged[name] for name in names}
        return Encoding(distributions, dependent, self._declared)


class _Request(NamedTuple):
    trial_number: int
    distribution: BaseDistribution


class ObservedParameter:
    """The distributions of one parameter. No result depends on the order in which trials are included."""

    def __init__(self) -> None:
        self._requests: list[_Request] = []  # sorted by trial number
        self._last_sampled: _Request | None = None
        self._has_predecessor = False
        self.is_constant = True
        self._summary: tuple[BaseDistribution, bool] | None = None

    def add_request(self, request: _Request, is_sampled: bool, is_first: bool) -> None:
        self.is_constant &= not self._requests or self._requests[0].distribution == request.distribution
        bisect.insort(self._requests, request, key=attrgetter("trial_number"))
        if is_sampled and (not self._last_sampled or self._last_sampled.trial_number < request.trial_number):
            self._last_sampled = request
        self._has_predecessor |= not is_first
        self._summary = None

    @property
    def trial_count(self) -> int:
        return len(self._requests)

    @property
    def is_predictable(self) -> bool:
        """Whether the next trial should request `current`. An added trial may have any distribution."""
        is_confirmed = self.trial_count > 1 or not self._has_predecessor
        return self._last_sampled is not None and is_confirmed and not self.is_dependent

    @property
    def current(self) -> BaseDistribution:
        """The distribution that the next trial is expected to request."""
        return (self._last_sampled or self._requests[-1]).distribution

    @property
    def widest(self) -> BaseDistribution:
        return self._get_summary()[0]

    @property
    def is_dependent(self) -> bool:
        """Whether the range is computed from parameters that the trial suggests earlier."""
        return self._get_summary()[1]

    @property
    def recommendable(self) -> BaseDistribution:
        """The values that `best_trial` may return: all, unless the user has changed the range permanently."""
        is_stable = all(request.distribution == self.current for request in self._requests[-2:])
        is_range = isinstance(self.current, NUMERIC_TYPES) and not self.current.single()
        return self.current if is_stable and is_range and not self.is_dependent else self.widest

    def _get_summary(self) -> tuple[BaseDistribution, bool]:
        if self.is_constant:
            return self.current, False
        if self._summary is None:
            distributions = [request.distribution for request in self._requests]
            self._summary = _summarize_distributions(self.current, distributions)
        return self._summary[0], self._summary[1] and self._has_predecessor


def _summarize_distributions(
    current: BaseDistribution, distributions: list[BaseDistribution]
) -> tuple[BaseDistribution, bool]:
    """A distribution that covers all of `distributions`, and whether their bounds fluctuate."""
    if not isinstance(current, NUMERIC_TYPES):
        for distribution in distributions:
            current = merge_distributions(current, distribution)
        return current, False
    ranges = [item for item in distributions if type(item) is type(current) and item.log == current.log]
    lows, highs = [item.low for item in ranges], [item.high for item in ranges]
    widest = merge_distributions(current, ranges[lows.index(min(lows))])
    widest = merge_distributions(widest, ranges[highs.index(max(highs))])
    # A dependent bound reverses direction in proportion to the trial count. An edited or scheduled bound
    # reverses a few times at most, so a logarithmic threshold separates the two.
    reversal_count = max(_count_reversals(lows), _count_reversals(highs))
    is_variable = len({*lows}) > 1 or len({*highs}) > 1
    return widest, is_variable and reversal_count >= len(ranges).bit_length() - 2


def _count_reversals(bounds: list[float]) -> int:
    values = np.array(bounds, dtype=float)
    is_increase = (values[1:] > values[:-1])[values[1:] != values[:-1]]
    return int((is_increase[1:] != is_increase[:-1]).sum())
