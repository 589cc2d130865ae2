"""Sync and async code share their logic as generators that yield these steps. Only how they are run differs."""

import functools
import inspect
import time
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from lasthop._runtime.base import gevent_pool, threads
from lasthop._runtime.base.batching import Batcher, Job

_Result = TypeVar("_Result")


class Blocking(NamedTuple):
    """Work that waits for the store."""

    work: Callable[[], Any]


class Batched(NamedTuple):
    """A job that waits for the store with others. It goes on if the caller is interrupted."""

    batcher: Batcher
    job: Job


class Pause(NamedTuple):
    seconds: float


class Invoke(NamedTuple):
    """A function that is sync under `run_sync` and may be async under `run_async`."""

    function: Callable[[], Any]


class Callback(NamedTuple):
    """A function of the user's that may be sync or async under either."""

    function: Callable[[], Any]


_Step = Blocking | Batched | Pause | Invoke | Callback
Steps = Generator[_Step, Any, _Result]


@contextmanager
def switched_on(flag: ContextVar[bool]) -> Iterator[None]:
    """For a block that yields steps."""
    before = flag.get()
    flag.set(True)
    try:
        yield
    finally:
        flag.set(before)  # not a token's reset: a generator may be closed in another context


def _itself(result: Any) -> Any:
    return result


def run_sync(steps: Steps[_Result], finish: Callable[[_Result], Any] = _itself) -> Any:
    """`finish` turns the result into a return value or an exception, outside the generator."""
    outcome: Any = None
    error: BaseException | None = None
    while True:
        try:
            step = steps.send(outcome) if error is None else steps.throw(error)
        except StopIteration as end:
            result = end.value
            break
        finally:
            outcome = error = None
        try:
            outcome = _perform(step)
        except BaseException as raised:
            error = raised
        # An async function behind a sync decorator has not run yet, so the rest must be async too.
        if isinstance(step, Invoke) and inspect.iscoroutine(outcome):
            return run_async(steps, finish, outcome)
    return finish(result)


async def run_async(
    steps: Steps[_Result], finish: Callable[[_Result], Any] = _itself, pending: Awaitable[Any] | None = None
) -> Any:
    while True:
        outcome: Any = None
        error: BaseException | None = None
        try:
            outcome = None if pending is None else await pending
        except BaseException as raised:
            error = raised
        try:
            pending = _aperform(steps.send(outcome) if error is None else steps.throw(error))
        except StopIteration as end:
            result = end.value
            break
        finally:
            error = None
    return finish(result)


def _perform(step: _Step) -> Any:
    if isinstance(step, Blocking):
        return gevent_pool.wait_for(step.work)
    if isinstance(step, Batched):
        return gevent_pool.wait_for(functools.partial(step.batcher.do, step.job))
    if isinstance(step, Pause):
        return time.sleep(step.seconds)
    outcome = step.function()
    if isinstance(step, Callback) and inspect.isawaitable(outcome):
        import asyncio

        # In another thread, since this one may be inside a running loop.
        return threads.start_alone(asyncio.run, _awaited(outcome)).result()
    return outcome


async def _aperform(step: _Step) -> Any:
    import asyncio

    if isinstance(step, Pause):
        return await asyncio.sleep(step.seconds)
    if isinstance(step, Blocking):
        return await threads.in_thread(step.work)
    if isinstance(step, Batched):
        return await step.batcher.ado(step.job)
    is_users = isinstance(step, Callback)
    outcome = await threads.finish(threads.start_alone(step.function)) if is_users else step.function()
    return await _awaited(outcome) if inspect.isawaitable(outcome) else outcome


async def _awaited(pending: Awaitable[Any]) -> Any:
    return await pending
