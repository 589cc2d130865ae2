"""The connections of the workers' queue to PostgreSQL. Unlike DBOS's own, they leave nothing on a pooler's sessions."""

from typing import Any

import psycopg
import sqlalchemy as sa

from lasthop._store.db.database import driver_of
from lasthop._store.db.dialing import Dialer, prepare_if_direct
from lasthop._store.db.location import Location

_MAX_CONNECTIONS = 20
_FREE_LOCKS_WHEN_FROZEN = "idle_in_transaction_session_timeout = '60s'"


def queue_engine(store: Location) -> sa.Engine:
    dialer = Dialer(store)

    def connect() -> psycopg.Connection[Any]:
        driver = dialer.connect()
        if prepare_if_direct(driver):
            driver.execute(f"SET {_FREE_LOCKS_WHEN_FROZEN}")
        driver.autocommit = False
        return driver

    engine = sa.create_engine(
        "postgresql+psycopg://",
        creator=connect,
        pool_size=_MAX_CONNECTIONS,
        max_overflow=0,
        pool_pre_ping=True,
        use_native_hstore=False,
    )
    sa.event.listen(engine, "begin", _limit_pooled_transaction)
    sa.event.listen(engine, "before_cursor_execute", _lock_in_a_transaction, retval=True)
    sa.event.listen(engine, "handle_error", _leave_a_demoted_primary)
    return engine


def _limit_pooled_transaction(connection: sa.Connection) -> None:
    driver = driver_of(connection)
    if driver.prepare_threshold is None and not driver.autocommit:
        driver.execute(f"SET LOCAL {_FREE_LOCKS_WHEN_FROZEN}")


def _lock_in_a_transaction(
    connection: sa.Connection, cursor: Any, statement: str, parameters: Any, *_: object
) -> tuple[str, Any]:
    """DBOS migrates under a session's lock. A pooler would lend that session out, and send the unlock elsewhere."""
    if statement.startswith("SELECT pg_try_advisory_lock("):
        (key,) = parameters.values()
        # No bound parameter: its portal would keep a snapshot, for which CREATE INDEX CONCURRENTLY waits.
        cursor.execute("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10min'")
        if cursor.execute(f"SELECT pg_try_advisory_xact_lock({int(key)})", prepare=False).fetchone()[0]:
            return "SELECT true", {}
        cursor.execute("COMMIT")
        return "SELECT false", {}
    return ("COMMIT", {}) if statement.startswith("SELECT pg_advisory_unlock(") else (statement, parameters)


def _leave_a_demoted_primary(context: sa.engine.ExceptionContext) -> None:
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True
