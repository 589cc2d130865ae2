"""What one attempt's process knows of its task's counts."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable


class Meter:
    """The counts that budgets and policies limit: as last stored, and what has been used since."""

    def __init__(self) -> None:
        self.stored: dict[str, float] = {}
        """The counts as the store last gave them."""
        self._repeats: dict[str, int] = {}
        self._said: set[Hashable] = set()
        self.reset_after_fork()

    def reset_after_fork(self) -> None:
        """The parent stores what is still unsaved."""
        self.lock = threading.Lock()
        self.unsaved: deque[tuple[str, float]] = deque()
        self.unpriced: deque[Callable[[], None]] = deque()
        """Each adds one reply's tokens and cost. Pricing is slow, so it waits for the next charge."""
        self._repeats_lock = threading.Lock()

    def take_unsaved(self) -> dict[str, float]:
        taken: dict[str, float] = {}
        while self.unsaved:
            name, amount = self.unsaved.popleft()
            taken[name] = taken.get(name, 0) + amount
        return taken

    def add(self, meters: Iterable[str], amount: float = 1) -> None:
        """The next charge stores it."""
        self.unsaved.extend([(meter, amount) for meter in meters])

    def count_repeat(self, digest: str, times: int = 1) -> int:
        """How often this call was made before."""
        with self._repeats_lock:
            before = self._repeats.get(digest, 0)
            self._repeats[digest] = before + times
            return before

    def is_news(self, what: Hashable) -> bool:
        is_new = what not in self._said
        self._said.add(what)
        return is_new
