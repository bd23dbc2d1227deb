"""SQLite, with a write-ahead log that is synced at every commit."""

import os
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from decisor.errors import InvalidError
from decisor.limits import MIB
from decisor.store.backend import LOCK_SECONDS, Backend, StorageFullError, invalid_url

_LOG_BYTES = 8 * MIB
_CACHE_BYTES = 2 * MIB  # the most that SQLite's page cache holds back until a commit
# What one step of a deletion may write to the log. The larger is for a block of decisions with its
# part of the index, which a file has only if it is larger than the smaller.
_SMALL_RESERVE_BYTES, _LARGE_RESERVE_BYTES = 2 * MIB, 8 * MIB
_READER_SECONDS = 1  # how long writes are held up for a reader, in order to erase the log
_PRAGMAS = (
    "page_size = 8192",  # only applies to a new file
    "synchronous = FULL",
    "fullfsync = ON",  # macOS does not reach the disk without it
    "foreign_keys = ON",
    "secure_delete = ON",  # overwrite deleted content with zeros
    f"journal_size_limit = {4 * _LOG_BYTES}",  # overwriting a log is quicker than growing it
    "wal_autocheckpoint = 0",  # `checkpoint` does it, so that no commit waits for one
)
_MODEL_BYTES = """
SELECT (SELECT total(length(data)) FROM chunks)
     + (SELECT total(length(summary) + length(manifest)) + total(length(report)) FROM versions)
"""


