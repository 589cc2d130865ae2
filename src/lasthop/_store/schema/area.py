"""What every area of the store is built on."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from lasthop._store.db.database import Database
from lasthop._store.schema.heartbeats import is_silent
from lasthop._store.schema.tables import settings


class Secret:
    """The store's own random key."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def keyed(self, digest: str) -> str:
        """A digest that says nothing about its content to whoever lacks this secret."""
        return hashlib.blake2b(digest.encode(), key=self._key, digest_size=16).hexdigest()

    def signature(self, text: str) -> str:
        """For what leaves the store and comes back, such as a token. No `keyed` digest is ever one."""
        return hashlib.blake2b(text.encode(), key=self._key, person=b"signature", digest_size=24).hexdigest()


class Area:
    """One subject of the store, such as the ledger. Each public method opens its own transactions."""

    def __init__(self, database: Database, secret: Secret, lost_after: float | None) -> None:
        self._database = database
        self._secret = secret
        self._lost_after = lost_after

    @contextmanager
    def _reading(self) -> Iterator[tuple[sa.Connection, sa.ColumnElement[bool]]]:
        with self._database.read() as connection:
            yield connection, self._is_silent(connection)

    def _is_silent(self, connection: sa.Connection) -> sa.ColumnElement[bool]:
        return is_silent(self._database.now(connection), self._lost_after)


def setting_named(connection: sa.Connection, name: str) -> str | None:
    value: str | None = connection.scalar(sa.select(settings.c.value).where(settings.c.name == name))
    return value
