"""The tables as they are today. A change here needs a migration; a test compares the two."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
)

REVISION = "0002"  # the newest migration, known here so that start-up need not import Alembic

# Names sort by their bytes on both databases, whatever the locale.
NAME = String(128).with_variant(String(128, collation="C"), "postgresql")
ID = BigInteger().with_variant(Integer(), "sqlite")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# One row, which counts the writes. Every write updates it first, which serialises writes.
clock = Table(
    "clock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("tick", BigInteger, nullable=False),
)

# Every name ever used. A model exists while it has a version, even if none is live. Its row holds
# all that a request needs to know, so that one query reads it from one moment.
models = Table(
    "models",
    metadata,
    Column("name", NAME, primary_key=True),
    Column("live_version", BigInteger),
    Column("tick", BigInteger, nullable=False, index=True),
    Column("aliases", LargeBinary),  # JSON: the version and digest of each alias but `live`
    Column("trial", LargeBinary),  # JSON
    Column("trial_counts", LargeBinary),  # JSON
    Column("recording", LargeBinary),  # JSON
)

# Rows never change. JSON is kept as bytes: PostgreSQL's text and jsonb cannot hold a NUL.
versions = Table(
    "versions",
    metadata,
    Column("id", ID, primary_key=True),
    Column("name", NAME, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("kind", String(32), nullable=False),
    Column("created_at", DateTime, nullable=False),  # UTC
    Column("summary", LargeBinary, nullable=False),
    Column("manifest", LargeBinary, nullable=False),
    Column("provenance", LargeBinary),  # who made it and how; null for a version from 0.1.0
    Column("report", LargeBinary),  # of the fit that made it
    UniqueConstraint("name", "version"),
)

# What is left of a pruned or deleted version: its number may only ever mean this content.
retired_versions = Table(
    "retired_versions",
    metadata,
    Column("name", NAME, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
)

chunks = Table(
    "chunks",
    metadata,
    Column("id", ID, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("data", LargeBinary, nullable=False),
)

version_chunks = Table(
    "version_chunks",
    metadata,
    Column("version_id", ID, ForeignKey(versions.c.id, ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("chunk_id", ID, ForeignKey(chunks.c.id), nullable=False, index=True),
    sqlite_with_rowid=False,
)

# Named keys. A key itself is never stored.
keys = Table(
    "keys",
    metadata,
    Column("name", NAME, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("description", LargeBinary, nullable=False),  # JSON: its rights, and who made it
)

# Events are never changed or deleted, so they hold no text from a model or from its rows.
events = Table(
    "events",
    metadata,
    Column("id", ID, primary_key=True),
    Column("name", NAME, nullable=False),  # the model's; empty for an event about a key
    Column("time", DateTime, nullable=False),  # UTC
    Column("action", String(32), nullable=False),
    Column("version", BigInteger),
    Column("live", Boolean, nullable=False),  # whether it made `version` the live one
    Column("details", LargeBinary, nullable=False),  # JSON
    Index(None, "name", "time", "id"),
)

# Recorded decisions are kept in blocks. A block holds rows that one version answered on one day.
# Its rows never change: merging or erasing makes a new block, under an id that was never used.
decision_blocks = Table(
    "decision_blocks",
    metadata,
    Column("id", ID, primary_key=True),
    Column("name", NAME, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("first_time", BigInteger, nullable=False),  # nanoseconds since 1970, UTC
    Column("last_time", BigInteger, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("size", BigInteger, nullable=False),  # bytes
    Column("run", BigInteger),  # the part of `decision_index` that covers it, once there is one
    Column("summary", LargeBinary),  # its counts for the monitor, once they are worked out
    ForeignKeyConstraint(["name", "version"], [versions.c.name, versions.c.version]),
    Index(None, "name", "last_time"),
    Index(None, "name", "run"),
    Index(None, "name", "version"),
    sqlite_autoincrement=True,
)

decision_data = Table(
    "decision_data",
    metadata,
    Column("block_id", ID, ForeignKey(decision_blocks.c.id, ondelete="CASCADE"), primary_key=True),
    Column("padding", LargeBinary, nullable=False),  # see `Backend.padding`
    Column("checksums", LargeBinary, nullable=False),  # the CRC-32 of each row's id
    Column("answers", LargeBinary, nullable=False),  # Arrow
    Column("samples", LargeBinary, nullable=False),  # Arrow
)

# The answers of those rows of a block whose outcome is known, with the outcomes.
decision_outcomes = Table(
    "decision_outcomes",
    metadata,
    Column("block_id", ID, ForeignKey(decision_blocks.c.id, ondelete="CASCADE"), primary_key=True),
    Column("data", LargeBinary, nullable=False),  # Arrow
)

# From an id's checksum to its blocks. A run covers many blocks, and is split into buckets.
decision_index = Table(
    "decision_index",
    metadata,
    Column("name", NAME, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("run", BigInteger, primary_key=True, index=True),
    Column("entries", LargeBinary, nullable=False),
)
