"""Studies in the released storage format open whole and continue.

data/released_studies.jsonl is an Optuna journal that the first release wrote. Do not regenerate it.
"""

import shutil
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import bo_planner as bp


@pytest.fixture
def load_study(tmp_path):
    path = shutil.copy(Path(__file__).parent / "data" / "released_studies.jsonl", tmp_path)
    storage = JournalStorage(JournalFileBackend(str(path)))
    return lambda name: optuna.load_study(study_name=name, storage=storage, sampler=bp.PlannerSampler(seed=0))


def score_bowl(trial):
    x, y = trial.suggest_float("x", -1, 1), trial.suggest_float("y", -1, 1)
    trial.set_user_attr("diagnostics", {"seconds": 40.0 + x})
    trial.set_user_attr("batch", "first")
    return (x - 0.3) ** 2 + y**2 + 0.2 * (trial.suggest_categorical("kind", ["a", None]) is None)


def score_nested(trial):
    outer = trial.suggest_float("outer", 0.1, 1)
    return (outer - 0.7) ** 2 + (trial.suggest_float("inner", 0, outer) - 0.3) ** 2


def test_repeats_verdicts_and_warm_state_are_restored(load_study):
    study = load_study("bowl")
    review = study.sampler.review(study)
    runs = review.runs
    assert [(run.params, run.value) for run in runs[:21]] == [(t.params, t.value) for t in study.trials[:21]]
    expected_statuses = {3: "rejected", 4: "failed", 14: "rejected", 21: "pending"}
    assert {run.id: run.status for run in runs if run.status != "kept"} == expected_statuses
    assert {run.id: run.repeat_of for run in runs if run.repeat_of is not None} == {15: 14}
    rulings = {it.id: (it.ruling.accepted, it.ruling.note) for it in review.records if it.ruling}
    assert rulings == {2: (True, "checked"), 3: (False, "node was overheating")}
    assert runs[21].params.keys() == {"x", "y", "kind"}
    assert (runs[0].batch, runs[0].diagnostics) == ("first", {"seconds": 40 + runs[0].params["x"]})
    assert {channel.name for channel in review.assessment.warm.screen.channels} == {"value", "seconds"}

    study.optimize(score_bowl, 3)
    assert [trial.number for trial in study.sampler.rejected_trials(study)] == [3, 14]
    assert 0 <= study.sampler.best_trial(study).value < 1e-5


def test_a_study_with_a_dependent_range_continues(load_study):
    study = load_study("nested")
    runs = study.sampler.runs(study)
    assert [(run.params, run.status) for run in runs] == [(trial.params, "kept") for trial in study.trials]
    assert study.sampler.best_trial(study).number == 7
    study.optimize(score_nested, 8)
    assert study.sampler.best_trial(study).value < study.trials[7].value