class Sqlite(Backend):
    """Deleting writes to the log too, so a reserve file holds disk space for it."""

    has_one_writer = True

    def __init__(self, database_url: str):
        try:
            url = make_url(database_url)
        except (ArgumentError, ValueError):
            raise invalid_url() from None
        if url.database in (None, "", ":memory:") or url.host or url.username or url.query:
            raise InvalidError(
                "An SQLite database must be a file, with no host or options: sqlite:///decisor.db, "
                "or sqlite:////data/decisor.db for an absolute path.",
                code="invalid_setting",
            )
        self._url = url.set(drivername="sqlite")
        self.location = str(self._url)
        self._file = Path(str(url.database)).resolve()
        self._log = Path(f"{self._file}-wal")
        self._reserve = Path(f"{self._file}-reserve")

    def open_engine(self, connections: int) -> Engine:
        engine = create_engine(
            self._url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=connections,
            max_overflow=connections,
            connect_args={"timeout": LOCK_SECONDS},
        )

        @event.listens_for(engine, "do_connect")
        def prepare_files(*_: object) -> None:
            with suppress(OSError):  # the file exists, or else SQLite reports the cause
                self._file.touch(0o600, exist_ok=False)  # -wal and -shm inherit this mode
            with suppress(OSError):  # the first connection needs space to create those two
                if not self._log.exists() and self._free_bytes() < MIB:
                    os.truncate(self._reserve, max(0, self._reserve.stat().st_size - MIB))

        @event.listens_for(engine, "connect")
        def set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")

        return engine

    def begin_snapshot(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_write(self, connection: Connection) -> None:
        # A plain BEGIN would not wait for the lock when its first read turns into a write.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def begin_migration(self, connection: Connection) -> None:
        if not _pragma(connection, "page_count"):  # it can only be set on a new file
            _pragma(connection, "auto_vacuum = INCREMENTAL")
        self.begin_write(connection)

    def is_full(self, error: DBAPIError) -> bool:
        return _code(error) == sqlite3.SQLITE_FULL

    def configure(self, connection: Connection) -> None:
        # The start of a row lies in a page that it shares, and SQLite leaves stale copies when it
        # moves rows between those. The rest lies in overflow pages, which deleting overwrites.
        self.padding = bytes(_pragma(connection, "page_size"))
        # This pragma ignores the busy timeout, so workers that start together must retry it.
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                _pragma(connection, "journal_mode = WAL")
                return
            except OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def check_space(self, connection: Connection) -> None:
        """A write that fits in the log but not in the file would stop the log being reused."""
        growth = self._growth(connection)
        if growth > 0 and self._free_bytes() < growth + min(growth, _CACHE_BYTES) + MIB:
            raise StorageFullError

    def checkpoint(self, engine: Engine) -> None:
        """It is due if the log is long, or if the file needs space that may soon be gone."""
        with engine.connect() as connection:
            if self._growth(connection) > 0 or self._log.stat().st_size > _LOG_BYTES:
                _pragma(connection, "wal_checkpoint(PASSIVE)")

    def keep_reserve(self, engine: Engine) -> None:
        with engine.connect() as connection:
            is_small = _database_bytes(connection) <= _SMALL_RESERVE_BYTES
        wanted = _SMALL_RESERVE_BYTES if is_small else _LARGE_RESERVE_BYTES
        self._reserve.touch(0o600)
        missing = min(wanted - self._reserve.stat().st_size, self._free_bytes() - wanted)
        if missing > 0:
            with self._reserve.open("ab") as reserve:
                reserve.write(bytes(missing))

    def reclaim_space(self, engine: Engine) -> None:
        self._reserve.unlink(missing_ok=True)
        self.erase_log(engine)
        # Shrink the file in small steps, since each page that moves passes through the log.
        with engine.connect() as connection:
            can_shrink = _pragma(connection, "auto_vacuum")
            free_pages = _pragma(connection, "freelist_count") if can_shrink else 0
            for count in range(1, free_pages + 1):
                _pragma(connection, "incremental_vacuum(1)")
                if count % 16 == 0:
                    self.erase_log(engine)
        self.erase_log(engine)

    def compact(self, engine: Engine, max_bytes: int) -> bool:
        """`secure_delete` misses the stale copies that SQLite leaves when it moves rows.

        VACUUM also shrinks the file, but it would rewrite every recorded decision. Those may be
        most of the file, and `padding` keeps them from being copied.
        """
        with engine.connect() as connection:
            size = connection.exec_driver_sql(_MODEL_BYTES).scalar_one()
            if size > min(max_bytes, self._free_bytes() // 3):
                return False
            if connection.exec_driver_sql("SELECT 1 FROM decision_blocks LIMIT 1").first():
                self._rewrite_models(connection)
            else:
                connection.exec_driver_sql("VACUUM")
            return True

    def _rewrite_models(self, connection: Connection) -> None:
        """Emptying a table overwrites all its pages. It is then filled again from a copy."""
        try:
            _pragma(connection, "foreign_keys = OFF")  # every row comes back with its id
            self.begin_write(connection)
            for table in ("versions", "chunks"):
                connection.exec_driver_sql(f"CREATE TEMP TABLE copy AS SELECT * FROM {table}")
                connection.exec_driver_sql(f"DELETE FROM {table}")
                connection.exec_driver_sql(f"INSERT INTO {table} SELECT * FROM copy")
                connection.exec_driver_sql("DROP TABLE copy")
            connection.commit()
        finally:
            connection.invalidate()  # closing it drops the setting and the temporary file

    def erase_log(self, engine: Engine) -> bool:
        """SQLite waits for readers by itself, but not for another worker's checkpoint."""
        deadline = time.monotonic() + _READER_SECONDS
        with engine.connect() as connection:
            _pragma(connection, f"busy_timeout = {_READER_SECONDS * 1000}")
            try:
                while _pragma(connection, "wal_checkpoint(TRUNCATE)"):
                    if time.monotonic() > deadline:
                        return False
                    time.sleep(0.01)
                return True
            finally:
                _pragma(connection, f"busy_timeout = {LOCK_SECONDS * 1000}")

    def _growth(self, connection: Connection) -> int:
        """The bytes by which the file must grow to hold what is in the log."""
        return _database_bytes(connection) - self._file.stat().st_size

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._file.parent).free


def _pragma(connection: Connection, pragma: str) -> int:
    """Run a pragma, and return its first value if that is a number."""
    result = connection.exec_driver_sql(f"PRAGMA {pragma}")
    value = result.scalar() if result.returns_rows else None
    return value if isinstance(value, int) else 0


def _database_bytes(connection: Connection) -> int:
    """The size of the database, with the pages that are still only in the log."""
    return _pragma(connection, "page_count") * _pragma(connection, "page_size")


def _code(error: DBAPIError) -> int:
    return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
