"""The filters together, and through the Optuna sampler."""

import numpy as np
import optuna
import pytest
from campaigns import compute_sphere, convert_to_point, create_unit_cube, list_excluded_ids
from pass_rates import require_pass_rate
from screen.scenarios import NOISE_STD, load_batches, load_with_diagnostics, sample_diagnostics

import bo_planner as bp


def convert_to_study(planner):
    sampler = bp.PlannerSampler(seed=0)
    study = optuna.create_study(sampler=sampler)
    distributions = {name: optuna.distributions.FloatDistribution(0, 1) for name in create_unit_cube()}
    for run in planner.runs:
        user_attrs = {"diagnostics": run.diagnostics} | ({"batch": run.batch} if run.batch else {})
        study.add_trial(
            optuna.create_trial(
                params=run.params, distributions=distributions, value=run.value, user_attrs=user_attrs
            )
        )
    return sampler, study


def list_excluded_trial_numbers(sampler, study):
    return [run.id for run in sampler.runs(study) if run.status != "kept"]


@require_pass_rate(3, seed_count=3)
def test_sampler_detects_diagnostic_outliers_and_shifted_batches(seed):
    assert list_excluded_trial_numbers(
        *convert_to_study(load_with_diagnostics(seed, 40, {17: {"seconds": 12}}))
    ) == [17]
    assert list_excluded_trial_numbers(*convert_to_study(load_batches(seed, [0, 8, 0]))) == [*range(12, 24)]


@pytest.mark.parametrize("teach", [True, False])
@require_pass_rate(3, seed_count=3)
def test_sampler_learns_from_manual_labels(teach, seed):
    fault_rows = [3, 9, 14, 22, 31, 52]
    sampler, study = convert_to_study(
        load_with_diagnostics(seed, 60, {row: {"outflow": -2.2} for row in fault_rows})
    )
    for number in fault_rows[:-1]:
        sampler.reject(study, number, teach=teach)
    for number in (0, 1, 2):
        sampler.accept(study, number)
    assert list_excluded_trial_numbers(sampler, study) == (fault_rows if teach else fault_rows[:-1])


@require_pass_rate(3, seed_count=4)
def test_study_corrects_shifted_batch_and_screens_diagnostics(seed):
    rng, sampler = np.random.default_rng(seed), bp.PlannerSampler(seed=seed)

    def evaluate_trial(trial):
        params = {name: trial.suggest_float(name, 0, 1) for name in create_unit_cube()}
        trial.set_user_attr("batch", f"plate {trial.number // 12}")
        trial.set_user_attr(
            "diagnostics",
            sample_diagnostics(convert_to_point(params), rng, seconds=15 * (trial.number == 50)),
        )
        return compute_sphere(params) + NOISE_STD * (rng.normal() + 10 * (trial.number // 12 == 2))

    study = optuna.create_study(sampler=sampler)
    study.optimize(evaluate_trial, n_trials=60)
    runs = sampler.runs(study)
    assert all("corrects for it" in run.reason for run in runs[24:36])
    assert runs[50].reason.startswith("Its seconds is")
    assert len(list_excluded_trial_numbers(sampler, study)) <= 2  # the default false_alarms allows one


def test_combined_filters_meet_false_alarm_rate_and_each_reports_score():
    false_alarm_count = 0
    for seed in range(8):
        planner = load_with_diagnostics(seed, 60, {})
        for run in planner.runs:
            planner.correct(run.id, run.value, batch=f"plate {run.id // 12}")
        false_alarm_count += len(list_excluded_ids(planner))
    assert false_alarm_count <= 0.01 * 8 * 60
    assert planner.runs[0].scores.keys() == {"gp", "neighbors", "diagnostics", "batch"}


@require_pass_rate(4, seed_count=5)
def test_lower_false_alarm_rate_raises_rejection_threshold(seed):
    faults = {17: {"kelvin": 8}}
    assert list_excluded_ids(load_with_diagnostics(seed, 40, faults)) == [17]
    assert list_excluded_ids(load_with_diagnostics(seed, 40, faults, false_alarms=1e-8)) == []
