"""`PlannerSampler` with Optuna's storage, concurrency, pruning and search-space features."""

import logging
import math
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import optuna
import pytest
from campaigns import compute_sphere, convert_to_params, convert_to_point, sample_sphere_runs
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial
from pass_rates import require_pass_rate
from scipy.spatial.distance import pdist

import bo_planner as bp
from bo_planner.sampler.attributes import load_proposal

DISTRIBUTIONS = {"x0": FloatDistribution(0, 1), "x1": FloatDistribution(0, 1)}
optuna.logging.set_verbosity(optuna.logging.ERROR)


def evaluate_sphere(trial):
    return compute_sphere({name: trial.suggest_float(name, 0, 1) for name in DISTRIBUTIONS})


def create_seeded_study(seed=0, options=None, **arguments):
    return optuna.create_study(sampler=bp.PlannerSampler(seed=seed, **options or {}), **arguments)


def load_sphere_study(has_false_optimum=False, **arguments):
    study, (points, values) = create_seeded_study(**arguments), sample_sphere_runs(0)
    if has_false_optimum:
        points[12], values[12] = 0.8, 0.0
    for coordinates, value in zip(points, values, strict=True):
        study.add_trial(
            create_trial(params=convert_to_params(coordinates), distributions=DISTRIBUTIONS, value=value)
        )
    return study


def list_trial_numbers(trials):
    return [trial.number for trial in trials]


@pytest.mark.parametrize("sign, direction", [(1, "minimize"), (-1, "maximize")])
@require_pass_rate(3, seed_count=3)
def test_faulty_trials_are_rejected_and_optimum_is_found(sign, direction, seed):
    study = create_seeded_study(seed, direction=direction)
    study.optimize(
        lambda t: sign * (evaluate_sphere(t) + {9: -2, 15: 1e9, 20: math.inf}.get(t.number, 0)), n_trials=35
    )
    assert list_trial_numbers(study.sampler.rejected_trials(study)) == [9, 15, 20]
    assert compute_sphere(study.sampler.best_trial(study).params) < 1.0001
    assert study.best_trial.number == 9


def test_false_optimum_is_replicated_and_warning_is_logged_once(caplog):
    study = load_sphere_study(has_false_optimum=True)
    with caplog.at_level(logging.WARNING, "bo_planner"):
        study.optimize(evaluate_sphere, n_trials=3)
    assert convert_to_point(study.trials[25].params) == pytest.approx([0.8, 0.8], abs=2e-3)
    assert study.sampler.runs(study)[25].repeat_of == 12
    assert caplog.text.count("sampler.best_trial(study)") == 1


def test_false_optimum_in_last_trial_is_logged(caplog):
    study = load_sphere_study()
    study.optimize(lambda trial: evaluate_sphere(trial) - 3, n_trials=1)
    assert "trial 25" in caplog.text
    assert "sampler.best_trial(study)" in caplog.text


def test_overrides_and_warm_state_persist_in_study(tmp_path):
    storage = f"sqlite:///{tmp_path}/study.db"
    study = load_sphere_study(has_false_optimum=True, storage=storage, study_name="shared")
    study.optimize(evaluate_sphere, n_trials=2)
    study.sampler.reject(study, 3, "dropped vial")
    reloaded = optuna.load_study(study_name="shared", storage=storage, sampler=bp.PlannerSampler())
    assert list_trial_numbers(reloaded.sampler.rejected_trials(reloaded)) == [3, 12]
    assert reloaded.sampler.runs(reloaded)[20].estimate == study.sampler.runs(study)[20].estimate
    reloaded.sampler.accept(reloaded, 12)
    reloaded.sampler.reconsider(reloaded, 3)
    assert study.sampler.runs(study)[12].status == study.sampler.runs(study)[3].status == "kept"
    with pytest.raises(ValueError, match="no trial 99"):
        study.sampler.accept(study, 99)


def test_pickled_study_matches_uninterrupted_study():
    uninterrupted, resumed = create_seeded_study(), create_seeded_study()
    uninterrupted.optimize(evaluate_sphere, n_trials=20)
    for _ in range(4):
        resumed.optimize(evaluate_sphere, n_trials=5)
        resumed.sampler.best_trial(resumed)
        resumed = pickle.loads(pickle.dumps(resumed))
    assert [trial.params for trial in resumed.trials] == [trial.params for trial in uninterrupted.trials]


def test_one_sampler_serves_two_studies():
    first = load_sphere_study(has_false_optimum=True)
    second = optuna.create_study(sampler=first.sampler)
    second.optimize(evaluate_sphere, n_trials=8)
    assert (
        list_trial_numbers(first.sampler.rejected_trials(first)),
        first.sampler.rejected_trials(second),
    ) == (
        [12],
        [],
    )


def test_running_trials_are_separated_before_parameters_are_suggested():
    study = load_sphere_study()
    trials = [study.ask() for _ in range(5)]
    for name in DISTRIBUTIONS:
        for trial in trials:
            trial.suggest_float(name, 0, 1)
    assert pdist([convert_to_point(trial.params) for trial in trials]).min() > 0.015
    for trial in reversed(trials):
        study.tell(trial, compute_sphere(trial.params))
    assert study.sampler.rejected_trials(study) == []


