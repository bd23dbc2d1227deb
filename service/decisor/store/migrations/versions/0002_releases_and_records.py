"""Aliases, trials, reports, keys, events and recorded decisions.

Format 0001 kept each model's newest version in `live_version`, so that version becomes `live`.
No stored row is rewritten.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NAME = sa.String(128).with_variant(sa.String(128, collation="C"), "postgresql")
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for column in ("aliases", "trial", "trial_counts", "recording"):
        op.add_column("models", sa.Column(column, sa.LargeBinary))
    for column in ("provenance", "report"):
        op.add_column("versions", sa.Column(column, sa.LargeBinary))
    op.create_table(
        "keys",
        sa.Column("name", NAME),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("description", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_keys"),
    )
    op.create_table(
        "events",
        sa.Column("id", ID),
        sa.Column("name", NAME, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("action", sa.String(32), nullable=False),
        sa.Column("version", sa.BigInteger),
        sa.Column("live", sa.Boolean, nullable=False),
        sa.Column("details", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sa.Index("ix_events_name_time_id", "name", "time", "id"),
    )
    _create_decision_tables()


def _create_decision_tables() -> None:
    op.create_table(
        "decision_blocks",
        sa.Column("id", ID),
        sa.Column("name", NAME, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("first_time", sa.BigInteger, nullable=False),
        sa.Column("last_time", sa.BigInteger, nullable=False),
        sa.Column("rows", sa.Integer, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("run", sa.BigInteger),
        sa.Column("summary", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_decision_blocks"),
        sa.ForeignKeyConstraint(
            ["name", "version"],
            ["versions.name", "versions.version"],
            name="fk_decision_blocks_name",
        ),
        sa.Index("ix_decision_blocks_name_last_time", "name", "last_time"),
        sa.Index("ix_decision_blocks_name_run", "name", "run"),
        sa.Index("ix_decision_blocks_name_version", "name", "version"),
        sqlite_autoincrement=True,
    )
    for table, columns in (
        ("decision_data", ("padding", "checksums", "answers", "samples")),
        ("decision_outcomes", ("data",)),
    ):
        op.create_table(
            table,
            sa.Column("block_id", ID, autoincrement=False),
            *(sa.Column(column, sa.LargeBinary, nullable=False) for column in columns),
            sa.PrimaryKeyConstraint("block_id", name=f"pk_{table}"),
            sa.ForeignKeyConstraint(
                ["block_id"],
                ["decision_blocks.id"],
                ondelete="CASCADE",
                name=f"fk_{table}_block_id",
            ),
        )
    op.create_table(
        "decision_index",
        sa.Column("name", NAME),
        sa.Column("bucket", sa.Integer),
        sa.Column("run", sa.BigInteger),
        sa.Column("entries", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("name", "bucket", "run", name="pk_decision_index"),
        sa.Index("ix_decision_index_run", "run"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Compressing every block would slow each commit.
        for column in ("checksums", "answers", "samples"):
            op.execute(f"ALTER TABLE decision_data ALTER COLUMN {column} SET STORAGE EXTERNAL")
