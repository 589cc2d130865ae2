"""Ends an async run's wait when its deadline passes or it is cancelled, in the way of `asyncio.timeout`."""

import asyncio
import time
from contextlib import suppress

from lasthop._facts.vocabulary import Cause
from lasthop._runtime.state.live_run import LiveRun

_GRACE_S = 0.5


class TaskInterrupt:
    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._cancelled = False
        try:
            self._task = asyncio.current_task()
        except RuntimeError:  # another event loop than asyncio's; the guards on calls still hold
            self._task = None
        # A run that had stopped before this wait began is cleaning up, or will meet a guard.
        if self._task is not None and run.stops.own is None:
            self._earlier_cancels = self._task.cancelling()
            run.stops.waiters.add(self)

    @property
    def is_own_task(self) -> bool:
        """Whether the calling code runs in the watched task, and so is not waiting."""
        try:
            return asyncio.current_task() is self._task
        except RuntimeError:
            return False

    def interrupt(self) -> None:
        if self._task is not None and not self._cancelled:
            with suppress(RuntimeError):  # the loop has closed
                self._task.get_loop().call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        run, stop = self._run, self._run.stops.pending()
        if self._task is None or self._cancelled or self not in run.stops.waiters or stop is None:
            return
        # A task that has met the halt is cleaning up. One whose subtask has met it gets a moment to hear of it.
        if stop.raised_at is not None and (
            id(self._task) in stop.raised_in or time.monotonic() < stop.raised_at + _GRACE_S
        ):
            return
        # Cancelling a write would leave it in doubt. A model request ends by itself, and says at which stage.
        is_timed = stop.failure.cause in (Cause.DEADLINE_EXCEEDED, Cause.CANCELLED)
        if is_timed and not run.attempt.gate.in_flight and not run.attempt.abortable_requests:
            self._cancelled = True
            stop.to_halt()
            self._task.cancel()

    def release(self, error: BaseException | None) -> bool:
        """Stop watching. True if `error` is this cancellation and nobody else's."""
        self._run.stops.waiters.discard(self)
        if self._task is None or not self._cancelled:
            return False
        return self._task.uncancel() <= self._earlier_cancels and isinstance(error, asyncio.CancelledError)
