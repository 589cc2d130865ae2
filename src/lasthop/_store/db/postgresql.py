"""PostgreSQL through psycopg 3, shared by many hosts."""

import hashlib
import math
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, cast

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from lasthop._store.db.database import DEFAULT_TIMEOUT_S, Compiled, Database, driver_of, in_chunks
from lasthop._store.db.dialing import Dialer, prepare_if_direct
from lasthop._store.db.location import Location
from lasthop._store.db.messages import Messages
from lasthop._store.db.narrow_text import unescaped_rows
from lasthop._store.db.outages import HeldByAnother, no_answer, unusable
from lasthop._store.db.slots import Slots
from lasthop._store.db.watchdog import Watchdog

MAX_IDLE_S = 120
"""Gateways drop an idle connection without a word. It is timed by the wall clock, which counts a freeze too."""
_TRUSTED_FOR_S = 1
"""On a connection that was in use this lately, BEGIN goes with the first statement instead of testing it."""
_MAX_CONNECTIONS = 8
_ROWS_AT_ONCE = 100
_LOCK_NAMES = Compiled("SELECT count(pg_advisory_xact_lock(key)) FROM unnest(CAST(%s AS bigint[])) AS key", ("keys",))
_CLOCK = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"
_NOW = Compiled(f"SELECT {_CLOCK}")
# The server, database or role may have it off. Any other setting is at least as durable, and is left as it is.
_SYNCED = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
_BY_POSITION = sa.make_url("postgresql+psycopg://").get_dialect()(paramstyle="format")  # type: ignore[call-arg]


