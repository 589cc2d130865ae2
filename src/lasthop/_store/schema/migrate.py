"""Brings a store up to this release's schema, once, however many processes start together."""

import os
from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from lasthop._facts.version import __version__
from lasthop._store.db.database import DEFAULT_TIMEOUT_S, Database
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.db.outages import lasting, unusable
from lasthop._store.db.url_parameters import parameters_of
from lasthop._store.schema.tables import REVISION, VERSION_TABLE

MIGRATIONS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "migrations")


class Migrations(NamedTuple):
    """The migrations of one set of tables. Several sets may share a database."""

    folder: str
    revision: str
    version_table: str
    lock: str


_MAIN = Migrations(MIGRATIONS, REVISION, VERSION_TABLE, "migration")


def stored_revision(database: Database, history: Migrations) -> str | None:
    """None if these tables were never created."""
    with database.read(DEFAULT_TIMEOUT_S) as connection:
        return _revision(connection, history)


def migrate(database: Database, history: Migrations = _MAIN, on_answer: Callable[[], None] = lambda: None) -> None:
    found = stored_revision(database, history)
    on_answer()
    if found == history.revision:
        return
    with fork_barrier:
        scripts = ScriptDirectory(history.folder)
        steps = list(reversed(list(scripts.walk_revisions())))

    with database.write(timeout=15 if found is None else 600, synced=True) as connection:
        database.lock(connection, [history.lock])
        if found is None and database.location.path is None:
            _prepare_schema(database, connection)
        current = _revision(connection, history)
        revisions = [None, *(script.revision for script in steps)]
        if current not in revisions:
            raise lasting(
                f"The store at {database.location} was written by a newer release (schema {current}; "
                f"Lasthop {__version__} knows {history.revision})",
                "upgrade Lasthop",
            )
        context = MigrationContext.configure(connection, opts={"version_table": history.version_table})
        for script in steps[revisions.index(current) :]:
            # Passed in, since `alembic.op` is a global that the host's own migrations may be using.
            script.module.upgrade(Operations(context))
        context.stamp(scripts, history.revision)


def _prepare_schema(database: Database, connection: sa.Connection) -> None:
    """Sees to it that new tables go where the PostgreSQL URL says."""
    _, libpq, schema = parameters_of(database.location.url)
    if schema is not None:
        database.lock(connection, ["schema"])
        # IF NOT EXISTS would ask for the right to create one that is there already.
        if not connection.scalar(sa.text("SELECT true FROM pg_namespace WHERE nspname = :name"), {"name": schema}):
            connection.execute(sa.schema.CreateSchema(schema))
    elif "search_path" in libpq.get("options", ""):
        source = connection.scalar(sa.text("SELECT source FROM pg_settings WHERE name = 'search_path'"))
        if source not in ("client", "session"):
            raise unusable(database.location, "a pooler has dropped the search_path in the URL's options")


def _revision(connection: sa.Connection, history: Migrations) -> str | None:
    if not sa.inspect(connection).has_table(history.version_table):
        return None
    versions = sa.table(history.version_table, sa.column("version_num"))
    revision: str | None = connection.scalar(sa.select(versions))
    return revision
