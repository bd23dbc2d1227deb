"""Models on disk. All SQL is here, once for SQLite and PostgreSQL."""

from decisor.store.packing import Packed, pack, unpack
from decisor.store.queries import Changes, Head, Reader, Record, Writer
from decisor.store.store import Store

__all__ = ["Changes", "Head", "Packed", "Reader", "Record", "Store", "Writer", "pack", "unpack"]
