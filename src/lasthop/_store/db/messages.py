"""Sends a PostgreSQL connection's statements in as few messages as can be, since each is a round trip.

Not as a pipeline: the server's limits do not cover a client that freezes in the middle of one.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

import psycopg

_MAX_PREPARED_VALUES = 64
"""A statement with more is one of many rows, and hardly comes again in that size."""


class Messages:
    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        self.unsent: list[str] = []
        self._cursor = psycopg.ClientCursor(driver)
        self._may_prepare = driver.prepare_threshold is not None
        self._prepared: dict[str, str] = {}

    def add(self, sql: str, values: Sequence[Any]) -> None:
        """It goes with the next message. After an error, the connection must not be used again."""
        if self._may_prepare and 0 < len(values) <= _MAX_PREPARED_VALUES:
            if sql not in self._prepared:
                name = f"lasthop_{len(self._prepared)}"
                self.unsent.append(f"PREPARE {name} AS {_numbered(sql)}")
                self._prepared[sql] = f"EXECUTE {name}({','.join(['%s'] * len(values))})"
            sql = self._prepared[sql]
        self.unsent.append(self._cursor.mogrify(sql, values))

    def send(self) -> list[Any]:
        """Gives the last statement's rows."""
        if not self.unsent:
            return []
        message, self.unsent = ";".join(self.unsent), []
        cursor = self._cursor.execute(message)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.rownumber is not None else []


@functools.cache
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub("%[s%]", lambda found: "%" if found[0] == "%%" else f"${next(numbers)}", sql)
