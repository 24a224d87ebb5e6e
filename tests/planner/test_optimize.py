"""The evaluation loop of `Planner.optimize`."""

import itertools
import math
import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import pytest
from campaigns import compute_sphere, create_unit_cube, evaluate_suggestions
from pass_rates import require_pass_rate

import bo_planner as bp


def test_budget_includes_earlier_runs():
    planner, calls = bp.Planner(create_unit_cube(), seed=0), []
    planner.add({"x0": 0.1, "x1": 0.1}, 1.08)
    planner.cancel(planner.ask())
    for budget in (8, 8, 10):
        planner.optimize(
            lambda params: calls.append(params) or compute_sphere(params), budget, progress=False
        )
    assert (len(calls), planner.stop_reason) == (9, "budget")


@require_pass_rate(3, seed_count=3)
def test_exception_fails_run_and_campaign_continues(seed):
    counter = itertools.count()
    planner = bp.Planner(create_unit_cube(), seed=seed)
    best = planner.optimize(
        lambda params: compute_sphere(params) / (next(counter) % 5 > 0), 30, progress=False
    )
    failed = [run for run in planner.runs if run.status == "failed"]
    assert len(failed) == 6
    assert "ZeroDivisionError" in failed[0].reason
    assert best.value < 1.001


@pytest.mark.parametrize("budget", [3, 100])
@pytest.mark.parametrize(
    "objective, message", [(lambda p: p["typo"], "KeyError: 'typo'"), (lambda p: None, "not None")]
)
def test_campaign_stops_early_with_cause_when_every_run_raises(budget, objective, message):
    planner = bp.Planner(create_unit_cube(), seed=0)
    with pytest.raises(RuntimeError, match=message) as raised:
        planner.optimize(objective, budget, progress=False)
    assert raised.value.__cause__ is not None
    assert len(planner.runs) <= 8


def test_result_may_include_diagnostics():
    planner = bp.Planner(create_unit_cube(), valid=[bp.Limit("residual", high=0.5)], seed=0)
    planner.optimize(
        lambda p: {"value": compute_sphere(p), "diagnostics": {"residual": p["x0"]}}, 12, progress=False
    )
    assert [run.status == "failed" for run in planner.runs] == [
        run.params["x0"] > 0.5 for run in planner.runs
    ]


@pytest.mark.parametrize("use_custom_executor", [False, True])
def test_workers_run_concurrently(use_custom_executor):
    barrier, planner = threading.Barrier(3), bp.Planner(create_unit_cube(), seed=0)

    def objective(params):
        barrier.wait(timeout=60)
        return compute_sphere(params)

    with ThreadPoolExecutor(3) as pool:
        planner.optimize(
            objective, 12, workers=3, executor=pool if use_custom_executor else None, progress=False
        )
    assert [run.value for run in planner.runs] == [compute_sphere(run.params) for run in planner.runs]
    assert len(planner.runs) == 12


def test_interrupt_keeps_results_and_cancels_running_run():
    planner, counter = bp.Planner(create_unit_cube(), seed=0), itertools.count()

    def objective(params):
        if next(counter) == 3:
            raise KeyboardInterrupt
        return compute_sphere(params)

    with pytest.raises(KeyboardInterrupt):
        planner.optimize(objective, 10, progress=False)
    assert [run.status for run in planner.runs] == ["kept"] * 3 + ["cancelled"]


def test_progress_is_written_to_stderr(capsys):
    best = bp.Planner(create_unit_cube(), seed=0).optimize(compute_sphere, 8)
    captured = capsys.readouterr()
    assert captured.out == ""
    assert "8/8" in captured.err
    assert f"(run {best.id})" in captured.err


class UnpicklableError(Exception):
    def __init__(self, code, text):
        super().__init__(text)


def test_process_pool_reports_results_and_unpicklable_exceptions():
    planner = bp.Planner(create_unit_cube(), seed=0)
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        planner.optimize(raise_in_region, 8, workers=2, executor=pool, progress=False)
    assert [run.reason == "Failed: UnpicklableError: too far" for run in planner.runs] == [
        run.params["x0"] > 0.5 for run in planner.runs
    ]


def raise_in_region(params):
    if params["x0"] > 0.5:
        raise UnpicklableError(1, "too far")
    return compute_sphere(params)


class UnloadableObjective:
    def __call__(self, params):
        return 1.0

    def __reduce__(self):
        return __import__, ("module_missing_on_workers",)


def exit_process(params):
    os._exit(1)


