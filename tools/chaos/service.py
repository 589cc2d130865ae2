"""The outside world: the service that counts bills, and the board from which agents take their tasks."""

import itertools
import random
import socket
import threading
import time
from dataclasses import asdict, dataclass

from tests.support.outside import Outside
from tools.chaos.inside.billing import REMEDIES

_LEASE_S = 1.0
_MAX_ATTEMPTS = 6


@dataclass
class _Task:
    name: str
    session: str
    remedy: str
    uses_sdk: bool
    fails: bool
    attempts: int = 0
    due_at: float = 0


class Service(Outside):
    """A task that is not reported in time is handed out again, so a frozen agent wakes up beside its own retry."""

    def __init__(self, seed: str) -> None:
        super().__init__()
        self.has_finished_a_retry = False
        self._random, self._numbers = random.Random(seed), itertools.count(1)
        self._open_tasks: dict[str, _Task] = {}
        self._requests: list[threading.Thread] = []
        self._server.process_request = self._serve_in_a_thread
        self._server.handle_error = lambda request, address: None  # a killed client leaves half a request

    def find(self, vendor: str) -> dict[str, object] | None:
        """A dead client's bill may still be on its way in. To deny it would be the service's lie, not a repeat."""
        with self._lock:
            earlier = self._requests[: self._requests.index(threading.current_thread())]
        for request in earlier:
            request.join()
        return super().find(vendor)

    def take_task(self) -> dict[str, object]:
        with self._lock:
            now = time.monotonic()
            task = next((task for task in self._open_tasks.values() if task.due_at <= now), None) or self._new_task()
            task.attempts, task.due_at = task.attempts + 1, now + _LEASE_S
            if task.attempts == _MAX_ATTEMPTS:
                del self._open_tasks[task.name]
            return asdict(task) | {"fails": task.fails and task.attempts == 1}

    def report_task(self, name: str, is_done: bool) -> None:
        with self._lock:
            if (task := self._open_tasks.get(name)) and is_done:
                self.has_finished_a_retry |= self._open_tasks.pop(name).fails
            elif task:
                task.due_at = time.monotonic() + _LEASE_S * (task.attempts - 1)

    def _new_task(self) -> _Task:
        number = next(self._numbers)
        remedy = self._random.choice(REMEDIES)
        task = _Task(f"task-{number}", f"chat-{number // 10}", remedy, uses_sdk=number % 2 == 0, fails=number % 3 == 1)
        self._open_tasks[task.name] = task
        return task

    def _serve_in_a_thread(self, request: socket.socket, address: tuple[str, int]) -> None:
        thread = threading.Thread(target=self._server.process_request_thread, args=(request, address), daemon=True)
        with self._lock:
            self._requests = [*filter(threading.Thread.is_alive, self._requests), thread]
            thread.start()
