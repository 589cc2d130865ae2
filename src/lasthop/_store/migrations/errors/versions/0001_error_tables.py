"""The first tables of the error store."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0001"
down_revision = None


def upgrade(op: Operations) -> None:
    op.create_table(
        "lasthop_errors",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("level", sa.Text(), nullable=False),
        sa.Column("status", sa.Integer()),
        sa.Column("request_id", sa.Text()),
        sa.Column("run_id", sa.Text()),
        sa.Column("session", sa.Text()),
        sa.Column("task", sa.Text()),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
    for name, columns in {
        "time": ["at", "id"],
        "fingerprint": ["fingerprint", "at", "id", "level", "expires_at"],
        "request": ["request_id", "at"],
        "run": ["run_id", "at"],
        "session": ["session", "at"],
        "task": ["task", "at"],
        "expiry": ["expires_at"],
    }.items():
        op.create_index(f"lasthop_errors_by_{name}", "lasthop_errors", columns)
    op.create_table(
        "lasthop_error_bodies",
        sa.Column("error_id", sa.Text(), primary_key=True),
        sa.Column("folded", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "lasthop_error_tags",
        sa.Column("error_id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("lasthop_error_tags_by_value", "lasthop_error_tags", ["name", "value"])
    op.create_table(
        "lasthop_error_tallies",
        sa.Column("fingerprint", sa.Text(), primary_key=True),
        sa.Column("minute", sa.BigInteger(), primary_key=True),
        sa.Column("suppressed", sa.BigInteger(), nullable=False),
        sa.Column("dropped", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("lasthop_error_tallies_by_expiry", "lasthop_error_tallies", ["expires_at"])
    op.create_table(
        "lasthop_error_writers",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("batch", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
