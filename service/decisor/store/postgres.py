"""PostgreSQL, through connections that give up on a server that has gone silent."""

from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.pq import Format, TransactionStatus
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

from decisor.store.backend import LOCK_SECONDS

T = TypeVar("T")

ANSWER_SECONDS = 3  # to connect, and for a statement outside a transaction
_TRANSACTION_ANSWER_SECONDS = LOCK_SECONDS + 10
_POLL_SECONDS = 0.1
_MIGRATION_LOCK = int.from_bytes(b"decisor")

# Set for each transaction, not each session, so that they hold behind a connection pooler. The
# idle timeout takes the write lock back from a replica that froze or vanished while holding it.
_WRITE_SETTINGS = f"""
SELECT set_config('lock_timeout', '{LOCK_SECONDS}s', true),
       set_config('idle_in_transaction_session_timeout', '60s', true),
       CASE WHEN current_setting('synchronous_commit') = 'off'
            THEN set_config('synchronous_commit', 'on', true) END
"""


class _BinaryCursor(psycopg.Cursor[Any]):
    """As text, a chunk would travel in hexadecimal."""

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self.format = Format.BINARY


class _ImpatientConnection(psycopg.Connection[Any]):
    """No libpq setting ends the wait for a server that hangs while its kernel still answers."""

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        idle = self.pgconn.transaction_status == TransactionStatus.IDLE
        seconds = ANSWER_SECONDS if idle else _TRANSACTION_ANSWER_SECONDS
        return super().wait(self._unless_silent(gen, seconds), _POLL_SECONDS)

    def _unless_silent(self, operation: PQGen[T], seconds: float) -> PQGen[T]:
        silence = 0.0
        try:
            wanted = next(operation)
            while silence < seconds:
                ready = yield wanted
                silence = 0.0 if ready else silence + _POLL_SECONDS
                wanted = operation.send(ready)
        except StopIteration as finished:
            result: T = finished.value
            return result
        self.pgconn.finish()
        raise psycopg.OperationalError(f"the server was silent for {seconds} seconds")


def open_engine(url: URL, connections: int) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_size=connections,
        max_overflow=connections,
        pool_timeout=LOCK_SECONDS,
        pool_pre_ping=True,
        use_native_hstore=False,
    )

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, args: Any, given: dict[str, Any]) -> Any:
        options: dict[str, Any] = {"connect_timeout": ANSWER_SECONDS, "application_name": "decisor"}
        return _ImpatientConnection.connect(*args, cursor_factory=_BinaryCursor, **options | given)

    return engine


def begin_snapshot(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")


def begin_write(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
    connection.exec_driver_sql(_WRITE_SETTINGS)


def begin_migration(connection: Connection) -> None:
    begin_write(connection)
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")


def configure(connection: Connection) -> None:
    """There is nothing to set."""


def tidy(engine: Engine) -> None:
    """The server does its own."""


def is_full(error: DBAPIError) -> bool:
    return isinstance(error.orig, psycopg.errors.DiskFull)
