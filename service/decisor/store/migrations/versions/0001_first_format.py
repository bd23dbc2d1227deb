"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NAME = sa.String(128).with_variant(sa.String(128, collation="C"), "postgresql")
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    clock = op.create_table(
        "clock",
        sa.Column("id", sa.Integer, autoincrement=False),
        sa.Column("tick", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_clock"),
    )
    op.bulk_insert(clock, [{"id": 1, "tick": 0}])
    op.create_table(
        "models",
        sa.Column("name", NAME),
        sa.Column("live_version", sa.BigInteger),
        sa.Column("tick", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_models"),
        sa.Index("ix_models_tick", "tick"),
    )
    op.create_table(
        "versions",
        sa.Column("id", ID),
        sa.Column("name", NAME, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.Column("manifest", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_versions"),
        sa.UniqueConstraint("name", "version", name="uq_versions_name_version"),
    )
    op.create_table(
        "retired_versions",
        sa.Column("name", NAME),
        sa.Column("version", sa.BigInteger),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("name", "version", name="pk_retired_versions"),
    )
    op.create_table(
        "chunks",
        sa.Column("id", ID),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_chunks"),
        sa.UniqueConstraint("digest", name="uq_chunks_digest"),
    )
    op.create_table(
        "version_chunks",
        sa.Column("version_id", ID),
        sa.Column("position", sa.Integer),
        sa.Column("chunk_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("version_id", "position", name="pk_version_chunks"),
        sa.ForeignKeyConstraint(
            ["version_id"], ["versions.id"], ondelete="CASCADE", name="fk_version_chunks_version_id"
        ),
        sa.ForeignKeyConstraint(["chunk_id"], ["chunks.id"], name="fk_version_chunks_chunk_id"),
        sa.Index("ix_version_chunks_chunk_id", "chunk_id"),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "postgresql":
        # Compressing floats costs several times the write itself and saves little.
        op.execute("ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL")
