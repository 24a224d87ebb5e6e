"""A run's directory, through which runners and supervisors communicate, also across machines.

A supervisor can outlive an upgrade of the package, so the file names, JSON keys and values here are fixed.
"""

import json
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

TOKEN_VARIABLE = "BO_PLANNER_TICKET"


class Termination(StrEnum):
    EXITED = "exited"
    TIMED_OUT = "timed out"
    KILLED = "killed"  # by SIGKILL
    LOST = "lost"  # by a shutdown signal or a stop request, or with its supervisor
    START_FAILED = "unstartable"


class ProcessResult(NamedTuple):
    """The result of one attempt to run a program."""

    termination: Termination
    exit_status: int = 0
    last_stderr_line: str = ""
    last_stdout_line: str = ""
    result_file_text: str | None = None

    @property
    def is_final(self) -> bool:
        """Whether the result belongs to the run's parameters, so that no retry is needed."""
        return self.termination in (Termination.EXITED, Termination.TIMED_OUT)


class RunDirectory:
    def __init__(self, path: Path, token: str) -> None:
        self.path, self.token = path, token
        self.stdout_path, self.stderr_path = path / "stdout.log", path / "stderr.log"
        self.state_path = path / f".{token}"
        self.lock_path = self.state_path / "lock"  # held by the supervisor
        self.stop_marker = self.state_path / "stop"  # requests that the supervisor terminate the program
        self.start_marker = self.state_path / "started"
        self._result_path = self.state_path / "ending.json"

    def prepare_attempt(self, params: dict[str, Any]) -> None:
        """Create the directory or clear the previous attempt. A directory of another campaign is renamed."""
        if self.path.exists() and not self.state_path.exists() and any(self.path.iterdir()):
            self.path.rename(self.path.with_name(f"{self.path.name}-before-{self.token}"))
        self.state_path.mkdir(parents=True, exist_ok=True)
        if not self.start_marker.exists():
            text = json.dumps(params, indent=2, ensure_ascii=False)
            (self.path / "params.json").write_text(text + "\n", encoding="utf-8")
        self.stop_marker.unlink(missing_ok=True)
        if (result := self.load_result()) and not result.is_final:
            self._result_path.unlink()

    def load_result(self) -> ProcessResult | None:
        try:
            entry = json.loads(self._result_path.read_bytes())
        except FileNotFoundError, ValueError:  # a power failure can leave the file empty
            return None
        return ProcessResult(
            termination=Termination(entry["kind"]),
            exit_status=entry["status"],
            last_stderr_line=entry["last_error"],
            last_stdout_line=entry["last_line"],
            result_file_text=entry["result_file"],
        )

    def save_result(self, result: ProcessResult) -> None:
        entry = {
            "kind": result.termination.value,
            "status": result.exit_status,
            "last_error": result.last_stderr_line,
            "last_line": result.last_stdout_line,
            "result_file": result.result_file_text,
        }
        temporary_path = self._result_path.with_suffix(".draft")
        temporary_path.write_text(json.dumps(entry))
        temporary_path.replace(self._result_path)
