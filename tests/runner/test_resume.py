"""Real runners are interrupted and killed, and the same command resumes the campaign."""

import os
import signal
import subprocess
import threading

import psutil
import pytest
from runner.harness import (
    BLOCKING_SCRIPT,
    build_shell_command,
    is_alive,
    kill_with_descendants,
    load_runs,
    load_statuses,
    read_attempt_ids,
    read_attempts,
    run_cli,
    start_python,
    start_runner,
    wait_until,
    write_campaign,
)

import bo_planner as bp
from bo_planner.config.campaign_file import CampaignFile
from bo_planner.runner.claims import register_runner
from bo_planner.runner.jobs import Job


def assert_complete(path, count):
    assert [run.value for run in load_runs(path)] == [run.params["x"] for run in load_runs(path)]
    assert len(load_runs(path)) == count


def test_after_a_kill_finished_runs_are_collected_first_and_running_ones_awaited(tmp_path):
    path = write_campaign(tmp_path, build_shell_command(BLOCKING_SCRIPT), budget=3, workers=2)
    with start_runner(path) as first_runner:
        wait_until(lambda: len(read_attempts(tmp_path)) == 2)
        first_runner.kill()
        first_runner.wait()
    (tmp_path / "open-1").touch()
    wait_until(lambda: list(tmp_path.glob("campaign.runs/1/.*/ending.json")))
    release_thread = threading.Thread(
        target=lambda: (wait_until(lambda: 2 in read_attempt_ids(tmp_path)), (tmp_path / "open").touch())
    )
    release_thread.start()
    assert run_cli(path) == 0
    release_thread.join()
    assert read_attempt_ids(tmp_path) == [0, 1, 2]
    assert_complete(path, 3)
    steps = [(change.action, change.record.id) for change in CampaignFile.load(path).open_planner().history()]
    assert steps.index(("told", 1)) < steps.index(("asked", 2))
    assert not list(tmp_path.glob(".*runner*"))


def test_only_runs_in_flight_restart_after_all_processes_are_killed(tmp_path):
    # A result that is written early must not be read as the next attempt's.
    script = f'[ -e open ] || [ "$1" = 0 ] || echo 99 > "$3/result.json"; {BLOCKING_SCRIPT}'
    path = write_campaign(tmp_path, build_shell_command(script), budget=4, workers=2)
    (tmp_path / "open-0").touch()
    with start_runner(path) as first_runner:
        wait_until(lambda: len(read_attempts(tmp_path)) == 3)
        kill_with_descendants(first_runner)
    (tmp_path / "open").touch()
    assert run_cli(path) == 0
    assert read_attempt_ids(tmp_path) == [0, 1, 1, 2, 2, 3]
    assert_complete(path, 4)


def test_orphaned_program_is_terminated_before_its_retry(tmp_path):
    path = write_campaign(
        tmp_path, build_shell_command(f'[ -e starts ] && echo "$2" && exit; {BLOCKING_SCRIPT}'), budget=1
    )
    with start_runner(path) as first_runner:
        wait_until(lambda: read_attempts(tmp_path))
        ((_, program),) = read_attempts(tmp_path)
        supervisor = psutil.Process(program).parent()
        first_runner.kill()
        first_runner.wait()
        supervisor.kill()
    wait_until(lambda: not is_alive(supervisor.pid))
    assert is_alive(program)
    assert run_cli(path) == 0
    assert not is_alive(program)
    assert_complete(path, 1)


def test_sigint_terminates_programs_and_leaves_their_runs_pending(tmp_path):
    path = write_campaign(tmp_path, build_shell_command(BLOCKING_SCRIPT), budget=3, workers=2)
    restore_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  (background jobs ignore it)
    with start_runner(
        path, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=restore_sigint
    ) as first_runner:
        wait_until(lambda: len(read_attempts(tmp_path)) == 2)
        os.killpg(first_runner.pid, signal.SIGINT)
        assert first_runner.communicate()[1] == "Interrupted. Run the same command to resume.\n"
    assert first_runner.returncode == 130
    assert not any(is_alive(pid) for _, pid in read_attempts(tmp_path))
    assert load_statuses(path) == ["pending"] * 2
    (tmp_path / "open").touch()
    assert run_cli(path) == 0
    assert read_attempt_ids(tmp_path) == [0, 0, 1, 1, 2]
    assert_complete(path, 3)


