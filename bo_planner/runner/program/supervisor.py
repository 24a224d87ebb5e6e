"""A small process that runs one program, enforces its timeout and saves its process result.

It outlives a killed runner, so the work is not lost. Starting a second one for the same run is harmless: it
waits for the first, and finds the saved result.
"""

import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from bo_planner.runner.locks import create_lock
from bo_planner.runner.program.results import RESULT_FILE, read_last_line, read_result_file, truncate_text
from bo_planner.runner.program.run_directory import TOKEN_VARIABLE, ProcessResult, RunDirectory, Termination
lazy from bo_planner.runner.program.processes import terminate_process_tree

_POLL_SECONDS = 0.2
_SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_SHELL_SIGNAL_OFFSET = 128  # a shell, or srun, reports a signal as this plus its number
_NOT_RUNNABLE_STATUSES = (126, 127)  # from a shell, env or the loader
_SCRIPT_SUFFIXES = {".py", ".sh", ".r", ".jl", ".m", ".pl", ".rb", ".js", ".jar"}


def supervise_program(
    run_directory: RunDirectory, command: list[str], working_directory: str, timeout: float | None
) -> None:
    with create_lock(run_directory.lock_path), ExitStack() as cleanup:
        if run_directory.load_result() is not None or run_directory.stop_marker.exists():
            return
        if run_directory.start_marker.exists():
            terminate_process_tree(run_directory.token)  # processes that survived an earlier supervisor
            (run_directory.path / RESULT_FILE).unlink(missing_ok=True)
        run_directory.start_marker.touch()
        run_directory.save_result(
            _run_program(run_directory, command, working_directory, timeout or math.inf, cleanup)
        )


def _run_program(
    run_directory: RunDirectory,
    command: list[str],
    working_directory: str,
    timeout: float,
    cleanup: ExitStack,
) -> ProcessResult:
    received_signals: list[int] = []
    for signal_number in _SHUTDOWN_SIGNALS:
        signal.signal(signal_number, lambda received, frame: received_signals.append(received))
    with run_directory.stdout_path.open("ab") as stdout, run_directory.stderr_path.open("ab") as stderr:
        stdout_start, stderr_start = stdout.tell(), stderr.tell()
        try:
            program = subprocess.Popen(
                command,
                cwd=working_directory,
                env={**os.environ, TOKEN_VARIABLE: run_directory.token},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return ProcessResult(Termination.START_FAILED, last_stderr_line=str(error))
    deadline = time.monotonic() + timeout
    waiter = threading.Thread(target=program.wait, daemon=True)  # wait(timeout) polls, and so returns late
    waiter.start()
    while (
        waiter.is_alive()
        and not received_signals
        and not run_directory.stop_marker.exists()
        and time.monotonic() < deadline
    ):
        waiter.join(min(_POLL_SECONDS, deadline - time.monotonic()))
    status = program.returncode
    if status is None:
        termination = Termination.TIMED_OUT if time.monotonic() >= deadline else Termination.LOST
    else:
        termination = _classify_exit_status(status)
    if termination != Termination.EXITED:
        terminate_process_tree(run_directory.token, program.pid)
        return ProcessResult(termination)
    cleanup.callback(
        terminate_process_tree, run_directory.token, program.pid
    )  # leftover children, once the result is recorded
    last_stderr_line = read_last_line(run_directory.stderr_path, stderr_start)
    if status and (start_error := _find_start_error(command, working_directory, status, last_stderr_line)):
        return ProcessResult(Termination.START_FAILED, last_stderr_line=truncate_text(start_error))
    return ProcessResult(
        termination,
        status,
        truncate_text(last_stderr_line),
        read_last_line(run_directory.stdout_path, stdout_start),
        read_result_file(run_directory.path),
    )


def _classify_exit_status(status: int) -> Termination:
    signal_number = -status if status < 0 else status - _SHELL_SIGNAL_OFFSET
    if signal_number == signal.SIGKILL:
        return Termination.KILLED
    return Termination.LOST if signal_number in _SHUTDOWN_SIGNALS else Termination.EXITED


def _find_start_error(command: list[str], working_directory: str, status: int, last_stderr_line: str) -> str:
    """The error in `command` itself that caused the failure, or an empty string."""
    if status in _NOT_RUNNABLE_STATUSES or "No module named" in last_stderr_line:
        return last_stderr_line or f"it exited with status {status}"
    # An interpreter with a missing script starts, and then exits with an error.
    for argument in command[1:]:
        is_script = Path(argument).suffix.lower() in _SCRIPT_SUFFIXES and argument in last_stderr_line
        if is_script and not Path(working_directory, argument).exists():
            return f"there is no {argument} in {working_directory}"
    return ""


if __name__ == "__main__":
    if text := sys.stdin.read():
        path, token, *arguments = json.loads(text)
        supervise_program(RunDirectory(Path(path), token), *arguments)
    os._exit(0)  # a worker is waiting, and nothing is left to flush
