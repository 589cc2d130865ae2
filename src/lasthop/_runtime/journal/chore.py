"""Upkeep of a store that a writer's thread does now and then, one transaction at a time, between its batches."""

import time
from collections.abc import Callable, Iterator

from lasthop._facts.errors import StoreError


class Chore:
    def __init__(self, steps: Callable[[], Iterator[object]], every_s: float, *, first_in_s: float = 0) -> None:
        self.due_at = time.monotonic() + first_in_s
        self._steps, self._every_s = steps, every_s
        self._under_way: Iterator[object] = iter(())

    def step(self) -> bool:
        """True while there may be more to do. After an outage, the rest waits for the next round."""
        if time.monotonic() >= self.due_at:
            self.due_at, self._under_way = time.monotonic() + self._every_s, self._steps()
        try:
            return next(self._under_way, None) is not None
        except StoreError:
            return False
