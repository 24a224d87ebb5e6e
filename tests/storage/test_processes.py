"""Several processes on one file, and its state after SIGKILL or a full disk."""

import itertools
import multiprocessing
import os
import random
import signal
import time
from collections import Counter

import pytest
from campaigns import (
    compute_sphere,
    convert_to_params,
    create_unit_cube,
    evaluate_suggestions,
    load_planner,
    sample_sphere_runs,
)

import bo_planner as bp
from bo_planner.storage import StorageError, asking

resource = pytest.importorskip("resource", reason="needs POSIX")
FORK = multiprocessing.get_context("fork")


def start_process(function, *arguments):
    process = FORK.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def write_until_killed(planner, writer, receipts):
    """Store unique values in three ways, and acknowledge each in `receipts` once it is committed."""
    for count in itertools.count():
        value = writer * 1e6 + count
        if (writer + count) % 3 == 0:
            planner.add(convert_to_params([0.5, 0.5]), value)
        elif (writer + count) % 3 == 1:
            planner.tell(planner.ask(), value)
        else:
            with planner.transaction():
                planner.correct(planner.add(convert_to_params([0.5, 0.5]), -1.0), value)
        os.write(receipts, b"%d\n" % value)


def test_200_kills_of_three_writers_lose_and_duplicate_no_result(tmp_path):
    options = {"path": tmp_path / "c.db", "start_runs": 10**6, "screen": False, "kernel": "rbf"}
    planner, rng, interrupted_count = bp.Planner(create_unit_cube(), **options), random.Random(0), 0
    with (tmp_path / "receipts").open("ab") as file:
        writers = [start_process(write_until_killed, planner, number, file.fileno()) for number in range(3)]
        try:
            for number in range(3, 203):
                time.sleep(rng.uniform(0, 0.03))
                killed_writer = writers.pop(rng.randrange(3))
                killed_writer.kill()
                killed_writer.join()
                assert killed_writer.exitcode == -signal.SIGKILL
                interrupted_count += (tmp_path / "c.db-journal").exists()
                planner.history()  # the next writer starts up to date
                writers.append(start_process(write_until_killed, planner, number, file.fileno()))
        finally:
            for writer in writers:
                writer.kill()
                writer.join()
    acknowledged = set(map(float, (tmp_path / "receipts").read_text().split()))
    stored = Counter(
        r.outcomes["value"] for r in bp.Planner(create_unit_cube(), **options).records if r.outcomes
    )
    assert acknowledged and interrupted_count
    assert acknowledged <= stored.keys() and set(stored.values()) == {1}
    assert -1.0 not in stored  # half a transaction
    assert max(Counter(value // 1e6 for value in stored.keys() - acknowledged).values(), default=0) <= 1


def run_worker(path, barrier):
    barrier.wait()
    evaluate_suggestions(bp.Planner(create_unit_cube(), path=path), compute_sphere, 8)


def test_processes_that_start_together_share_one_campaign(tmp_path):
    barrier = FORK.Barrier(3)
    workers = [start_process(run_worker, tmp_path / "c.db", barrier) for _ in range(3)]
    assert [worker.join() or worker.exitcode for worker in workers] == [0, 0, 0]
    runs = bp.Planner(create_unit_cube(), path=tmp_path / "c.db").runs
    assert [run.value for run in runs] == [compute_sphere(run.params) for run in runs]
    assert len(runs) == 24
    new_points = [str(run.params) for run in runs if run.repeat_of is None]
    assert len(set(new_points)) == len(new_points) >= 20


def inject_during_fits(monkeypatch, planner, callbacks):
    """Call one callback during each of the next suggestions. Returns the run count of each fit."""
    propose_runs, fit_sizes, remaining = asking.propose_runs, [], list(callbacks)

    def suggest_with_callback(assessment, *arguments):
        if assessment.problem is planner.campaign.problem:
            fit_sizes.append(len(assessment.history))
            if remaining:
                remaining.pop(0)()
        return propose_runs(assessment, *arguments)

    monkeypatch.setattr(asking, "propose_runs", suggest_with_callback)
    monkeypatch.setattr("bo_planner.storage.database.LOCK_TIMEOUT_SECONDS", 0.0)
    return fit_sizes


def test_results_are_stored_during_another_fit_without_restarting_it(tmp_path, monkeypatch):
    slow_planner = load_planner(*sample_sphere_runs(0), path=tmp_path / "c.db")
    other = bp.Planner(create_unit_cube(), path=slow_planner.path)
    run = other.ask()
    fit_sizes = inject_during_fits(
        monkeypatch,
        slow_planner,
        [lambda: (other.tell(run, 1.0), other.add(convert_to_params([0, 1]), 1.58))],
    )
    assert slow_planner.ask().id == 27 and fit_sizes == [26]
    assert [run.value for run in other.runs[25:]] == [1.0, 1.58, None]


def test_slow_ask_retries_after_concurrent_asks_and_is_not_starved(tmp_path, monkeypatch):
    slow_planner, reference = (
        load_planner(*sample_sphere_runs(0), path=path) for path in (tmp_path / "c.db", None)
    )
    fit_sizes = inject_during_fits(
        monkeypatch, slow_planner, [bp.Planner(create_unit_cube(), path=slow_planner.path).ask] * 3
    )
    assert slow_planner.ask() == [reference.ask() for _ in range(4)][-1]
    assert fit_sizes == [25, 26, 27, 28]


def write_until_disk_full(planner, size_limit):
    """A file size limit simulates a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, limits[1]))
    count = len(planner.records)
    with pytest.raises(StorageError, match=r"c\.db.*space"):
        while count < 1000:
            planner.add(convert_to_params([0.5, 0.5]), count)
            count += 1
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(planner.records) == count
    planner.add(convert_to_params([0.5, 0.5]), count)


@pytest.mark.parametrize("size_limit", [0, 5000, 13_000, 20_000, 40_000])
def test_full_disk_raises_and_the_campaign_can_continue(size_limit, tmp_path):
    planner = load_planner([[0.5, 0.5]] * 20, range(20), path=tmp_path / "c.db")
    child = start_process(write_until_disk_full, planner, size_limit)
    child.join()
    values = [
        record.outcomes["value"] for record in bp.Planner(create_unit_cube(), path=planner.path).records
    ]
    assert child.exitcode == 0 and len(values) > 20 and values == list(range(len(values)))