@pytest.mark.parametrize(
    "objective, message, run_count",
    [
        (lambda params: 1.0, "cannot be pickled", 1),
        (UnloadableObjective(), "cannot load the objective.*module_missing_on_workers", 1),
        (exit_process, "worker process died", 3),
    ],
)
def test_unloadable_objective_consumes_no_budget(objective, message, run_count):
    planner = bp.Planner(create_unit_cube(), seed=0)
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool,
        pytest.raises(RuntimeError, match=message),
    ):
        planner.optimize(objective, 3, executor=pool, progress=False)
    assert [run.status for run in planner.runs] == ["cancelled"] * run_count


def crash_in_region(crash, params):
    if params["x0"] > 0.5:
        crash(1)
    return {
        "value": compute_sphere(params),
        "lock": threading.Lock(),
        "solver": UnloadableObjective(),
        "batch": 7,
    }


@pytest.mark.parametrize("crash, worker_count", [(os._exit, 1), (os._exit, 3), (sys.exit, 2)])
def test_worker_death_fails_only_its_run_and_results_need_no_pickling(crash, worker_count):
    planner = bp.Planner(create_unit_cube(), seed=0, start_runs=6)
    with ProcessPoolExecutor(worker_count, multiprocessing.get_context("fork")) as pool:
        planner.optimize(partial(crash_in_region, crash), 6, worker_count, pool, progress=False)
    expected = [None if run.params["x0"] > 0.5 else compute_sphere(run.params) for run in planner.runs]
    assert [run.value for run in planner.runs] == expected
    assert [run.status == "failed" for run in planner.runs] == [value is None for value in expected]
    assert len(expected) == 6 and None in expected
    assert planner.best().batch == "7"
    assert "lock=<unlocked" in planner.record(planner.best()).note


@pytest.mark.parametrize("error_type", [ArithmeticError, RuntimeError, ValueError])
def test_exception_outside_small_feasible_region_is_treated_as_nan(error_type):
    def return_nan(params):
        return params["x0"] if math.dist(params.values(), (0.7, 0.3)) < 0.12 else math.nan

    def raise_error(params):
        if math.isnan(value := return_nan(params)):
            raise error_type("solver diverged")
        return value

    with_nan, with_error = bp.Planner(create_unit_cube(), seed=1), bp.Planner(create_unit_cube(), seed=1)
    while not any(run.status == "kept" for run in with_nan.runs):
        evaluate_suggestions(with_nan, return_nan)
    assert len(with_nan.runs) > 8
    with_error.optimize(raise_error, len(with_nan.runs), progress=False)
    assert [(r.params, r.status) for r in with_error.runs] == [(r.params, r.status) for r in with_nan.runs]


def test_interrupt_after_identical_failures_consumes_no_budget():
    planner, counter = bp.Planner(create_unit_cube(), seed=0), itertools.count()

    def objective(params):
        raise KeyboardInterrupt if next(counter) == 10 else OSError("no license")

    with pytest.raises(KeyboardInterrupt):
        planner.optimize(objective, 30, progress=False)
    assert [run.status for run in planner.runs] == ["cancelled"] * 11


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_threads_outliving_interrupt_store_results(is_stored, is_resumed, tmp_path, monkeypatch):
    planner = bp.Planner(create_unit_cube(), seed=0, path=tmp_path / "c.db" if is_stored else None)
    barrier, release, calls = threading.Barrier(3), threading.Event(), []

    def objective(params):
        calls.append(params)
        barrier.wait(60)
        release.wait(60)
        return compute_sphere(params)

    def raise_interrupt(*arguments):
        barrier.wait(60)
        raise KeyboardInterrupt

    with ThreadPoolExecutor(2) as pool:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("bo_planner.runner.loop.wait", raise_interrupt)
            planner.optimize(objective, 2, 2, pool, progress=False)
        assert [run.status for run in planner.runs] == ["pending"] * 2
        threading.Timer(0.05, release.set).start()
        if is_resumed:
            planner.optimize(objective, 2, 2, progress=False)
    assert len(calls) == 2
    assert [run.value for run in planner.runs] == [compute_sphere(run.params) for run in planner.runs]
    assert not list(tmp_path.glob(".*"))


def test_fast_failures_do_not_stop_campaign_while_first_run_is_pending():
    planner, counter = bp.Planner(create_unit_cube(), seed=0), itertools.count()

    def objective(params):
        call_index = next(counter)
        if call_index == 0:
            while sum(bool(record.note) for record in planner.records) < 8:
                time.sleep(0.01)
        elif call_index <= 8:
            raise TypeError
        return compute_sphere(params)

    planner.optimize(objective, 12, workers=2, progress=False)
    assert [run.status for run in planner.runs].count("failed") == 8
    assert len(planner.runs) == 12


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 1.5}, {"executor": "threads"}])
def test_invalid_worker_option_is_named_in_error(options):
    planner = bp.Planner(create_unit_cube(), seed=0)
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        planner.optimize(compute_sphere, 5, **options)
    assert planner.runs == []
