"""Map a trial's proposal into the distribution that the objective requests."""

from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from bo_planner.sampler.attributes import load_proposal
from bo_planner.sampler.distributions import NUMERIC_TYPES, from_fraction, to_fraction
from bo_planner.sampler.grids import SIDES, select_grid_value
from bo_planner.sampler.study_cache import StudyCache

_FIRST_TIE_TRIAL = 8  # earlier trials mostly fill the space, and gain nothing from risking an invalid tie


def select_value(
    cache: StudyCache, trial: FrozenTrial, name: str, requested: BaseDistribution, rng: np.random.Generator
) -> Any:
    """The proposed value or fraction of the range. A parameter with no proposal is drawn at random."""
    proposal = load_proposal(trial)
    proposed, modeled = proposal.params.get(name), cache.space.get_search_distribution(name)
    if isinstance(requested, CategoricalDistribution):
        if proposed is not None and requested == modeled:
            return requested.to_external_repr(proposed)
        return requested.choices[rng.integers(len(requested.choices))]
    assert isinstance(requested, NUMERIC_TYPES)
    if name in proposal.fractions:
        fraction = proposal.fractions[name]
    elif proposed is None or not isinstance(modeled, NUMERIC_TYPES) or (modeled.log and proposed <= 0):
        return from_fraction(requested, rng.random())
    elif requested == modeled:
        return requested.to_external_repr(proposed)
    elif name in cache.space.constrained:  # Linear constraints apply to values
        return from_fraction(requested, to_fraction(requested, max(proposed, requested.low)))
    else:  # the range has changed since the previous trial, so it may be dependent
        fraction = to_fraction(modeled, proposed)
    if requested.step is None:
        return from_fraction(requested, fraction)
    is_early = trial.number < _FIRST_TIE_TRIAL
    excluded_sides = SIDES if is_early else cache.ties.get_excluded_sides(name, trial.number)
    return select_grid_value(requested, fraction, excluded_sides)
