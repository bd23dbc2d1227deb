"""PostgreSQL, through connections that give up on a server that has gone silent."""

import re
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format, TransactionStatus
from sqlalchemy import Connection, Engine, create_engine
from sqlalchemy.exc import DBAPIError

from decisor.store.backend import LOCK_SECONDS, Backend, invalid_url

T = TypeVar("T")

ANSWER_SECONDS = 3  # to connect, and for a statement outside a transaction
_TRANSACTION_ANSWER_SECONDS = LOCK_SECONDS + 10
_POLL_SECONDS = 0.1
_MIGRATION_LOCK = int.from_bytes(b"decisor")
_LOGIN = re.compile(r"([^:/@\[]*):(?![0-9]+[/,?][^@]*=)([^@]*)@")  # not HOST:PORT/NAME?user=a@b

# Set for each transaction, not each session, so that they hold behind a connection pooler. The
# idle timeout takes the write lock back from a replica that froze or vanished while holding it.
_WRITE_SETTINGS = f"""
SELECT set_config('lock_timeout', '{LOCK_SECONDS}s', true),
       set_config('idle_in_transaction_session_timeout', '60s', true),
       CASE WHEN current_setting('synchronous_commit') = 'off'
            THEN set_config('synchronous_commit', 'on', true) END
"""


class _BinaryCursor(psycopg.Cursor[Any]):
    """Fetches in binary format. In text format, chunks would be sent as hexadecimal."""

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self.format = Format.BINARY


class _TimedConnection(psycopg.Connection[Any]):
    """Times out on a server that hangs with its socket open, which no libpq setting does."""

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


class Postgres(Backend):
    def __init__(self, database_url: str):
        self._parameters = _parse(database_url)
        shown = (key for key in ("host", "port", "dbname") if key in self._parameters)
        self.location = " ".join(f"{key}={self._parameters[key]}" for key in shown)

    def open_engine(self, connections: int) -> Engine:
        return create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=connections,
            max_overflow=connections,
            pool_timeout=LOCK_SECONDS,
            pool_pre_ping=True,
            use_native_hstore=False,
        )

    def _connect(self) -> psycopg.Connection[Any]:
        defaults: dict[str, Any] = {
            "connect_timeout": ANSWER_SECONDS,
            "application_name": "decisor",
        }
        required: dict[str, Any] = {
            "client_encoding": "UTF8",  # a SQL_ASCII database would return text as bytes
            "prepare_threshold": None,  # prepared statements do not survive a connection pooler
            "cursor_factory": _BinaryCursor,
        }
        return _TimedConnection.connect(**defaults | self._parameters | required)

    def begin_snapshot(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def begin_write(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
        connection.exec_driver_sql(_WRITE_SETTINGS)

    def begin_migration(self, connection: Connection) -> None:
        self.begin_write(connection)
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")

    def is_full(self, error: DBAPIError) -> bool:
        return isinstance(error.orig, psycopg.errors.DiskFull)


def _parse(database_url: str) -> dict[str, Any]:
    """The connection parameters, as libpq reads them."""
    address = database_url.partition("://")[2]
    if login := _LOGIN.match(address):  # generated passwords often hold an unescaped / or %
        address = f"{login[1]}:{quote(unquote(login[2]), safe='')}@{address[login.end() :]}"
    try:
        parameters: dict[str, Any] = conninfo_to_dict(f"postgresql://{address}")
    except (psycopg.Error, ValueError):
        raise invalid_url() from None
    # In a mistyped URL the password lands in one of these, which error messages show.
    host, port, name = (parameters.get(key, "") for key in ("host", "port", "dbname"))
    if "@" in host + name or not re.fullmatch(r"[0-9,]*", port):
        raise invalid_url()
    return parameters
