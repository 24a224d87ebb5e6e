"""`bo-planner run` on real programs."""

import json
import socket
import sys

import pytest
from runner.harness import (
    build_shell_command,
    is_alive,
    load_runs,
    load_statuses,
    read_attempt_ids,
    run_cli,
    write_campaign,
)

from bo_planner.cli import running


def test_it_finds_the_optimum_and_shows_progress(tmp_path, capsys):
    # Run 9 is an outlier.
    command = ["awk", "BEGIN { print ({x} - 0.3)^2 + 1000 * ({id} == 9) }"]
    path = write_campaign(tmp_path, command, budget=16)
    assert run_cli(path) == 0
    printed, progress = capsys.readouterr()
    best = min(load_runs(path), key=lambda run: run.value)
    assert best.params["x"] == pytest.approx(0.3, abs=0.01)
    assert "Best: run " in printed and "Set aside: run 9. " in printed
    assert progress.splitlines()[-1].startswith("[16/16] run 15") and progress.endswith("1 set aside\n")
    assert run_cli(path) == 0
    assert len(load_runs(path)) == 16


def test_each_run_has_a_directory_with_logs_and_its_result_file_takes_precedence(tmp_path):
    result = '{"y": 2, "diagnostics": {"residual": 0.5}, "batch": "node-7"}'
    script = f"""pwd; echo warning >&2; echo 1; [ "$1" = 0 ] || echo '{result}' > "$3/result.json" """
    path = write_campaign(tmp_path, build_shell_command(script), budget=2)
    assert run_cli(path) == 0
    first, second = load_runs(path)
    assert (first.value, second.value, second.diagnostics, second.batch) == (
        1,
        2,
        {"residual": 0.5},
        "node-7",
    )
    directory = tmp_path / "campaign.runs" / "1"
    assert (directory / "stdout.log").read_text() == f"{tmp_path}\n1\n"
    assert (directory / "stderr.log").read_text() == "warning\n"
    assert json.loads((directory / "params.json").read_text()) == second.params


def test_text_reaches_the_program_as_one_argument(tmp_path):
    texts = ["a b; touch made", "$(touch made) * {id}", "'\"é"]
    space = f'goal = "minimize"\n[parameters]\nword = {{ choices = {json.dumps(texts)} }}'
    command = ["sh", "-c", 'printf %s "$1" > "$2/seen"; echo $#', "sh", "{word}", "{dir}"]
    path = write_campaign(tmp_path, command, space, budget=9)
    assert run_cli(path) == 0
    assert sorted(seen.read_text() for seen in tmp_path.glob("campaign.runs/*/seen")) == sorted(texts)
    assert [run.value for run in load_runs(path)] == [2] * 3
    assert not (tmp_path / "made").exists()


def test_a_worker_is_refilled_while_another_is_still_busy(tmp_path):
    script = '[ "$1" = 4 ] && touch open; while [ "$1" = 0 ] && [ ! -e open ]; do sleep 0.05; done; echo 1'
    path = write_campaign(tmp_path, build_shell_command(script), budget=5, workers=2, timeout=100)
    assert run_cli(path) == 0
    assert [run.value for run in load_runs(path)] == [1] * 5


@pytest.mark.parametrize(
    ("script", "expected_message"),
    [
        ("echo 1; echo mesh collapsed >&2; exit 3", "status 3: mesh collapsed"),
        ("echo 1; kill -SEGV $$", "signal 11"),
        ("kill -KILL $$", "out of memory"),
        ("true", "printed nothing"),
        ("echo done", "'done', not a number"),
        ("""echo '{"y": 1, "y": 2}'""", "must be a number, not [1, 2]"),
        ("echo nan", "gave no number"),
        ('echo 1; echo { > "$3/result.json"', "result.json is"),
        ("""echo '{"yy": 1}'""", "Did you mean 'y'"),
    ],
)
def test_program_error_fails_only_its_run_and_is_named_in_the_reason(script, expected_message, tmp_path):
    path = write_campaign(
        tmp_path, build_shell_command(f'[ "$1" = 1 ] && echo 1 && exit; {script}'), budget=2
    )
    assert run_cli(path) == 0
    assert load_statuses(path) == ["failed", "kept"]
    assert expected_message in load_runs(path)[0].reason


@pytest.mark.parametrize(("kill_count", "expected"), [(2, ["kept"]), (3, ["cancelled", "kept"])])
def test_externally_terminated_program_is_retried_and_not_failed(kill_count, expected, tmp_path):
    script = f'echo "$1 $$" >> starts; [ $(wc -l < starts) -gt {kill_count} ] || kill $$; echo 1'
    path = write_campaign(tmp_path, build_shell_command(script), budget=1)
    assert run_cli(path) == 0
    assert load_statuses(path) == expected
    assert read_attempt_ids(tmp_path) == [0, 0, 0, 1][: kill_count + 1]


