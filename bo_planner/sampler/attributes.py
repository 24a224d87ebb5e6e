"""The sampler's state in a study's system attributes, which all workers and later processes share."""

import json
from dataclasses import dataclass, field
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

from bo_planner.engine import WarmState
from bo_planner.history import ManualOverride
from bo_planner.sampler.internals import METRIC_NAMES_KEY, StudyStorage
from bo_planner.storage.format_v1 import (
    decode_override,
    decode_warm_state,
    encode_override,
    encode_warm_state,
)

_WARM_STATE_KEY = "bo_planner:warm"
# One key per trial, so that concurrent overrides do not overwrite each other.
_OVERRIDE_KEY_PREFIX = "bo_planner:ruling:"
_PROPOSAL_KEY = "bo_planner:proposal"


@dataclass(frozen=True)
class TrialProposal:
    """All values proposed for a trial. Optuna stores a parameter only once the objective suggests it."""

    params: dict[str, float] = field(default_factory=dict)  # in Optuna's internal representation
    repeat_of: int | None = None
    fractions: dict[str, float] = field(default_factory=dict)  # of the ranges that the trial will request


class StudyAttributes:
    """Finished trials cannot be changed, so their overrides are stored in the study's attributes."""

    def __init__(self, study: Study) -> None:
        self._storage = StudyStorage(study)
        self._attributes = self._storage.get_attributes()
        self.metric_names = self._attributes.get(METRIC_NAMES_KEY, [])

    def load_warm_state(self, shape: list[Any] | None = None) -> WarmState:
        """The saved state, or an empty one if it was saved for another `shape`."""
        saved = self._attributes.get(_WARM_STATE_KEY)
        return decode_warm_state(saved["state"]) if saved and shape in (None, saved["shape"]) else WarmState()

    def save_warm_state(self, state: WarmState, shape: list[Any]) -> None:
        self._storage.set_attribute(_WARM_STATE_KEY, {"shape": shape, "state": encode_warm_state(state)})

    def load_overrides(self) -> dict[int, ManualOverride | None]:
        return {
            int(key.removeprefix(_OVERRIDE_KEY_PREFIX)): decode_override(saved)
            for key, saved in self._attributes.items()
            if key.startswith(_OVERRIDE_KEY_PREFIX)
        }

    def save_override(self, number: int, override: ManualOverride | None) -> None:
        self._storage.set_attribute(f"{_OVERRIDE_KEY_PREFIX}{number}", encode_override(override))
        if _WARM_STATE_KEY in self._attributes:
            self.save_warm_state(
                self.load_warm_state().forget_run(number), self._attributes[_WARM_STATE_KEY]["shape"]
            )

    def save_proposal(self, trial: FrozenTrial, proposal: TrialProposal) -> None:
        # As text, because Optuna deep-copies a trial's attributes on every access.
        entry = {"params": proposal.params, "repeat_of": proposal.repeat_of, "fractions": proposal.fractions}
        self._storage.set_trial_attribute(trial, _PROPOSAL_KEY, json.dumps(entry))


def has_proposal(trial: FrozenTrial) -> bool:
    """Whether a PlannerSampler sampled the trial, so that its distributions are the objective's."""
    return _PROPOSAL_KEY in trial.system_attrs


def load_proposal(trial: FrozenTrial) -> TrialProposal:
    entry = json.loads(trial.system_attrs.get(_PROPOSAL_KEY, "{}"))
    return TrialProposal(entry.get("params", {}), entry.get("repeat_of"), entry.get("fractions", {}))
