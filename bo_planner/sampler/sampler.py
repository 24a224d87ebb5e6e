"""An Optuna sampler that screens its trials."""

import copy
import logging
import math
import threading
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from bo_planner.acquisition.config import SearchConfig
from bo_planner.engine import propose_runs
from bo_planner.errors import NoUsableRun, SpaceExhausted, validate_integer
from bo_planner.gp import Kernel
from bo_planner.history import CampaignSnapshot, Limit, ManualOverride, Run, edits
from bo_planner.history.campaign import build_strategy, validate_item_types
from bo_planner.sampler.attributes import StudyAttributes, TrialProposal
from bo_planner.sampler.distributions import SearchSpace
from bo_planner.sampler.encoding import Encoding
from bo_planner.sampler.independent import select_value
from bo_planner.sampler.interior import move_off_bounds
from bo_planner.sampler.internals import get_enqueued_params, get_partial_fixed_params
from bo_planner.sampler.study_cache import MAX_COORDINATE, SamplerOptions, StudyCache
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.space import Domain, Linear, Parameter, Space
lazy from bo_planner.report import Origin, write_report

_logger = logging.getLogger("bo_planner")
_MAX_PROPOSAL_ATTEMPTS = 4
_REPEAT_SAMPLE_COUNT = 32


class PlannerSampler(BaseSampler):
    """Suggests as `Planner` does. Use its `best_trial`, since `study.best_trial` ignores the screen.

    `space` declares parameters ahead of the first trial, which `Linear` constraints, ordered choices and
    descriptors need. The other options are the Planner's.

    >>> import optuna, bo_planner as bp
    >>> sampler = bp.PlannerSampler(seed=0)
    >>> study = optuna.create_study(sampler=sampler)
    >>> study.optimize(lambda trial: (trial.suggest_float("x", -1, 1) - 0.3) ** 2, n_trials=15)
    >>> round(sampler.best_trial(study).params["x"], 2)
    0.3
    """

    def __init__(
        self,
        seed: int | None = None,
        n_startup_trials: int | None = None,
        *,
        space: Mapping[str, Parameter] | None = None,
        constraints: Iterable[Linear] = (),
        valid: Iterable[Limit] = (),
        acquisition: str = "ei",
        kernel: str | Kernel = "auto",
        prior: bool = True,
        screen: bool | Sequence[str] = True,
        confirm: bool = True,
        false_alarms: float = 0.01,
    ) -> None:
        strategy = build_strategy(
            seed, n_startup_trials, acquisition, kernel, prior, screen, confirm, false_alarms
        )
        linear = validate_item_types(
            "constraints (set limits on outcomes with trial.set_constraint)", constraints, Linear
        )
        if linear and not space:
            raise ValueError(
                "Linear constraints need their parameters declared in space=, for the first trial."
            )
        if not isinstance(space, Mapping | None):
            raise TypeError(
                "space must be a dict of parameters. To choose among listed rows, use bp.Planner."
            )
        declared = Space.from_parameters(space, linear).parameters if space else {}
        self._options = SamplerOptions(strategy, declared, linear, validate_item_types("valid", valid, Limit))
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {"_options": self._options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock = threading.RLock()
        self._cache: StudyCache | None = None
        self._latest_snapshot: CampaignSnapshot | None = None
        self._warned_numbers: set[int] = set()

    def _get_cache(self, study: Study) -> StudyCache:
        if self._cache is None or not self._cache.storage.belongs_to(study):
            self._cache, self._latest_snapshot, self._warned_numbers = (
                StudyCache(study, self._options),
                None,
                set(),
            )
        return self._cache

    def _refresh_cache(self, study: Study) -> StudyCache:
        cache = self._get_cache(study)
        cache.refresh_trials()
        return cache

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> SearchSpace:
        with self._lock:
            cache = self._refresh_cache(study)
            cache.check_constraints()
            return cache.space.get_relative_space()

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: SearchSpace) -> dict[str, Any]:
        """Propose all parameters at once. Those outside `search_space` go through `sample_independent`."""
        with self._lock:
            cache = self._refresh_cache(study)
            fixed = cache.space.get_constant_params() | get_partial_fixed_params(study)
            fixed |= get_enqueued_params(trial)
            encoding = cache.space.get_search_encoding(fixed)
            # A caller other than Optuna's Trial may pass parameters that no finished trial has used.
            if (distributions := encoding.distributions | search_space) != encoding.distributions:
                encoding = replace(encoding, distributions=distributions)
            if not encoding.distributions:
                StudyAttributes(study).save_proposal(trial, TrialProposal())
                return {}
            model_params = encoding.encode_values(fixed | trial.params, trial.distributions)
            params = encoding.get_proposed_params(
                self._publish_proposal(study, trial, encoding, model_params)
            )
        return {name: value for name, value in params.items() if name in search_space}

    def _publish_proposal(
        self, study: Study, trial: FrozenTrial, encoding: Encoding, fixed_model_params: dict[str, Any]
    ) -> TrialProposal:
        cache = self._get_cache(study)
        for attempt in range(_MAX_PROPOSAL_ATTEMPTS):
            attributes, stream = StudyAttributes(study), trial.number * _MAX_PROPOSAL_ATTEMPTS + attempt
            snapshot = self._latest_snapshot = cache.build_snapshot(
                encoding, attributes, sampling_number=trial.number
            )
            space = snapshot.campaign.space
            coordinates = np.clip(space.encode(fixed_model_params), -MAX_COORDINATE, MAX_COORDINATE).tolist()
            fixed = {column: value for column, value in enumerate(coordinates) if not math.isnan(value)}
            try:
                (suggestion,), warm = propose_runs(snapshot.assessment, stream, fixed=fixed)
            except SpaceExhausted:  # a sampler cannot end a study, so the trial gets a random repeat
                points = Domain(space, fixed).sample(_REPEAT_SAMPLE_COUNT, self._create_rng(stream))
                proposal = encoding.to_proposal(space.decode(points[0]) if len(points) else {}, None)
                attributes.save_proposal(trial, proposal)
                return proposal
            model_params = space.decode(suggestion.point)
            if encoding.dependent and suggestion.repeat_of is None:
                names = model_params.keys() - fixed_model_params.keys() - cache.space.constrained
                rng = self._create_rng(stream, 1)
                model_params = move_off_bounds(
                    model_params, names, snapshot.assessment, cache.ties, trial.number, rng
                )
            proposal = encoding.to_proposal(model_params, suggestion.repeat_of)
            attributes.save_proposal(trial, proposal)
            attributes.save_warm_state(warm, cache.shape)
            # Another process may have chosen the same point meanwhile. The later publisher detects it.
            other_points, point = cache.load_new_proposals(trial.number), np.array(space.encode(model_params))
            if not any(
                np.linalg.norm(np.nan_to_num(other - point)) < SearchConfig.pending_radius / 2
                for other in other_points
            ):
                break
        self._warn_if_best_is_excluded(snapshot)
        return proposal

    def _create_rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._options.strategy.seed, *stream])

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        rng = self._create_rng(trial.number, zlib.crc32(param_name.encode()))
        with self._lock:
            return select_value(self._get_cache(study), trial, param_name, param_distribution, rng)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """Warn at once if this trial makes `study.best_trial` an outlier: it may be the study's last."""
        with self._lock:
            snapshot, cache = self._latest_snapshot, self._cache
            if (
                state != TrialState.COMPLETE
                or not values
                or not snapshot
                or not cache
                or not cache.storage.belongs_to(study)
            ):
                return
            if len(values) == 1 and _is_outlying_improvement(snapshot, cache, trial, values[0]):
                cache.refresh_trials()
                self._warn_if_best_is_excluded(
                    cache.build_snapshot_with_values(trial, values, StudyAttributes(study))
                )

    def _warn_if_best_is_excluded(self, snapshot: CampaignSnapshot) -> None:
        assessment = snapshot.assessment
        values = np.where(
            np.isnan(assessment.history.outcomes[:, 0]), np.inf, assessment.history.outcomes[:, 0]
        )
        number = int(values.argmin())
        is_excluded = values[number] < np.inf and (
            assessment.excluded_mask[number] or assessment.failed_mask[number]
        )
        if is_excluded and len(snapshot.campaign.goals) == 1 and number not in self._warned_numbers:
            self._warned_numbers.add(number)
            run = snapshot.get_run(number)
            message = "study.best_trial is trial %d, which is %s: %s Use sampler.best_trial(study) instead."
            _logger.warning(message, number, run.status, run.reason)

    def review(self, study: Study) -> CampaignSnapshot:
        """A frozen snapshot of the study, with current verdicts. A run's id is its trial's number."""
        with self._lock:
            cache = self._refresh_cache(study)
            return cache.build_snapshot(cache.space.build_review_encoding(), StudyAttributes(study))

    def runs(self, study: Study) -> list[Run]:
        """Each trial with its status, reason, estimate and scores."""
        return list(self.review(study).runs)

    def report(self, study: Study, path: str | PathLike[str]) -> Path:
        """Write the study as one self-contained HTML page."""
        return write_report(self.review(study), path, Origin.from_study(study.study_name))

    def best_trial(self, study: Study) -> FrozenTrial:
        """The feasible kept trial with the best estimate. A better, unconfirmed one is named in the log."""
        if len(study.directions) > 1:
            raise ValueError(
                "best_trial requires a study with one direction. Use sampler.best_trials(study)."
            )
        snapshot = self.review(study)
        best = snapshot.best()
        if snapshot.unconfirmed():
            _logger.warning("The best trial is %d. %s", best.id, best.reason)
        return _copy_trials(study, [best.id])[0]

    def best_trials(self, study: Study) -> list[FrozenTrial]:
        """The Pareto front of the kept trials."""
        return _copy_trials(study, [run.id for run in self.review(study).pareto()])

    def rejected_trials(self, study: Study) -> list[FrozenTrial]:
        """The completed trials that the model excludes: rejected, suspect or failed."""
        assessment = self.review(study).assessment
        trials = _copy_trials(
            study, np.flatnonzero(assessment.excluded_mask | assessment.failed_mask).tolist()
        )
        return [trial for trial in trials if trial.state == TrialState.COMPLETE]

    def accept(self, study: Study, number: int, reason: str = "") -> None:
        """Keep a trial regardless of the screen's verdict."""
        self._save_override(study, number, ManualOverride(True, str(reason)))

    def reject(self, study: Study, number: int, reason: str = "", *, teach: bool = True) -> None:
        """Exclude a trial. With `teach=False`, the screen does not learn from the rejection."""
        self._save_override(study, number, ManualOverride(False, str(reason), bool(teach)))

    def reconsider(self, study: Study, number: int) -> None:
        """Undo `accept` or `reject`."""
        self._save_override(study, number, None)

    def _save_override(self, study: Study, number: int, override: ManualOverride | None) -> None:
        with self._lock:
            cache, attributes = self._refresh_cache(study), StudyAttributes(study)
            trials = cache.trials
            number = validate_integer("A trial's number", getattr(number, "number", number))
            if not 0 <= number < len(trials):
                raise ValueError(f"There is no trial {number}. The study has {len(trials)} trials.")
            run_table = cache.update_run_table(cache.space.build_review_encoding(), attributes)
            try:
                edits.apply_override(run_table.campaign, run_table.records[number], override)
            except ValueError:  # its message names Planner methods
                raise NoUsableRun(f"Trial {number} has no usable value to accept or reject.") from None
            attributes.save_override(number, override)


def _copy_trials(study: Study, numbers: list[int]) -> list[FrozenTrial]:
    trials = study.get_trials(deepcopy=False)
    return [copy.deepcopy(trials[number]) for number in numbers]


def _is_outlying_improvement(
    snapshot: CampaignSnapshot, cache: StudyCache, trial: FrozenTrial, value: float
) -> bool:
    """Whether `value` improves on all kept values and is far from its prediction, so needs screening."""
    campaign, models = snapshot.campaign, snapshot.assessment.models
    loss = campaign.objectives[campaign.first_goal].compute_loss(value)
    if not models or loss >= models[0].invert_values(np.zeros(1))[0]:
        return False
    model, space = models[0], campaign.space
    model_params = cache.encoding.encode_values(trial.params, trial.distributions)
    point = np.clip([space.encode(model_params)], -MAX_COORDINATE, MAX_COORDINATE)
    mean, std = model.gp.compute_posterior(space.compute_features(point))
    margin = SCREEN_CONFIG.min_outlier_z_score * np.sqrt(std**2 + model.gp.noise_variance)
    return bool(loss < model.invert_values(mean - margin)[0])
