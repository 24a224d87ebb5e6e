"""Seeded properties of generated campaigns, through `Planner`, `PlannerSampler` and the commands."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from invariants.drivers import open_driver
from invariants.strategies import LOAD_LIMIT, configure_examples, generate_scenarios

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
SINGLE_GOAL = {"goal_count": st.just(1), "has_limit": st.just(False), "batch_size": st.just(1)}
PORTABLE = SINGLE_GOAL | {"space_kind": st.just("float"), "has_known_noise": st.just(False)}
EXAMPLE_COUNTS = {"planner": 6, "sampler": 2, "commands": 2}


def check_on_each_interface(*strategies, **overrides):
    """Turn `check(open_campaign, scenario, *drawn)` into one property-based test for each interface."""

    def decorate_check(check):
        @pytest.mark.parametrize("interface", EXAMPLE_COUNTS)
        def test(interface, capsys):
            fields = (SINGLE_GOAL if interface == "planner" else PORTABLE) | overrides

            @configure_examples(EXAMPLE_COUNTS[interface])
            @given(generate_scenarios(**fields), st.tuples(*strategies))
            def check_example(scenario, drawn):
                check(functools.partial(open_driver, interface, scenario, capsys), scenario, *drawn)

            check_example()

        return test

    return decorate_check


def check_front(scenario, runs, front):
    """No feasible kept run dominates a recommended one, or is missing from the front, beyond the noise."""
    feasible = [run for run in runs if run.status == "kept" and run.outcomes.get("load", 0) <= LOAD_LIMIT]
    assert {run.id for run in front} <= {run.id for run in feasible}
    complete = [run for run in feasible if len(run.outcomes) == scenario.goal_count + scenario.has_limit]
    assert front or not complete

    def get_losses(run):
        return scenario.sign * np.array([run.outcomes.get(name, np.nan) for name in scenario.goals])

    margin = 5 * scenario.noise_std + 1e-8 * scenario.has_known_noise
    for recommended, other_run in itertools.product(front, complete):
        loss_difference = get_losses(recommended) - get_losses(other_run)
        assert not ((loss_difference >= 0).all() and (loss_difference > margin).any()), (
            recommended,
            other_run,
        )
    for other_run in complete:
        assert any(not (get_losses(run) - get_losses(other_run) > margin).any() for run in front), other_run


def check_best(scenario, review):
    best = review.best()
    check_front(scenario, review.runs, [best])
    better_ids = [run.id for run in review.runs if scenario.sign * (run.value - best.value) < 0]
    if better_ids:
        top_id = min(better_ids, key=lambda run_id: scenario.sign * review.runs[run_id].value)
        assert f"run {top_id} (" in best.reason


@configure_examples(12)
@given(generate_scenarios())
def test_front_is_nondominated_after_every_batch(scenario):
    planner = scenario.load_planner()
    for _ in range(3):
        scenario.run_batch(planner)
        check_front(scenario, planner.runs, planner.pareto())
        if scenario.goal_count == 1:
            check_best(scenario, planner.review())


@check_on_each_interface()
def test_best_is_consistent_with_measurements(open_campaign, scenario):
    with open_campaign() as driver:
        driver.add_history(scenario.list_history())
        for _ in range(3):
            driver.run_next(scenario.measure_outcomes)
        assert driver.get_best_id() == driver.get_snapshot().best().id
        check_best(scenario, driver.get_snapshot())


@check_on_each_interface(st.sampled_from([(100.0, 3.0), (1.0, 0.1), (0.0, 40.0), (255.0, 2.0)]))
def test_reproducible_plateau_is_recommended(open_campaign, scenario, levels):
    plateau, baseline = levels
    plateau *= -scenario.sign
    baseline = -scenario.sign * baseline if plateau else scenario.sign * baseline

    def measure_outcomes(params, run_id):
        loss = scenario.sign * scenario.measure_outcomes(params, run_id)["first"]
        return {"first": plateau + 0.0 if params["x"] > 0.75 else baseline * (1 + 0.05 * loss)}

    all_params = [params for params, _ in scenario.list_history()]
    all_params += [params | {"x": x} for params, x in zip(all_params, (0.8, 0.86, 0.92, 0.98), strict=False)]
    with open_campaign() as driver:
        driver.add_history([(params, measure_outcomes(params, row)) for row, params in enumerate(all_params)])
        for _ in range(3):
            driver.run_next(measure_outcomes)
        runs = driver.get_snapshot().runs
        assert runs[driver.get_best_id()].value == plateau
        assert {run.status for run in runs if run.value == plateau} <= {"kept", "suspect"}


@check_on_each_interface(st.sampled_from([1.0, 30.0, 1e4, 1e100]), st.integers(0, 11), st.booleans())
def test_outlying_improvement_is_replicated_before_rejection(open_campaign, scenario, gain, run_id, is_real):
    history = scenario.list_history()
    outlier_params, outcomes = history[run_id]
    outcomes["first"] -= scenario.sign * gain * 1.2345
    outlier_value = outcomes["first"]

    def measure_outcomes(params, run_id):
        is_near = params == pytest.approx(outlier_params, abs=0.03)
        return {"first": outlier_value} if is_real and is_near else scenario.measure_outcomes(params, run_id)

    with open_campaign() as driver:
        driver.add_history(history)
        initial_status = driver.get_statuses()[run_id]
        assert initial_status in ("kept", "suspect")
        for _ in range(2):
            driver.run_next(measure_outcomes)
        runs = driver.get_snapshot().runs
        if initial_status == "suspect" and runs[run_id].status != "kept":
            assert any(run.repeat_of == run_id for run in runs)
        if is_real:
            assert runs[run_id].status != "rejected"


@check_on_each_interface()
def test_worst_run_cannot_degrade_the_search(open_campaign, scenario):
    def continue_campaign(penalty):
        history = scenario.list_history()
        _, outcomes = max(history, key=lambda entry: scenario.sign * entry[1]["first"])
        outcomes["first"] += scenario.sign * penalty
        with open_campaign() as driver:
            driver.add_history(history)
            best_id = driver.get_best_id()
            for _ in range(4):
                driver.run_next(scenario.measure_outcomes)
            return history[best_id][1]["first"], driver.get_snapshot().best().value

    (expected_start, expected_value), (start, best_value) = continue_campaign(0), continue_campaign(1.2e200)
    # The diverged run leaves the model, which can reorder runs whose difference is within a declared noise.
    assert abs(start - expected_start) <= 3 * scenario.noise_std * scenario.has_known_noise
    tolerance = {"smooth": 0.01, "rugged": 0.15, "noisy": 4 * scenario.noise_std}[scenario.response]
    assert scenario.sign * (best_value - expected_value) < tolerance


@check_on_each_interface()
def test_reading_does_not_change_suggestions(open_campaign, scenario):
    def list_suggestions(should_read):
        history, suggestions = scenario.list_history(), []
        history[3][1]["first"] -= scenario.sign * 4
        with open_campaign() as driver:
            driver.add_history(history)
            for _ in range(2):
                if should_read:
                    driver.get_statuses(), driver.get_best_id(), driver.get_snapshot().to_dataframe()
                suggestions.append(driver.run_next(scenario.measure_outcomes))
        return suggestions

    assert list_suggestions(True) == list_suggestions(False)


@configure_examples(3)
@given(generate_scenarios())
def test_reading_and_reopening_do_not_change_batches(tmp_path_factory, scenario):
    path = tmp_path_factory.mktemp("campaign") / "campaign.db"
    reference, stored = scenario.load_planner(), scenario.load_planner(path=path)
    for _ in range(2):
        repr(stored), stored.to_dataframe(), stored.predict([run.params for run in stored.pareto()])
        expected = [(run.params, run.repeat_of) for run in scenario.run_batch(reference)]
        assert [(run.params, run.repeat_of) for run in scenario.run_batch(stored)] == expected
        stored = scenario.create_planner(path=path)
