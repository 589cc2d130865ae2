"""Waits for Lasthop's store, and counts what reached a SQLite file."""

import sqlite3
from contextlib import closing
from pathlib import Path

import lasthop
from benchmarks.measuring import VoidResult


def flush_facts() -> None:
    if not lasthop.flush(60):
        raise VoidResult("Lasthop's store did not take the facts.")


def value_in(path: Path, query: str) -> int:
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchone()[0]


def finished_runs(path: Path) -> int:
    return value_in(path, "SELECT count(*) FROM lasthop_runs WHERE state = 'finished'")
