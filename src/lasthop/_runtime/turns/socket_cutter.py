"""Ends a blocked read from another thread, by shutting its socket down."""

import socket
import threading
from contextlib import suppress
from typing import Any


class SocketCutter:
    def __init__(self) -> None:
        self._network_stream: Any = None
        self._lock = threading.RLock()

    def hold(self, network_stream: Any) -> None:
        self._network_stream = network_stream

    def release(self) -> None:
        """Call this before the connection goes back to its pool, where it would serve someone else."""
        with self._lock:
            self._network_stream = None

    def cut(self) -> bool:
        with self._lock, suppress(OSError, AttributeError, ValueError):
            # A duplicate, since shutting down the TLS object itself would race with the read.
            descriptor = socket.dup(self._network_stream.get_extra_info("socket").fileno())
            with socket.socket(fileno=descriptor) as link:
                link.shutdown(socket.SHUT_RDWR)
            return True
        return False
