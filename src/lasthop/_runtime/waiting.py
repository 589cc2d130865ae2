"""Lets async code wait for the store without blocking its loop or crowding the loop's own thread pool."""

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@functools.cache
def _pool(pid: int) -> "ThreadPoolExecutor":
    """One for each process: a pool inherited over `fork` has no threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(64, thread_name_prefix="lasthop-wait")


def start(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> "Future[_Result]":
    return _pool(os.getpid()).submit(function, *args, **kwargs)


async def finish(future: "Future[_Result]") -> _Result:
    """Cancelling the wait does not cancel the work."""
    import asyncio

    waiter = asyncio.wrap_future(future)
    waiter.add_done_callback(lambda done: done.cancelled() or done.exception())
    return await asyncio.shield(waiter)


async def in_thread(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    return await finish(start(function, *args, **kwargs))
