"""The tables as they are today. A change here needs a migration; a test compares the two."""

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
)

REVISION = "0001"  # the newest migration, known here so that start-up need not import Alembic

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

# Every name ever used. `live_version` is null once the model is deleted.
models = Table(
    "models",
    metadata,
    Column("name", NAME, primary_key=True),
    Column("live_version", BigInteger),
    Column("tick", BigInteger, nullable=False, index=True),
)

# Rows are never updated. JSON is kept as bytes: PostgreSQL's text and jsonb cannot hold a NUL.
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