class PostgreSQL(Database):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._dialer = Dialer(location)
        self._dialed = threading.local()
        self._engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._dialed.driver,
            poolclass=sa.NullPool,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
        )
        sa.event.listen(self._engine, "before_cursor_execute", _send_unsent)
        self._idle: list[tuple[sa.Connection, float]] = []
        self._slots = Slots(_MAX_CONNECTIONS)
        self._watchdog = Watchdog()

    def read(self, timeout: float = 60.0) -> AbstractContextManager[sa.Connection]:
        return self._transaction(timeout, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def write(
        self, timeout: float = DEFAULT_TIMEOUT_S, *, synced: bool = False, locked_within: float | None = None
    ) -> AbstractContextManager[sa.Connection]:
        durability = _SYNCED if synced else "SET LOCAL synchronous_commit = off"
        return self._transaction(timeout, f"BEGIN ISOLATION LEVEL READ COMMITTED; {durability}", locked_within)

    def lock(self, connection: sa.Connection, names: Iterable[str]) -> None:
        digests = (hashlib.sha256(f"lasthop:{name}".encode()).digest()[:8] for name in names)
        # Always in one order, so that two writers cannot deadlock.
        self.run(connection, _LOCK_NAMES, {"keys": sorted({int.from_bytes(key, signed=True) for key in digests})})

    def insert(self, table: sa.Table) -> Any:
        return insert(table)

    @contextmanager
    def waiting_for_locks(self, connection: sa.Connection, seconds: float, *tables: sa.Table) -> Iterator[None]:
        _messages(connection).unsent.append(f"LOCK {','.join(table.name for table in tables)} IN ROW EXCLUSIVE MODE")
        _messages(connection).unsent.append(f"SET LOCAL lock_timeout = {math.ceil(seconds * 1000)}")
        try:
            yield
        except psycopg.errors.LockNotAvailable:
            raise HeldByAnother from None
        _messages(connection).unsent.append("SET LOCAL lock_timeout TO DEFAULT")
        self._watchdog.watch(driver_of(connection), connection.info["deadline"])

    def is_listed(self, column: sa.ColumnElement[str], name: str = "listed") -> sa.ColumnElement[bool]:
        # In a subquery the planner cannot see the list's length, so it keeps one plan instead of making one each time.
        listed = sa.select(sa.bindparam(name, type_=sa.ARRAY(sa.Text))).scalar_subquery()
        return column == sa.any_(sa.cast(listed, sa.ARRAY(sa.Text)))

    def listing(self, values: Iterable[str], name: str = "listed") -> dict[str, Any]:
        return {name: list(values)}

    def gathered(self, *columns: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
        return sa.cast(sa.func.json_agg(sa.func.json_build_array(*columns)), sa.Text)

    def compile(self, statement: sa.ClauseElement) -> Compiled:
        return Compiled.of(statement, _BY_POSITION)

    def run_many(self, connection: sa.Connection, statement: Compiled, rows: Sequence[Mapping[str, Any]]) -> None:
        for chunk in in_chunks(rows, _ROWS_AT_ONCE if statement.takes_many_rows else 1):
            values = [row[name] for row in chunk for name in statement.order]
            _messages(connection).add(statement.for_rows(len(chunk)), values)

    def run(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> list[Any]:
        _messages(connection).add(statement.sql, statement.values(parameters))
        return _messages(connection).send()

    def gather(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> list[list[Any]]:
        return [
            unescaped_rows(driver_of(connection), rows) for rows in super().gather(connection, statement, parameters)
        ]

    def now(self, connection: sa.Connection) -> float:
        return float(self.run(connection, _NOW, {})[0][0])

    def clock(self) -> sa.ColumnElement[float]:
        return sa.literal_column(_CLOCK, sa.Double)

    def version(self, connection: sa.Connection) -> str:
        return f"PostgreSQL {connection.exec_driver_sql('SHOW server_version').scalar_one().split()[0]}"

    def close(self) -> None:
        while connection := self._take_idle()[0]:
            self._discard(connection)

    def compact(self) -> None:
        """Autovacuum does it."""

    @contextmanager
    def _transaction(self, timeout: float, begin: str, locked_within: float | None = None) -> Iterator[sa.Connection]:
        # The server's own limits free its locks if this process freezes. They are per transaction to suit poolers.
        for limit in ("statement_timeout", "idle_in_transaction_session_timeout"):
            begin += f"; SET LOCAL {limit} = {math.ceil(timeout * 1000)}"
        if self._dialer.schema is not None:
            begin += f'; SET LOCAL search_path = "{self._dialer.schema}"'
        began_at, ticket = time.monotonic(), threading.Lock()
        deadline = began_at + (locked_within or timeout)
        try:
            if not self._slots.wait(ticket, deadline):
                raise no_answer(self.location, timeout)
            connection = self._begin(begin, deadline)
            try:
                connection.info["deadline"] = began_at + timeout
                yield connection
                _messages(connection).unsent.append("COMMIT")
                _messages(connection).send()
                self._watchdog.release(driver_of(connection))
            except BaseException:
                self._discard(connection)
                raise
            self._idle.append((connection, time.time()))
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            is_late = time.monotonic() > deadline
            raise (no_answer(self.location, timeout) if is_late else unusable(self.location, error)) from None
        finally:
            self._slots.leave(ticket, None)
            self._slots.call_next()

    def _begin(self, begin: str, deadline: float) -> sa.Connection:
        while True:
            idle, idle_s = self._take_idle()
            connection = idle or self._connect(deadline)
            try:
                self._watchdog.watch(driver_of(connection), deadline)
                _messages(connection).unsent.append(begin)
                if idle_s > _TRUSTED_FOR_S:
                    _messages(connection).send()
                else:  # the server's last words, and then its hanging up
                    driver_of(connection).pgconn.consume_input()
                    driver_of(connection).pgconn.consume_input()
            except BaseException as error:
                self._discard(connection)
                # An idle connection may have died in a restart of the server.
                if not (idle and isinstance(error, psycopg.Error)) or time.monotonic() > deadline:
                    raise
            else:
                return connection

    def _take_idle(self) -> tuple[sa.Connection | None, float]:
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                if (idle_s := abs(time.time() - since)) < MAX_IDLE_S:
                    return connection, idle_s
                self._discard(connection)
        return None, 0

    def _connect(self, deadline: float) -> sa.Connection:
        driver = self._dialed.driver = self._dialer.connect()
        try:
            # A pooler lets a client in while the server is away, and then keeps its first statement waiting.
            self._watchdog.watch(driver, deadline)
            prepare_if_direct(driver)
            return self._engine.connect()
        except BaseException:
            self._watchdog.release(driver)
            driver.close()
            raise

    def _discard(self, connection: sa.Connection) -> None:
        """Close without a rollback, which could hang. The server rolls back when the connection goes."""
        if not connection.invalidated:  # else the driver's connection is closed, and the watchdog skips it
            self._watchdog.release(driver_of(connection))
        connection.invalidate()
        connection.close()


def _messages(connection: sa.Connection) -> Messages:
    if "messages" not in connection.info:
        connection.info["messages"] = Messages(driver_of(connection))
    return cast(Messages, connection.info["messages"])


def _send_unsent(connection: sa.Connection, *statement: object) -> None:
    _messages(connection).send()
