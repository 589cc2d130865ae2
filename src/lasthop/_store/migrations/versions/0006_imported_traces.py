"""Traces that were imported or received over OTLP."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0006"
down_revision = "0005"


def upgrade(op: Operations) -> None:
    op.create_table(
        "lasthop_traces",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("import_id", sa.Text()),
        sa.Column("idle_since", sa.Double()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "lasthop_traces_by_import",
        "lasthop_traces",
        ["import_id", "id"],
        sqlite_where=sa.text("import_id IS NOT NULL"),
        postgresql_where=sa.text("import_id IS NOT NULL"),
    )
    op.create_index(
        "lasthop_traces_idle",
        "lasthop_traces",
        ["idle_since"],
        sqlite_where=sa.text("idle_since IS NOT NULL"),
        postgresql_where=sa.text("idle_since IS NOT NULL"),
    )
    op.add_column("lasthop_runs", sa.Column("source", sa.Text()))
