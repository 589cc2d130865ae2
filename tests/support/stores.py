"""Looks into a store from outside, as an operator or an intruder would."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import sqlalchemy as sa

from lasthop._store.schema.tables import metadata


class StoreUnderTest:
    def __init__(self, url):
        self.url = url
        self.is_sqlite = url.startswith("sqlite")
        self.path = Path(url.removeprefix("sqlite:///")) if self.is_sqlite else None

    def connect(self):
        if self.is_sqlite:
            return sqlite3.connect(self.path, isolation_level=None, timeout=30, check_same_thread=False)
        return psycopg.connect(self.url, autocommit=True)

    def engine(self):
        return sa.create_engine(self.url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)

    def sql(self, statement):
        with closing(self.connect()) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def dump(self, *tables):
        """Every value in these tables, or in all, as text."""
        rows = [row for table in tables or metadata.tables for row in self.sql(f"SELECT * FROM {table}")]
        return "\n".join(str(value) for row in rows for value in row)

    def lock_out_writers(self):
        """Until the returned connection is closed."""
        connection = self.connect()
        if self.is_sqlite:
            connection.execute("BEGIN IMMEDIATE")
            return connection
        while True:
            try:
                connection.execute(f"BEGIN; LOCK TABLE {', '.join(metadata.tables)} IN EXCLUSIVE MODE")
                return connection
            except psycopg.errors.DeadlockDetected:  # a writer takes its tables in another order
                connection.execute("ROLLBACK")
