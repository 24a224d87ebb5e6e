"""Locks and paths on unusual file systems, and locks whose files are copied."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import PureWindowsPath

import pytest
from campaigns import convert_to_params, create_unit_cube

import bo_planner as bp
from bo_planner.runner.claims import register_runner
from bo_planner.storage import StorageError, database

CHECK_LOCKS = """
import sys
from pathlib import Path
from bo_planner.runner.locks import is_lock_held
print([is_lock_held(path) for path in Path(sys.argv[1]).glob(".c.db-*")])
"""


def test_copying_the_directory_releases_neither_the_runner_lock_nor_the_writer_lock(tmp_path):
    (directory := tmp_path / "campaign").mkdir()
    planner = bp.Planner(create_unit_cube(), path=directory / "c.db")
    with register_runner(planner), planner.transaction():
        shutil.copytree(directory, tmp_path / "copy")
        output = subprocess.check_output([sys.executable, "-c", CHECK_LOCKS, directory], text=True)
    assert output == "[True, True]\n"
    assert list(directory.iterdir()) == [planner.path]


@pytest.mark.parametrize("name", ["a b?mode=ro#%41.db", "実験.db"])
def test_a_file_name_is_not_parsed_as_a_uri(name, tmp_path):
    bp.Planner(create_unit_cube(), path=tmp_path / name).add(convert_to_params([0, 0]), 1.0)
    assert os.listdir(tmp_path) == [name]


def test_a_unc_path_reaches_the_file_system_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # on POSIX, the UNC path is a relative file name
    path = PureWindowsPath(r"\\server\share\c.db")
    with database.open_transaction(path, create=True) as new_database:
        new_database.create_schema()
    assert os.listdir(tmp_path) == [str(path)]


def test_enolck_from_sqlite_is_named_without_waiting_for_the_timeout(tmp_path, monkeypatch):
    class ConnectionWithoutLocks(sqlite3.Connection):
        def execute(self, *arguments):
            error = sqlite3.OperationalError("database is locked")
            error.sqlite_errorcode = sqlite3.SQLITE_BUSY  # SQLite's translation of ENOLCK
            raise error

    monkeypatch.setattr(sqlite3, "connect", ConnectionWithoutLocks)
    monkeypatch.setattr(database, "_PROBE_SECONDS", 0.0)
    with pytest.raises(StorageError, match=r"c\.db: its file system does not support file locks"):
        bp.Planner(create_unit_cube(), path=tmp_path / "c.db")


def test_enolck_from_flock_is_named(tmp_path, monkeypatch):
    def raise_enolck(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    planner = bp.Planner(create_unit_cube(), path=tmp_path / "c.db")
    monkeypatch.setattr("fcntl.flock", raise_enolck)
    with pytest.raises(StorageError, match="does not support file locks"):
        planner.ask()


def test_a_lock_of_another_connection_is_not_reported_as_enolck(tmp_path, monkeypatch):
    planner = bp.Planner(create_unit_cube(), path=tmp_path / "c.db")
    monkeypatch.setattr(database, "_PROBE_SECONDS", 0.0)
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", 0.1)
    connection = sqlite3.connect(planner.path)
    connection.execute("BEGIN EXCLUSIVE")
    with pytest.raises(StorageError, match="Another process held its lock"):
        planner.history()
    connection.close()
    assert list(tmp_path.iterdir()) == [planner.path]
