"""The error store's tables. Any change here needs a migration in `migrations/errors`; a test compares the two."""

import os

import sqlalchemy as sa

from lasthop._store.schema.migrate import MIGRATIONS, Migrations

HISTORY = Migrations(os.path.join(MIGRATIONS, "errors"), "0001", "lasthop_error_version", "error migration")

metadata = sa.MetaData()

errors = sa.Table(
    "lasthop_errors",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("level", sa.Text, nullable=False),
    sa.Column("status", sa.Integer),
    sa.Column("request_id", sa.Text),
    sa.Column("run_id", sa.Text),
    sa.Column("session", sa.Text),
    sa.Column("task", sa.Text),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Index("lasthop_errors_by_time", "at", "id"),
    # Grouping reads this index alone.
    sa.Index("lasthop_errors_by_fingerprint", "fingerprint", "at", "id", "level", "expires_at"),
    sa.Index("lasthop_errors_by_request", "request_id", "at"),
    sa.Index("lasthop_errors_by_run", "run_id", "at"),
    sa.Index("lasthop_errors_by_session", "session", "at"),
    sa.Index("lasthop_errors_by_task", "task", "at"),
    sa.Index("lasthop_errors_by_expiry", "expires_at"),
)

# Apart, so that a filter does not read through tracebacks.
bodies = sa.Table(
    "lasthop_error_bodies",
    metadata,
    sa.Column("error_id", sa.Text, primary_key=True),
    sa.Column("folded", sa.Text, nullable=False),  # for searches: the databases fold only ASCII reliably
    sa.Column("body", sa.Text, nullable=False),
)

tags = sa.Table(
    "lasthop_error_tags",
    metadata,
    sa.Column("error_id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
    sa.Index("lasthop_error_tags_by_value", "name", "value"),
    sqlite_with_rowid=False,
)

tallies = sa.Table(
    "lasthop_error_tallies",
    metadata,
    sa.Column("fingerprint", sa.Text, primary_key=True),
    sa.Column("minute", sa.BigInteger, primary_key=True),
    sa.Column("suppressed", sa.BigInteger, nullable=False),
    sa.Column("dropped", sa.BigInteger, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Index("lasthop_error_tallies_by_expiry", "expires_at"),
    sqlite_with_rowid=False,
)

# Each process's latest batch, so that one whose commit went unanswered is not counted again.
writers = sa.Table(
    "lasthop_error_writers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("batch", sa.BigInteger, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)
