"""Seeded properties of generated studies: no finite result is lost, and suggestions are reproducible."""

import math

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bo_planner as bp

pytestmark = pytest.mark.filterwarnings("ignore:Fixed parameter")
seeded_settings = settings(derandomize=True, deadline=None, max_examples=10, database=None)
seeds = st.integers(0, 2**16)
space_kinds = st.sampled_from(["static", "dependent", "dependent grid", "conditional"])
attribute_values = st.recursive(
    st.none() | st.booleans() | st.text(max_size=3) | st.floats() | st.sampled_from([np.float32(2), 10**400]),
    lambda children: (
        st.tuples(children, children) | st.dictionaries(st.text(max_size=2), children, max_size=2)
    ),
    max_leaves=3,
)


def score_trial(trial, space_kind):
    x = trial.suggest_float("x", 0, 1)
    match space_kind:
        case "static":
            y = trial.suggest_float("y", 0, 1)
        case "dependent":
            y = trial.suggest_float("y", x, 2)
        case "dependent grid":
            y = trial.suggest_int("y", round(10 * x), 20) / 10
        case _:
            y = trial.suggest_float("y", 0, 1) if trial.suggest_categorical("has_y", [True, False]) else 0
    return (x - 0.3) ** 2 + (y - 0.6) ** 2


@seeded_settings
@given(seeds, space_kinds, st.integers(0, 6), attribute_values, attribute_values)
def test_no_attribute_discards_a_finite_result(seed, space_kind, number, diagnostic, other):
    def objective(trial):
        if trial.number == number:
            trial.set_user_attr("diagnostics", {"entry": diagnostic, 7: other})
            trial.set_user_attr("batch", other)
            trial.set_user_attr("noise_std", ("unknown", other))
        return score_trial(trial, space_kind)

    study = optuna.create_study(sampler=bp.PlannerSampler(seed=seed))
    study.optimize(objective, 8)
    runs = study.sampler.runs(study)
    assert [(run.params, run.value) for run in runs] == [
        (trial.params, trial.value) for trial in study.trials
    ]
    assert runs[number].status not in ("failed", "cancelled")
    # With no competitor left, the trial must be the recommendation.
    study.sampler.accept(study, number)
    for other_number in set(range(8)) - {number}:
        study.sampler.reject(study, other_number, teach=False)
    assert study.sampler.best_trial(study).number == number


@seeded_settings
@given(seeds, space_kinds, st.lists(st.sampled_from(["read", "reopen", "none"]), min_size=10, max_size=10))
def test_reading_and_reopening_do_not_change_suggestions(seed, space_kind, actions):
    def run_trials(actions):
        storage = optuna.storages.InMemoryStorage()
        study = optuna.create_study(storage=storage, study_name="study", sampler=bp.PlannerSampler(seed=seed))
        pending = []
        for number, action in enumerate(actions):
            trial = study.ask()
            pending.append((number, score_trial(trial, space_kind) + {3: math.inf, 8: -5}.get(number, 0)))
            while number % 3 != 1 and pending:  # every third trial finishes after its successor
                study.tell(*pending.pop())
            if action == "read":
                study.sampler.rejected_trials(study)
            elif action == "reopen":
                study = optuna.load_study(
                    study_name="study", storage=storage, sampler=bp.PlannerSampler(seed=seed)
                )
        return [trial.params for trial in study.trials]

    assert run_trials(actions) == run_trials(["none"] * len(actions))
