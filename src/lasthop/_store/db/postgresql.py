"""PostgreSQL through psycopg 3, shared by many hosts."""

import hashlib
import math
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.dialects.postgresql import insert

from lasthop._store.db.database import DEFAULT_TIMEOUT_S, Compiled, Database, Query
from lasthop._store.db.location import Location
from lasthop._store.db.outages import no_answer, unusable
from lasthop._store.db.pipeline import COMMIT, catch_up, pipeline_of
from lasthop._store.db.slots import Slots
from lasthop._store.db.watchdog import Watchdog

_CONNECT_TIMEOUT_S = 4
_MAX_CONNECTIONS = 8
_LOCK_NAMES = Compiled("SELECT count(pg_advisory_xact_lock(key)) FROM unnest(CAST($1 AS bigint[])) AS key", ("keys",))
_NOW = Compiled("SELECT CAST(extract(epoch FROM clock_timestamp()) AS double precision)")
_BEGIN_READ = Compiled("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
_BEGIN_WRITE = Compiled("BEGIN ISOLATION LEVEL READ COMMITTED")
# The server's own limits free its locks if this process freezes. They are per transaction to suit poolers.
_LIMITS = Compiled(
    "SELECT set_config('statement_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $1, true)",
    ("limit",),
)
_WRITE_LIMITS = {
    True: _LIMITS,
    False: _LIMITS._replace(sql=f"{_LIMITS.sql}, set_config('synchronous_commit', 'off', true)"),
}
_NUMBERED = sa.make_url("postgresql+psycopg://").get_dialect()(paramstyle="numeric_dollar")  # type: ignore[call-arg]


class PostgreSQL(Database):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        try:
            parameters: dict[str, Any] = dict(conninfo_to_dict(location.url))
        except psycopg.Error:
            # The driver's message would quote the URL, password and all.
            raise unusable(location, "the URL is malformed; percent-encode any special characters") from None
        parameters.setdefault("connect_timeout", _CONNECT_TIMEOUT_S)
        parameters.setdefault("application_name", "lasthop")
        self._engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(**parameters),
            poolclass=sa.NullPool,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
        )
        sa.event.listen(self._engine, "before_cursor_execute", catch_up)
        self._idle: list[sa.Connection] = []
        self._slots = Slots(_MAX_CONNECTIONS)
        self._watchdog = Watchdog()

    def read(self, timeout: float = 60.0) -> AbstractContextManager[sa.Connection]:
        return self._transaction(timeout, _opening(_BEGIN_READ, _LIMITS, timeout), ())

    def read_at_once(self, timeout: float, query: Query) -> list[Any]:
        return self._at_once(timeout, _opening(_BEGIN_READ, _LIMITS, timeout), [query])[0]

    def write(
        self, timeout: float = DEFAULT_TIMEOUT_S, *, synced: bool = False, ahead: Sequence[Query] = ()
    ) -> AbstractContextManager[sa.Connection]:
        return self._transaction(timeout, _opening(_BEGIN_WRITE, _WRITE_LIMITS[synced], timeout), ahead)

    def write_at_once(self, timeout: float, queries: Sequence[Query], *, synced: bool) -> list[list[Any]]:
        return self._at_once(timeout, _opening(_BEGIN_WRITE, _WRITE_LIMITS[synced], timeout), queries)

    def lock(self, connection: sa.Connection, names: Iterable[str]) -> None:
        digests = (hashlib.sha256(f"lasthop:{name}".encode()).digest()[:8] for name in names)
        # Always in one order, so that two writers cannot deadlock.
        self.send(connection, _LOCK_NAMES, {"keys": sorted({int.from_bytes(key, signed=True) for key in digests})})

    def insert(self, table: sa.Table) -> Any:
        return insert(table)

    def is_listed(self, column: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
        return column == sa.any_(sa.bindparam("listed", type_=sa.ARRAY(sa.Text)))

    def listing(self, values: Iterable[str]) -> dict[str, Any]:
        return {"listed": list(values)}

    def compile(self, statement: sa.ClauseElement) -> Compiled:
        return Compiled.of(statement, _NUMBERED)

    def run(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> list[Any]:
        return pipeline_of(connection).run(statement, parameters)

    def run_all(self, connection: sa.Connection, queries: Sequence[Query]) -> list[list[Any]]:
        return pipeline_of(connection).run_all(queries)

    def send(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> None:
        pipeline_of(connection).add(statement, parameters)

    def now(self, connection: sa.Connection) -> float:
        return float(self.run(connection, _NOW, {})[0][0])

    def version(self, connection: sa.Connection) -> str:
        return f"PostgreSQL {connection.exec_driver_sql('SHOW server_version').scalar_one().split()[0]}"

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._discard(self._idle.pop())

    def compact(self) -> None:
        """Autovacuum does it."""

    def _at_once(self, timeout: float, opening: list[Query], queries: Sequence[Query]) -> list[list[Any]]:
        with self._transaction(timeout, opening, [*queries, (COMMIT, {})]) as connection:
            return [rows for _, rows in pipeline_of(connection).ahead[:-1]]

    @contextmanager
    def _transaction(self, timeout: float, opening: list[Query], ahead: Sequence[Query]) -> Iterator[sa.Connection]:
        deadline, ticket = time.monotonic() + timeout, threading.Lock()
        try:
            if not self._slots.wait(ticket, deadline):
                raise no_answer(self.location, timeout)
            connection = self._begin(opening, ahead, deadline)
            try:
                yield connection
                pipeline_of(connection).commit()
                self._watchdog.release(connection)
            except BaseException:
                self._discard(connection)
                raise
            self._idle.append(connection)
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            is_late = time.monotonic() > deadline
            raise (no_answer(self.location, timeout) if is_late else unusable(self.location, error)) from None
        finally:
            self._slots.leave(ticket, None)
            self._slots.call_next()

    def _begin(self, opening: list[Query], ahead: Sequence[Query], deadline: float) -> sa.Connection:
        while True:
            try:
                connection, was_idle = self._idle.pop(), True
            except IndexError:
                connection, was_idle = self._engine.connect(), False
            try:
                self._watchdog.watch(connection, deadline)
                pipeline_of(connection).begin(opening, ahead)
            except BaseException as error:
                self._discard(connection)
                # An idle connection may have died in a restart of the server.
                if not (was_idle and isinstance(error, psycopg.Error)) or time.monotonic() > deadline:
                    raise
            else:
                return connection

    def _discard(self, connection: sa.Connection) -> None:
        """Close without a rollback, which could hang. The server rolls back when the connection goes."""
        self._watchdog.release(connection)
        connection.invalidate()
        connection.close()


def _opening(begin: Compiled, limits: Compiled, timeout: float) -> list[Query]:
    return [(begin, {}), (limits, {"limit": str(math.ceil(timeout * 1000))})]
