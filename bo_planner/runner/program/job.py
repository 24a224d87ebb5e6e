"""The job that runs an external program, and converts its process result to a run's result."""

import errno
import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bo_planner.runner.jobs import MAX_ATTEMPTS, Failure, Job, JobStartError, RunLostError, Task
from bo_planner.runner.locks import is_lock_held
from bo_planner.runner.program.arguments import format_command
from bo_planner.runner.program.launcher import Launcher
from bo_planner.runner.program.processes import terminate_process_tree
from bo_planner.runner.program.results import RESULT_FILE, parse_output, truncate_text
from bo_planner.runner.program.run_directory import ProcessResult, RunDirectory, Termination

_STOP_TIMEOUT_SECONDS = 10.0


@dataclass(frozen=True)
class ProgramJob(Job):
    command: tuple[str, ...]
    working_directory: Path  # of the program
    runs_directory: Path  # has a subdirectory for each run
    timeout: float | None = None
    launcher: Launcher = field(default_factory=Launcher)
    formats: dict[str, str] = field(default_factory=dict)  # of the parameters that the command rounds

    is_external = True

    def round_params(self, params: dict[str, Any]) -> dict[str, Any]:
        return params | {name: float(format(params[name], spec)) for name, spec in self.formats.items()}

    def _get_run_directory(self, task: Task) -> RunDirectory:
        return RunDirectory(self.runs_directory / str(task.id), task.token)

    def prepare_task(self, task: Task) -> None:
        try:
            self._get_run_directory(task).prepare_attempt(task.params)
        except OSError as error:
            raise JobStartError(f"The directory of run {task.id} cannot be written: {error}.") from None

    def has_result(self, task: Task) -> bool:
        result = self._get_run_directory(task).load_result()
        return result is not None and result.is_final

    def is_running(self, task: Task) -> bool:
        return is_lock_held(self._get_run_directory(task).lock_path)

    def stop_tasks(self, tasks: list[Task]) -> None:
        for run_directory in map(self._get_run_directory, tasks):
            if run_directory.state_path.exists():
                run_directory.stop_marker.touch()
        deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
        while any(map(self.is_running, tasks)) and time.monotonic() < deadline:
            time.sleep(0.05)

    def __call__(self, task: Task) -> Any:
        run_directory = self._get_run_directory(task)
        if not run_directory.state_path.exists():
            raise JobStartError(
                f"A worker cannot access {run_directory.path}. Keep the campaign on a shared file system."
            )
        result = run_directory.load_result() or self._run_supervised(task, run_directory)
        if result.termination == Termination.START_FAILED:
            start_error = result.last_stderr_line
            remedy = _suggest_remedy(self.command[0], start_error)
            raise JobStartError(
                f"The command cannot start: {start_error.rstrip('.')}. {remedy}, and run again."
            )
        hint = f"See {run_directory.path}."
        if result.termination == Termination.KILLED and task.attempt_count >= MAX_ATTEMPTS:
            return Failure(
                "The program was killed on every attempt, probably because it ran out of memory.", hint
            )
        if not result.is_final:
            raise RunLostError(f"The program was terminated externally. {hint}")
        if result.termination == Termination.TIMED_OUT:
            return Failure("The program timed out, and was stopped.", hint)
        if result.exit_status:
            return Failure(_format_exit_failure(result), hint)
        source, text = RESULT_FILE, result.result_file_text
        if text is None:
            source, text = "The last line printed", result.last_stdout_line
            if not text:
                return Failure(
                    f"The program printed nothing, and wrote no {RESULT_FILE} in its run directory.",
                    hint,
                    is_malformed_result=True,
                )
        try:
            return parse_output(text)
        except ValueError as error:
            return Failure(f"{source} {error}", hint, is_malformed_result=True)

    def _build_arguments(self, task: Task) -> list[str]:
        try:
            return format_command(
                self.command, {"id": task.id, "dir": str(self._get_run_directory(task).path), **task.params}
            )
        except ValueError as error:
            raise JobStartError(f"The command cannot start: {error}") from None

    def _run_supervised(self, task: Task, run_directory: RunDirectory) -> ProcessResult:
        request = [
            str(run_directory.path),
            task.token,
            self._build_arguments(task),
            str(self.working_directory),
            self.timeout,
        ]
        error = self.launcher.run_supervisor(request)
        if result := run_directory.load_result():
            return result
        terminate_process_tree(task.token)
        if error:
            raise RunLostError(f"Its supervisor failed: {error}")
        return ProcessResult(Termination.LOST)


def _suggest_remedy(program: str, start_error: str) -> str:
    if os.strerror(errno.EACCES) in start_error:
        return "Make it executable with chmod +x, or put its interpreter before it"
    if os.strerror(errno.ENOEXEC) in start_error:
        return "Give it a #! line, or put its interpreter before it"
    if start_error.startswith(f"[Errno {errno.ENOENT}]") and " " in program:
        return 'If that is a program with arguments, give each its own quotes, as in ["python", "model.py"]'
    return "Correct it"


def _format_exit_failure(result: ProcessResult) -> str:
    cause = f"exited with status {result.exit_status}"
    if result.exit_status < 0:
        cause = f"died of signal {-result.exit_status} ({signal.strsignal(-result.exit_status)})"
    output = result.last_stderr_line or truncate_text(result.last_stdout_line)
    return f"The program {cause}: {output.rstrip('.')}." if output else f"The program {cause}."
