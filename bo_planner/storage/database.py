"""One transaction on the SQLite file, and the translation of its errors.

Each transaction has a connection of its own. Nothing stays open across a fork, and a network file system
shows other machines' writes when a file is opened. WAL is not used: it needs shared memory.
"""

import errno
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

lazy from filelock import FileLock, Timeout

FORMAT_VERSION = 1
LOCK_TIMEOUT_SECONDS = 600.0  # for another process's lock
_APPLICATION_ID = int.from_bytes(b"BOPL")
_POLL_SECONDS = 0.02  # SQLite's own wait ignores Ctrl-C, and backs off until later processes overtake it
_PROBE_SECONDS = 1.0  # before checking that a wait is for another process; NFS can fail a lock transiently
_NO_LOCKS_MESSAGE = (
    "its file system does not support file locks (ENOLCK or ENOSYS). "
    "Start the NFS lock service, mount Lustre with flock, or use a local disk."
)
_PERMISSION_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS)
_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE log (number INTEGER PRIMARY KEY, entry TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE head (id INTEGER PRIMARY KEY, entry TEXT NOT NULL, checksum INTEGER NOT NULL)",
)
_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some space on its disk and try again; earlier runs are safe.",
    sqlite3.SQLITE_IOERR: "Check its disk's space, quota and connection. Earlier runs are safe.",
    sqlite3.SQLITE_BUSY: "Another process held its lock until the timeout. Stop that process and retry.",
    sqlite3.SQLITE_READONLY: "Make the file and its directory writable, or work on a copy.",
    sqlite3.SQLITE_PERM: "Check that you may read, write and lock it.",
    sqlite3.SQLITE_CANTOPEN: "Check that it is a file, in a directory that exists and that you may write to.",
}


class StorageError(OSError):
    """The campaign file cannot be read or written. The requested change was not applied."""


def create_corruption_error(path: Path, cause: object) -> StorageError:
    return StorageError(f"{path} is corrupt ({cause}) and was not modified. Restore it from a backup.")


def _create_foreign_file_error(path: Path) -> StorageError:
    return StorageError(
        f"{path} is not a campaign database, or is corrupt, and was not modified. Choose another path."
    )


def _get_error_code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@dataclass(frozen=True)
class Database:
    path: Path
    connection: sqlite3.Connection

    def execute_sql(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        deadline, probe_time = time.monotonic() + LOCK_TIMEOUT_SECONDS, time.monotonic() + _PROBE_SECONDS
        while True:
            try:
                return self.connection.execute(statement, values).fetchall()
            except (sqlite3.Error, UnicodeDecodeError) as error:
                if _get_error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise _translate_sqlite_error(self.path, error) from error
            if time.monotonic() > probe_time:
                _check_lock_support(self.path)
                probe_time = deadline

    def is_empty(self) -> bool:
        self.execute_sql("PRAGMA schema_version")  # takes the lock, and rolls back an interrupted creation
        return self.path.stat().st_size == 0

    def create_schema(self) -> None:
        for statement in _SCHEMA:
            self.execute_sql(statement)

    def check_format(self) -> None:
        if self.execute_sql("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise _create_foreign_file_error(self.path)
        ((version,),) = self.execute_sql("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise StorageError(
                f"{self.path} has format {version}, newer than this version's {FORMAT_VERSION}. "
                "Upgrade bo-planner."
            )
        if version < 1:
            raise create_corruption_error(self.path, f"format {version}")

    def check_pages(self) -> None:
        ((check_result,), *_) = self.execute_sql("PRAGMA quick_check(1)")
        if check_result != "ok":
            raise create_corruption_error(self.path, check_result.splitlines()[-1])


@contextmanager
def open_transaction(path: Path, *, write: bool = False, create: bool = False) -> Iterator[Database]:
    """A transaction that is durable when the block exits, or is rolled back."""
    # With its separators escaped, the server of a UNC path is no URI authority, which SQLite would reject.
    uri = f"file:{quote(os.fsencode(path), safe='')}?mode={'rwc' if create else 'rw'}"
    try:
        connection = sqlite3.connect(uri, timeout=_POLL_SECONDS, isolation_level=None, uri=True)
    except sqlite3.Error as error:
        raise _translate_sqlite_error(path, error) from error
    # The inner `closing` rolls back before the next writer is admitted.
    with closing(connection), _exclude_writers(path) if write else nullcontext(), closing(connection):
        database = Database(path, connection)
        if write:
            database.execute_sql("PRAGMA synchronous = EXTRA")  # also syncs the journal's deletion
            database.execute_sql("PRAGMA fullfsync = ON")  # on macOS, fsync alone stops at the drive's cache
        database.execute_sql("BEGIN IMMEDIATE" if write else "BEGIN")
        yield database
        database.execute_sql("COMMIT")


@contextmanager
def _exclude_writers(path: Path) -> Iterator[None]:
    """Hold an `flock` beside the file.

    SQLite's POSIX lock is not enough: it is lost when any thread closes a descriptor of the file, as an
    objective that copies the campaign's directory does.
    """
    real_path = path.resolve()
    lock_path = real_path.with_name(f".{real_path.name}-writer")
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            lock = FileLock(lock_path, mode=real_path.stat().st_mode & 0o666 | 0o600, fallback_to_soft=False)
            lock.acquire(LOCK_TIMEOUT_SECONDS, poll_interval=_POLL_SECONDS)
            break
        except Timeout:
            raise StorageError(f"Cannot use {path}: it is locked. {_REMEDIES[sqlite3.SQLITE_BUSY]}") from None
        except OSError as error:
            # On NFS, ESTALE means that the previous writer has just deleted the lock file.
            if error.errno != errno.ESTALE or time.monotonic() > deadline:
                code = sqlite3.SQLITE_READONLY if error.errno in _PERMISSION_ERRNOS else sqlite3.SQLITE_IOERR
                cause = (
                    _NO_LOCKS_MESSAGE
                    if error.errno in _UNSUPPORTED_ERRNOS
                    else f"{error.strerror}. {_REMEDIES[code]}"
                )
                raise StorageError(f"Cannot use {path}: {cause}") from error
    try:
        yield
    finally:
        with suppress(OSError):  # before the release, so that a waiter sees the deletion and reopens the path
            lock_path.unlink()
        lock.release()


def _check_lock_support(path: Path) -> None:
    """SQLite reports ENOLCK as SQLITE_BUSY. A private probe file rules out a real lock."""
    probe_path = path.resolve().with_name(f".{secrets.token_hex(8)}-{path.name}")
    try:
        with closing(sqlite3.connect(probe_path, timeout=_PROBE_SECONDS)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        if _get_error_code(error) == sqlite3.SQLITE_BUSY:
            raise StorageError(f"Cannot use {path}: {_NO_LOCKS_MESSAGE}") from error
    finally:
        with suppress(OSError):
            probe_path.unlink()


def _translate_sqlite_error(path: Path, error: Exception) -> StorageError:
    if _get_error_code(error) in _REMEDIES:
        return StorageError(f"Cannot use {path}: {error}. {_REMEDIES[_get_error_code(error)]}")
    return (
        _create_foreign_file_error(path)
        if _get_error_code(error) == sqlite3.SQLITE_NOTADB
        else create_corruption_error(path, error)
    )
