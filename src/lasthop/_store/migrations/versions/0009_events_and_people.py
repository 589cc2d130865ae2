"""The feed of events and its deliveries, the index of findings, API tokens, sign-ins, and what evidence is about."""

import json
import time

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0009"
down_revision = "0008"


def upgrade(op: Operations) -> None:
    _events(op)
    _sweeps(op)
    _people(op)
    _subjects_of_evidence(op)
    _unfold(op)


def _events(op: Operations) -> None:
    op.create_table(
        "lasthop_events",
        sa.Column("position", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text()),
        sa.Column("added_at", sa.Double(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("lasthop_events_by_id", "lasthop_events", ["id"], unique=True)
    op.create_index("lasthop_events_by_type", "lasthop_events", ["type", "position"])
    op.create_index("lasthop_events_by_time", "lasthop_events", ["added_at"])
    op.create_table(
        "lasthop_destinations",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("gatherings", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("delivered_at", sa.Double()),
        sa.Column("failing_since", sa.Double()),
        sa.Column("error", sa.Text()),
    )
    op.create_table(
        "lasthop_deliveries",
        sa.Column("destination", sa.Text(), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("is_claimed", sa.Boolean(), nullable=False),
    )
    op.create_index("lasthop_deliveries_by_due", "lasthop_deliveries", ["destination", "due_at"])


def _sweeps(op: Operations) -> None:
    op.create_table(
        "lasthop_sweeps",
        sa.Column("process", sa.Text(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("error", sa.Text()),
    )
    op.create_table(
        "lasthop_findings",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("code", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("lasthop_findings_by_code", "lasthop_findings", ["code", "started_at", "run_id"])
    op.create_index("lasthop_findings_by_start", "lasthop_findings", ["started_at"])
    for table, column, condition in (
        ("runs", "state", "is_swept IS NULL"),
        ("effects", "status", "is_swept IS NULL AND status IN ('in_flight', 'in_doubt', 'refused')"),
    ):
        where = sa.text(condition)
        op.add_column(f"lasthop_{table}", sa.Column("is_swept", sa.Boolean()))
        op.create_index(
            f"lasthop_{table}_unswept",
            f"lasthop_{table}",
            [column, "started_at"],
            sqlite_where=where,
            postgresql_where=where,
        )
    # What stopped before an upgrade is no news. A new store's first run may well have stopped before its tables exist.
    has_runs = op.get_bind().scalar(sa.text("SELECT EXISTS (SELECT 1 FROM lasthop_runs)"))
    settings = sa.table("lasthop_settings", sa.column("name"), sa.column("value"))
    op.execute(settings.insert().values(name="events_since", value=repr(time.time() if has_runs else 0)))


def _people(op: Operations) -> None:
    op.create_table(
        "lasthop_tokens",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Text(), nullable=False),
    )
    op.create_index("lasthop_tokens_by_name", "lasthop_tokens", ["name"], unique=True)
    op.create_table(
        "lasthop_sign_ins",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text()),
        sa.Column("token", sa.Text()),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
    op.add_column("lasthop_tape_reads", sa.Column("is_verified", sa.Boolean()))


def _subjects_of_evidence(op: Operations) -> None:
    added = ["run_id", "task", "error_id", "fingerprint"]
    for name in added:
        op.add_column("lasthop_evidence", sa.Column(name, sa.Text()))
    evidence = sa.table("lasthop_evidence", *map(sa.column, ["investigation_id", "position", "facts", *added]))
    for owner, position, text in op.get_bind().execute(sa.select(*evidence.c[:3])).all():
        facts = json.loads(text)
        about = facts.get("verdict", facts)
        subjects = {name: about.get(name) for name in added} | {"error_id": about.get("id")}
        is_it = (evidence.c.investigation_id == owner, evidence.c.position == position)
        op.execute(evidence.update().where(*is_it).values(subjects))
    op.create_index("lasthop_evidence_by_subject", "lasthop_evidence", [*added, "investigation_id"])


def _unfold(op: Operations) -> None:
    """The rollups credit completed tasks by a new rule, so they are made anew from the runs."""
    for table in ("folded_tasks", "run_counts", "cost_sheets"):
        op.execute(f"DELETE FROM lasthop_{table}")
    op.execute("UPDATE lasthop_runs SET is_folded = NULL WHERE is_folded")
