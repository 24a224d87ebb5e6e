"""A journal that is stored in a file, and synchronized with other processes' writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bo_planner.engine import WarmState
from bo_planner.history import Campaign, RunTable
from bo_planner.storage import log
from bo_planner.storage.database import Database, StorageError, create_corruption_error, open_transaction
from bo_planner.storage.definition import encode_definition, find_conflicts, widen_campaign
from bo_planner.storage.format_v1 import decode_change, decode_warm_state, encode_change, encode_warm_state
from bo_planner.storage.journal import Journal, Savepoint
from bo_planner.storage.log import Entry, LogPosition


class StoredJournal(Journal):
    """Opening an existing file writes nothing: a widened definition is stored with the next change."""

    def __init__(self, campaign: Campaign, path: Path, *, has_own_seed: bool) -> None:
        super().__init__(RunTable(campaign))
        self.path = path
        self._definition = encode_definition(campaign)
        self._stored_definition: Entry = {}
        self._position = LogPosition()
        self._warm_state_index = 0  # the log index at which the warm state was saved
        self._is_writing = False
        self._create_if_empty()
        with open_transaction(path) as database:
            database.check_format()
            database.check_pages()
            self._load_changes(database, has_own_seed)

    def __getstate__(self) -> dict[str, object]:
        with self.lock:
            if self._is_writing:
                raise RuntimeError("A stored planner cannot be copied in the middle of a transaction.")
            return super().__getstate__()

    def _create_if_empty(self) -> None:
        with open_transaction(self.path, create=True) as database:
            if not database.is_empty():
                return
        with open_transaction(self.path, write=True) as database:
            if database.is_empty():  # unless another process has just created it
                database.create_schema()
                log.append_entries(
                    database, LogPosition(), [{"campaign": self._definition}], self._encode_head(0)
                )

    @contextmanager
    def open_for_reading(self) -> Iterator[None]:
        with self.lock:
            if not self._is_writing:
                with open_transaction(self.path) as database:
                    self._load_changes(database)
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.lock, super().transaction() if self._is_writing else self._open_outer_transaction():
            yield

    @contextmanager
    def _open_outer_transaction(self) -> Iterator[None]:
        saved = None
        try:
            with open_transaction(self.path, write=True) as database:
                self._load_changes(database)
                savepoint = self._create_savepoint()
                saved = savepoint, self._position, self._warm_state_index, self._stored_definition
                self._is_writing = True
                yield
                self._write_changes(database, savepoint)
        except BaseException:
            # If an interrupt came just after the commit, the changes are read back like another process's.
            if saved:
                savepoint, self._position, self._warm_state_index, self._stored_definition = saved
                self._roll_back(savepoint)
            raise
        finally:
            self._is_writing = False

    def _encode_head(self, warm_state_index: int) -> Entry:
        return {"warmed_at": warm_state_index, "warm": encode_warm_state(self.warm)}

    def _write_changes(self, database: Database, savepoint: Savepoint) -> None:
        entries = [encode_change(change) for change in self.changes[savepoint.change_count :]]
        if not entries:
            return
        is_redefined = self._definition != self._stored_definition
        if is_redefined:
            entries.insert(0, {"campaign": self._definition})
            self._stored_definition = self._definition
        if is_redefined or self.warm is not savepoint.warm:
            self._warm_state_index = self._position.number + len(entries)
        self._position = log.append_entries(
            database, self._position, entries, self._encode_head(self._warm_state_index)
        )

    def _load_changes(self, database: Database, has_own_seed: bool = True) -> None:
        entries, head, position = log.read_entries(database, self._position)
        if not entries:
            return
        definitions = [entry["campaign"] for entry in entries if "campaign" in entry]
        if definitions and not self._position.number:
            self._check_definition(definitions[-1], has_own_seed, is_empty=len(entries) == 1)
        elif definitions:
            self._adopt_definition(definitions[-1])
        try:
            changes = [decode_change(entry, self.campaign.space) for entry in entries if "run" in entry]
            warm = decode_warm_state(head["warm"])
        except (LookupError, TypeError, ValueError) as error:
            raise create_corruption_error(self.path, f"an entry cannot be read: {error!r}") from error
        self._apply_records(change.record for change in changes)
        if definitions or head["warmed_at"] != self._warm_state_index:
            # Hyperparameters that were fitted to other ranges are invalid for these.
            self.warm = warm if self._definition == self._stored_definition else WarmState()
        self.changes, self._position, self._warm_state_index = (
            self.changes + changes,
            position,
            head["warmed_at"],
        )

    def _check_definition(self, stored: Entry, has_own_seed: bool, is_empty: bool) -> None:
        if not has_own_seed:
            strategy = replace(self.campaign.strategy, seed=stored["seed"])
            self.run_table = RunTable(replace(self.campaign, strategy=strategy))
            self._definition["seed"] = stored["seed"]
        if conflict_messages := list(
            find_conflicts(stored, self._definition, self.campaign.space.candidates)
        ):
            remedy = "It holds no runs, so it can be deleted." if is_empty else _CONFLICT_REMEDY
            raise ValueError(
                f"{self.path} holds a different campaign: {'; '.join(conflict_messages[:3])}. {remedy}"
            )
        self._stored_definition = stored

    def _adopt_definition(self, stored: Entry) -> None:
        """Reconcile the definition with one that another process has stored."""
        if not any(find_conflicts(self._definition, stored)):
            run_table = RunTable(widen_campaign(self.campaign, stored))
            for record in self.run_table.records:
                run_table.put(record)
            self.run_table, self._definition = run_table, stored
        elif conflict := next(find_conflicts(stored, self._definition, self.campaign.space.candidates), None):
            raise StorageError(f"Another process has redefined {self.path}: {conflict}. Open it again.")
        self._stored_definition = stored


_CONFLICT_REMEDY = (
    "Only ranges may widen and choices be added. Pass the stored definition and options, "
    "or import the runs into a new campaign."
)