def test_manual_runs_and_runs_of_a_live_runner_are_not_claimed(tmp_path, capsys):
    path = write_campaign(tmp_path, build_shell_command(BLOCKING_SCRIPT), budget=4)
    CampaignFile.load(path).open_planner().ask()
    with start_runner(path) as first_runner:
        wait_until(lambda: read_attempts(tmp_path))
        (tmp_path / "open-2").touch()
        (tmp_path / "open-3").touch()
        assert run_cli(path) == 0
        assert "2 more are pending" in capsys.readouterr().out
        assert load_statuses(path)[:2] == ["pending"] * 2
        (tmp_path / "open").touch()
        assert first_runner.wait() == 0
    assert read_attempt_ids(tmp_path) == [1, 2, 3]
    assert [run.value is None for run in load_runs(path)] == [True, False, False, False]


def open_planner(directory):
    return bp.Planner({"x": bp.Float(0, 1)}, seed=0, path=directory / "campaign.db")


CRASHING_SCRIPT = """
import os, sys, bo_planner as bp
planner = bp.Planner({"x": bp.Float(0, 1)}, seed=0, path=sys.argv[1])
planner.optimize(lambda p: os._exit(9) if len(planner.records) == 8 else (p["x"] - 0.3) ** 2, 12)
"""


def test_optimize_resumes_with_identical_runs_after_a_crash(tmp_path):
    with start_python("-c", CRASHING_SCRIPT, tmp_path / "campaign.db") as first_runner:
        assert first_runner.wait() == 9
    resumed, reference = open_planner(tmp_path), bp.Planner({"x": bp.Float(0, 1)}, seed=0)
    assert resumed.runs[7].status == "pending"
    for planner in (resumed, reference):
        planner.optimize(lambda p: (p["x"] - 0.3) ** 2, 12, progress=False)
    assert [(run.params, run.value) for run in resumed.runs] == [(r.params, r.value) for r in reference.runs]


@pytest.mark.parametrize(
    ("error_type", "expected"), [(SystemExit, [0, 0, 0, 1, 1]), (KeyboardInterrupt, [0] * 5)]
)
def test_run_is_cancelled_after_max_attempts_and_interrupts_do_not_count(error_type, expected, tmp_path):
    calls = []

    def objective(params):
        calls.append(len(open_planner(tmp_path).records) - 1)
        raise error_type

    for _ in range(5):
        with pytest.raises(error_type):
            open_planner(tmp_path).optimize(objective, 1, progress=False)
    assert calls == expected
    assert [run.status for run in open_planner(tmp_path).runs] == ["cancelled"] * expected[-1] + ["pending"]


def test_runner_adopts_the_run_of_a_runner_that_exits_during_the_loop(tmp_path):
    other = register_runner(open_planner(tmp_path))
    claims = other.__enter__()
    with claims.planner.transaction():
        claims.claim_new_task(Job())
    calls = []

    def objective(params):
        calls.append(params)
        if len(calls) == 2:
            other.__exit__(None, None, None)
        return params["x"]

    planner = open_planner(tmp_path)
    planner.optimize(objective, 4, progress=False)
    assert calls == [planner.runs[row].params for row in (1, 2, 0, 3)]


def test_result_told_manually_during_evaluation_is_not_overwritten(tmp_path):
    def objective(params):
        if len(planner.records) == 1:
            open_planner(tmp_path).tell(0, 0.5)
        return 1.0

    planner = open_planner(tmp_path)
    planner.optimize(objective, 2, progress=False)
    assert [run.value for run in planner.runs] == [0.5, 1.0]
