import logging
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from decisor.errors import DecisorError, UnavailableError
from decisor.store import ModelState, Record, Store, VersionKey, migrations, pack, schema
from tests.support.databases import engine, sql
from tests.support.postgres import PASSWORD, database_url, shared_postgres
from tests.support.server import free_port
from tests.support.stored import eventually

PACKED = pack({"kind": "knn", "samples": np.arange(4000.0).reshape(-1, 4)})


def add(writer, name="a", version=1):
    key = VersionKey(name, version, PACKED.digest)
    writer.add(Record(key, datetime.now(UTC), {"kind": "knn"}), PACKED)
    writer.set_state(name, ModelState({"live": key}))
    return key


def opened(url):
    with closing(Store(url)) as store:
        store.open()


def test_a_long_log_is_copied_into_the_file_while_the_store_is_open(tmp_path):
    file = tmp_path / "models.db"
    packed = pack({"samples": np.arange(4_500_000.0).reshape(-1, 10)})
    with closing(Store(f"sqlite:///{file}")) as store:
        with store.writing() as writer:
            key = VersionKey("large", 1, packed.digest)
            writer.add(Record(key, datetime.now(UTC), {"kind": "knn"}), packed)
        eventually(lambda: file.stat().st_size > 36_000_000)

        def is_short_after_a_write():
            with store.writing():
                pass
            return file.with_name("models.db-wal").stat().st_size <= 32 * 2**20

        eventually(is_short_after_a_write)


def test_the_migrations_build_the_schema_that_the_code_uses(url):
    opened(url)
    with engine(url).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    newest = ScriptDirectory.from_config(migrations.configuration()).get_current_head()
    assert newest == schema.REVISION


def test_processes_that_start_together_migrate_once(url):
    script = f"""
import sys, alembic.command
from decisor.store import Store
store = Store({url!r})
print(flush=True)
sys.stdin.read()
store.open()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(4)]
    for process in processes:
        with process.stdout:
            process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 4
    assert sql(url, "SELECT * FROM clock") == [(1, 0)]


def test_a_current_sqlite_file_opens_without_alembic_or_psycopg(tmp_path):
    url = database_url("sqlite", tmp_path)
    opened(url)
    script = f"import sys, decisor.store as s; s.Store({url!r}).open(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"alembic", "psycopg"} & set(modules)


def test_a_newer_database_is_refused(url):
    opened(url)
    sql(url, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnavailableError, match=r"'9999', from a newer release.*Upgrade Decisor"):
        opened(url)
    assert sql(url, "SELECT * FROM alembic_version") == [("9999",)]


def test_a_newer_file_keeps_every_byte(tmp_path):
    url = database_url("sqlite", tmp_path)
    sql(url, "CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(UnavailableError, match="newer release"):
        opened(url)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_running_process_stops_writing_once_a_newer_one_migrates(url):
    with closing(Store(url)) as store:
        store.open()
        sql(url, "UPDATE alembic_version SET version_num = '9999'")
        with pytest.raises(UnavailableError, match="newer release"), store.writing() as writer:
            add(writer)
    assert sql(url, "SELECT tick FROM clock") == [(0,)]


def test_a_failed_migration_leaves_nothing_behind(url):
    sql(url, "CREATE TABLE chunks (theirs INTEGER)")
    with pytest.raises(UnavailableError, match=r"chunks.* already exists"):
        opened(url)
    sql(url, "DROP TABLE chunks")
    opened(url)
    assert sql(url, "SELECT * FROM clock") == [(1, 0)]


def test_a_write_that_fails_midway_leaves_nothing_behind(url):
    def write_then_fail(store):
        with store.writing() as writer:
            add(writer)
            raise ZeroDivisionError

    with closing(Store(url)) as store:
        with pytest.raises(ZeroDivisionError):
            write_then_fail(store)
        assert store.changes(None) == (0, {}, True, {})
    assert sql(url, "SELECT id FROM chunks") == []


def test_a_reader_keeps_its_moment_while_the_version_is_removed(url):
    with closing(Store(url)) as store:
        with store.writing() as writer:
            key = add(writer)
        with store.reading() as reader:
            assert reader.record("a", 1).key == key
            with store.writing() as writer:
                writer.retire("a")
                writer.remove_unused_chunks()
            assert reader.content(key).digest == PACKED.digest
        with store.reading() as reader:
            assert reader.content(key) is None


def test_changes_list_only_what_was_written_since(url):
    with closing(Store(url)) as store:
        with store.writing() as writer:
            _, b = add(writer, "a"), add(writer, "b")
        with store.writing() as writer:
            writer.retire("a")
            c = add(writer, "c")
        b, c = ModelState({"live": b}), ModelState({"live": c})
        assert store.changes(1) == (2, {"a": None, "c": c}, False, {})
        assert store.changes(2) == (2, {}, False, None)
        assert store.changes(None) == store.changes(9) == (2, {"b": b, "c": c}, True, {})


def test_a_damaged_chunk_is_never_served(url):
    with closing(Store(url)) as store:
        with store.writing() as writer:
            key = add(writer)
        sql(url, "UPDATE chunks SET data = :data", data=bytes(32_000))
        with pytest.raises(DecisorError, match="damaged"), store.reading() as reader:
            reader.content(key)


def test_commits_are_synced_to_disk(url):
    on_sqlite = url.startswith("sqlite")
    if not on_sqlite:
        sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    question, answer = ("PRAGMA synchronous", 2) if on_sqlite else ("SHOW synchronous_commit", "on")
    with closing(Store(url)) as store, store.writing() as writer:
        assert writer.connection.exec_driver_sql(question).scalar() == answer


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/models",
        "postgres://me@127.0.0.1:{port}/models?password=hunter2",
        "postgresql://me:x@hunter2@127.0.0.1:{port}/models",
        "postgresql://me:hunter2/models",
        "postgresql:/me:hunter2@127.0.0.1:{port}/models",
        "postgresql:///me:hunter2@127.0.0.1:{port}/models",
        "mysql://me:hunter2@127.0.0.1:{port}/models",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_no_password_reaches_an_error_or_the_log(template, caplog):
    caplog.set_level(logging.DEBUG, "decisor")
    with pytest.raises(DecisorError) as caught:
        opened(template.format(port=free_port()))
    assert "hunter2" not in caught.value.detail + caplog.text
    assert "\n" not in caught.value.detail


def test_a_wrong_password_is_named_but_not_shown():
    with pytest.raises(UnavailableError, match="password authentication failed") as caught:
        opened(shared_postgres().url().replace(PASSWORD, "hunter2"))
    assert "hunter2" not in caught.value.detail


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("sqlite://", "must be a file"),
        ("sqlite:///:memory:", "must be a file"),
        ("models.db", "must be sqlite:///FILE or postgresql://"),
        ("sqlite:///{folder}/absent/models.db", "absent/models.db: unable to open"),
        ("sqlite:///{folder}/notes.txt", "not a database"),
        ("sqlite:///{folder}/a.db?timeout=soon", "option"),
    ],
)
def test_an_unusable_database_is_explained(url, message, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database\n" * 100)
    with pytest.raises(DecisorError, match=message):
        opened(url.format(folder=tmp_path))
