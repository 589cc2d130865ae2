"""Makes `fork` wait for work that a child could not survive inheriting.

A child gets no threads. It would inherit a half-imported module, or SQLite's record of locks that it does not hold.
"""

import os
import threading
import weakref
from typing import Protocol

_PATIENCE_S = 10.0


class HoldsConnections(Protocol):
    def close_idle(self) -> None: ...


class ForkBarrier:
    def __init__(self) -> None:
        self.holders: weakref.WeakSet[HoldsConnections] = weakref.WeakSet()
        self.inherited_open_work = False
        """This process was forked before the work inside the barrier had ended."""
        self._reset()

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._inside: dict[int, int] = {}
        self._forks = 0

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            while self._forks and thread not in self._inside:
                self._changed.wait()
            self._inside[thread] = self._inside.get(thread, 0) + 1

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        with self._lock:
            self._inside[thread] -= 1
            if not self._inside[thread]:
                del self._inside[thread]
                if self._forks:
                    self._changed.notify_all()

    def _before_fork(self) -> None:
        with self._lock:
            self._forks += 1
            # An import inside the barrier may itself fork, to run a program.
            self._changed.wait_for(lambda: self._inside.keys() <= {threading.get_ident()}, _PATIENCE_S)
            for holder in list(self.holders):
                holder.close_idle()

    def _in_parent(self) -> None:
        with self._lock:
            self._forks -= 1
            self._changed.notify_all()

    def _in_child(self) -> None:
        self.inherited_open_work = self.inherited_open_work or bool(self._inside)
        self._reset()


fork_barrier = ForkBarrier()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=fork_barrier._before_fork, after_in_parent=fork_barrier._in_parent, after_in_child=fork_barrier._in_child
    )
