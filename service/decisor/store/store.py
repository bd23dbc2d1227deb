"""Opening a database, and transactions on it. Its failures all become UnavailableError."""

import logging
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

from sqlalchemy import Connection, Engine, exc, inspect, text

from decisor.errors import UnavailableError
from decisor.store.backend import LOCK_SECONDS, Backend, StorageFullError, invalid_url
from decisor.store.decisions import Decisions, NewBlock
from decisor.store.queries import Changes, Reader, Writer
from decisor.store.schema import REVISION
from decisor.store.sqlite import Sqlite
from decisor.store.upkeep import Upkeep

logger = logging.getLogger(__name__)

_CONNECTIONS = 3  # kept open; as many again are opened at a peak
_SCHEMA_REVISION = text("SELECT version_num FROM alembic_version")
_MIGRATING = threading.Lock()  # Alembic keeps its state in module globals


class Store:
    """Thread-safe. It connects, and migrates if need be, on `open` or else on first use."""

    def __init__(self, database_url: str):
        self._backend = _backend_for(database_url)
        self._engine = self._backend.open_engine(_CONNECTIONS)
        self._watch_engine = self._backend.open_engine(1)  # never queues behind slow work
        self._recording_engine = self._backend.open_engine(1)  # nor does recording
        self._opened = False
        self._last_cause = ""
        self._write_lock = threading.Lock()  # fairer and cheaper than queueing in the database
        self._upkeep = Upkeep(self._backend, self._engine, self._write_lock)

    def open(self) -> None:
        """Check the schema and bring it up to date. Errors name the cause, for the operator."""
        try:
            self._open()
        except exc.DBAPIError as error:
            detail = f"Cannot open the database {self._backend.location}: {_cause(error)}"
            raise UnavailableError(detail, code="database_unavailable") from None

    def close(self) -> None:
        self._upkeep.close()
        self._engine.dispose()
        self._watch_engine.dispose()
        self._recording_engine.dispose()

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
        with self._write_turn(), self._transaction(self._engine) as connection:
            writer = Writer(connection)
            _check_revision(connection)  # under the lock, which `Writer` takes
            yield writer
        self._upkeep.schedule()

    def delete(self, remove: Callable[[Writer], None], at_once: bool = False) -> bool:
        """Run `remove` in a write, then `Upkeep.erase_deleted`. It works on a full disk too."""
        try:
            with self.writing() as writer:
                remove(writer)
                writer.remove_unused_chunks()
        except StorageFullError:
            self._delete_in_steps(remove)
        return self._upkeep.erase_deleted(at_once)

    def append_decisions(self, blocks: Sequence[NewBlock]) -> None:
        with self._decisions(self._recording_engine) as decisions:
            for block in blocks:
                decisions.append(block)

    def change_decisions(
        self, name: str, change: Callable[[Decisions], None], *, deletes: bool = False
    ) -> None:
        """Run `change` in a transaction that excludes other changes to this model's decisions.

        If it `deletes`, it works on a full disk too. The log keeps a copy until `erase_log`.
        """

        def run() -> None:
            with self._decisions(self._engine) as decisions:
                decisions.lock(name)
                change(decisions)

        try:
            run()
        except StorageFullError:
            if not deletes:
                raise
            self._upkeep.reclaim_space()
            run()

    def erase_log(self, attempts: int = 1) -> bool:
        """Finish erasing deleted decisions. False means that it will be done later."""
        return any(self._upkeep.erase_log() for _ in range(attempts))

    def _delete_in_steps(self, remove: Callable[[Writer], None]) -> None:
        """Remove the versions, then their chunks two at a time, so each write needs little room."""
        self._upkeep.reclaim_space()
        with self.writing() as writer:
            remove(writer)
        with suppress(UnavailableError):  # the next deletion removes any chunks that are left
            removed = True
            while removed:
                self._upkeep.reclaim_space()
                with self.writing() as writer:
                    removed = writer.remove_unused_chunks(limit=2)

    @contextmanager
    def _decisions(self, engine: Engine) -> Iterator[Decisions]:
        """A write that replicas need not hear of. On PostgreSQL it waits for no other write."""
        turn = self._write_turn() if self._backend.has_one_writer else nullcontext()
        with turn, self._transaction(engine) as connection:
            _check_revision(connection)
            yield Decisions(connection, self._backend.padding)
        self._upkeep.schedule()

    @contextmanager
    def _write_turn(self) -> Iterator[None]:
        if not self._write_lock.acquire(timeout=LOCK_SECONDS):
            raise UnavailableError("Too many writes are waiting. Try again shortly.")
        try:
            yield
        finally:
            self._write_lock.release()

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Connection]:
        with self._connect(engine) as connection:
            self._backend.begin_write(connection)
            yield connection
            self._backend.check_space(connection)
            self._commit(connection)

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
                raise StorageFullError from None
            raise database_unavailable() from None

    def _open(self) -> None:
        with self._engine.connect() as connection:
            if _revision(connection) != REVISION:
                self._migrate(connection)
            self._backend.configure(connection)
        self._opened = True
        self._upkeep.schedule()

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


def database_unavailable() -> UnavailableError:
    return UnavailableError(
        "The database cannot be used just now. Try again shortly; the server's log has the cause.",
        code="database_unavailable",
    )


def _backend_for(database_url: str) -> Backend:
    if re.match(r"sqlite(\+\w+)?://", database_url):
        return Sqlite(database_url)
    if re.match(r"postgres(ql)?(\+\w+)?://", database_url):
        from decisor.store.postgres import Postgres  # psycopg is slow to import

        return Postgres(database_url)
    raise invalid_url()


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(_SCHEMA_REVISION).scalar()


def _check_revision(connection: Connection) -> None:
    """A newer release may have migrated the database since this one started."""
    if (revision := connection.execute(_SCHEMA_REVISION).scalar()) != REVISION:
        raise _too_new(revision)


def _too_new(revision: str | None) -> UnavailableError:
    return UnavailableError(
        f"The database has format {revision!r}, from a newer release of Decisor or from another "
        f"program; this release knows up to {REVISION!r}. Upgrade Decisor. Nothing was changed.",
        code="newer_database",
    )


def _cause(error: exc.SQLAlchemyError) -> str:
    """The driver's first line, which holds neither the statement's data nor a password."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
