"""What the store needs from a database: transactions that end in bounded time, locks, and a clock."""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeVar

import msgspec
import sqlalchemy as sa

from lasthop._store.db.location import Location

DEFAULT_TIMEOUT_S = 10.0
_Item = TypeVar("_Item")
_ONE_ROW = re.compile(r"(?<=VALUES )\([^()]*\)")


class Compiled(NamedTuple):
    """A statement as its driver takes it."""

    sql: str
    order: tuple[str, ...] = ()
    """The names of its parameters."""

    @classmethod
    def of(cls, statement: sa.ClauseElement, dialect: sa.Dialect) -> "Compiled":
        compiled: Any = statement.compile(dialect=dialect)
        return cls(str(compiled), tuple(compiled.positiontup))

    def values(self, parameters: Mapping[str, Any]) -> list[Any]:
        return [parameters[name] for name in self.order]

    @property
    def takes_many_rows(self) -> bool:
        """Such a statement has all its parameters in one VALUES list."""
        return "VALUES (" in self.sql

    def for_rows(self, count: int) -> str:
        return _with_rows(self.sql, count)


@functools.lru_cache(maxsize=256)
def _with_rows(sql: str, count: int) -> str:
    return _ONE_ROW.sub(lambda row: ",".join([row[0]] * count), sql, count=1)


class Database(ABC):
    """SQLite or PostgreSQL. Every method raises `StoreError` in an outage."""

    _engine: sa.Engine

    def __init__(self, location: Location) -> None:
        self.location = location
        self._compiled: dict[object, Any] = {}

    def compiled(self, build: "Callable[[Database], _Item]") -> _Item:
        """The statements that `build` compiles for this database. It is called only the first time."""
        if build not in self._compiled:
            self._compiled[build] = build(self)
        statements: _Item = self._compiled[build]
        return statements

    @abstractmethod
    def read(self, timeout: float = 60.0) -> AbstractContextManager[sa.Connection]:
        """A transaction that sees one moment of the store."""

    @abstractmethod
    def write(
        self, timeout: float = DEFAULT_TIMEOUT_S, *, synced: bool = False, locked_within: float | None = None
    ) -> AbstractContextManager[sa.Connection]:
        """A transaction. A `synced` one survives a power cut; any survives the death of the process.

        `locked_within` is a shorter timeout, which holds until `waiting_for_locks` has ended.
        """

    @abstractmethod
    def lock(self, connection: sa.Connection, names: Iterable[str]) -> None:
        """Hold these names against other writers until the transaction ends."""

    @abstractmethod
    def insert(self, table: sa.Table) -> Any:
        """The dialect's INSERT, which has `on_conflict_*`."""

    @abstractmethod
    def waiting_for_locks(
        self, connection: sa.Connection, seconds: float, *tables: sa.Table
    ) -> AbstractContextManager[None]:
        """In here, a lock that another transaction holds for longer raises `HeldByAnother`.

        One on all of these `tables`, as a migration's, concerns everybody. So it is waited for like a silent store.
        """

    @abstractmethod
    def is_listed(self, column: sa.ColumnElement[str], name: str = "listed") -> sa.ColumnElement[bool]:
        """For a statement to `compile`: whether the column's value is in the parameter that `listing` makes."""

    @abstractmethod
    def listing(self, values: Iterable[str], name: str = "listed") -> dict[str, Any]: ...

    @abstractmethod
    def gathered(self, *columns: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
        """All rows of these columns as one value, for `gather`."""

    @abstractmethod
    def now(self, connection: sa.Connection) -> float:
        """The clock that all of the store's users share."""

    @abstractmethod
    def clock(self) -> sa.ColumnElement[float]:
        """The same inside a statement, which may have been long on its way. Such a statement takes `now`."""

    @abstractmethod
    def version(self, connection: sa.Connection) -> str: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def compact(self) -> None:
        """Leave no copy of deleted rows in files that are ours to manage."""

    @abstractmethod
    def compile(self, statement: sa.ClauseElement) -> Compiled:
        """For `run` and `run_many`. SQLAlchemy would compile a statement with `on_conflict_*` anew each time."""

    @abstractmethod
    def run_many(self, connection: sa.Connection, statement: Compiled, rows: Sequence[Mapping[str, Any]]) -> None:
        """An upsert must not name a key twice. An error may be raised only at a later statement, or at the commit."""

    def upsert(self, connection: sa.Connection, table: sa.Table, /, **row: Any) -> None:
        """Inserts the row, or sets these columns in the one that has its primary key."""
        changed = {name: value for name, value in row.items() if not table.c[name].primary_key}
        insert = self.insert(table).values(row)
        connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changed))

    def run(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> list[Any]:
        """The statement's rows."""
        cursor = driver_of(connection).execute(statement.sql, statement.values(parameters))
        return cursor.fetchall() if cursor.description else []

    def gather(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> list[list[Any]]:
        """The rows of each `gathered` value that the statement selects.

        sqlite3 hands the interpreter to another thread for each row. Beside a busy event loop, that takes milliseconds.
        """
        return [msgspec.json.decode(rows or "[]") for rows in self.run(connection, statement, parameters)[0]]


def is_databases(error: Exception, connection: sa.Connection) -> bool:
    """After such an error, the transaction cannot go on."""
    return isinstance(error, (sa.exc.DBAPIError, connection.dialect.loaded_dbapi.Error))


def driver_of(connection: sa.Connection) -> Any:
    return connection.connection.dbapi_connection


def in_chunks(items: Sequence[_Item], size: int = 500) -> Iterator[Sequence[_Item]]:
    """Databases limit the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


def newest_first(query: Any, order: Sequence[sa.ColumnElement[Any]], before: Sequence[Any] | None) -> Any:
    """Sorts the query, and starts it after the row at `before`."""
    if before is not None:
        query = query.where(sa.tuple_(*order) < sa.tuple_(*before[: len(order)]))
    return query.order_by(*(column.desc() for column in order))


def starts_with(column: sa.ColumnElement[str], prefix: str) -> sa.ColumnElement[bool]:
    # Ids are hexadecimal, so in any collation they sort between these two.
    return column.between(prefix, prefix + "z") & column.startswith(prefix, autoescape=True)
