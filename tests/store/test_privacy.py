"""Who can read an SQLite database's files, and what is left in them after a deletion."""

import os
import random
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

from decisor.operations import Catalog, live_versions
from decisor.store import upkeep
from decisor.store.decisions import NewBlock
from decisor.store.sqlite import Sqlite
from tests.support.stored import eventually, marked


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    def as_upstream_builds_it(connection, record):  # Debian's build has it on already
        connection.execute("PRAGMA secure_delete = OFF")

    monkeypatch.setattr(live_versions, "LEASE", 0.005)
    monkeypatch.setattr(upkeep, "_DELAY_SECONDS", 0.02)
    monkeypatch.setattr(upkeep, "_REST_SECONDS", 0.01)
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
        seconds = 30 if size == "large" else 0
        eventually(lambda secret=secret: secret not in on_disk(tmp_path), seconds)


def test_fragments_are_erased_at_once_beside_any_amount_of_decisions(
    catalog, tmp_path, monkeypatch
):
    monkeypatch.setattr(upkeep, "_COMPACT_AT_ONCE_BYTES", 2**20)
    for name in ("recorded", "deleted"):
        catalog.put(name, marked(name, rows=500))
    block = NewBlock("recorded", 1, 0, 0, 1, 0, None, b"", b"", bytes(2**21), None)
    catalog.store.append_decisions([block])
    with closing(sqlite3.connect(tmp_path / "models.db")) as other:  # fragments, as SQLite leaves
        other.executescript("""
            PRAGMA secure_delete = OFF;
            INSERT INTO versions VALUES (99, 'x', 1, '', '', '', 'stale version', '', NULL, NULL);
            INSERT INTO chunks VALUES (99, '', 'stale chunk');
            DELETE FROM versions WHERE id = 99;
            DELETE FROM chunks WHERE id = 99;
        """)
    assert catalog.store.erase_log(attempts=10)
    assert on_disk(tmp_path).count(b"stale") == 2
    catalog.delete("deleted")
    assert b"stale" not in on_disk(tmp_path)
    assert catalog.document("recorded")[0]["samples"].tolist() == marked("recorded", 500)["samples"]
    with catalog.reading() as reader:
        assert len(reader.decisions.blocks("recorded")) == 1


@pytest.mark.parametrize("then", ["writes go on", "the server stops"])
def test_a_postponed_compaction_is_not_put_off_for_ever(catalog, monkeypatch, then):
    compact, done = Sqlite.compact, []
    monkeypatch.setattr(Sqlite, "compact", lambda *args: done.append(compact(*args)) or done[-1])
    monkeypatch.setattr(upkeep, "_COMPACT_AT_ONCE_BYTES", 0)
    monkeypatch.setattr(upkeep, "_DELAY_SECONDS", 0.5 if then == "writes go on" else 1000)
    for name in ("kept", "deleted"):
        catalog.put(name, marked(name))
    catalog.delete("deleted")
    if then == "writes go on":
        eventually(lambda: catalog.put("kept", marked("again")) and any(done))
    else:
        catalog.close()
    assert done == [False, True]


def test_a_reader_only_delays_the_erasure(catalog, tmp_path):
    catalog.put("m", marked("secret"))
    with closing(sqlite3.connect(tmp_path / "models.db")) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM versions").fetchall()
        catalog.delete("m")
        assert b"secret" in on_disk(tmp_path)
    eventually(lambda: b"secret" not in on_disk(tmp_path))
