"""A campaign's mutable state: its runs, their history and the warm state."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from bo_planner.engine import WarmState, assess_history
from bo_planner.history import Campaign, CampaignSnapshot, Record, RunTable
from bo_planner.history.record import Change


@dataclass(frozen=True, eq=False)
class Savepoint:
    """A state to which a journal can roll back."""

    change_count: int
    run_count: int
    warm: WarmState


@dataclass(eq=False)
class Journal:
    """A campaign in memory. A lock serializes access from threads."""

    run_table: RunTable
    changes: list[Change] = field(default_factory=list)
    warm: WarmState = field(default_factory=WarmState)
    _source: str = ""
    _snapshot: CampaignSnapshot | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "lock": None, "_snapshot": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())

    @property
    def campaign(self) -> Campaign:
        return self.run_table.campaign

    @contextmanager
    def open_for_reading(self) -> Iterator[None]:
        """Load the changes of other processes, and hold the thread lock."""
        with self.lock:
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's changes, or roll them back after an exception."""
        with self.lock:
            savepoint = self._create_savepoint()
            try:
                yield
            except BaseException:
                self._roll_back(savepoint)
                raise

    @contextmanager
    def transaction_from(self, source: str | None) -> Iterator[None]:
        """A transaction whose changes name their source, by default that of the enclosing one."""
        with self.transaction():
            outer_source, self._source = self._source, self._source if source is None else str(source)
            try:
                yield
            finally:
                self._source = outer_source

    def put(self, action: str, record: Record) -> None:
        """Add or replace a run, within a transaction."""
        self.changes.append(Change(action, datetime.now(UTC), record, self._source))
        self._apply_records([record])

    def review(self) -> CampaignSnapshot:
        with self.open_for_reading():
            if self._snapshot is None or self._snapshot.assessment.warm is not self.warm:
                assessment = assess_history(self.campaign.problem, self.run_table.history(), self.warm)
                self._snapshot = CampaignSnapshot(self.campaign, tuple(self.run_table.records), assessment)
            return self._snapshot

    def _apply_records(self, records: Iterable[Record]) -> None:
        self._snapshot = None
        for record in {record.id: record for record in records}.values():
            self.run_table.put(record)

    def _create_savepoint(self) -> Savepoint:
        return Savepoint(len(self.changes), len(self.run_table.records), self.warm)

    def _roll_back(self, savepoint: Savepoint) -> None:
        self.warm = savepoint.warm
        if reverted_ids := {change.record.id for change in self.changes[savepoint.change_count :]}:
            del self.changes[savepoint.change_count :]
            self.run_table.truncate(savepoint.run_count)
            self._apply_records(change.record for change in self.changes if change.record.id in reverted_ids)
