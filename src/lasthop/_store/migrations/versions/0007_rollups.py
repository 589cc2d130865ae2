"""Rollups for the overview, the cost report and the agents' status, and indexes for the filters."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0007"
down_revision = "0006"


def upgrade(op: Operations) -> None:
    op.create_table(
        "lasthop_cost_sheets",
        sa.Column("day", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("day", "agent"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lasthop_folded_tasks",
        sa.Column("task_key", sa.Text(), nullable=False),
        sa.Column("alive_until", sa.Double()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("task_key"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "lasthop_folded_tasks_running",
        "lasthop_folded_tasks",
        ["alive_until"],
        sqlite_where=sa.text("alive_until IS NOT NULL"),
        postgresql_where=sa.text("alive_until IS NOT NULL"),
    )
    op.create_table(
        "lasthop_run_counts",
        sa.Column("step_s", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("bucket", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("blocker", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("step_s", "bucket", "agent", "state", "blocker", "cause"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lasthop_wake_counts",
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("wakes", sa.BigInteger(), nullable=False),
        sa.Column("latest_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "session"),
        sqlite_with_rowid=False,
    )
    op.create_index("lasthop_wake_counts_by_time", "lasthop_wake_counts", ["agent", "latest_at"])
    op.create_index(
        "lasthop_agent_tasks_open",
        "lasthop_agent_tasks",
        ["session", "state"],
        sqlite_where=sa.text("state IN ('queued', 'running')"),
        postgresql_where=sa.text("state IN ('queued', 'running')"),
    )
    op.drop_index("lasthop_effects_undecided", table_name="lasthop_effects")
    op.create_index(
        "lasthop_effects_undecided",
        "lasthop_effects",
        ["status", "started_at"],
        sqlite_where=sa.text("status IN ('in_flight', 'in_doubt', 'refused')"),
        postgresql_where=sa.text("status IN ('in_flight', 'in_doubt', 'refused')"),
    )
    op.add_column("lasthop_judgements", sa.Column("is_folded", sa.Boolean()))
    op.create_index(
        "lasthop_judgements_unfolded",
        "lasthop_judgements",
        ["at"],
        sqlite_where=sa.text("is_folded IS NULL"),
        postgresql_where=sa.text("is_folded IS NULL"),
    )
    op.add_column("lasthop_runs", sa.Column("is_folded", sa.Boolean()))
    op.create_index(
        "lasthop_runs_by_blocker",
        "lasthop_runs",
        ["blocker", "started_at"],
        sqlite_where=sa.text("blocker IS NOT NULL"),
        postgresql_where=sa.text("blocker IS NOT NULL"),
    )
    op.create_index(
        "lasthop_runs_by_cause",
        "lasthop_runs",
        ["cause", "started_at"],
        sqlite_where=sa.text("cause IS NOT NULL"),
        postgresql_where=sa.text("cause IS NOT NULL"),
    )
    op.create_index("lasthop_runs_by_number", "lasthop_runs", ["number", "agent", "started_at"])
    op.create_index(
        "lasthop_runs_by_task_name",
        "lasthop_runs",
        ["task", "started_at"],
        sqlite_where=sa.text("task IS NOT NULL"),
        postgresql_where=sa.text("task IS NOT NULL"),
    )
    op.create_index(
        "lasthop_runs_unfolded",
        "lasthop_runs",
        ["state"],
        sqlite_where=sa.text("is_folded IS NULL"),
        postgresql_where=sa.text("is_folded IS NULL"),
    )
    op.add_column("lasthop_tags", sa.Column("started_at", sa.Double()))
    op.drop_index("lasthop_tags_by_value", table_name="lasthop_tags")
    op.create_index("lasthop_tags_by_start", "lasthop_tags", ["name", "value", "started_at", "run_id"])
    op.create_index(
        "lasthop_wakes_processed",
        "lasthop_wakes",
        ["at"],
        sqlite_where=sa.text("task IS NOT NULL"),
        postgresql_where=sa.text("task IS NOT NULL"),
    )
    # The runs are all unfolded now, so the first readers and writers fill the other rollups.
    op.execute("INSERT INTO lasthop_settings (name, value) VALUES ('folding', 'its row is the lock')")
    op.execute(
        "INSERT INTO lasthop_wake_counts (agent, session, wakes, latest_at) "
        "SELECT agent, session, count(*), max(at) FROM lasthop_wakes WHERE task IS NOT NULL GROUP BY agent, session"
    )
    op.execute("UPDATE lasthop_tags SET started_at = (SELECT started_at FROM lasthop_runs WHERE id = run_id)")
