"""Lets all who wait for the same kind of work share one round of it, such as one commit, and one thread."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.threads import Pool

if TYPE_CHECKING:
    import asyncio

_MAX_BATCH = 100

Serve = Callable[[list[Any], Callable[[], list[Any]]], None]
"""Takes a batch, and a function that gives all waiting jobs. The jobs that it does not finish wait again."""


class Job:
    """One caller's part in a batch."""

    keys: tuple[Hashable, ...] = ()
    """Jobs that share a key are never in one batch, and keep their order."""
    is_alone = False
    is_done = False
    result: Any = None
    error: BaseException | None = None
    _wake: Callable[[], None] | None = None
    _loop: "asyncio.AbstractEventLoop | None" = None
    _when_over: Callable[[], None] | None = None

    def finish(self, result: Any = None, error: BaseException | None = None) -> None:
        self.result, self.error, self.is_done = result, error, True

    def outcome(self) -> Any:
        error, self.error = self.error, None
        if error is not None:
            raise error
        return self.result


class Batcher:
    """Serves one batch at a time."""

    def __init__(self, serve: Serve) -> None:
        self._serve = serve
        self._waiting: dict[Job, None] = {}
        # It knows its owner, so a thread that Ctrl-C has met can release it without knowing if it got it.
        self._turn = threading.RLock()
        self._thread = Pool(1, "lasthop-batch")

    def do(self, job: Job) -> Any:
        """With nobody to share with, the caller's own thread does it. So an interrupt harms no other job."""
        try:
            if not self._waiting and self._turn.acquire(blocking=False):
                self._serve([job], self._all_waiting)
        finally:
            try:  # noqa: SIM105 - a call of `suppress` could be interrupted
                self._turn.release()
            except RuntimeError:
                pass
        if not job.is_done:
            ended = threading.Lock()
            ended.acquire()
            job._wake = ended.release
            self.add(job)
            ended.acquire()
        return job.outcome()

    async def ado(self, job: Job) -> Any:
        import asyncio

        job._loop = asyncio.get_running_loop()
        ended = job._loop.create_future()
        job._wake = lambda: None if ended.done() else ended.set_result(None)
        self.add(job)
        await ended
        return job.outcome()

    def add(self, job: Job) -> None:
        """Does not wait for it."""
        self._waiting[job] = None
        self._thread.post(self._serve_all)

    def when_over(self, job: Job, then: Callable[[], None]) -> None:
        """Calls `then`, perhaps twice, once the job has ended or is sure never to begin."""
        job._when_over = then
        if job not in self._waiting:
            then()

    def _all_waiting(self) -> list[Job]:
        return list(self._waiting)

    def _serve_all(self) -> None:
        while self._waiting:
            with self._turn:
                batch = self._next_batch()
                try:
                    if batch:
                        self._serve(batch, self._all_waiting)
                except BaseException as error:
                    for job in (job for job in batch if not job.is_done):
                        job.finish(error=error)
                for job in (job for job in batch if job.is_alone and not job.is_done):
                    self._waiting[job] = self._waiting.pop(job)  # to the back
                ended = [job for job in self._all_waiting() if job.is_done]
                for job in ended:
                    del self._waiting[job]
            _tell(ended)

    def _next_batch(self) -> list[Job]:
        waiting, batch = [job for job in self._all_waiting() if not job.is_done], []
        taken: set[Hashable] = set()
        if waiting and waiting[0].is_alone:
            return waiting[:1]
        for job in waiting:
            if taken.isdisjoint(job.keys) and not job.is_alone:
                batch.append(job)
                if len(batch) == _MAX_BATCH:
                    break
            taken.update(job.keys)
        return batch


def _tell(ended: list[Job]) -> None:
    """One call for each event loop, since each hands the interpreter over."""
    by_loop: dict[asyncio.AbstractEventLoop | None, list[Job]] = {}
    for job in ended:
        by_loop.setdefault(job._loop, []).append(job)
        if job._when_over is not None:
            with contained:
                job._when_over()
    for loop, jobs in by_loop.items():
        if loop is None:
            _wake(jobs)
        else:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(functools.partial(_wake, jobs))


def _wake(jobs: Iterable[Job]) -> None:
    for job in jobs:
        if job._wake is not None:
            job._wake()
