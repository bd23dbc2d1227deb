"""The little that differs between the databases."""

from typing import Protocol

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import DBAPIError

LOCK_SECONDS = 20  # how long a write waits for its turn


class Backend(Protocol):
    """Met by the modules `sqlite` and `postgres`. Engines autocommit until a `begin_*` call."""

    def open_engine(self, url: URL, connections: int) -> Engine: ...

    def begin_snapshot(self, connection: Connection) -> None:
        """Start a transaction whose reads all see one moment."""

    def begin_write(self, connection: Connection) -> None:
        """Start a transaction that is on disk once it has been committed."""

    def begin_migration(self, connection: Connection) -> None:
        """Start a transaction that no other migration runs beside."""

    def configure(self, connection: Connection) -> None:
        """Make lasting settings, once the database is known to be ours."""

    def tidy(self, engine: Engine) -> None:
        """Do the upkeep that follows a write, which its answer does not wait for."""

    def is_full(self, error: DBAPIError) -> bool: ...
