"""What the store needs from a database: transactions that end in bounded time, locks, and a clock."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from lasthop._store.db.location import Location

DEFAULT_TIMEOUT_S = 10.0
_Item = TypeVar("_Item")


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
        self, timeout: float = DEFAULT_TIMEOUT_S, *, synced: bool = False
    ) -> AbstractContextManager[sa.Connection]:
        """A transaction. A `synced` one survives a power cut; any survives the death of the process."""

    @abstractmethod
    def lock(self, connection: sa.Connection, names: Iterable[str]) -> None:
        """Hold these names against other writers until the transaction ends."""

    @abstractmethod
    def insert(self, table: sa.Table) -> Any:
        """The dialect's INSERT, which has `on_conflict_*`."""

    def insert_if(self, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> Any:
        """An `insert` of one whole row, which does nothing unless the conditions hold."""
        row = sa.select(*(sa.bindparam(column.name, type_=column.type) for column in table.c)).where(*conditions)
        return self.insert(table).from_select(list(table.c), row)

    @abstractmethod
    def is_listed(self, column: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
        """For a statement to `compile`: whether the column's value is in the parameter that `listing` makes."""

    @abstractmethod
    def listing(self, values: Iterable[str]) -> dict[str, Any]: ...

    @abstractmethod
    def now(self, connection: sa.Connection) -> float:
        """The clock that all of the store's users share."""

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
    def run_many(self, connection: sa.Connection, statement: Compiled, rows: Iterable[Mapping[str, Any]]) -> None: ...

    def run(self, connection: sa.Connection, statement: Compiled, parameters: Mapping[str, Any]) -> list[Any]:
        """The statement's rows."""
        cursor = driver_of(connection).execute(statement.sql, statement.values(parameters))
        return cursor.fetchall() if cursor.description else []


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
