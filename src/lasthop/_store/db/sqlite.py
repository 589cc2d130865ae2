"""SQLite, in WAL mode, shared by the threads and processes of one host."""

import os
import random
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from lasthop._facts.errors import StoreError
from lasthop._store.db.database import DEFAULT_TIMEOUT_S, Compiled, Database, driver_of
from lasthop._store.db.files import make_private_folder, write_private_file
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.db.location import Location
from lasthop._store.db.outages import LOCKED, unusable

_OLDEST = (3, 35)  # for RETURNING
_WAL_LIMIT = 4 * 1024 * 1024
_MAX_PARAMETERS = 2048
_BUSY_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)


class SQLite(Database):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        assert location.path is not None
        if sqlite3.sqlite_version_info < _OLDEST:
            needed = f"Lasthop needs SQLite {_OLDEST[0]}.{_OLDEST[1]} or later, and this Python has"
            raise unusable(location, f"{needed} {sqlite3.sqlite_version}")
        self._path = location.path
        self._engine = sa.create_engine(
            "sqlite://", creator=self._connect, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT"
        )
        self._idle: list[sa.Connection] = []
        # SQLite makes writers poll for its lock. This lets the threads of one process queue instead.
        # It knows its owner, so a thread that Ctrl-C met while it waited can release it without knowing if it got it.
        self._write_turn = threading.RLock()
        self._commits = 0
        fork_barrier.holders.add(self)

    def read(self, timeout: float = 60.0) -> AbstractContextManager[sa.Connection]:
        return self._transaction(time.monotonic() + min(timeout, DEFAULT_TIMEOUT_S), "BEGIN")

    @contextmanager
    def write(
        self, timeout: float = DEFAULT_TIMEOUT_S, *, synced: bool = False, locked_within: float | None = None
    ) -> Iterator[sa.Connection]:
        timeout = locked_within or timeout  # only the lock is waited for
        deadline, commits = time.monotonic() + timeout, self._commits
        try:
            while not self._write_turn.acquire(timeout=timeout):
                if self._commits == commits:
                    raise unusable(self.location, LOCKED)
                deadline, commits = time.monotonic() + timeout, self._commits
            if self._commits != commits:  # a wait behind this process's own work is no outage
                deadline = time.monotonic() + timeout
            with self._transaction(deadline, "BEGIN IMMEDIATE", "FULL" if synced else "NORMAL") as connection:
                yield connection
            self._commits += 1
            # The commit stands whatever happens to the checkpoint.
            with suppress(OSError, StoreError):
                if os.stat(f"{self._path}-wal").st_size > _WAL_LIMIT:
                    self._checkpoint()
        finally:
            try:  # noqa: SIM105 - a call of `suppress` could be interrupted
                self._write_turn.release()
            except RuntimeError:
                pass

    def lock(self, connection: sa.Connection, names: Iterable[str]) -> None:
        """A write transaction already excludes every other."""

    def insert(self, table: sa.Table) -> Any:
        return insert(table)

    def waiting_for_locks(
        self, connection: sa.Connection, seconds: float, *tables: sa.Table
    ) -> AbstractContextManager[None]:
        return nullcontext()

    def is_listed(self, column: sa.ColumnElement[str], name: str = "listed") -> sa.ColumnElement[bool]:
        return column.in_(sa.select(sa.func.json_each(sa.bindparam(name)).table_valued("value").c.value))

    def listing(self, values: Iterable[str], name: str = "listed") -> dict[str, Any]:
        return {name: msgspec.json.encode(list(values)).decode()}

    def gathered(self, *columns: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
        return sa.func.json_group_array(sa.func.json_array(*columns))

    def compile(self, statement: sa.ClauseElement) -> Compiled:
        # By position: for each named parameter, sqlite3 would hand the interpreter to another thread.
        return Compiled.of(statement, self._engine.dialect)

    def run_many(self, connection: sa.Connection, statement: Compiled, rows: Sequence[Mapping[str, Any]]) -> None:
        # `executemany` would hand the interpreter to another thread three times for each row.
        driver, done = driver_of(connection), 0
        most = _MAX_PARAMETERS // len(statement.order) if statement.takes_many_rows else 1
        while left := min(len(rows) - done, most):
            # Only a few sizes, since each is prepared and kept.
            count = left if left <= 8 else 1 << left.bit_length() - 1
            values = [row[name] for row in rows[done : done + count] for name in statement.order]
            driver.execute(statement.for_rows(count), values)
            done += count

    def now(self, connection: sa.Connection) -> float:
        return time.time()

    def clock(self) -> sa.ColumnElement[float]:
        return sa.bindparam("now", type_=sa.Double)  # under the write lock, nothing can have happened since

    def version(self, connection: sa.Connection) -> str:
        return f"SQLite {sqlite3.sqlite_version}"

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        with fork_barrier:
            self.close_idle()

    def compact(self) -> None:
        self._checkpoint()
        # The next write starts the WAL afresh, and the limit then cuts off what is left of the old one.
        with self._transaction(time.monotonic() + DEFAULT_TIMEOUT_S, "BEGIN IMMEDIATE") as connection:
            connection.exec_driver_sql("PRAGMA journal_size_limit=0")
            connection.exec_driver_sql("PRAGMA user_version=0")
        self.close()

    def _checkpoint(self) -> None:
        # Before 3.51.3, a write that overlaps a checkpoint can be lost. Holding the write lock rules that out.
        with self._transaction(time.monotonic() + 1, "BEGIN IMMEDIATE"), suppress(sqlite3.Error):
            checkpointer = self._connect()
            try:
                checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)")
            finally:
                checkpointer.close()

    def _connect(self) -> sqlite3.Connection:
        make_private_folder(os.path.dirname(self._path))
        # SQLite would create the file readable by all, and gives the WAL the same mode.
        with suppress(FileExistsError):
            write_private_file(self._path, b"")
        if os.path.isfile(self._path) and os.path.getsize(self._path) == 0:
            os.chmod(self._path, 0o600)
        connection = sqlite3.connect(
            self._path, timeout=0.02, isolation_level=None, check_same_thread=False, cached_statements=256
        )
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            connection.execute("PRAGMA wal_autocheckpoint=0")
            connection.execute(f"PRAGMA journal_size_limit={_WAL_LIMIT}")
            connection.execute("PRAGMA secure_delete=ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextmanager
    def _transaction(self, deadline: float, begin: str, synchronous: str | None = None) -> Iterator[sa.Connection]:
        if fork_barrier.inherited_open_work:
            raise unusable(self.location, "this process was forked in the middle of a transaction")
        try:
            while True:
                with fork_barrier:
                    if connection := self._begin(begin, synchronous, give_up=time.monotonic() > deadline):
                        try:
                            yield connection
                            driver_of(connection).execute("COMMIT")
                        except BaseException:
                            connection.close()
                            raise
                        self._idle.append(connection)
                        return
                time.sleep(random.uniform(0, 0.004))
        except (sa.exc.DBAPIError, sqlite3.Error, OSError) as error:
            raise unusable(self.location, error) from None

    def _begin(self, begin: str, synchronous: str | None, give_up: bool) -> sa.Connection | None:
        """None if the database is busy. SQLite does not wait by itself in all cases, such as the switch to WAL."""
        connection = None
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._engine.connect()
            driver = driver_of(connection)
            if synchronous and connection.info.get("synchronous") != synchronous:
                driver.execute(f"PRAGMA synchronous={synchronous}")
                connection.info["synchronous"] = synchronous
            driver.execute(begin)
            if not synchronous:
                driver.execute("PRAGMA schema_version")  # takes the snapshot now, while waiting is still possible
        except BaseException as error:
            if connection is not None:
                connection.close()
            code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)
            if give_up or code & 0xFF not in _BUSY_CODES:
                raise
            return None
        return connection
