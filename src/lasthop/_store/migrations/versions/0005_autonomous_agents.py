"""Agents, their wakes and tasks, workers and resets."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0005"
down_revision = "0004"


def upgrade(op: Operations) -> None:
    op.create_table(
        "lasthop_agent_tasks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("is_reset", sa.Boolean(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("wakes", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("forgiven", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("ended_at", sa.Double()),
        sa.Column("worker", sa.Text()),
        sa.Column("claim", sa.Text()),
        sa.Column("run_id", sa.Text()),
        sa.Column("cause", sa.Text()),
        sa.Column("diagnosis", sa.Text()),
        sa.Column("is_for_human", sa.Boolean(), nullable=False),
        sa.Column("is_for_state", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("lasthop_agent_tasks_by_session", "lasthop_agent_tasks", ["session", "started_at"])
    op.create_index("lasthop_agent_tasks_by_state", "lasthop_agent_tasks", ["state", "ended_at"])
    op.create_table(
        "lasthop_agents",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("timer_session", sa.Text()),
        sa.Column("next_tick_at", sa.Double()),
        sa.Column("last_tick_at", sa.Double()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "lasthop_resets",
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("session", "epoch"),
    )
    op.create_table(
        "lasthop_wakes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("priority", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("key", sa.Text()),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("task", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("has_data", sa.Boolean(), nullable=False),
        sa.Column("data", sa.Text()),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("lasthop_wakes_by_key", "lasthop_wakes", ["session", "agent", "key"], unique=True)
    op.create_index("lasthop_wakes_by_task", "lasthop_wakes", ["task", "at"])
    op.create_index(
        "lasthop_wakes_pending",
        "lasthop_wakes",
        ["session", "at"],
        sqlite_where=sa.text("task IS NULL"),
        postgresql_where=sa.text("task IS NULL"),
    )
    op.create_table(
        "lasthop_workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
