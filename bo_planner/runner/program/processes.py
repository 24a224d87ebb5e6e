"""Terminate every process of a run."""

import os
import time
from contextlib import suppress

import psutil

from bo_planner.runner.program.run_directory import TOKEN_VARIABLE

_GRACE_SECONDS = 3.0  # time for srun to cancel its job, or a solver to release its license
_TIMEOUT_SECONDS = 8.0


def terminate_process_tree(token: str, session_id: int | None = None) -> None:
    """Send SIGTERM to the run's processes, and SIGKILL to those that outlast the grace period."""
    start_time, signaled = time.monotonic(), set[psutil.Process]()
    while (elapsed := time.monotonic() - start_time) < _TIMEOUT_SECONDS:
        members = _find_run_processes(token, session_id, signaled)
        if not members:
            return
        for process in members:
            with suppress(psutil.Error):
                if elapsed > _GRACE_SECONDS:
                    process.kill()
                elif process not in signaled:
                    process.terminate()
        signaled |= members
        time.sleep(min(0.02 + elapsed / 2, 0.3))


def _find_run_processes(
    token: str, session_id: int | None, known: set[psutil.Process]
) -> set[psutil.Process]:
    """Match by parent, session and environment, since a daemon rarely changes all three."""
    members = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_member = process in known or os.getsid(process.pid) == session_id
            is_member = is_member or process.environ().get(TOKEN_VARIABLE) == token
            if is_member and process not in members and process.status() != psutil.STATUS_ZOMBIE:
                members |= {process, *process.children(recursive=True)}
    return members
