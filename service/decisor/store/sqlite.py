"""SQLite: a write-ahead log, synced at every commit."""

import sqlite3
import time
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError, OperationalError

from decisor.errors import InvalidError
from decisor.store.backend import LOCK_SECONDS

_LOG_BYTES = 8 * 2**20
_PRAGMAS = (
    "page_size = 8192",  # only counts for a new file
    "synchronous = FULL",
    "fullfsync = ON",  # macOS does not reach the disk without it
    "foreign_keys = ON",
    f"journal_size_limit = {_LOG_BYTES}",
    "wal_autocheckpoint = 0",  # `tidy` does it, so that no commit waits for one
)


def open_engine(url: URL, connections: int) -> Engine:
    if url.database in (None, "", ":memory:") or url.host or url.username or url.query:
        raise InvalidError(
            "An SQLite database must be a file, with no host or options: sqlite:///decisor.db, "
            "or sqlite:////data/decisor.db for an absolute path.",
            code="invalid_setting",
        )
    engine = create_engine(
        url.set(drivername="sqlite"),
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_size=connections,
        max_overflow=connections,
        connect_args={"timeout": LOCK_SECONDS},
    )

    @event.listens_for(engine, "connect")
    def set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def begin_snapshot(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN")


def begin_write(connection: Connection) -> None:
    # A plain BEGIN would not wait for the lock when its first read turns into a write.
    connection.exec_driver_sql("BEGIN IMMEDIATE")


begin_migration = begin_write


def configure(connection: Connection) -> None:
    # The switch ignores the busy timeout, so workers that start together must retry it.
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
            return
        except OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def tidy(engine: Engine) -> None:
    """Copy a long log into the database. The next write then cuts it back to `_LOG_BYTES`."""
    with engine.connect() as connection:
        path = connection.exec_driver_sql("PRAGMA database_list").all()[0].file
        if Path(f"{path}-wal").stat().st_size > _LOG_BYTES:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()


def is_full(error: DBAPIError) -> bool:
    return _code(error) == sqlite3.SQLITE_FULL


def _code(error: DBAPIError) -> int:
    return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
