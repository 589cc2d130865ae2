"""Ends a blocked read from another thread, by shutting its socket down."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _no_socket() -> None:
    return None


class SocketCutter:
    def __init__(self) -> None:
        self._get_socket: Callable[[], Any] = _no_socket
        self._lock = threading.RLock()

    def hold(self, get_socket: Callable[[], Any]) -> None:
        self._get_socket = get_socket

    def release(self) -> None:
        """Call this before the connection goes back to its pool, where it would serve someone else."""
        with self._lock:
            self._get_socket = _no_socket

    def cut(self) -> bool:
        with self._lock, suppress(OSError, AttributeError, ValueError):
            # A duplicate, since shutting down the TLS object itself would race with the read.
            descriptor = socket.dup(self._get_socket().fileno())
            with socket.socket(fileno=descriptor) as link:
                link.shutdown(socket.SHUT_RDWR)
            return True
        return False
