"""Limits how many threads use a database at once. They get their turns in the order in which they came."""

import threading
import time
from contextlib import suppress

_LOOK_AGAIN_S = 0.05


class Slots:
    """Ctrl-C can leave a `threading.Semaphore` locked for good. Here each step is one call that it cannot split."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._line: dict[threading.Lock, None] = {}
        self.leave = self._line.pop
        """Call `leave(ticket, None)` and then `call_next`, however far `wait` got."""

    def wait(self, ticket: threading.Lock, deadline: float) -> bool:
        self._line[ticket] = None
        while ticket not in list(self._line)[: self._count]:
            if (left := deadline - time.monotonic()) <= 0:
                return False
            ticket.acquire(timeout=min(left, _LOOK_AGAIN_S))
        return True

    def call_next(self) -> None:
        for ticket in filter(lambda each: each.locked(), list(self._line)[: self._count]):
            with suppress(RuntimeError):  # another thread has called it
                ticket.release()
