"""Brings a store up to this release's schema, once, however many processes start together."""

import os

import sqlalchemy as sa

from lasthop._facts.errors import StoreError
from lasthop._facts.version import __version__
from lasthop._store.database import Database
from lasthop._store.fork_gate import fork_gate
from lasthop._store.schema import REVISION, VERSION_TABLE

MIGRATIONS = os.path.join(os.path.dirname(__file__), "migrations")


def migrate(database: Database) -> None:
    with database.read() as connection:
        found = _revision(connection)
    if found == REVISION:
        return
    with fork_gate:
        # Alembic is slow to import, and most starts have nothing to migrate.
        from alembic.operations import Operations
        from alembic.runtime.migration import MigrationContext
        from alembic.script import ScriptDirectory

        scripts = ScriptDirectory(MIGRATIONS)
        history = list(reversed(list(scripts.walk_revisions())))

    with database.write(timeout=15 if found is None else 600, synced=True) as connection:
        database.lock(connection, ["migration"])
        current = _revision(connection)
        revisions = [None, *(script.revision for script in history)]
        if current not in revisions:
            raise StoreError(
                f"The store at {database.location} was written by a newer release (schema {current}; "
                f"Lasthop {__version__} knows {REVISION}). Upgrade Lasthop."
            )
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        for script in history[revisions.index(current) :]:
            # Passed in, since `alembic.op` is a global that the host's own migrations may be using.
            script.module.upgrade(Operations(context))
        context.stamp(scripts, REVISION)


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(sa.select(sa.column("version_num")).select_from(sa.table(VERSION_TABLE)))
    return revision
