"""Where handlers run. A thread cannot be killed, so each call has its own, which can be left behind."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextlib import suppress
from typing import Any

_POLL_S = 0.1
_ANSWER_WITHIN_S = 2


def call_until(call: Callable[[], None], is_given_up: Callable[[], bool]) -> bool:
    """False if the call was left behind."""
    thread = threading.Thread(target=contextvars.Context().run, args=(call,), name="lasthop-handler", daemon=True)
    thread.start()
    while thread.is_alive() and not is_given_up():
        thread.join(_POLL_S)
    return not thread.is_alive()


class SharedLoop:
    """One loop for all async handlers, since a client made in one loop fails in another."""

    def __init__(self) -> None:
        self._loop = _started_loop()
        self._replacing = threading.Lock()

    def wait_for(self, result: Any) -> None:
        if inspect.iscoroutine(result):
            while not self._has_run(result, self._loop):
                pass

    def _has_run(self, coroutine: Coroutine[Any, Any, Any], loop: asyncio.AbstractEventLoop) -> bool:
        """False if this loop was replaced before it began the coroutine. It then never will."""
        turn = threading.Lock()
        future = asyncio.run_coroutine_threadsafe(_if_first(turn, coroutine), loop)
        while not future.done():
            if loop is not self._loop and turn.acquire(blocking=False):
                return False
            futures.wait([future], _POLL_S)
        future.result()
        return True

    def replace_if_blocked(self) -> None:
        """By a handler that was left behind, and that never gives the loop back."""
        with self._replacing:
            self._loop.call_soon_threadsafe((answered := threading.Event()).set)
            if not answered.wait(_ANSWER_WITHIN_S):
                self._loop = _started_loop()


async def _if_first(turn: "threading.Lock", coroutine: Coroutine[Any, Any, Any]) -> None:
    if turn.acquire(blocking=False):
        await coroutine


def _started_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def keep_running() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # a task that raises one fails, and stops the loop as well
                loop.run_forever()

    threading.Thread(target=keep_running, name="lasthop-handlers", daemon=True).start()
    return loop
