"""The model's parameters for a study, and the conversion of trial values to and from them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from optuna.distributions import BaseDistribution

from bo_planner.sampler.attributes import TrialProposal
from bo_planner.sampler.distributions import (
    NUMERIC_TYPES,
    SearchSpace,
    from_fraction,
    to_distribution,
    to_fraction,
    to_optuna_value,
    to_parameter,
    to_parameter_value,
)
from bo_planner.space import Float, Parameter


@dataclass(frozen=True)
class Encoding:
    """A parameter in `dependent` is modeled as a fraction of each trial's range, so every point is valid."""

    distributions: SearchSpace
    dependent: frozenset[str] = frozenset()
    declared: Mapping[str, Parameter] = field(default_factory=dict)
    skips_unrepresentable: bool = False  # whether a trial with a value that has no encoding is left out

    @cached_property
    def _absolute(self) -> dict[str, Parameter]:
        """The parameters that are modeled by value. All others are modeled as fractions."""
        parameters = {}
        for name, distribution in self.distributions.items():
            declared = self.declared.get(name)
            is_declared = declared is not None and to_distribution(declared) == distribution
            parameter = declared if is_declared else to_parameter(distribution)
            if parameter is not None and name not in self.dependent:
                parameters[name] = parameter
        return parameters

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {
            self._get_model_name(name): self._absolute.get(name) or Float(0, 1) for name in self.distributions
        }

    def _get_model_name(self, name: str) -> str:
        """Plots and reports show this name."""
        return name if name in self._absolute else f"{name} (fraction of range)"

    def encode_values(self, params: Mapping[str, Any], requested: SearchSpace) -> dict[str, Any]:
        """The model's parameters for `params`, without values that it cannot represent.

        `requested` has the distributions that the trial has requested so far.
        """
        model_params = {}
        for name, value in params.items():
            distribution = (requested if name in self.dependent else self.distributions).get(name)
            if distribution is None:
                continue
            with suppress(ValueError, OverflowError):  # enqueue_trial and add_trial accept any value
                if name in self._absolute:
                    model_params[name] = to_parameter_value(distribution, value)
                elif isinstance(distribution, NUMERIC_TYPES):
                    fraction = to_fraction(distribution, to_parameter_value(distribution, value))
                    model_params[self._get_model_name(name)] = fraction
        return model_params

    def encode_trial(
        self, params: Mapping[str, Any], requested: SearchSpace, proposal: TrialProposal
    ) -> dict[str, Any]:
        """Like `encode_values`, but a fraction is the proposed one wherever that gives the trial's value.

        Many fractions round to one integer. If the model saw another fraction than it proposed, it would
        repeat the proposal indefinitely.
        """
        model_params = self.encode_values(params, requested)
        for name, fraction in proposal.fractions.items():
            if name in self.dependent and (
                name not in requested or _is_realized(requested[name], fraction, params[name])
            ):
                model_params[self._get_model_name(name)] = fraction
        return model_params

    def to_proposal(self, model_params: Mapping[str, Any], repeat_of: int | None) -> TrialProposal:
        params, fractions = {}, {}
        for name, distribution in self.distributions.items():
            if (model_name := self._get_model_name(name)) not in model_params:
                continue
            value = model_params[model_name]
            if name in self.dependent:
                fractions[name] = value
            elif name in self._absolute:
                params[name] = distribution.to_internal_repr(to_optuna_value(value))
            elif isinstance(distribution, NUMERIC_TYPES):
                params[name] = from_fraction(distribution, value)
        return TrialProposal(params, repeat_of, fractions)

    def get_proposed_params(self, proposal: TrialProposal) -> dict[str, Any]:
        """The values that are known before the trial requests its ranges."""
        params = {}
        for name, internal_value in proposal.params.items():
            with suppress(KeyError, IndexError):  # the distribution has changed since the proposal
                params[name] = self.distributions[name].to_external_repr(internal_value)
        return params


def _is_realized(distribution: BaseDistribution, fraction: float, value: Any) -> bool:
    """Whether `value` is the one at `fraction`, or its neighbor where that is a bound."""
    if not isinstance(distribution, NUMERIC_TYPES):
        return False
    proposed = from_fraction(distribution, fraction)
    is_bound = proposed in (distribution.low, distribution.high)
    return abs(value - proposed) <= (1.5 * (distribution.step or 0) if is_bound else 0)