@require_pass_rate(3, seed_count=3)
def test_threads_share_sampler(seed):
    study = create_seeded_study(seed)
    study.optimize(evaluate_sphere, n_trials=30, n_jobs=3)
    assert pdist([convert_to_point(trial.params) for trial in study.trials]).min() > 1e-6
    assert study.sampler.best_trial(study).value < 1.001


def test_processes_share_database_and_agree_on_best_trial(tmp_path):
    storage = f"sqlite:///{tmp_path}/study.db"
    study = load_sphere_study(storage=storage, study_name="shared")
    worker_script = f"""
import optuna, bo_planner as bp
study = optuna.load_study(study_name="shared", storage={storage!r}, sampler=bp.PlannerSampler(seed=0))
for _ in range(5):
    trial = study.ask()
    trial.suggest_float("x0", 0, 1), trial.suggest_float("x1", 0, 1)
"""
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(exec, [worker_script] * 2, [{}] * 2))
    asked_trials = study.trials[25:]
    assert len(asked_trials) == 10
    assert pdist([convert_to_point(trial.params) for trial in asked_trials]).min() > 0.009
    for trial in asked_trials:
        study.tell(trial.number, compute_sphere(trial.params))
    assert bp.PlannerSampler().best_trial(study).number == study.sampler.best_trial(study).number


def test_abandoned_replicate_is_suggested_again():
    study = load_sphere_study(has_false_optimum=True)
    evaluate_sphere(study.ask())
    for coordinates, value in zip(*sample_sphere_runs(1, 12), strict=True):
        study.add_trial(
            create_trial(params=convert_to_params(coordinates), distributions=DISTRIBUTIONS, value=value)
        )
    study.optimize(evaluate_sphere, n_trials=1)
    assert [run.repeat_of for run in study.sampler.runs(study)][25::13] == [12, 12]


@require_pass_rate(3, seed_count=3)
def test_partially_enqueued_trial_conditions_free_parameters(seed):
    def evaluate_valley(trial):
        x0, x1 = (trial.suggest_float(name, 0, 1) for name in DISTRIBUTIONS)
        return (x0 - 0.2) ** 2 + 5 * (x1 - x0) ** 2

    study = create_seeded_study(seed)
    study.optimize(evaluate_valley, n_trials=25)
    study.enqueue_trial({"x0": 0.8})
    study.optimize(evaluate_valley, n_trials=1)
    assert study.trials[-1].params["x1"] == pytest.approx(0.8, abs=0.1)


def test_out_of_range_enqueued_value_is_modeled_but_not_recommended():
    study = create_seeded_study()
    study.enqueue_trial({"x": -0.5})
    with pytest.warns(UserWarning, match="out of range"):
        study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=10)
    assert study.sampler.best_trial(study).params == {"x": 0.0}


def test_proposals_are_on_grid_and_never_sampled_independently(monkeypatch):
    def evaluate_mixed(trial):
        kind = trial.suggest_categorical("kind", [None, "a", 2.5, math.nan])
        total = (
            trial.suggest_float("dose", 0.1, 1.0, step=0.15) + trial.suggest_int("n", 3, 300, log=True) / 300
        )
        return (
            total
            + trial.suggest_float("rate", 1e-7, 0.3, log=True)
            + trial.suggest_int("m", 1, 9, step=2)
            + (kind != "a")
        )

    study = create_seeded_study()
    study.optimize(evaluate_mixed, n_trials=2)  # the second trial shows that the ranges are constant
    second = study.trials[1]
    internal_params = {
        name: distribution.to_internal_repr(second.params[name])
        for name, distribution in second.distributions.items()
    }
    assert internal_params == load_proposal(second).params
    monkeypatch.setattr(bp.PlannerSampler, "sample_independent", None)
    study.optimize(evaluate_mixed, n_trials=40)
    best = study.sampler.best_trial(study).params
    assert (best["kind"], best["dose"], best["m"]) == ("a", 0.1, 1)


@require_pass_rate(3, seed_count=3)
def test_dependent_range_is_modeled(seed):
    def evaluate_dependent_range(trial):
        outer = trial.suggest_float("outer", 0.1, 1)
        return (outer - 0.7) ** 2 + (trial.suggest_float("inner", 0, outer) - 0.3) ** 2

    study = create_seeded_study(seed)
    study.optimize(evaluate_dependent_range, n_trials=30)
    assert study.sampler.best_trial(study).value < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_conditional_space_is_modeled(seed):
    def evaluate_conditional(trial):
        depth = trial.suggest_int("depth", 1, 2)
        depth_loss = (trial.suggest_float("width", 0, 1) - 0.6) ** 2 if depth == 2 else 0.3
        if trial.suggest_categorical("kind", ["a", "b"]) == "a":
            return depth_loss + 0.2 + (trial.suggest_float("a", 0, 1) - 0.5) ** 2
        return depth_loss + sum((trial.suggest_float(name, 0, 1) - 0.3) ** 2 for name in ("b", "c"))

    study = create_seeded_study(seed)
    study.optimize(evaluate_conditional, n_trials=60)
    assert study.sampler.best_trial(study).value < 1e-3


