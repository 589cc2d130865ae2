"""PostgreSQL through psycopg 3, shared by many hosts."""

import hashlib
import math
import selectors
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.dialects.postgresql import insert

from lasthop._facts.errors import StoreError
from lasthop._store.database import DEFAULT_TIMEOUT_S, Compiled, Database, Query, driver_of
from lasthop._store.location import Location

_CONNECT_TIMEOUT_S = 4
_MAX_CONNECTIONS = 8
_LOCK_NAMES = sa.text("SELECT count(pg_advisory_xact_lock(key)) FROM unnest(CAST(:keys AS bigint[])) AS key")
_NOW = sa.text("SELECT CAST(extract(epoch FROM clock_timestamp()) AS double precision)")
_NUMBERED = sa.make_url("postgresql+psycopg://").get_dialect()(paramstyle="numeric_dollar")  # type: ignore[call-arg]
_SUCCEEDED = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK)
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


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
        sa.event.listen(self._engine, "before_cursor_execute", _catch_up)
        self._idle: list[sa.Connection] = []
        self._slots = threading.BoundedSemaphore(_MAX_CONNECTIONS)
        self._watchdog = _Watchdog()

    def read(self, timeout: float = 60.0) -> AbstractContextManager[sa.Connection]:
        return self._transaction(timeout, ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"])

    def write(
        self, timeout: float = DEFAULT_TIMEOUT_S, *, synced: bool = False, ahead: Sequence[Query] = ()
    ) -> AbstractContextManager[sa.Connection]:
        begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
        return self._transaction(timeout, [begin] if synced else [begin, "SET LOCAL synchronous_commit = off"], ahead)

    def lock(self, connection: sa.Connection, names: Iterable[str]) -> None:
        digests = (hashlib.sha256(f"lasthop:{name}".encode()).digest()[:8] for name in names)
        # Always in one order, so that two writers cannot deadlock.
        connection.execute(_LOCK_NAMES, {"keys": sorted({int.from_bytes(key, signed=True) for key in digests})})

    def insert(self, table: sa.Table) -> Any:
        return insert(table)

    def compile(self, statement: sa.ClauseElement) -> Compiled:
        compiled: Any = statement.compile(dialect=_NUMBERED)
        return Compiled(str(compiled), tuple(compiled.positiontup))

    def run(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> list[Any]:
        return _pipeline_of(connection).run(statement, parameters)

    def send(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> None:
        _pipeline_of(connection).add(statement, parameters)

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
    def _transaction(self, timeout: float, begin: list[str], ahead: Sequence[Query] = ()) -> Iterator[sa.Connection]:
        deadline = time.monotonic() + timeout
        if not self._slots.acquire(timeout=timeout):
            raise self._no_answer(timeout)
        # The server's own limits free its locks if this process freezes. They are per transaction to suit poolers.
        limit = math.ceil(timeout * 1000)
        limits = [
            f"SET LOCAL {name} = {limit}" for name in ("statement_timeout", "idle_in_transaction_session_timeout")
        ]
        try:
            connection = self._begin(begin + limits, ahead, deadline)
            try:
                with self._watchdog.watching(driver_of(connection), deadline):
                    yield connection
                    _pipeline_of(connection).commit()
            except BaseException:
                _discard(connection)
                raise
            self._idle.append(connection)
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            raise (self._no_answer(timeout) if time.monotonic() > deadline else self._unusable(error)) from None
        finally:
            self._slots.release()

    def _begin(self, begin: list[str], ahead: Sequence[Query], deadline: float) -> sa.Connection:
        while True:
            try:
                connection, was_idle = self._idle.pop(), True
            except IndexError:
                connection, was_idle = self._engine.connect(), False
            try:
                with self._watchdog.watching(driver_of(connection), deadline):
                    _pipeline_of(connection).begin(begin, ahead)
            except BaseException as error:
                _discard(connection)
                # An idle connection may have died in a restart of the server.
                if not (was_idle and isinstance(error, psycopg.Error)) or time.monotonic() > deadline:
                    raise
            else:
                return connection

    def _no_answer(self, timeout: float) -> StoreError:
        return self._unusable(TimeoutError(f"no answer within {timeout:g} s"))


class _Pipeline:
    """Sends statements without waiting for each one's answer. After an error, the connection must be discarded.

    It drives libpq itself, since psycopg's cursors and pipeline cost more than the round trips that they save.
    """

    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        self._link = driver.pgconn
        self._encoding = driver.info.encoding
        self._values = Transformer(driver)
        self._prepared: dict[str, bytes] = {}
        self._ahead: list[tuple[Query, list[Any]]] = []
        self._queue: list[tuple[str, Sequence[Any] | None, Sequence[pq.Format] | None]] = []
        """Kept here until `finish`: the server's limits do not cover a client that freezes in mid-pipeline."""
        self._selector = _Selector()
        self._selector.register(self._link.socket, selectors.EVENT_READ)

    def begin(self, commands: Sequence[str], ahead: Sequence[Query]) -> None:
        self._queue += [(command, None, None) for command in commands]
        for query in ahead:
            self.add(*query)
        answers = self.finish()
        self._ahead = list(zip(ahead, answers[len(commands) :], strict=True))

    def run(self, statement: Compiled, parameters: Mapping[str, Any]) -> list[Any]:
        for place, (query, rows) in enumerate(self._ahead):
            if query == (statement, parameters):
                del self._ahead[place]
                return rows
        self.add(statement, parameters)
        return self.finish()[-1]

    def add(self, statement: Compiled, parameters: Mapping[str, Any]) -> None:
        values = [parameters[name] for name in statement.order]
        formats = [PyFormat.BINARY if type(value) is bytes else PyFormat.TEXT for value in values]
        self._queue.append((statement.sql, self._values.dump_sequence(values, formats), self._values.formats))

    def commit(self) -> None:
        """The server skips it if an earlier statement fails."""
        self._queue.append(("COMMIT", None, None))
        self.finish()

    def finish(self) -> list[list[Any]]:
        """Send what is queued, wait for every answer, and return each statement's rows."""
        if not self._queue:
            return []
        self._link.enter_pipeline_mode()
        wanted = self._send_queue()
        self._link.pipeline_sync()
        self._flush()
        answers = []
        for is_wanted in wanted:
            result = self._next_result()
            if result.status not in _SUCCEEDED:
                raise psycopg.errors.error_from_result(result, self._encoding)
            if is_wanted:
                answers.append(self._rows_of(result))
        self._next_result()  # the sync's
        self._link.exit_pipeline_mode()
        return answers

    def _send_queue(self) -> list[bool]:
        """For each answer that is due, whether it is a statement's own, and not that to its preparation."""
        queue, self._queue, wanted = self._queue, [], []
        for sql, values, formats in queue:
            if values is None:
                self._link.send_query_params(sql.encode(), None)
            else:
                if sql not in self._prepared:
                    self._prepared[sql] = f"lasthop_{len(self._prepared)}".encode()
                    self._link.send_prepare(self._prepared[sql], sql.encode())
                    wanted.append(False)
                self._link.send_query_prepared(self._prepared[sql], values, formats)
            wanted.append(True)
        return wanted

    def _flush(self) -> None:
        while self._link.flush():
            # The server stops reading if its answers are not read.
            self._selector.modify(self._link.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._selector.select()
            self._selector.modify(self._link.socket, selectors.EVENT_READ)
            self._link.consume_input()

    def _next_result(self) -> pq.abc.PGresult:
        """The watchdog ends an overdue wait."""
        for _ in range(2):  # libpq puts a None between two statements' results
            while self._link.is_busy():
                self._selector.select()
                self._link.consume_input()
            if (result := self._link.get_result()) is not None:
                return result
        raise psycopg.OperationalError("the connection is lost")

    def _rows_of(self, result: pq.abc.PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        self._values.set_pgresult(result)
        return self._values.load_rows(0, result.ntuples, tuple)


def _pipeline_of(connection: sa.Connection) -> _Pipeline:
    pipeline: _Pipeline | None = connection.info.get("pipeline")
    if pipeline is None:
        pipeline = connection.info["pipeline"] = _Pipeline(driver_of(connection))
    return pipeline


def _catch_up(connection: sa.Connection, *statement: object) -> None:
    """What was sent runs before whatever SQLAlchemy runs next."""
    if pipeline := connection.info.get("pipeline"):
        pipeline.finish()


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
        while True:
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
