"""Puts a deadline on a PostgreSQL connection."""

import socket
import threading
import time
from contextlib import suppress
from typing import Any

import psycopg
import sqlalchemy as sa

from lasthop._store.db.database import driver_of


class Watchdog:
    """Cuts the connection of an overdue transaction. libpq would wait for a frozen server for ever."""

    def __init__(self) -> None:
        self._deadlines: dict[sa.Connection, tuple[psycopg.Connection[Any], float]] = {}
        self._lock = threading.Lock()
        self._is_patrolling = False

    def watch(self, connection: sa.Connection, deadline: float) -> None:
        with self._lock:
            self._deadlines[connection] = driver_of(connection), deadline
            if not self._is_patrolling:
                with suppress(RuntimeError):  # no thread can start while the interpreter shuts down
                    threading.Thread(target=self._patrol, name="lasthop-watchdog", daemon=True).start()
                    self._is_patrolling = True

    def release(self, connection: sa.Connection) -> None:
        with self._lock:
            self._deadlines.pop(connection, None)

    def _patrol(self) -> None:
        while True:
            time.sleep(0.25)
            with self._lock:
                for connection, (driver, deadline) in list(self._deadlines.items()):
                    if time.monotonic() > deadline:
                        del self._deadlines[connection]
                        with (
                            suppress(OSError, psycopg.Error),
                            socket.socket(fileno=socket.dup(driver.fileno())) as link,
                        ):
                            link.shutdown(socket.SHUT_RDWR)
                if not self._deadlines:
                    self._is_patrolling = False
                    return
