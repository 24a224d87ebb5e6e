"""Every use of Optuna's private names. Optuna has no public API for a sampler to store state."""

from typing import Any

from optuna import Study
from optuna.samplers import PartialFixedSampler
from optuna.trial import FrozenTrial

METRIC_NAMES_KEY = "study:metric_names"  # under HyperbandPruner, study.metric_names raises AttributeError


class StudyStorage:
    """The storage of one study."""

    def __init__(self, study: Study) -> None:
        self._storage, self._study_id, self._name = study._storage, study._study_id, study.study_name

    def belongs_to(self, study: Study) -> bool:
        is_same_study = study._study_id == self._study_id and study.study_name == self._name
        return study._storage is self._storage and is_same_study

    def get_trials(self) -> list[FrozenTrial]:
        """All trials, uncopied. Under HyperbandPruner, study.get_trials returns only one bracket."""
        return self._storage.get_all_trials(self._study_id, deepcopy=False)

    def get_attributes(self) -> dict[str, Any]:
        return self._storage.get_study_system_attrs(self._study_id)

    def set_attribute(self, key: str, value: Any) -> None:
        self._storage.set_study_system_attr(self._study_id, key, value)

    def set_trial_attribute(self, trial: FrozenTrial, key: str, value: Any) -> None:
        self._storage.set_trial_system_attr(trial._trial_id, key, value)


def get_enqueued_params(trial: FrozenTrial) -> dict[str, Any]:
    return trial.system_attrs.get("fixed_params", {})


def get_partial_fixed_params(study: Study) -> dict[str, Any]:
    """The values that the study's PartialFixedSampler wrappers fix. The outermost takes precedence."""
    sampler, params = study.sampler, dict[str, Any]()
    while isinstance(sampler, PartialFixedSampler):
        params = sampler._fixed_params | params
        sampler = sampler._base_sampler
    return params
