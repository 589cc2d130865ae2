"""What tasks have used of their limits, pins, outcomes, and each run's spend."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0003"
down_revision = "0002"


def upgrade(op: Operations) -> None:
    op.create_table(
        "lasthop_judgements",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("evaluator", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("ok", sa.Boolean()),
        sa.Column("score", sa.Double()),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "evaluator"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lasthop_meters",
        sa.Column("task_key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("breach", sa.Text()),
        sa.PrimaryKeyConstraint("task_key", "name"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lasthop_pins",
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("text", sa.Text()),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("conversation", "digest"),
    )
    op.add_column("lasthop_runs", sa.Column("spend", sa.Text()))
