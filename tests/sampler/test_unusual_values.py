"""Distributions, values and attributes that Optuna accepts and that the model has no direct encoding for."""

import math

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

import bo_planner as bp
from bo_planner.sampler.distributions import from_fraction, to_fraction


def create_study(**arguments):
    return optuna.create_study(sampler=bp.PlannerSampler(seed=0), **arguments)


def score_mixed(trial):
    return (trial.suggest_float("x", -1, 1) - 0.3) ** 2 + (
        trial.suggest_categorical("kind", ["a", "b"]) == "a"
    )


@pytest.mark.parametrize(
    "distribution",
    [
        IntDistribution(0, 2**53),
        IntDistribution(-(2**63), 2**63 - 1),
        IntDistribution(1, 2**64, log=True),
        FloatDistribution(1e-300, 1e300, log=True),
        FloatDistribution(-1e308, 1e308),
        FloatDistribution(0, 1, step=1e-16),
    ],
    ids=str,
)
def test_an_extreme_range_is_optimized(distribution):
    study = create_study()
    for _ in range(10):
        trial = study.ask({"x": distribution})
        assert distribution.low <= trial.params["x"] <= distribution.high
        study.tell(trial, (to_fraction(distribution, trial.params["x"]) - 0.3) ** 2)
    assert study.sampler.best_trial(study).value < 1e-4


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [(IntDistribution(1, 7, step=3), [1, 4, 7]), (FloatDistribution(0.1, 0.3, step=0.1), [0.1, 0.2, 0.3])],
)
def test_grid_values_have_equal_shares_of_the_fractions(distribution, expected):
    values = [from_fraction(distribution, fraction) for fraction in (0, 0.33, 0.34, 0.66, 0.67, 1)]
    assert values[::2] == values[1::2] == expected


@pytest.mark.parametrize("prior_count", [0, 6])
@pytest.mark.parametrize(
    ("name", "distribution", "value"),
    [
        ("kind", CategoricalDistribution(["c", "a"]), "c"),
        ("kind", FloatDistribution(0, 1), 0.5),
        ("x", IntDistribution(-1, 1), 0),
        ("x", FloatDistribution(0.01, 1, log=True), 0.5),
    ],
)
def test_an_added_trial_may_have_another_distribution(prior_count, name, distribution, value):
    study = create_study()
    study.optimize(score_mixed, prior_count)
    distributions = {"x": FloatDistribution(-1, 1), "kind": CategoricalDistribution(["a", "b"])}
    params = {"x": 0.0, "kind": "a"} | {name: value}
    study.add_trial(
        create_trial(params=params, distributions=distributions | {name: distribution}, value=1.05)
    )
    study.optimize(score_mixed, 14 - prior_count)
    run = study.sampler.runs(study)[prior_count]
    assert (run.params, run.value) == (params, 1.05)
    assert study.sampler.best_trial(study).value < 0.01


@pytest.mark.parametrize("params", [{"kind": "typo"}, {"x": "text"}, {"x": None}, {"x": math.nan}])
def test_an_invalid_enqueued_value_fails_only_its_own_trial(params):
    study = create_study()
    study.optimize(score_mixed, 5)
    study.enqueue_trial({})
    study.enqueue_trial(params)
    study.optimize(score_mixed, 3, catch=[ValueError])
    assert [trial.number for trial in study.trials if trial.state != TrialState.COMPLETE] == [6]


@pytest.mark.parametrize(
    ("noise_std", "expected"),
    [
        (np.float32(0.5), {"value 0": 0.5}),
        (np.array([0.5, 2], dtype=np.float32), {"value 0": 0.5, "value 1": 2}),
        ([None, np.int64(2)], {"value 1": 2}),
        ({"value 1": 2}, {"value 1": 2}),
        ("unknown", {}),
    ],
)
def test_noise_std_takes_any_numeric_type(noise_std, expected):
    study = create_study(directions=["minimize", "maximize"])
    trial = study.ask({"x": FloatDistribution(0, 1)})
    trial.set_user_attr("noise_std", noise_std)
    study.tell(trial, [1, 2])
    assert study.sampler.review(study).records[0].noise == expected


def test_parameters_beyond_the_limit_of_the_model_are_drawn_at_random():
    study = create_study()
    study.optimize(lambda trial: sum(trial.suggest_float(f"x{index}", 0, 1) for index in range(105)), 3)
    assert len({value for trial in study.trials for value in trial.params.values()}) == 315
