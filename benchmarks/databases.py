"""A PostgreSQL server that syncs its commits, and bare connections to either kind of database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg

from benchmarks.measuring import VoidResult
from tests.support.postgres import Postgres, find_binaries

SQLITE = "sqlite:///"


@contextmanager
def durable_postgres() -> Iterator[Postgres]:
    binaries = find_binaries()
    if not binaries:
        raise VoidResult("PostgreSQL's server programs (initdb, pg_ctl) are not installed.")
    server = Postgres(binaries)
    server.start(fsync=True)
    try:
        url = server.url("postgres")
        for setting in ("fsync", "synchronous_commit"):
            if query(url, f"SHOW {setting}") != [("on",)]:
                raise VoidResult(f"PostgreSQL runs without {setting}.")
        print(f"PostgreSQL {query(url, 'SHOW server_version')[0][0].split()[0]}, on loopback, with fsync")
        yield server
    finally:
        server.destroy()


def connect(url: str) -> sqlite3.Connection | psycopg.Connection:
    """Each statement commits by itself."""
    if url.startswith(SQLITE):
        return sqlite3.connect(url.removeprefix(SQLITE), isolation_level=None)
    return psycopg.connect(url, autocommit=True)


def query(url: str, statement: str) -> list[tuple]:
    """On a connection of its own, so it sees only what was committed."""
    with closing(connect(url)) as connection:
        return connection.execute(statement).fetchall()
