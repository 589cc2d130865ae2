"""Clients' receipts, and which runs rejected a block."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0004"
down_revision = "0003"


def upgrade(op: Operations) -> None:
    op.create_table(
        "lasthop_receipts",
        sa.Column("task_key", sa.Text(), nullable=False),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("task_key", "revision", "step"),
        sqlite_with_rowid=False,
    )
    op.add_column("lasthop_runs", sa.Column("has_rejection", sa.Boolean()))
