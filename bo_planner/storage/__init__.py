"""A campaign's mutable state, in memory and in one SQLite file that several processes may share."""

from bo_planner.storage.database import StorageError
from bo_planner.storage.journal import Journal
from bo_planner.storage.stored_journal import StoredJournal

__all__ = ["Journal", "StorageError", "StoredJournal"]
