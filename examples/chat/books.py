"""The application's own data: its chat history, and the billing system that the agent writes to."""

import os
import sqlite3
from contextlib import closing

FILE = ".lasthop/example-chat.db"


def sql(statement: str, *values: object) -> list[dict]:
    with closing(sqlite3.connect(FILE, isolation_level=None, timeout=30)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(statement, values)]


def create() -> None:
    os.makedirs(os.path.dirname(FILE), exist_ok=True)
    sql("CREATE TABLE IF NOT EXISTS messages (id TEXT PRIMARY KEY, chat TEXT, question TEXT, answer TEXT)")
    sql("CREATE TABLE IF NOT EXISTS receipts (id TEXT PRIMARY KEY, chat TEXT, receipt TEXT)")
    sql("CREATE TABLE IF NOT EXISTS bills (id INTEGER PRIMARY KEY, chat TEXT, vendor TEXT, amount INTEGER)")