def test_timeout_terminates_the_process_tree(tmp_path):
    (tmp_path / "child.sh").write_text('echo $$ >> pids; [ "$1" ] && trap "" TERM; exec sleep 600')
    daemon = "import os; os.fork() and os._exit(0); os.setsid(); os.execlp('sh', 'sh', 'child.sh')"
    script = (
        '[ "$1" = 1 ] && echo 1 && exit; sh child.sh stubborn & (env -i /bin/sh child.sh &);'
        f' {sys.executable} -S -c "{daemon}"; echo 5; sh child.sh'
    )
    path = write_campaign(tmp_path, build_shell_command(script), budget=2, timeout=3)
    assert run_cli(path) == 0
    assert [is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split()] == [False] * 4
    assert load_statuses(path) == ["failed", "kept"]
    assert "timed out" in load_runs(path)[0].reason


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        (["no-such-solver", "{x}"], "no-such-solver"),
        (["./campaign.toml", "{x}"], "Permission denied: './campaign.toml'. Make it executable"),
        (["echo {x}"], "give each its own quotes"),
        (build_shell_command("no-such-solver"), "no-such-solver"),
        ([sys.executable, "simulat.py", "{x}"], "no simulat.py"),
        ([sys.executable, "-m", "no_such_model", "{x}"], "no_such_model"),
    ],
)
def test_start_error_stops_the_loop_and_uses_no_budget(command, expected_message, tmp_path, capsys):
    path = write_campaign(tmp_path, command, budget=30, workers=2)
    assert run_cli(path) == 1
    error = capsys.readouterr().err
    assert (
        error.count("\n") == 1
        and "campaign.toml" in error
        and "cannot start" in error
        and expected_message in error
    )
    assert load_statuses(path) == ["cancelled"] * 2
    write_campaign(tmp_path, ["echo", "{x}"], budget=2)
    assert run_cli(path) == 0
    assert load_statuses(path)[2:] == ["kept"] * 2


@pytest.mark.parametrize(("budget", "run_count"), [(30, 8), (3, 3)])
def test_identical_failures_use_no_budget(budget, run_count, tmp_path, capsys):
    path = write_campaign(tmp_path, build_shell_command("echo loss: $2"), budget=budget)
    assert run_cli(path) == 1
    assert "not a number" in capsys.readouterr().err.splitlines()[-1]
    assert load_statuses(path) == ["cancelled"] * run_count


def test_new_campaign_neither_reads_nor_overwrites_old_run_directories(tmp_path):
    path = write_campaign(tmp_path, build_shell_command('echo 1 > "$3/result.json"'), budget=1)
    assert run_cli(path) == 0
    (tmp_path / "campaign.db").unlink()
    write_campaign(tmp_path, build_shell_command("echo 2"), budget=1)
    assert run_cli(path) == 0
    assert load_runs(path)[0].value == 2
    assert [old.read_text() for old in tmp_path.glob("campaign.runs/*/result.json")] == ["1\n"]


@pytest.mark.parametrize(
    ("command", "keys", "expected_message"),
    [
        (["echo", "{xx}"], {"budget": 2}, "command: {xx} names no parameter. Did you mean 'x'?"),
        (["echo", "{x:d}"], {"budget": 2}, "command: {x:d} cannot show"),
        (["echo", "1"], {"budget": 2}, "never receives the parameter 'x'"),
        (["echo", "{x}"], {}, "budget = 60"),
        (["echo", "{x}"], {"budget": 10**6}, "at most 20,000"),
        (["echo", "{x}"], {"budget": 2, "workers": 10**6}, "at most 1,000"),
    ],
)
def test_invalid_configuration_is_rejected_before_any_run(command, keys, expected_message, tmp_path, capsys):
    path = write_campaign(tmp_path, command, **keys)
    assert run_cli(path) == 1
    error = capsys.readouterr().err
    assert expected_message in error and "campaign.toml" in error and error.count("\n") == 1
    assert load_runs(path) == []


def test_unreachable_scheduler_is_named_in_the_error(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(running, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert run_cli(write_campaign(tmp_path, ["echo", "{x}"], budget=2, scheduler=address)) == 1
    error = capsys.readouterr().err
    assert address in error and "dask scheduler" in error and error.count("\n") == 1


@pytest.mark.parametrize("last_command", ["kill -SEGV $$", "exit 1", "echo 1"])
def test_no_child_outlives_its_program(last_command, tmp_path):
    run_cli(
        write_campaign(
            tmp_path, build_shell_command(f"sleep 60 & echo $! > child.pid; {last_command}"), budget=1
        )
    )
    assert not is_alive(int((tmp_path / "child.pid").read_text()))


def test_a_program_that_fails_in_its_first_nine_runs_continues(tmp_path):
    path = write_campaign(tmp_path, build_shell_command('[ "$1" = 9 ] && echo 1'), budget=10)
    assert run_cli(path) == 0
    assert load_statuses(path) == ["failed"] * 9 + ["kept"]


def test_a_programs_control_characters_do_not_reach_the_terminal(tmp_path, capsys):
    script = r"printf '\302\23331m \177 bad\n' >&2; exit 1"
    assert run_cli(write_campaign(tmp_path, build_shell_command(script), budget=1)) == 1
    lines = "".join(capsys.readouterr()).split("\n")
    assert sum("bad" in line for line in lines) == 2
    assert all(line.isprintable() for line in lines)


def test_a_rounded_setting_is_recorded_as_the_program_received_it(tmp_path):
    path = write_campaign(tmp_path, ["echo", "{x:.1f}"], budget=2)
    assert run_cli(path) == 0
    assert [run.params["x"] for run in load_runs(path)] == [run.value for run in load_runs(path)]


def test_a_format_that_rounds_a_log_parameter_to_zero_is_refused(tmp_path, capsys):
    space = 'goal = "minimize"\n[parameters]\nx = { low = 1e-5, high = 1, log = true }'
    assert run_cli(write_campaign(tmp_path, ["echo", "{x:.3f}"], space, budget=2)) == 1
    assert "rounds 1e-05 to 0" in capsys.readouterr().err
