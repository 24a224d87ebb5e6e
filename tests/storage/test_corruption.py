"""A corrupt or foreign file raises an error that names it, and is not modified."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from campaigns import convert_to_params, create_unit_cube, load_planner, sample_sphere_runs

import bo_planner as bp
from bo_planner.storage import StorageError, database


@pytest.fixture
def planner(tmp_path):
    return load_planner(*sample_sphere_runs(0, 30), path=tmp_path / "c.db")


def execute_script(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def assert_open_fails(path, message):
    before = path.read_bytes()
    with pytest.raises(StorageError, match=rf"c\.db {message}"):
        bp.Planner(create_unit_cube(), path=path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("PRAGMA user_version = 2", "has format 2, newer than this version's 1. Upgrade"),
        ("DELETE FROM log WHERE number = 9", "is corrupt"),
        ("DELETE FROM log WHERE number = 31", "is corrupt"),
        ("DELETE FROM head", "is corrupt"),
        ("DROP TABLE log", "is corrupt"),
        ("UPDATE log SET entry = replace(entry, '1.', '2.') WHERE number = 5", r"is corrupt \(entry 5"),
    ],
)
def test_newer_or_modified_file_is_rejected(planner, script, message):
    execute_script(planner.path, script)
    assert_open_fails(planner.path, message)


@pytest.mark.parametrize("contents", [b"\n", b"x,y\n1,2\n" * 500, None])
def test_foreign_file_is_rejected(contents, tmp_path):
    if contents:
        (tmp_path / "c.db").write_bytes(contents)
    else:
        execute_script(tmp_path / "c.db", "PRAGMA journal_mode = WAL; CREATE TABLE trials (id)")
    assert_open_fails(tmp_path / "c.db", "is not a campaign database")


@pytest.mark.parametrize("length", [50, 4096, 9000, -4096, -20])
def test_truncated_file_is_rejected(planner, length):
    planner.path.write_bytes(planner.path.read_bytes()[:length])
    assert_open_fails(planner.path, "is .*corrupt")


def test_flipped_bit_is_detected_or_has_no_effect(planner):
    original, history, rng = planner.path.read_bytes(), planner.history(), np.random.default_rng(0)
    error_count = 0
    for offset in [*range(120), *rng.integers(len(original), size=400)]:
        corrupted = bytearray(original)
        corrupted[offset] ^= 1 << rng.integers(8)
        planner.path.write_bytes(corrupted)
        try:
            assert bp.Planner(create_unit_cube(), path=planner.path).history() == history
        except StorageError:
            error_count += 1
        assert planner.path.read_bytes() == corrupted
    assert error_count > 100


def test_a_file_that_is_replaced_or_deleted_while_open_is_not_written(planner, tmp_path):
    shutil.copy(planner.path, tmp_path / "backup.db")
    planner.ask()
    (tmp_path / "backup.db").replace(planner.path)
    with pytest.raises(StorageError, match="replaced by another file"):
        planner.add(convert_to_params([0, 0]), 1.0)
    planner.path.unlink()
    with pytest.raises(StorageError, match=r"c\.db"):
        planner.add(convert_to_params([0, 0]), 1.0)
    assert not planner.path.exists()


@pytest.mark.parametrize("name", ["nowhere/c.db", "."])
def test_invalid_path_raises_storage_error(name, tmp_path):
    with pytest.raises(StorageError, match="a file, in a directory that exists"):
        bp.Planner(create_unit_cube(), path=tmp_path / name)


def test_lock_timeout_raises_storage_error(planner, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", 0.0)
    other = bp.Planner(create_unit_cube(), path=planner.path)
    with planner.transaction(), pytest.raises(StorageError, match="Another process held its lock"):
        other.ask()
    assert other.ask().id == 30
