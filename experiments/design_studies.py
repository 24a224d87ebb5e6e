"""Run one design problem through an Optuna study."""

import time
from typing import NamedTuple

import numpy as np
import optuna
from optuna.trial import TrialState

import bo_planner as bp
from experiments.design_tasks import STEP_COUNT, PruningTask, Task

_MAX_TRIALS_PER_BUDGET = 4  # a multiple of the budget, reached only with a pruner
_STARTUP_TRIAL_COUNT = 10  # excluded from timing, since neither sampler fits a model for them


class StudyResult(NamedTuple):
    """The field names are keys in `results/design_problems.csv`."""

    regret: float
    ms: float  # CPU time per suggestion
    late_crashes: float  # the failure rate in the second half of the runs


def _build_pruner(task: Task) -> optuna.pruners.BasePruner | None:
    if not isinstance(task, PruningTask):
        return None
    if task.pruner == "median":
        return optuna.pruners.MedianPruner()
    return optuna.pruners.HyperbandPruner(min_resource=1, max_resource=STEP_COUNT)


def _evaluate_trial(
    study: optuna.Study, trial: optuna.Trial, task: Task, point: np.ndarray, is_faulty: bool
) -> float:
    """Evaluate `trial`, tell `study` its result, and return its cost in full runs."""
    if isinstance(task, PruningTask):
        for step, value in enumerate(task.compute_learning_curve(point, trial.number)[:-1], start=1):
            trial.report(value, step)
            if trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                return step / STEP_COUNT
    values = task.observe_outcomes(point, trial.number, is_faulty)
    if np.isnan(values).any():
        study.tell(trial, state=TrialState.FAIL)
        return 1
    for index, value in enumerate(values[task.goal_count :]):
        trial.set_constraint(f"limit {index}", value)
    study.tell(trial, values[: task.goal_count].tolist())
    return 1


def _get_best_trials(study: optuna.Study, goal_count: int) -> list[optuna.trial.FrozenTrial]:
    sampler = study.sampler if isinstance(study.sampler, bp.PlannerSampler) else None
    if goal_count > 1:
        return sampler.best_trials(study) if sampler else study.best_trials
    try:
        return [sampler.best_trial(study) if sampler else study.best_trial]
    except ValueError:  # no trial is feasible
        return []


def run_study(task: Task, sampler: optuna.samplers.BaseSampler, is_faulty: bool) -> StudyResult:
    # Hyperband assigns its brackets by the study's name.
    study = optuna.create_study(
        study_name="design",
        directions=["minimize"] * task.goal_count,
        sampler=sampler,
        pruner=_build_pruner(task),
    )
    points, seconds, total_cost = list[np.ndarray](), list[float](), 0.0
    while total_cost < task.budget and len(points) < _MAX_TRIALS_PER_BUDGET * task.budget:
        trials = []
        for _ in range(task.batch_size):
            start_time = time.process_time()
            trials.append(study.ask())
            points.append(task.suggest_point(trials[-1]))
            seconds.append(time.process_time() - start_time)
        for trial in trials:
            start_time = time.process_time()
            total_cost += _evaluate_trial(study, trial, task, points[trial.number], is_faulty)
            seconds[trial.number] += (time.process_time() - start_time) * (not isinstance(task, PruningTask))
    late_failure_flags = [trial.state == TrialState.FAIL for trial in study.trials[len(points) // 2 :]]
    regret = task.compute_regret([points[trial.number] for trial in _get_best_trials(study, task.goal_count)])
    return StudyResult(
        regret, 1000 * float(np.mean(seconds[_STARTUP_TRIAL_COUNT:])), float(np.mean(late_failure_flags))
    )
