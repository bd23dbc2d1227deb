"""Who can read an SQLite database's files, and what is left in them after a deletion."""

import os
import random
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

from decisor.operations import Catalog, live_versions
from decisor.store import upkeep
from tests.support.stored import eventually, marked


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    def as_upstream_builds_it(connection, record):  # Debian's build has it on already
        connection.execute("PRAGMA secure_delete = OFF")

    monkeypatch.setattr(live_versions, "LEASE", 0.005)
    monkeypatch.setattr(upkeep, "_IDLE_SECONDS", 0.05)
    event.listen(Engine, "connect", as_upstream_builds_it, insert=True)
    umask = os.umask(0)
    with closing(Catalog(f"sqlite:///{tmp_path}/models.db")) as catalog:
        yield catalog
    os.umask(umask)
    event.remove(Engine, "connect", as_upstream_builds_it)


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


def test_only_the_owner_can_read_the_files(catalog, tmp_path):
    catalog.put("m", marked("a"))
    modes = {file.name: file.stat().st_mode & 0o777 for file in tmp_path.iterdir()}
    assert modes.keys() >= {"models.db", "models.db-wal", "models.db-shm"}
    assert set(modes.values()) == {0o600}


@pytest.mark.parametrize("size", ["small", "large"])
def test_deleted_text_is_left_in_no_file(catalog, tmp_path, monkeypatch, size):
    """With this seed SQLite moves rows between pages, so `secure_delete` alone leaves copies."""
    if size == "large":
        monkeypatch.setattr(upkeep, "_COMPACT_AT_ONCE_BYTES", 0)
    chance, stored = random.Random(0), []
    for step in range(200):
        if len(stored) < 30 or chance.random() < 0.5:
            secret = f"person{step}@example.com"
            catalog.put(f"m{step}", marked(secret, rows=chance.choice([2, 10, 30, 60, 200, 2000])))
            stored.append((f"m{step}", secret.encode()))
            continue
        name, secret = stored.pop(chance.randrange(len(stored)))
        assert secret in on_disk(tmp_path)
        if chance.random() < 0.5:
            catalog.delete(name)
        else:
            catalog.put(name, marked("harmless"))
            catalog.prune(name, 1)
        seconds = 0 if size == "small" else 30
        eventually(lambda secret=secret: secret not in on_disk(tmp_path), seconds)


def test_a_reader_only_delays_the_erasure(catalog, tmp_path):
    catalog.put("m", marked("secret"))
    with closing(sqlite3.connect(tmp_path / "models.db")) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM versions").fetchall()
        catalog.delete("m")
        assert b"secret" in on_disk(tmp_path)
    eventually(lambda: b"secret" not in on_disk(tmp_path))
