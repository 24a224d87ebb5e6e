"""Ranges that depend on earlier parameters, ranges that the user edits, and fixed parameters."""

import itertools
import math
import statistics

import optuna
import pytest
from optuna.samplers import PartialFixedSampler, TPESampler

import bo_planner as bp

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def run_study(objective, trial_count, sampler=None):
    study = optuna.create_study(sampler=sampler or bp.PlannerSampler(seed=0))
    study.optimize(objective, trial_count)
    return study


def score_ascending(values, targets):
    is_valid = all(upper - lower > 1e-6 for lower, upper in itertools.pairwise(values))
    return math.dist(values[1:], targets) if is_valid else math.inf


def score_float_chain(trial):
    values = [0.0]
    for index in range(4):
        values.append(trial.suggest_float(f"x{index}", values[-1], 10))
    return score_ascending(values, [1, 4, 6, 9])


def score_integer_chain(trial):
    values = [0]
    for index in range(3):
        values.append(trial.suggest_int(f"x{index}", values[-1], 80))
    return score_ascending(values, [15, 40, 60])


def score_log_chain(trial):
    values = [1.0]
    for index in range(3):
        values.append(trial.suggest_float(f"x{index}", 1e-8, values[-1], log=True))
    return score_ascending([-math.log10(value) for value in values], [2, 4, 5.5])


def score_simplex(trial):
    shares = []
    for index in range(3):
        shares.append(trial.suggest_float(f"x{index}", 0, max(1 - sum(shares), 0)))
    shares.append(1 - sum(shares))
    return math.dist(shares, [0.1, 0.4, 0.2, 0.3]) if min(shares) > 1e-9 else math.inf


def score_nested(trial):
    outer = trial.suggest_float("outer", 0.1, 1)
    return (outer - 0.7) ** 2 + (trial.suggest_float("inner", 0, outer) - 0.3) ** 2


def score_valley(trial, low=-1, high=1):
    y, x = trial.suggest_float("y", -1, 1), trial.suggest_float("x", low, high)
    return (x - 0.3) ** 2 + (y - x) ** 2


@pytest.mark.parametrize(
    "objective", [score_float_chain, score_integer_chain, score_log_chain, score_simplex]
)
def test_dependent_ranges_are_rarely_invalid_and_beat_tpe(objective):
    studies = [run_study(objective, 30, bp.PlannerSampler(seed=seed)) for seed in range(3)]
    baselines = [run_study(objective, 30, TPESampler(seed=seed)) for seed in range(3)]
    assert statistics.mean(t.value == math.inf for study in studies for t in study.trials) <= 0.05
    best_values = [study.sampler.best_trial(study).value for study in studies]
    assert sum(best_values) < sum(study.best_value for study in baselines)


def test_an_optimum_on_a_dependent_bound_is_reached():
    def objective(trial):
        lower = trial.suggest_float("lower", 0, 1)
        return (lower - 0.4) ** 2 + trial.suggest_float("upper", lower, 2) - lower

    assert run_study(objective, 25).best_value < 1e-3


def test_an_integer_optimum_at_a_valid_tie_is_reached():
    def objective(trial):
        lower = trial.suggest_int("lower", 1, 9)
        return (lower - 4) ** 2 + trial.suggest_int("upper", lower, 12) - lower

    assert run_study(objective, 25).best_params == {"lower": 4, "upper": 4}


def test_runs_have_the_values_of_dependent_parameters():
    study = run_study(score_nested, 12)
    assert [run.params for run in study.sampler.runs(study)] == [trial.params for trial in study.trials]
    assert list(study.sampler.review(study).campaign.space.parameters) == [
        "inner (fraction of range)",
        "outer",
    ]


def test_an_edited_range_is_modeled_by_value():
    study = run_study(score_valley, 15)
    study.optimize(lambda trial: score_valley(trial, 0.2, 3), 6)
    assert study.trials[-1].params["x"] == pytest.approx(0.3, abs=0.05)
    assert list(study.sampler.review(study).campaign.space.parameters) == ["x", "y"]


@pytest.mark.parametrize("method", ["wrapper", "nested wrappers", "low == high"])
def test_free_parameters_adapt_to_a_fixed_one(method):
    study = run_study(score_valley, 15)
    if method == "low == high":
        study.optimize(lambda trial: score_valley(trial, -0.5, -0.5), 6)
    else:
        study.sampler = PartialFixedSampler({"x": -0.5}, study.sampler)
        if method == "nested wrappers":
            study.sampler = PartialFixedSampler({"unused": 1}, study.sampler)
        study.optimize(score_valley, 6)
    assert min(abs(trial.params["y"] + 0.5) for trial in study.trials[15:]) < 0.02


def test_a_fixed_dependent_parameter_keeps_its_value():
    study = run_study(score_nested, 15)
    study.sampler = PartialFixedSampler({"inner": 0.05}, study.sampler)
    study.optimize(score_nested, 4)
    assert {trial.params["inner"] for trial in study.trials[15:]} == {0.05}
    assert min(trial.value for trial in study.trials[15:]) == pytest.approx(0.25**2, abs=1e-3)
