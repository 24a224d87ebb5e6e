"""The validated definition of a campaign: its space, goals, limits and options."""

import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bo_planner.acquisition.objectives import OBJECTIVES, Minimize, Objective
from bo_planner.engine import Problem, Strategy
from bo_planner.errors import check_interval, check_option, validate_integer, validate_number
from bo_planner.gp import Kernel, ModelOptions
from bo_planner.history.record import Record
from bo_planner.screen import FILTERS, ScreenOptions
from bo_planner.space import Candidates, Linear, Parameter, Space
from bo_planner.space.constraints import format_bounds

DEFAULT_GOAL_NAME = "value"
MAX_GOALS = 4
MAX_DIAGNOSTICS = 50  # that are screened: each has a model of its own


@dataclass(frozen=True)
class Limit:
    """Bounds on a measured quantity: an outcome, in `constraints`, or a diagnostic, in `valid`."""

    name: str
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"Limit needs the name of an outcome or a diagnostic, not {self.name!r}.")
        check_interval(f"Limit on {self.name!r}", self.low, self.high)

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    def contains_value(self, value: float) -> bool:
        return self.bounds[0] <= value <= self.bounds[1]

    def __str__(self) -> str:
        return format_bounds(self.name, self.low, self.high)


def build_strategy(
    seed: int | None,
    start_runs: int | None,
    acquisition: str,
    kernel: str | Kernel,
    prior: bool,
    screen: bool | Sequence[str],
    confirm: bool,
    false_alarms: float,
) -> Strategy:
    """Check the options that the planner and the sampler share."""
    check_option("acquisition", acquisition, ("ei", "pi"))
    if isinstance(screen, str) or not isinstance(screen, bool | Iterable):
        raise TypeError(f"screen must be True, False or a list of filters from {FILTERS}, not {screen!r}.")
    return Strategy(
        secrets.randbits(32) if seed is None else validate_integer("seed", seed, minimum=0),
        None if start_runs is None else validate_integer("The number of start runs", start_runs, minimum=0),
        acquisition,
        ModelOptions(kernel, prior),
        ScreenOptions(FILTERS * screen if isinstance(screen, bool) else tuple(screen), confirm, false_alarms),
    )


def validate_item_types(name: str, items: Iterable[Any], *item_types: type) -> tuple[Any, ...]:
    """The items of a list option, each of one of the given item_types."""
    expected = " and ".join(f"bp.{kind.__name__}" for kind in item_types)
    if not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list of {expected}, not {items!r}.")
    listed = tuple(items)
    for item in listed:
        if not isinstance(item, item_types):
            raise TypeError(f"{name} takes only {expected}, not {item!r}.")
    return listed


@dataclass(frozen=True, eq=False)
class Campaign:
    space: Space
    goals: dict[str, str]  # "minimize" or "maximize", by outcome
    limits: tuple[Limit, ...]
    valid: tuple[Limit, ...]
    strategy: Strategy
    linear: tuple[Linear, ...] = ()

    @classmethod
    def build(
        cls,
        parameters: Mapping[str, Parameter] | Candidates,
        goal: str | Mapping[str, str],
        constraints: Iterable[Linear | Limit],
        valid: Iterable[Limit],
        strategy: Strategy,
    ) -> Campaign:
        goals = dict(goal) if isinstance(goal, Mapping) else {DEFAULT_GOAL_NAME: goal}
        for name, direction in goals.items():
            check_option(
                "goal" if name == DEFAULT_GOAL_NAME else f"The goal for {name!r}", direction, OBJECTIVES
            )
        if not 0 < len(goals) <= MAX_GOALS:
            raise ValueError(f"A campaign takes 1 to {MAX_GOALS} goals, not {len(goals)}. Make some a Limit.")
        if len(goals) > 1 and strategy.acquisition != "ei":
            raise ValueError("Several goals need acquisition='ei', which is then the expected hypervolume.")
        constraints = validate_item_types("constraints", constraints, Linear, Limit)
        linear = tuple(item for item in constraints if isinstance(item, Linear))
        limits = tuple(item for item in constraints if isinstance(item, Limit))
        campaign = cls(
            Space.from_parameters(parameters, linear),
            goals,
            limits,
            validate_item_types("valid", valid, Limit),
            strategy,
            linear,
        )
        for name, (low, high) in zip(campaign.outcomes, campaign.problem.limits, strict=True):
            if low > high:
                raise ValueError(f"The limits on {name!r} contradict each other.")
        return campaign

    def __post_init__(self) -> None:
        for name in (limit.name for limit in self.limits):
            if name in self.space.parameters and name not in self.goals:
                raise ValueError(
                    f"Limit bounds a measured outcome, but {name!r} is a parameter. Narrow its range, or use "
                    f"bp.Linear({{{name!r}: 1}}, low=, high=)."
                )

    @cached_property
    def objectives(self) -> dict[str, Objective]:
        """By outcome, the map to the loss that the engine sees. The goals come first."""
        limited: dict[str, Objective] = {
            limit.name: Minimize() for limit in self.limits if limit.name not in self.goals
        }
        return {name: OBJECTIVES[direction] for name, direction in self.goals.items()} | limited

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        return tuple(self.objectives)

    @property
    def first_goal(self) -> str:
        return next(iter(self.goals))

    @cached_property
    def problem(self) -> Problem:
        bounds = np.tile([-np.inf, np.inf], (len(self.outcomes), 1))
        for limit in self.limits:
            row = bounds[list(self.outcomes).index(limit.name)]
            low, high = self.objectives[limit.name].compute_loss_bounds(*limit.bounds)
            row[:] = max(row[0], low), min(row[1], high)
        objectives, limited = tuple(self.objectives.values()), frozenset(limit.name for limit in self.valid)
        return Problem(self.space, self.outcomes, len(self.goals), bounds, self.strategy, objectives, limited)

    def describe_failure(self, record: Record) -> str:
        """Return why a told run counts as failed, or an empty string."""
        for name, value in record.outcomes.items():
            if math.isnan(value):
                return f"It gave no number for {name}."
            if math.isinf(value):
                return f"Its {name} is {value}, which is not a usable number."
        for limit in () if record.ruling and record.ruling.accepted else self.valid:
            if limit.name in record.diagnostics and not limit.contains_value(record.diagnostics[limit.name]):
                return (
                    f"Its {limit.name} is {record.diagnostics[limit.name]:.4g}, but a valid run has {limit}."
                )
        return ""


def parse_diagnostics(diagnostics: Mapping[Any, Any]) -> dict[str, float]:
    """The numeric diagnostics. A boolean is 0 or 1, and numeric text is parsed so that `valid` applies."""
    numbers = {}
    for name, value in diagnostics.items():
        with suppress(TypeError, ValueError):
            is_castable = isinstance(value, bool | np.bool_ | str)
            numbers[str(name)] = float(value) if is_castable else validate_number(str(name), value)
    return numbers
