"""Models on disk. All SQL is here, once for SQLite and PostgreSQL."""

from decisor.store.packing import Packed, pack, unpack
from decisor.store.queries import Changes, Reader, Record, VersionKey, Writer
from decisor.store.store import Store, database_unavailable

__all__ = [
    "Changes",
    "Packed",
    "Reader",
    "Record",
    "Store",
    "VersionKey",
    "Writer",
    "database_unavailable",
    "pack",
    "unpack",
]
