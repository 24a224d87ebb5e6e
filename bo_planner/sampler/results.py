"""A completed trial's values, constraints and user attributes as the fields of a record."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from bo_planner.errors import validate_number
from bo_planner.history import Campaign, Record
from bo_planner.history.campaign import parse_diagnostics


def add_results(record: Record, trial: FrozenTrial, campaign: Campaign) -> Record:
    """A finished trial is immutable, so an unusable attribute is skipped: an error would end the study."""
    attributes = trial.user_attrs
    diagnostics, batch = attributes.get("diagnostics"), attributes.get("batch")
    constraints = {
        f"constraint {name}": value for name, value in trial.constraints.items() if value > -math.inf
    }
    return replace(
        record,
        outcomes=dict(zip(campaign.goals, trial.values, strict=True)) | constraints,
        diagnostics=parse_diagnostics(diagnostics) if isinstance(diagnostics, Mapping) else {},
        batch=None if batch is None else str(batch),
        noise=_parse_noise(attributes.get("noise_std"), list(campaign.goals)),
    )


def _parse_noise(noise_std: Any, goals: list[str]) -> dict[str, float]:
    """The positive standard deviations by goal, from a number, a sequence or a dict."""
    if isinstance(noise_std, Mapping):
        entries = [noise_std.get(goal) for goal in goals]
    else:
        entries = list(noise_std) if np.iterable(noise_std) else [noise_std]
    noise = {}
    for goal, entry in zip(goals, entries, strict=False):
        with suppress(TypeError, OverflowError):
            if entry is not None and 0 < (std := validate_number("noise_std", entry)) < math.inf:
                noise[goal] = std
    return noise
