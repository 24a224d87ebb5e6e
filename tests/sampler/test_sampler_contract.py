"""The contract of `optuna.samplers.BaseSampler`, checked through Optuna's public API."""

import itertools
import math

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import PartialFixedSampler
from optuna.trial import TrialState, create_trial

import bo_planner as bp

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

DISTRIBUTION_TYPES = [
    FloatDistribution(-1, 1),
    FloatDistribution(1e-7, 1, log=True),
    FloatDistribution(-10, 10, step=0.5),
    IntDistribution(3, 10),
    IntDistribution(1, 100, log=True),
    IntDistribution(3, 9, step=2),
    CategoricalDistribution([-1, -10, -100]),
]
BOUNDS = [(-10, 10), (0, 10), (-10, 0)]
DISTRIBUTIONS = [
    *DISTRIBUTION_TYPES,
    *(FloatDistribution(low, high) for low, high in [(0, 1), (-1, 0)]),
    *(FloatDistribution(-bound, bound, step=0.1) for bound in (10, 10.2)),
    *(IntDistribution(low, high, step=step) for low, high in BOUNDS for step in (1, 2)),
    *map(CategoricalDistribution, [(1, 2, 3), ("a", "b", "c"), (1, "a")]),
]


@pytest.fixture(params=[None, 1], ids=["default startup", "one startup trial"])
def sampler(request):
    return bp.PlannerSampler(seed=0, n_startup_trials=request.param)


@pytest.fixture
def study(sampler):
    return optuna.create_study(sampler=sampler)


def create_running_trial(study):
    number = study.ask().number
    return study.get_trials(deepcopy=False)[number]


def assert_in_distribution(value, distribution):
    """The type must be exact, since a storage cannot serialize numpy scalars."""
    if isinstance(distribution, CategoricalDistribution):
        assert (type(value), value) in [(type(choice), choice) for choice in distribution.choices]
        return
    assert type(value) is (int if isinstance(distribution, IntDistribution) else float)
    assert distribution.low <= value <= distribution.high
    if distribution.step is not None:
        step_count = (value - distribution.low) / distribution.step
        assert step_count == pytest.approx(round(step_count), abs=1e-7)


def assert_all_complete(study, trial_count):
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * trial_count


@pytest.mark.parametrize("directions", [["minimize"], ["minimize", "maximize"]], ids=str)
@pytest.mark.parametrize("distribution", DISTRIBUTIONS, ids=str)
def test_independent_samples_are_in_the_distribution(sampler, distribution, directions):
    study = optuna.create_study(sampler=sampler, directions=directions)
    for _ in range(100):
        value = sampler.sample_independent(study, create_running_trial(study), "x", distribution)
        assert_in_distribution(value, distribution)


@pytest.mark.parametrize("distributions", list(itertools.product(DISTRIBUTION_TYPES, repeat=2)), ids=str)
def test_relative_samples_are_in_the_search_space(study, distributions):
    search_space = dict(zip("xy", distributions, strict=True))
    trial = study.ask(search_space)
    study.tell(trial, sum(trial.params.values()))
    for _ in range(11):
        params = study.sampler.sample_relative(study, create_running_trial(study), search_space)
        for name, distribution in search_space.items():
            assert_in_distribution(params[name], distribution)


@pytest.mark.parametrize(("parameter_count", "trial_count"), [(1, 10), (2, 3)])
def test_all_combinations_of_distribution_types_complete(sampler, parameter_count, trial_count):
    for distributions in itertools.product(DISTRIBUTION_TYPES, repeat=parameter_count):
        study = optuna.create_study(sampler=sampler)
        for _ in range(trial_count):
            trial = study.ask(dict(zip("xy", distributions, strict=False)))
            study.tell(trial, sum(trial.params.values()))
        assert_all_complete(study, trial_count)


def test_conditional_parameters_of_added_trials_are_sampled(study):
    branches, leaves = CategoricalDistribution(["x", "y"]), CategoricalDistribution(["a", "b"])
    for branch, leaf in [("x", "a"), ("y", "b")]:
        params, distributions = {"branch": branch, branch: leaf}, {"branch": branches, branch: leaves}
        study.add_trial(create_trial(params=params, distributions=distributions, value=0.1))
    trial = create_running_trial(study)
    branch = study.sampler.sample_independent(study, trial, "branch", branches)
    assert_in_distribution(branch, branches)
    assert_in_distribution(study.sampler.sample_independent(study, trial, branch, leaves), leaves)


def test_conditional_objective_completes(study):
    def objective(trial):
        return trial.suggest_float("y" if trial.suggest_categorical("x", [True, False]) else "z", 0, 1)

    study.optimize(objective, 10)
    assert_all_complete(study, 10)


def test_nan_value_fails_only_its_trial_and_the_reason_names_nan(study):
    offsets = [*range(10, 1, -1), math.nan, 1]
    for trial_count, expected in [(9, 2), (1, 2), (1, 1)]:
        study.optimize(lambda trial: trial.suggest_float("x", 0.1, 0.2) + offsets[trial.number], trial_count)
        assert int(study.best_value) == expected
    run = study.sampler.runs(study)[9]
    assert run.status == "failed" and "NaN" in run.reason


def test_partial_fixed_sampler_fixes_its_parameter(study):
    def objective(trial):
        return sum([trial.suggest_float("x", -1, 1), trial.suggest_int("y", -1, 1)])

    study.optimize(objective, 1)
    study.sampler = PartialFixedSampler({"y": 0}, study.sampler)
    study.optimize(objective, 1)
    assert study.trials[-1].params["y"] == 0


def test_single_value_distributions_return_their_value(study):
    search_space = {
        "choice": CategoricalDistribution([1]),
        "int": IntDistribution(1, 1),
        "log int": IntDistribution(1, 1, log=True),
        "float": FloatDistribution(1, 1),
        "log float": FloatDistribution(1, 1, log=True),
        "stepped float": FloatDistribution(1, 1, step=1),
    }
    for _ in range(2):
        trial = study.ask(search_space)
        study.tell(trial, 1.0)
        assert trial.params == dict.fromkeys(search_space, 1)


@pytest.mark.parametrize("new_bounds", [(0, 5), (0, 20), (20, 30)])
def test_changed_range_completes(study, new_bounds):
    def objective(trial):
        bounds = (0, 10) if trial.number < 10 else new_bounds
        return trial.suggest_float("x", *bounds) + trial.suggest_int("y", *bounds)

    study.optimize(objective, 20)
    assert_all_complete(study, 20)


@pytest.mark.parametrize("job_count", [1, 2])
def test_constant_objective_completes_in_threads(study, job_count):
    def objective(trial):
        trial.suggest_float("x", -10, 10)
        trial.suggest_float("y", -10, 10)
        return -1

    study.optimize(objective, 10, n_jobs=job_count)
    assert_all_complete(study, 10)


def test_overrides_follow_the_planner_rule(study):
    values = [1.0, math.inf, math.nan]
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1) + values[trial.number], 3)
    for override, number in [("accept", 1), ("accept", 2), ("reject", 2), ("reject", study.ask().number)]:
        with pytest.raises(bp.NoUsableRun, match=f"Trial {number} has no usable value"):
            getattr(study.sampler, override)(study, number)
    study.sampler.reject(study, 1, "overflow")
    assert study.sampler.review(study).records[1].ruling.note == "overflow"
