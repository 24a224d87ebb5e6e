"""A cache of a study's trials as a `RunTable`. All of its state is derived from the study."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from bo_planner.arrays import Floats
from bo_planner.engine import History, RunState, Strategy, assess_history
from bo_planner.errors import format_name_suggestion
from bo_planner.history import Campaign, CampaignSnapshot, Limit, ManualOverride, Record, RunTable
from bo_planner.sampler.attributes import StudyAttributes, TrialProposal, load_proposal
from bo_planner.sampler.encoding import Encoding
from bo_planner.sampler.grids import TieStatistics
from bo_planner.sampler.internals import StudyStorage, get_enqueued_params
from bo_planner.sampler.learning_curves import LearningCurves
from bo_planner.sampler.observed_space import ObservedSpace
from bo_planner.sampler.results import add_results
from bo_planner.space import Choice, Linear, Parameter

MAX_COORDINATE = 1e6  # an enqueued value can be any distance from its range, and the model squares distances
_RUN_STATES = {
    TrialState.COMPLETE: RunState.TOLD,
    TrialState.FAIL: RunState.FAILED,
    TrialState.PRUNED: RunState.STOPPED,
}
# A killed worker leaves its trial in the RUNNING state. The trial is stale once enough later trials have
# finished, and its age exceeds the longest of their durations by this ratio.
_MIN_LATER_TRIALS = 10
_STALE_AGE_RATIO = 3
# Optuna discards a NaN value before it calls the sampler, and stores no cause for a failure.
_FAILURE_NOTE = "the objective raised an exception or returned NaN; Optuna does not record which."


@dataclass(frozen=True)
class SamplerOptions:
    """The sampler's options."""

    strategy: Strategy
    declared: Mapping[str, Parameter]
    constraints: tuple[Linear, ...]
    valid: tuple[Limit, ...]


