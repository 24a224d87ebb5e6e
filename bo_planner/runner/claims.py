"""Ownership of pending runs.

A runner claims a run in the transaction that creates it, and holds a lock file next to the campaign file
until it exits. A pending run is claimed by a live runner, orphaned by a dead one, or unclaimed (manual).
"""

import glob
import secrets
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from bo_planner.engine import RunState
from bo_planner.history import Campaign, CampaignSnapshot, Record, Run
from bo_planner.runner.jobs import Job, Task
from bo_planner.runner.locks import create_lock, is_lock_held


class PlannerProtocol(Protocol):
    """The part of the planner that a runner uses."""

    @property
    def path(self) -> Path | None: ...
    @property
    def campaign(self) -> Campaign: ...
    @property
    def records(self) -> Sequence[Record]: ...
    def transaction(self) -> AbstractContextManager[Any]: ...
    def put(self, record: Record) -> Run: ...
    def ask(self) -> Run: ...
    def fail(self, run: int, reason: str = "") -> Run: ...
    def cancel(self, run: int, reason: str = "") -> Run: ...
    def review(self) -> CampaignSnapshot: ...


@dataclass(frozen=True)
class RunnerClaims:
    """The claims as one runner sees them. Call its methods inside a transaction."""

    planner: PlannerProtocol
    runner_id: str

    def claim_task(self, task: Task) -> Task:
        claim = f"{self.runner_id} {task.token} {task.attempt_count}"
        self.planner.put(replace(self.planner.records[task.id], params=task.params, claim=claim))
        return task

    def claim_new_task(self, job: Job) -> Task:
        run = self.planner.ask()
        return self.claim_task(
            Task(run.id, job.round_params(run.params), secrets.token_hex(8), attempt_count=1)
        )

    def owns_task(self, task: Task) -> bool:
        """False once the run has been told or cancelled manually."""
        record = self.planner.records[task.id]
        return record.kind == RunState.PENDING and record.claim.startswith(self.runner_id)

    def get_own_tasks(self) -> list[Task]:
        return self._group_tasks_by_runner().get(self.runner_id, [])

    def find_orphans(self) -> list[Task]:
        path = self.planner.path
        return [
            task
            for runner_id, tasks in self._group_tasks_by_runner().items()
            if path and runner_id != self.runner_id and not is_lock_held(_get_lock_path(path, runner_id))
            for task in tasks
        ]

    def _group_tasks_by_runner(self) -> dict[str, list[Task]]:
        tasks: dict[str, list[Task]] = {}
        for record in self.planner.records:
            if record.claim and record.kind == RunState.PENDING:
                runner_id, token, attempt_count = record.claim.split()
                tasks.setdefault(runner_id, []).append(
                    Task(record.id, dict(record.params), token, int(attempt_count))
                )
        return tasks


@contextmanager
def register_runner(planner: PlannerProtocol) -> Iterator[RunnerClaims]:
    """Hold a new runner's lock, and delete the lock files of dead runners."""
    runner_id = secrets.token_hex(8)
    with ExitStack() as stack:
        if planner.path is not None:
            lock_path = _get_lock_path(planner.path, runner_id)
            with planner.transaction():  # so that no other runner deletes the file before it is locked
                pattern = glob.escape(lock_path.name.removesuffix(runner_id)) + "[0-9a-f]" * 16
                for other_path in lock_path.parent.glob(pattern):
                    if not is_lock_held(other_path):
                        other_path.unlink(missing_ok=True)
                stack.callback(lock_path.unlink, missing_ok=True)
                stack.enter_context(create_lock(lock_path))
        yield RunnerClaims(planner, runner_id)


def _get_lock_path(campaign_path: Path, runner_id: str) -> Path:
    real_path = campaign_path.resolve()
    return real_path.with_name(f".{real_path.name}-runner-{runner_id}")
