"""Start supervisors in advance, so that a free worker does not wait for Python to load."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

_SUPERVISOR_MODULE = "bo_planner.runner.program.supervisor"
_MAX_IDLE_SUPERVISORS = 8


class Launcher:
    """An idle supervisor waits for a request on standard input, and exits when that is closed."""

    def __init__(self, prestarts_supervisors: bool = False) -> None:
        self._prestarts_supervisors = prestarts_supervisors
        self._idle_supervisors: list[subprocess.Popen[bytes]] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Launcher, ()  # a copy on a remote worker is never closed, so it must not prestart

    def run_supervisor(self, request: list[Any]) -> str:
        """Wait until a supervisor has executed `request`. Returns the last line of its standard error."""
        with self._lock:
            self._idle_supervisors = [process for process in self._idle_supervisors if process.poll() is None]
            supervisor = self._idle_supervisors.pop(0) if self._idle_supervisors else _start_supervisor()
        with supervisor:
            assert supervisor.stdin and supervisor.stderr
            with suppress(BrokenPipeError), supervisor.stdin:
                supervisor.stdin.write(json.dumps(request).encode())
            with self._lock:
                if self._prestarts_supervisors and len(self._idle_supervisors) < _MAX_IDLE_SUPERVISORS:
                    self._idle_supervisors.append(_start_supervisor())
            return supervisor.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]

    def close(self) -> None:
        with self._lock:
            self._prestarts_supervisors = False
            while self._idle_supervisors:
                with self._idle_supervisors.pop() as process:
                    process.kill()


def _start_supervisor() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", _SUPERVISOR_MODULE],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,  # so that the terminal's SIGINT and SIGHUP do not reach it
    )
