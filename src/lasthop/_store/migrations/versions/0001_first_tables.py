"""The first tables, and the secret that keys this store's digests."""

import secrets

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0001"
down_revision = None


def upgrade(op: Operations) -> None:
    op.create_table(
        "lasthop_blobs",
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("is_compressed", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("conversation", "digest"),
    )
    op.create_index("lasthop_blobs_by_expiry", "lasthop_blobs", ["expires_at"])
    op.create_table(
        "lasthop_cancellations",
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("session"),
    )
    op.create_table(
        "lasthop_counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "lasthop_effect_contents",
        sa.Column("effect_id", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text()),
        sa.Column("arguments", sa.LargeBinary(), nullable=False),
        sa.Column("result", sa.LargeBinary()),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("effect_id"),
    )
    op.create_index("lasthop_effect_contents_by_expiry", "lasthop_effect_contents", ["expires_at"])
    op.create_table(
        "lasthop_effects",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_key", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("holds_session", sa.Text()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "lasthop_effects_by_held_session",
        "lasthop_effects",
        ["holds_session"],
        sqlite_where=sa.text("holds_session IS NOT NULL"),
        postgresql_where=sa.text("holds_session IS NOT NULL"),
    )
    op.create_index("lasthop_effects_by_task", "lasthop_effects", ["task_key", "revision"])
    op.create_table(
        "lasthop_facts",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("correlation_id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "seq"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lasthop_knowledge",
        sa.Column("task_key", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("task_key", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lasthop_losses",
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("batch_id"),
    )
    op.create_table(
        "lasthop_messages",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("shareable", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "seq"),
    )
    op.create_index("lasthop_messages_by_expiry", "lasthop_messages", ["expires_at"])
    op.create_table(
        "lasthop_runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("header", sa.Text(), nullable=False),
        sa.Column("task_key", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("session", sa.Text()),
        sa.Column("task", sa.Text()),
        sa.Column("parent_id", sa.Text()),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("attempt", sa.BigInteger()),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.Column("heartbeat_at", sa.Double(), nullable=False),
        sa.Column("lost_after", sa.Double(), nullable=False),
        sa.Column("forgotten_at", sa.Double()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("blocker", sa.Text()),
        sa.Column("cause", sa.Text()),
        sa.Column("ended_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("lasthop_runs_by_agent", "lasthop_runs", ["agent", "started_at"])
    op.create_index("lasthop_runs_by_session", "lasthop_runs", ["session", "number"])
    op.create_index("lasthop_runs_by_start", "lasthop_runs", ["started_at", "id"])
    op.create_index("lasthop_runs_by_state", "lasthop_runs", ["state", "started_at"])
    op.create_index("lasthop_runs_by_task", "lasthop_runs", ["task_key"])
    op.create_table(
        "lasthop_settings",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "lasthop_tags",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "name"),
        sqlite_with_rowid=False,
    )
    op.create_index("lasthop_tags_by_value", "lasthop_tags", ["name", "value"])
    op.create_table(
        "lasthop_tape",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("is_whole", sa.Boolean(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "seq"),
        sqlite_with_rowid=False,
    )
    op.create_index("lasthop_tape_by_expiry", "lasthop_tape", ["expires_at"])
    op.create_table(
        "lasthop_tape_reads",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("lasthop_tape_reads_by_run", "lasthop_tape_reads", ["run_id"])
    settings = sa.table("lasthop_settings", sa.column("name"), sa.column("value"))
    op.execute(settings.insert().values(name="secret", value=secrets.token_hex(32)))
