"""The tasks that agents take. One that is late is handed out again, so a frozen agent meets its own retry."""

import itertools
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass

from tools.chaos.inside.billing import REMEDIES
from tools.chaos.notes import note

STYLES = ("plain", "threads", "async", "stream", "async stream", "typed again", "gateway")
_LEASE_S = 1.0
_MAX_ATTEMPTS = 6


@dataclass
class Task:
    name: str
    session: str
    remedy: str
    style: str
    fails: bool
    attempts: int = 0
    message: int = 1
    """The attempt at which the user last typed it."""
    due_at: float = 0
    gateway_url: str | None = None
    gateway_process: str | None = None

    @property
    def vendors(self) -> list[str]:
        return [f"{self.name}-{letter}" for letter in "abc"]


class Board:
    def __init__(self, seed: str) -> None:
        self.tasks: dict[str, Task] = {}
        self.finished_styles: set[str] = set()
        self.has_finished_a_retry = False
        self.gateway: Callable[[], tuple[str | None, str | None]] = lambda: (None, None)
        """Its URL and the name of its process, while it is up."""
        self._random, self._numbers = random.Random(seed), itertools.count(1)
        self._open: dict[str, Task] = {}
        self._runs: dict[str, list[str]] = defaultdict(list)
        self._lock = threading.Lock()

    def take_task(self, is_far: bool) -> dict[str, object]:
        with self._lock:
            now, (url, process) = time.monotonic(), self.gateway()
            styles = [style for style in STYLES if style != "gateway" or (url and not is_far)]
            due = (task for task in self._open.values() if task.due_at <= now and task.style in styles)
            task = next(due, None) or self._new_task(styles)
            task.attempts, task.due_at = task.attempts + 1, now + _LEASE_S
            if task.attempts == _MAX_ATTEMPTS:
                del self._open[task.name]
            return asdict(task) | {
                "fails": task.fails and task.attempts == 1,
                "gateway_url": url,
                "gateway_process": process,
            }

    def report_task(self, name: str, is_done: bool) -> None:
        with self._lock:
            if (task := self._open.get(name)) and is_done:
                self.has_finished_a_retry |= self._open.pop(name).fails
                self.finished_styles.add(task.style)
            elif task:
                task.due_at = time.monotonic() + _LEASE_S * (task.attempts - 1)

    def add_run(self, name: str, run_id: str) -> list[str]:
        """Gives the task's earlier runs."""
        with self._lock:
            self._runs[name].append(run_id)
            return self._runs[name][:-1]

    def type_again(self, name: str, attempts: int) -> bool:
        """Makes this attempt's message the one that is retried, unless the task has been handed out since."""
        with self._lock:
            if is_latest := self.tasks[name].attempts == attempts:
                self.tasks[name].message = attempts
                note("typed again", task=name)
            return is_latest

    def gateway_url(self) -> str | None:
        return self.gateway()[0]

    def _new_task(self, styles: list[str]) -> Task:
        number = next(self._numbers)
        style = next((each for each in styles if each not in self.finished_styles), None) or self._random.choice(
            [*styles, "typed again", styles[-1]]
        )
        fails = number % 3 == 1 or (style == "typed again" and number % 3 == 2)
        task = Task(f"task-{number}", f"chat-{number // 10}", self._random.choice(REMEDIES), style, fails)
        self._open[task.name] = self.tasks[task.name] = task
        note("task", **asdict(task))
        return task
