"""Lets async code wait for the store without blocking its loop or crowding the loop's own thread pool."""

import contextvars
import functools
import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_IDLE_S = 10


class Pool:
    """Daemon threads. Python joins a ThreadPoolExecutor's at exit, so a hung store would hold the process."""

    def __init__(self, size: int, name: str = "lasthop-wait") -> None:
        self._size, self._name = size, name
        self._reset()

    def _reset(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        # Lists as counters, since Ctrl-C can leave a `threading.Semaphore` locked for good.
        self._unstarted: list[None] = [None] * self._size
        self._idle: list[None] = []
        self._pid = os.getpid()

    def start(
        self, function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> "Future[_Result]":
        future, job = _in_this_context(functools.partial(function, *args, **kwargs))
        self.post(job)
        return future

    def post(self, job: Callable[[], None]) -> None:
        """`job` must not raise. If no thread can start, as while the interpreter shuts down, it runs here."""
        if self._pid != os.getpid():  # a pool inherited over `fork` has no threads
            self._reset()
        self._jobs.put(job)
        self._grow()

    def _grow(self) -> None:
        if self._jobs.qsize() > len(self._idle) and self._unstarted:
            try:
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
            except RuntimeError:
                with suppress(queue.Empty):
                    self._jobs.get_nowait()()

    def _work(self) -> None:
        try:
            self._unstarted.pop()  # here, since Ctrl-C could come between taking the place and starting the thread
        except IndexError:
            return None
        self._idle.append(None)
        while True:
            try:
                job = self._jobs.get(timeout=_IDLE_S)
            except queue.Empty:
                self._idle.pop()
                self._unstarted.append(None)
                return self._grow()  # for a job that has just come, and counted on this thread
            self._idle.pop()
            self._grow()
            job()
            del job
            self._idle.append(None)


start = Pool(8).start
"""For work that waits only for the store."""


def start_alone(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> "Future[_Result]":
    """On a new thread: for the user's code, which may never end, and for work that a pool's thread may wait for."""
    future, job = _in_this_context(functools.partial(function, *args, **kwargs))
    threading.Thread(target=job, name="lasthop-alone", daemon=True).start()
    return future


def _in_this_context(work: Callable[[], _Result]) -> "tuple[Future[_Result], Callable[[], None]]":
    from concurrent.futures import Future

    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def job() -> None:
        try:
            future.set_result(context.run(work))
        except BaseException as error:
            future.set_exception(error)

    return future, job


async def finish(future: "Future[_Result]") -> _Result:
    """Cancelling the wait does not cancel the work."""
    import asyncio

    return await asyncio.wrap_future(future)


async def in_thread(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    return await finish(start(function, *args, **kwargs))
