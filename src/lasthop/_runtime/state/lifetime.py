"""Whether a run is still open, as its own process and that process's forks see it."""

import mmap
import time

STRAGGLER_GRACE_S = 60.0
"""When a run fails, its other tasks and threads may go on for a while. Their calls are still the run's."""


class Lifetime:
    def __init__(self) -> None:
        self._calls_until: float | None = None
        self._closed_flag: mmap.mmap | None = None

    @property
    def is_open(self) -> bool:
        return self._calls_until is None and not (self._closed_flag and self._closed_flag[0])

    @property
    def takes_calls(self) -> bool:
        return self.is_open or (self._calls_until is not None and time.monotonic() < self._calls_until)

    @property
    def is_shared(self) -> bool:
        return self._closed_flag is not None

    def share_with_forks(self) -> None:
        """A forked worker may outlive this run. One shared byte tells it that the run has closed."""
        if self._closed_flag is None and self.is_open:
            self._closed_flag = mmap.mmap(-1, 1)

    def end(self, *, has_stragglers: bool, for_forks_too: bool) -> None:
        self._calls_until = time.monotonic() + STRAGGLER_GRACE_S if has_stragglers else 0.0
        if self._closed_flag is not None and for_forks_too:
            self._closed_flag[0] = 1
