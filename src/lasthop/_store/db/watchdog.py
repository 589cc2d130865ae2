"""Puts a deadline on a PostgreSQL connection."""

import socket
import threading
import time
from contextlib import suppress
from typing import Any

import psycopg


class Watchdog:
    """Cuts the connection of an overdue transaction. libpq would wait for a frozen server for ever."""

    def __init__(self) -> None:
        self._deadlines: dict[psycopg.Connection[Any], float] = {}
        self._lock = threading.Lock()
        self._is_patrolling = False

    def watch(self, driver: psycopg.Connection[Any], deadline: float) -> None:
        with self._lock:
            self._deadlines[driver] = deadline
            if not self._is_patrolling:
                with suppress(RuntimeError):  # no thread can start while the interpreter shuts down
                    threading.Thread(target=self._patrol, name="lasthop-watchdog", daemon=True).start()
                    self._is_patrolling = True

    def release(self, driver: psycopg.Connection[Any]) -> None:
        with self._lock:
            self._deadlines.pop(driver, None)

    def _patrol(self) -> None:
        while True:
            time.sleep(0.25)
            with self._lock:
                for driver, deadline in list(self._deadlines.items()):
                    if time.monotonic() > deadline:
                        del self._deadlines[driver]
                        with (
                            suppress(OSError, psycopg.Error),
                            socket.socket(fileno=socket.dup(driver.fileno())) as link,
                        ):
                            link.shutdown(socket.SHUT_RDWR)
                if not self._deadlines:
                    self._is_patrolling = False
                    return
