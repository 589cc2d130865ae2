"""What users did about notices, indexes for notices and decisions, and saved investigations."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0002"
down_revision = "0001"


def upgrade(op: Operations) -> None:
    op.create_table(
        "lasthop_evidence",
        sa.Column("investigation_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("session", sa.Text()),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.Column("content", sa.Text()),
        sa.PrimaryKeyConstraint("investigation_id", "position"),
    )
    op.create_index("lasthop_evidence_by_session", "lasthop_evidence", ["session"])
    op.create_table(
        "lasthop_investigations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("query", sa.Text(), nullable=False),
        sa.Column("is_truncated", sa.Boolean(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "lasthop_notes",
        sa.Column("investigation_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("withdrawn_by", sa.Text()),
        sa.Column("withdrawn_at", sa.Text()),
        sa.Column("withdrawn_because", sa.Text()),
        sa.PrimaryKeyConstraint("investigation_id", "id"),
    )
    op.create_index(
        "lasthop_effects_undecided",
        "lasthop_effects",
        ["started_at"],
        sqlite_where=sa.text("status IN ('in_flight', 'in_doubt', 'refused')"),
        postgresql_where=sa.text("status IN ('in_flight', 'in_doubt', 'refused')"),
    )
    op.add_column("lasthop_runs", sa.Column("dismissed_as", sa.Text()))
    op.add_column("lasthop_runs", sa.Column("retry_granted_at", sa.Double()))
    op.create_index(
        "lasthop_runs_unfinished",
        "lasthop_runs",
        ["session", "number"],
        sqlite_where=sa.text("state <> 'finished' AND parent_id IS NULL"),
        postgresql_where=sa.text("state <> 'finished' AND parent_id IS NULL"),
    )
