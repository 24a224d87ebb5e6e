"""A real scheduler with two worker processes, on loopback."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import dask
import psutil
import pytest
from distributed import Client
from runner.harness import (
    BLOCKING_SCRIPT,
    build_shell_command,
    load_runs,
    read_attempt_ids,
    read_attempts,
    run_cli,
    start_python,
    wait_until,
    write_campaign,
)

import bo_planner as bp

LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def start_cluster(directory, allowed_failures=3):
    """Yield a client, and the process ids of the workers and of the scheduler."""
    environment = {**os.environ, "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": str(allowed_failures)}
    file = directory / "scheduler.json"
    with ExitStack() as stack:

        def start_dask(*arguments):
            command = ("-m", "dask", *arguments, *LOOPBACK_OPTIONS, "--scheduler-file", file)
            return stack.enter_context(start_python(*command, env=environment, stderr=subprocess.DEVNULL))

        scheduler = start_dask("scheduler", "--port", "0")
        workers = [
            start_dask("worker", "--no-nanny", "--nthreads", "1", "--local-directory", directory)
            for _ in "ab"
        ]
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        client = stack.enter_context(Client(json.loads(file.read_text())["address"], set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client, [worker.pid for worker in workers], scheduler.pid


@contextmanager
def run_in_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    yield
    thread.join()


# With no failures allowed, Dask reports the worker's death and does not retry the task.
@pytest.mark.parametrize("allowed_failures", [3, 0])
def test_optimize_uses_both_workers_and_survives_the_loss_of_one(allowed_failures, tmp_path):
    def objective(params):
        (tmp_path / f"busy-{os.getpid()}").touch()
        while not (tmp_path / "open").exists():
            time.sleep(0.02)
        return {"value": (params["x"] - 0.3) ** 2, "unpicklable": threading.Lock()}

    def kill_first_worker():
        try:
            wait_until(lambda: len(list(tmp_path.glob("busy-*"))) == 2)
            os.kill(workers[0], signal.SIGKILL)
        finally:
            (tmp_path / "open").touch()

    planners = [bp.Planner({"x": bp.Float(0, 1)}, seed=seed) for seed in range(5)]
    with start_cluster(tmp_path, allowed_failures) as (client, workers, _), run_in_thread(kill_first_worker):
        for planner in planners:  # the worker dies during the first campaign
            planner.optimize(objective, 12, executor=client, progress=False)
        assert len(client.nthreads()) == 1
    for planner in planners:
        assert len(planner.runs) == 12 and None not in [run.value for run in planner.runs]
    assert [planner.best().params["x"] for planner in planners] == pytest.approx([0.3] * 5, abs=0.02)


def test_a_run_that_keeps_killing_its_worker_fails_and_no_finished_run_is_repeated(tmp_path):
    def objective(params):
        with (tmp_path / "calls").open("a") as file:
            print(params["x"], file=file)
        if params["x"] == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return 1.0

    planner = bp.Planner({"x": bp.Int(0, 2)}, seed=0, path=tmp_path / "c.db")
    with planner.transaction():  # orphans, which fix the order of evaluation
        for x in range(3):
            planner.put(replace(planner.record(planner.ask(fixed={"x": x})), claim=f"dead ticket{x} 0"))
    config = {"distributed.scheduler.allowed-failures": 1, "distributed.deploy.lost-worker-timeout": "1h"}
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with dask.config.set(config), Client(**options, set_as_default=False) as client:
        planner.optimize(objective, 3, executor=client, progress=False)
    assert [run.status for run in planner.runs] == ["kept", "failed", "kept"]
    assert "worker process died" in planner.runs[1].reason
    assert (tmp_path / "calls").read_text().split() == ["0", "1", "1", "2"]


def test_a_worker_that_the_cluster_has_dropped_is_replaced():
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    planner = bp.Planner({"x": bp.Int(0, 2)}, seed=0)
    with Client(**options, set_as_default=False) as client:
        client.cluster.sync(client.cluster.workers.pop(0).close)
        planner.optimize(lambda params: 1.0, 2, executor=client, progress=False)
    assert [run.status for run in planner.runs] == ["kept", "kept"]


def test_program_of_a_dead_worker_is_not_run_twice(tmp_path):
    supervisor_parent_pids = []

    def kill_first_worker():
        try:
            wait_until(lambda: len(read_attempts(tmp_path)) == 2)
            supervisor_parent_pids.extend(
                psutil.Process(pid).parent().ppid() for _, pid in read_attempts(tmp_path)
            )
            os.kill(workers[0], signal.SIGKILL)
        finally:
            (tmp_path / "open").touch()

    with start_cluster(tmp_path) as (client, workers, _), run_in_thread(kill_first_worker):
        path = write_campaign(
            tmp_path, build_shell_command(BLOCKING_SCRIPT), budget=5, scheduler=client.scheduler.address
        )
        assert run_cli(path) == 0
    assert sorted(supervisor_parent_pids) == sorted(workers)
    assert read_attempt_ids(tmp_path) == [0, 1, 2, 3, 4]
    assert [run.value for run in load_runs(path)] == [run.params["x"] for run in load_runs(path)]


@pytest.mark.parametrize("keys", [{}, {"workers": 2}])
def test_programs_outlive_a_lost_scheduler_and_the_next_runner_collects_them(keys, tmp_path, capsys):
    def kill_scheduler():
        wait_until(lambda: len(read_attempts(tmp_path)) == 2)
        os.kill(scheduler, signal.SIGKILL)

    with start_cluster(tmp_path) as (client, _, scheduler):
        path, address = (
            write_campaign(tmp_path, build_shell_command(BLOCKING_SCRIPT), budget=3, **keys),
            client.scheduler.address,
        )
        client.close()
        try:
            with run_in_thread(kill_scheduler):
                assert run_cli(path, "--scheduler", address) == 1
        finally:
            (tmp_path / "open").touch()
        assert "The Dask scheduler was lost" in capsys.readouterr().err
        assert [run.status for run in load_runs(path)] == ["pending"] * 2
        assert run_cli(path) == 0
    assert read_attempt_ids(tmp_path) == [0, 1, 2]
    assert [run.value for run in load_runs(path)] == [run.params["x"] for run in load_runs(path)]