@pytest.mark.parametrize("pruner", [optuna.pruners.MedianPruner, optuna.pruners.HyperbandPruner])
@require_pass_rate(3, seed_count=3)
def test_pruned_trials_are_cancelled_and_never_best(pruner, seed):
    def simulate_training(trial):
        final_loss = evaluate_sphere(trial)
        for epoch in range(9):
            trial.report(final_loss + 0.5**epoch, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return final_loss

    study = create_seeded_study(seed, pruner=pruner(), study_name="training")
    study.optimize(simulate_training, n_trials=35)
    assert any(trial.state == TrialState.PRUNED for trial in study.trials)
    assert {run.status for run in study.sampler.runs(study)} == {"kept", "cancelled"}
    assert study.sampler.best_trial(study).value < 1.005


@require_pass_rate(3, seed_count=3)
def test_region_pruned_without_value_is_avoided(seed):
    def evaluate_or_prune(trial):
        value = evaluate_sphere(trial)
        if trial.params["x0"] > 0.5:
            raise optuna.TrialPruned
        return value

    study = create_seeded_study(seed)
    study.optimize(evaluate_or_prune, n_trials=30)
    assert sum(trial.state == TrialState.PRUNED for trial in study.trials[15:]) <= 2


@require_pass_rate(3, seed_count=3)
def test_constraint_is_modeled_when_some_trials_omit_it(seed):
    def evaluate_constrained(trial):
        value = evaluate_sphere(trial)
        if trial.number != 2:
            trial.set_constraint("stress", 0.5 - trial.params["x0"])
        return value

    study = create_seeded_study(seed)
    study.enqueue_trial({}), study.enqueue_trial({}), study.enqueue_trial({"x0": 0.9, "x1": 0.9})
    study.optimize(evaluate_constrained, n_trials=30)
    best = study.sampler.best_trial(study)
    assert best.params["x0"] >= 0.5
    assert best.value == pytest.approx(1.04, abs=2e-3)


def test_linear_constraints_hold_from_first_trial():
    space = {name: bp.Float(0, 1) for name in DISTRIBUTIONS}
    study = create_seeded_study(
        options={"space": space, "constraints": [bp.Linear({"x0": 1, "x1": 1}, low=1, high=1)]}
    )
    study.optimize(evaluate_sphere, n_trials=12)
    assert [sum(trial.params.values()) for trial in study.trials] == pytest.approx([1] * 12, abs=1e-9)


@require_pass_rate(3, seed_count=3)
def test_outlier_is_excluded_from_pareto_front(seed):
    def evaluate_two_goals(trial):
        x0, x1 = (trial.suggest_float(name, 0, 1) for name in DISTRIBUTIONS)
        return x0**2 + x1**2, (x0 - 1) ** 2 + x1**2 - 5 * (trial.number == 15)

    study = create_seeded_study(seed, directions=["minimize", "minimize"])
    study.optimize(evaluate_two_goals, n_trials=30)
    assert 15 in list_trial_numbers(study.best_trials)
    assert 15 not in list_trial_numbers(study.sampler.best_trials(study))
    assert len(study.sampler.best_trials(study)) >= 10


def test_best_trial_raises_without_usable_trial():
    study = create_seeded_study()
    with pytest.raises(bp.NoUsableRun):
        study.sampler.best_trial(study)
    study.optimize(lambda trial: evaluate_sphere(trial) / 0, n_trials=8, catch=[ZeroDivisionError])
    with pytest.raises(bp.NoUsableRun, match="8 failed"):
        study.sampler.best_trial(study)
    assert np.unique([convert_to_point(trial.params) for trial in study.trials], axis=0).shape == (8, 2)


def test_invalid_declared_space_raises():
    with pytest.raises(TypeError, match="dict of parameters"):
        bp.PlannerSampler(space=bp.Candidates([{"x0": 0.1}, {"x0": 0.2}]))
    study = create_seeded_study(
        options={"space": {"x00": bp.Float(0, 1)}, "constraints": [bp.Linear({"x00": 1}, high=0.5)]}
    )
    with pytest.raises(ValueError, match=r"no trial has suggested 'x00'\. Did you mean 'x0'"):
        study.optimize(evaluate_sphere, n_trials=2)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("metric_name, expected_name", [("loss", "loss"), ("x0", "value")])
def test_goal_uses_metric_name_unless_it_collides_with_parameter(metric_name, expected_name):
    study = load_sphere_study(has_false_optimum=True)
    study.optimize(evaluate_sphere, n_trials=1)
    study.set_metric_names([metric_name])
    study.optimize(evaluate_sphere, n_trials=1)
    run = study.sampler.runs(study)[12]
    assert (run.outcomes, run.status) == ({expected_name: 0.0}, "rejected")