class StudyCache:
    def __init__(self, study: Study, options: SamplerOptions) -> None:
        self._options, self.storage = options, StudyStorage(study)
        self._directions = [direction.name.lower() for direction in study.directions]
        self.trials: list[FrozenTrial] = []
        self.space = ObservedSpace(options.declared, options.constraints)
        self.ties = TieStatistics()
        self._unfinished_numbers: list[int] = []
        self._changed_numbers: set[int] = set()
        self._curves = LearningCurves()
        self._constraint_names: set[str] = set()
        self._overrides: dict[int, ManualOverride | None] = {}
        self._run_table: RunTable | None = None  # in the model's parameters
        self._records: dict[
            int, Record
        ] = {}  # the run table's records, with the trials' own parameter values
        self._cache_key: tuple[Encoding, set[str], list[str]] = Encoding({}), set(), []

    def refresh_trials(self) -> None:
        """Read the trials that are new or were unfinished."""
        known_count, self.trials = len(self.trials), self.storage.get_trials()
        numbers, self._unfinished_numbers = (
            [*self._unfinished_numbers, *range(known_count, len(self.trials))],
            [],
        )
        self._changed_numbers.update(numbers)
        for trial in map(self.trials.__getitem__, numbers):
            if not trial.state.is_finished():
                self._unfinished_numbers.append(trial.number)
                continue
            self.space.add_trial(trial)
            self.ties.add_trial(trial)
            if trial.state == TrialState.COMPLETE:
                self._constraint_names.update(trial.constraints)
                self._curves.add_trial(trial)

    def check_constraints(self) -> None:
        """A constraint on a name that is never suggested would silently make every trial infeasible."""
        constraints = self._options.constraints
        if not constraints or not any(trial.state == TrialState.COMPLETE for trial in self.trials):
            return
        names = self.space.parameters
        for constraint in constraints:
            for name in constraint.weights.keys() - names.keys():
                raise ValueError(
                    f"In {constraint}, no trial has suggested {name!r}. {format_name_suggestion(name, names)}"
                )

    @property
    def encoding(self) -> Encoding:
        """The encoding of the latest snapshot."""
        return self._cache_key[0]

    @property
    def shape(self) -> list[Any]:
        """Identifies the problem for which a stored warm state is valid."""
        assert self._run_table is not None
        campaign = self._run_table.campaign
        return [*campaign.space.parameters, len(campaign.space.group_columns), campaign.strategy.model.kernel]

    def update_run_table(self, encoding: Encoding, attributes: StudyAttributes) -> RunTable:
        """Encode the trials and overrides that have changed, or all of them if `encoding` has."""
        cache_key = encoding, set(self._constraint_names), list(attributes.metric_names)
        if self._run_table is None or self._cache_key != cache_key:
            self._run_table = RunTable(self._build_campaign(encoding, attributes.metric_names))
            self._cache_key = cache_key
            self._changed_numbers = set(range(len(self.trials)))
        run_table, overrides = self._run_table, attributes.load_overrides()
        self._changed_numbers.update(
            number for number, override in overrides.items() if override != self._overrides.get(number)
        )
        self._overrides = overrides
        for number in sorted(number for number in self._changed_numbers if number < len(self.trials)):
            self._put_trial(self.trials[number], run_table)
        self._changed_numbers = set()
        return run_table

    def build_snapshot(
        self, encoding: Encoding, attributes: StudyAttributes, sampling_number: int | None = None
    ) -> CampaignSnapshot:
        """Screen the trials, except trial `sampling_number`, whose parameters are being sampled."""
        run_table = self.update_run_table(encoding, attributes)
        history, problem = run_table.history(), run_table.campaign.problem
        for number in self._unfinished_numbers:
            if number == sampling_number or self._is_stale(number):
                history.kind[number] = RunState.CANCELLED
        history.points.clip(-MAX_COORDINATE, MAX_COORDINATE, out=history.points)
        active_mask = ~np.isnan(history.points)
        if not active_mask[history.kind != RunState.CANCELLED].all():
            told_mask = history.kind == RunState.TOLD
            problem = replace(
                problem, space=problem.space.with_inferred_conditions(history.points[told_mask])
            )
            # A trial is ignored until it has the parameters that all completed trials share.
            required_mask = active_mask[told_mask].all(axis=0)
            incomplete_mask = ~active_mask[:, required_mask].all(axis=1)
            history.kind[incomplete_mask | ~active_mask.any(axis=1) & ~told_mask] = RunState.CANCELLED
        pending_mask = history.kind == RunState.PENDING
        history.points[pending_mask] = problem.space.mask_inactive_parameters(history.points[pending_mask])
        self._impute_pruned_outcomes(history, run_table.campaign)
        assessment = assess_history(problem, history, attributes.load_warm_state(self.shape))
        return CampaignSnapshot(run_table.campaign, tuple(self._records.values()), assessment)

    def build_snapshot_with_values(
        self, trial: FrozenTrial, values: Sequence[float], attributes: StudyAttributes
    ) -> CampaignSnapshot:
        """The snapshot as it will be once Optuna has stored this trial's values."""
        finished = copy.copy(trial)
        finished.state, finished.values = TrialState.COMPLETE, list(values)
        self.trials = [*self.trials[: trial.number], finished, *self.trials[trial.number + 1 :]]
        return self.build_snapshot(self.encoding, attributes)

    def load_new_proposals(self, sampling_number: int) -> list[Floats]:
        """The points that other trials have published since the latest snapshot."""
        assert self._run_table is not None
        previous_trials, campaign = self.trials, self._run_table.campaign
        self.refresh_trials()
        return [
            np.array(campaign.space.encode(self._encode_trial(trial, proposal)[1]))
            for trial in map(self.trials.__getitem__, self._changed_numbers - {sampling_number})
            if (proposal := load_proposal(trial)) != TrialProposal()
            and (
                trial.number >= len(previous_trials)
                or load_proposal(previous_trials[trial.number]) != proposal
            )
        ]

    def _encode_trial(
        self, trial: FrozenTrial, proposal: TrialProposal
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The trial's values of the modeled parameters, and the same as model parameters."""
        encoding, params = self.encoding, trial.params
        if trial.state.is_finished():
            proposal = TrialProposal(fractions={n: f for n, f in proposal.fractions.items() if n in params})
        else:
            params = encoding.get_proposed_params(proposal) | get_enqueued_params(trial) | params
        params = {name: value for name, value in params.items() if name in encoding.distributions}
        return params, encoding.encode_trial(params, trial.distributions, proposal)

    def _build_campaign(self, encoding: Encoding, names: list[str]) -> Campaign:
        options, is_multi_objective = self._options, len(self._directions) > 1
        # A study with no parameter yet can still be read.
        parameters = encoding.parameters or {"nothing": Choice([None])}
        limits = [Limit(f"constraint {name}", high=0) for name in sorted(self._constraint_names)]
        # Optuna lets metrics share a name, with each other or with anything else.
        if len({*names} - {*parameters, *(limit.name for limit in limits)}) != len(self._directions):
            names = (
                [f"value {index}" for index in range(len(self._directions))]
                if is_multi_objective
                else ["value"]
            )
        goals = dict(zip(names, self._directions, strict=True))
        return Campaign.build(
            parameters, goals, [*options.constraints, *limits], options.valid, options.strategy
        )

    def _put_trial(self, trial: FrozenTrial, run_table: RunTable) -> None:
        proposal = load_proposal(trial)
        params, model_params = self._encode_trial(trial, proposal)
        kind = (
            _RUN_STATES.get(trial.state, RunState.PENDING)
            if model_params or trial.values
            else RunState.CANCELLED
        )
        if len(model_params) < len(params) and self.encoding.skips_unrepresentable:
            kind = RunState.CANCELLED
        override = self._overrides.get(trial.number)
        record = Record(trial.number, model_params, kind, repeat_of=proposal.repeat_of, ruling=override)
        if trial.state == TrialState.COMPLETE and kind == RunState.TOLD:
            record = add_results(record, trial, run_table.campaign)
        elif kind == RunState.FAILED:
            record = replace(record, note=_FAILURE_NOTE)
        run_table.put(record)
        self._records[trial.number] = replace(run_table.records[trial.number], params=params)

    def _is_stale(self, number: int) -> bool:
        trial = self.trials[number]
        if trial.datetime_start is None or len(self.trials) - number <= _MIN_LATER_TRIALS:
            return False
        later_trials = [
            other
            for other in self.trials[number + 1 :][-5 * _MIN_LATER_TRIALS :]
            if other.datetime_complete and other.duration is not None
        ]
        if len(later_trials) < _MIN_LATER_TRIALS:
            return False
        age = (
            max(other.datetime_complete for other in later_trials if other.datetime_complete)
            - trial.datetime_start
        )
        return age > _STALE_AGE_RATIO * max(
            other.duration for other in later_trials if other.duration is not None
        )

    def _impute_pruned_outcomes(self, history: History, campaign: Campaign) -> None:
        objective = campaign.objectives[campaign.first_goal]
        for row in np.flatnonzero(history.kind == RunState.STOPPED).tolist():
            final_value, std = self._curves.predict_final_value(self.trials[row])
            history.outcomes[row, 0], history.noise[row, 0] = objective.compute_loss(final_value), std
