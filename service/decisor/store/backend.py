"""What differs between the databases."""

# ruff: noqa: B027 (the empty methods are optional hooks)

from abc import ABC, abstractmethod

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from decisor.errors import InvalidError, UnavailableError

LOCK_SECONDS = 20  # how long a write waits for the write lock


class Backend(ABC):
    """One database. The hooks that do nothing by default are upkeep that only SQLite needs."""

    location: str  # for messages; it holds no password
    has_one_writer = False  # whether any write excludes all others
    # Stored in front of data that has to be erasable without compacting the whole database.
    padding = b""

    @abstractmethod
    def open_engine(self, connections: int) -> Engine:
        """A connection pool that autocommits until a `begin_*` call."""

    @abstractmethod
    def begin_snapshot(self, connection: Connection) -> None:
        """Start a transaction whose reads all see one moment."""

    @abstractmethod
    def begin_write(self, connection: Connection) -> None:
        """Start a transaction that is on disk once it has been committed."""

    @abstractmethod
    def begin_migration(self, connection: Connection) -> None:
        """Start a transaction that excludes other migrations."""

    @abstractmethod
    def is_full(self, error: DBAPIError) -> bool: ...

    def configure(self, connection: Connection) -> None:
        """Make lasting settings, once the database is known to be Decisor's."""

    def check_space(self, connection: Connection) -> None:
        """Just before a commit, raise StorageFullError if the write would not fit."""

    def checkpoint(self, engine: Engine) -> None:
        """Copy the log into the file, if that is due. Writes may go on meanwhile."""

    def keep_reserve(self, engine: Engine) -> None:
        """Set disk space aside, for `reclaim_space` to give up."""

    def reclaim_space(self, engine: Engine) -> None:
        """Make room on a full disk for the next step of a deletion."""

    def compact(self, engine: Engine, max_bytes: int) -> bool:
        """Rewrite the models, leaving no fragment of deleted ones. False if they are too large."""
        return True

    def erase_log(self, engine: Engine) -> bool:
        """Remove deleted data from the log. False means that it has to be tried again."""
        return True


class StorageFullError(UnavailableError):
    def __init__(self) -> None:
        super().__init__(
            "The database's disk is full, and nothing was stored. Free some space, or delete "
            "models or old versions.",
            code="storage_full",
        )


def invalid_url() -> InvalidError:
    """The message never quotes the URL, since any part of a malformed one may be a password."""
    return InvalidError(
        "The database must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME. "
        "In a user name or password, write @ as %40.",
        code="invalid_setting",
    )
