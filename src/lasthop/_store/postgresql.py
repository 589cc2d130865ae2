"""PostgreSQL through psycopg 3, shared by many hosts."""

import hashlib
import math
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.dialects.postgresql import insert

from lasthop._facts.errors import StoreError
from lasthop._store.database import DEFAULT_TIMEOUT_S, Database, driver_of
from lasthop._store.location import Location

_CONNECT_TIMEOUT_S = 4
_MAX_CONNECTIONS = 8
_LOCK_NAMES = sa.text("SELECT count(pg_advisory_xact_lock(key)) FROM unnest(CAST(:keys AS bigint[])) AS key")
_NOW = sa.text("SELECT CAST(extract(epoch FROM clock_timestamp()) AS double precision)")


class PostgreSQL(Database):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        try:
            parameters: dict[str, Any] = dict(conninfo_to_dict(location.url))
        except psycopg.Error:
            # The driver's message would quote the URL, password and all.
            raise self._unusable(ValueError("the URL is malformed; percent-encode any special characters")) from None
        parameters.setdefault("connect_timeout", _CONNECT_TIMEOUT_S)
        parameters.setdefault("application_name", "lasthop")
        self._engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(**parameters),
            poolclass=sa.NullPool,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
        )
        self._idle: list[sa.Connection] = []
        self._slots = threading.BoundedSemaphore(_MAX_CONNECTIONS)
        self._watchdog = _Watchdog()

    def read(self, timeout: float = 60.0) -> AbstractContextManager[sa.Connection]:
        return self._transaction(timeout, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def write(
        self, timeout: float = DEFAULT_TIMEOUT_S, *, synced: bool = False
    ) -> AbstractContextManager[sa.Connection]:
        begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
        return self._transaction(timeout, begin if synced else f"{begin}; SET LOCAL synchronous_commit = off")

    def lock(self, connection: sa.Connection, names: Iterable[str]) -> None:
        digests = (hashlib.sha256(f"lasthop:{name}".encode()).digest()[:8] for name in names)
        # Always in one order, so that two writers cannot deadlock.
        connection.execute(_LOCK_NAMES, {"keys": sorted({int.from_bytes(key, signed=True) for key in digests})})

    def insert(self, table: sa.Table) -> Any:
        return insert(table)

    def now(self, connection: sa.Connection) -> float:
        return float(connection.execute(_NOW).scalar_one())

    def version(self, connection: sa.Connection) -> str:
        return f"PostgreSQL {connection.exec_driver_sql('SHOW server_version').scalar_one().split()[0]}"

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                _discard(self._idle.pop())

    def compact(self) -> None:
        """Autovacuum does it."""

    @contextmanager
    def _transaction(self, timeout: float, begin: str) -> Iterator[sa.Connection]:
        deadline = time.monotonic() + timeout
        if not self._slots.acquire(timeout=timeout):
            raise self._no_answer(timeout)
        # The server's own limits free its locks if this process freezes. They are per transaction to suit poolers.
        limit = math.ceil(timeout * 1000)
        begin += f"; SET LOCAL statement_timeout = {limit}; SET LOCAL idle_in_transaction_session_timeout = {limit}"
        try:
            connection = self._begin(begin, deadline)
            try:
                with self._watchdog.watching(driver_of(connection), deadline):
                    yield connection
                    driver_of(connection).execute("COMMIT", prepare=False)
            except BaseException:
                _discard(connection)
                raise
            self._idle.append(connection)
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            raise (self._no_answer(timeout) if time.monotonic() > deadline else self._unusable(error)) from None
        finally:
            self._slots.release()

    def _begin(self, begin: str, deadline: float) -> sa.Connection:
        while True:
            try:
                connection, was_idle = self._idle.pop(), True
            except IndexError:
                connection, was_idle = self._engine.connect(), False
            try:
                with self._watchdog.watching(driver_of(connection), deadline):
                    driver_of(connection).execute(begin, prepare=False)
            except psycopg.Error:
                _discard(connection)
                # An idle connection may have died in a restart of the server.
                if not was_idle or time.monotonic() > deadline:
                    raise
            else:
                return connection

    def _no_answer(self, timeout: float) -> StoreError:
        return self._unusable(TimeoutError(f"no answer within {timeout:g} s"))


class _Watchdog:
    """Cuts the connection of an overdue transaction. libpq would wait for a frozen server for ever."""

    def __init__(self) -> None:
        self._deadlines: dict[psycopg.Connection[Any], float] = {}
        self._lock = threading.Lock()
        self._is_patrolling = False

    @contextmanager
    def watching(self, driver: psycopg.Connection[Any], deadline: float) -> Iterator[None]:
        with self._lock:
            self._deadlines[driver] = deadline
            if not self._is_patrolling:
                with suppress(RuntimeError):  # no thread can start while the interpreter shuts down
                    threading.Thread(target=self._patrol, name="lasthop-watchdog", daemon=True).start()
                    self._is_patrolling = True
        try:
            yield
        finally:
            with self._lock:
                del self._deadlines[driver]

    def _patrol(self) -> None:
        while self._is_patrolling:
            time.sleep(0.25)
            with self._lock:
                for driver, deadline in self._deadlines.items():
                    if time.monotonic() > deadline:
                        with (
                            suppress(OSError, psycopg.Error),
                            socket.socket(fileno=socket.dup(driver.fileno())) as link,
                        ):
                            link.shutdown(socket.SHUT_RDWR)
                if not self._deadlines:
                    self._is_patrolling = False
                    return


def _discard(connection: sa.Connection) -> None:
    """Close without a rollback, which could hang. The server rolls back when the connection goes."""
    connection.invalidate()
    connection.close()
