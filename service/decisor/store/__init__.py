"""Models on disk. All SQL is here, once for SQLite and PostgreSQL."""

from decisor.store.events import Author
from decisor.store.packing import Packed, pack, unpack
from decisor.store.queries import Changes, Reader, Record, Writer
from decisor.store.state import LIVE, ModelState, Trial, VersionKey
from decisor.store.store import Store, database_unavailable

__all__ = [
    "LIVE",
    "Author",
    "Changes",
    "ModelState",
    "Packed",
    "Reader",
    "Record",
    "Store",
    "Trial",
    "VersionKey",
    "Writer",
    "database_unavailable",
    "pack",
    "unpack",
]
