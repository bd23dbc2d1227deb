"""Opening a database, and transactions on it. Its failures all become UnavailableError."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import cast

from sqlalchemy import URL, Connection, Engine, exc, inspect, make_url, text

from decisor.errors import InvalidError, UnavailableError
from decisor.store.backend import LOCK_SECONDS, Backend
from decisor.store.queries import Changes, Reader, Writer
from decisor.store.schema import REVISION

logger = logging.getLogger(__name__)

_BACKENDS = {"sqlite": "sqlite", "postgresql": "postgres", "postgres": "postgres"}
_CONNECTIONS = 3  # kept open; as many again are opened at a peak
_SCHEMA_REVISION = text("SELECT version_num FROM alembic_version")
_MIGRATING = threading.Lock()  # Alembic keeps its state in module globals


class Store:
    """Thread-safe. It connects, and migrates if need be, on `open` or else on first use."""

    def __init__(self, database_url: str):
        url = _parse(database_url)
        module = import_module(f"decisor.store.{_BACKENDS[url.get_backend_name()]}")
        self._backend = cast(Backend, module)
        self._engine = self._backend.open_engine(url, _CONNECTIONS)
        self._watch_engine = self._backend.open_engine(url, 1)  # never queues behind slow work
        self._place = URL.create(
            url.drivername, host=url.host, port=url.port, database=url.database
        )
        self._opened = False
        self._last_cause = ""
        self._turn = threading.Lock()  # fairer and cheaper than queueing in the database
        self._tidier = ThreadPoolExecutor(1, "decisor-tidy")

    def open(self) -> None:
        """Check the schema and bring it up to date. Errors are for the operator's eyes."""
        try:
            self._open()
        except exc.DBAPIError as error:
            detail = f"Cannot open the database {self._place}: {_cause(error)}"
            raise UnavailableError(detail, code="database_unavailable") from None

    def close(self) -> None:
        self._tidier.shutdown()
        self._engine.dispose()
        self._watch_engine.dispose()

    def changes(self, since: int | None) -> Changes:
        with self._connect(self._watch_engine) as connection:
            return Reader(connection).changes(since)

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self._connect(self._engine) as connection:
            self._backend.begin_snapshot(connection)
            yield Reader(connection)
            connection.commit()

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """One write at a time, across all processes. It is on disk when the block ends."""
        if not self._turn.acquire(timeout=LOCK_SECONDS):
            raise UnavailableError("Too many writes are waiting. Try again shortly.")
        try:
            with self._connect(self._engine) as connection:
                self._backend.begin_write(connection)
                writer = Writer(connection)
                # A newer release may have migrated the database since this one started.
                if (revision := connection.execute(_SCHEMA_REVISION).scalar()) != REVISION:
                    raise _too_new(revision)
                yield writer
                self._commit(connection)
        finally:
            self._turn.release()
        with suppress(RuntimeError):  # the store is closing
            self._tidier.submit(self._tidy)

    def _tidy(self) -> None:
        """It takes a turn, or writes that never pause would keep the log growing."""
        with self._turn, suppress(exc.SQLAlchemyError, OSError):  # the next write tries again
            self._backend.tidy(self._engine)

    def _commit(self, connection: Connection) -> None:
        try:
            connection.commit()
        except exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
            raise UnavailableError(
                "The database went away while this write was committing, so it may or may not "
                "be stored. Look at the model's version before sending it again.",
                code="write_unconfirmed",
            ) from None

    @contextmanager
    def _connect(self, engine: Engine) -> Iterator[Connection]:
        try:
            if not self._opened:
                self._open()
            with engine.connect() as connection:
                yield connection
            self._last_cause = ""
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if (cause := _cause(error)) != self._last_cause:  # it is retried many times a second
                self._last_cause = cause
                logger.warning("The database failed: %s", cause)
            if isinstance(error, exc.DBAPIError) and self._backend.is_full(error):
                detail = "The database's disk is full, and nothing was stored. Free some space."
                raise UnavailableError(detail, code="storage_full") from None
            raise away() from None

    def _open(self) -> None:
        with self._engine.connect() as connection:
            if _revision(connection) != REVISION:
                self._migrate(connection)
            self._backend.configure(connection)
        self._opened = True

    def _migrate(self, connection: Connection) -> None:
        from alembic.script import ScriptDirectory

        from decisor.store import migrations

        with _MIGRATING:
            history = ScriptDirectory.from_config(migrations.configuration()).walk_revisions()
            known = {None, *(script.revision for script in history)}
            self._backend.begin_migration(connection)
            if (revision := _revision(connection)) not in known:
                raise _too_new(revision)
            migrations.upgrade(connection)
            connection.commit()


def away() -> UnavailableError:
    return UnavailableError(
        "The database cannot be used just now. Try again shortly; the server's log has the cause.",
        code="database_unavailable",
    )


def _parse(database_url: str) -> URL:
    """No message repeats the text, as any part of a malformed URL may be a password."""
    try:
        url = make_url(database_url)
    except (exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in _BACKENDS or _is_misplaced(url):
        detail = "The database must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME."
    elif url.get_backend_name() != "sqlite" and database_url.count("@") > 1:
        detail = "The database URL has more than one @. In a user name or password, write it %40."
    else:
        return url
    raise InvalidError(detail, code="invalid_setting")


def _is_misplaced(url: URL) -> bool:
    """With a slash too many, the user and password are read as the database's name."""
    return url.get_backend_name() != "sqlite" and "@" in (url.database or "")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(_SCHEMA_REVISION).scalar()


def _too_new(revision: str | None) -> UnavailableError:
    return UnavailableError(
        f"The database has format {revision!r}, from a newer release of Decisor or from another "
        f"program; this release knows up to {REVISION!r}. Upgrade Decisor. Nothing was changed.",
        code="newer_database",
    )


def _cause(error: exc.SQLAlchemyError) -> str:
    """The driver's first line, which holds neither the statement's data nor a password."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
