"""Lets async code wait for the store without blocking its loop or crowding the loop's own thread pool."""

import contextvars
import functools
import os
import queue
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_IDLE_S = 30


class _Pool:
    """Daemon threads. Python joins a ThreadPoolExecutor's at exit, so a hung store would hold the process."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, future: "Future[Any]", job: Callable[[], Any]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="lasthop-wait", daemon=True).start()
        self._jobs.put((future, job))

    def _work(self) -> None:
        while True:
            try:
                future, job = self._jobs.get(timeout=_IDLE_S)
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return
                continue
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
            del future, job
            self._idle.release()


@functools.cache
def _pool(pid: int) -> _Pool:
    """One for each process: a pool inherited over `fork` has no threads."""
    return _Pool()


def start(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> "Future[_Result]":
    from concurrent.futures import Future

    future: Future[_Result] = Future()
    future.set_running_or_notify_cancel()
    job = functools.partial(function, *args, **kwargs)
    _pool(os.getpid()).submit(future, functools.partial(contextvars.copy_context().run, job))
    return future


async def finish(future: "Future[_Result]") -> _Result:
    """Cancelling the wait does not cancel the work."""
    import asyncio

    return await asyncio.wrap_future(future)


async def in_thread(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    return await finish(start(function, *args, **kwargs))
