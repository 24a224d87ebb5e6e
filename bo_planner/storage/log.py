"""The file's contents: an append-only log of JSON entries, and a head row that is overwritten.

Each checksum continues the one before, and the head's continues the last. SQLite checks only its own
structure, so the checksums detect a modified value, a missing row or a replaced file.
"""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bo_planner.storage.database import Database, StorageError, create_corruption_error

type Entry = dict[str, Any]


@dataclass(frozen=True)
class LogPosition:
    """How much of the log has been read."""

    number: int = 0
    checksum: int = 0

    def advance_past(self, text: bytes) -> LogPosition:
        return LogPosition(self.number + 1, zlib.crc32(text, self.checksum))


def read_entries(database: Database, position: LogPosition) -> tuple[list[Entry], Entry, LogPosition]:
    """The entries after `position`, the head, and the new position."""
    database.check_format()
    query = "SELECT CAST(entry AS BLOB), checksum FROM log WHERE number >= ? ORDER BY number"
    rows = database.execute_sql(query, [position.number])
    if position.number and (not rows or rows.pop(0)[1] != position.checksum):
        raise StorageError(f"{database.path} was replaced by another file while in use. Open it again.")
    for text, checksum in rows:
        position = position.advance_past(text or b"")
        if checksum != position.checksum:
            raise create_corruption_error(database.path, f"entry {position.number} fails its checksum")
    heads = database.execute_sql("SELECT CAST(entry AS BLOB), checksum FROM head")
    if len(heads) != 1 or position.advance_past(heads[0][0] or b"").checksum != heads[0][1]:
        raise create_corruption_error(database.path, "its last entry fails its checksum")
    return [json.loads(text) for text, _ in rows], json.loads(heads[0][0]), position


def append_entries(
    database: Database, position: LogPosition, entries: Iterable[Entry], head: Entry
) -> LogPosition:
    for text in map(_serialize_entry, entries):
        position = position.advance_past(text.encode())
        database.execute_sql("INSERT INTO log VALUES (?, ?, ?)", [position.number, text, position.checksum])
    text = _serialize_entry(head)
    database.execute_sql(
        "REPLACE INTO head VALUES (1, ?, ?)", [text, position.advance_past(text.encode()).checksum]
    )
    return position


def _serialize_entry(entry: Entry) -> str:
    return json.dumps(entry, default=lambda scalar: scalar.item())  # numpy's scalars
