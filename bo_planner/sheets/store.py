"""The part of `Planner` that a sheet import uses."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from bo_planner.history import Campaign, Record, Run
from bo_planner.history.edits import Params, Result
from bo_planner.history.record import Change

type Diagnostics = Mapping[str, Any]


class RunStore(Protocol):
    path: Path | None

    @property
    def campaign(self) -> Campaign: ...
    @property
    def records(self) -> list[Record]: ...
    def record(self, run: int) -> Record: ...
    def history(self) -> list[Change]: ...
    def transaction(self, source: str | None = None) -> AbstractContextManager[None]: ...
    def add(
        self, params: Params, result: Result, *, diagnostics: Diagnostics, batch: str | None, noise: Result
    ) -> Run: ...
    def tell(
        self,
        run: int,
        result: Result,
        *,
        diagnostics: Diagnostics,
        batch: str | None,
        params: Params,
        noise: Result,
    ) -> Run: ...
    def correct(
        self,
        run: int,
        result: Result,
        *,
        diagnostics: Diagnostics,
        batch: str | None,
        params: Params,
        noise: Result,
    ) -> Run: ...
    def fail(
        self, run: int, reason: str, *, diagnostics: Diagnostics, batch: str | None, params: Params
    ) -> Run: ...
    def cancel(self, run: int, reason: str) -> Run: ...
    def accept(self, run: int, reason: str) -> Run: ...
    def reject(self, run: int, reason: str, *, teach: bool) -> Run: ...
    def put(self, record: Record) -> Run: ...


class _Rollback(Exception):
    """Aborts a transaction."""


@contextmanager
def discard_changes(store: RunStore) -> Iterator[None]:
    """Run the block in a transaction that is always rolled back."""
    with suppress(_Rollback), store.transaction():
        yield
        raise _Rollback
