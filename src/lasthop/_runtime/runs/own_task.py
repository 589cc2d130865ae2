"""Runs an async stream in a task of its own, so that a reader's disconnect can wait for a write to end.

In the reader's task, a disconnect could not be told from a timeout that the generator has set itself.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, TypeVar

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Stage
from lasthop._runtime.base.frameworks import shielded_from_anyio
from lasthop._runtime.base.halts import Halt
from lasthop._runtime.runs.lifecycle import Lifecycle
from lasthop._runtime.state.live_run import LiveRun, open_runs
from lasthop._runtime.state.stops import Stop

_Item = TypeVar("_Item")
_LOOK_AGAIN_S = 0.01
_tasks: set["asyncio.Task[None]"] = set()
"""The loop holds its tasks only weakly."""


async def relayed(steps: AsyncGenerator[_Item, None], life: Lifecycle) -> AsyncGenerator[_Item, None]:
    try:
        stepper = _Stepper(steps)
    except RuntimeError:  # another event loop than asyncio's
        async with aclosing(steps):
            async for item in steps:
                yield item
        return
    try:
        while await stepper.step():
            yield stepper.item
    except BaseException as leaving:
        with shielded_from_anyio():
            await _let_writes_end(stepper, life.opened)
            has_ended_by_itself = stepper.task.done()
            await stepper.end(leaving)
        # Only an error with which the generator answers the reader's leaving takes its place.
        if (
            has_ended_by_itself
            or not isinstance(stepper.error, Exception)
            or isinstance(stepper.error, Halt | StopAsyncIteration)
        ):
            raise
    if stepper.error is not None and not isinstance(stepper.error, StopAsyncIteration):
        raise stepper.error


class _Stepper:
    def __init__(self, steps: AsyncGenerator[Any, None]) -> None:
        self.item: Any = None
        self.error: BaseException | None = None
        """What ended the generator."""
        self._steps = steps
        self._loop = asyncio.get_running_loop()
        self._asked: asyncio.Future[BaseException | None] = self._loop.create_future()
        """Done while a step is under way. An exception is to be thrown into the generator."""
        self._answered: asyncio.Future[None] = self._loop.create_future()
        self.task = self._loop.create_task(self._run(), name="lasthop.stream")
        _tasks.add(self.task)
        self.task.add_done_callback(_tasks.discard)

    def ask(self, error: BaseException | None = None) -> None:
        if not self._asked.done():
            self._asked.set_result(error)

    async def step(self) -> bool:
        """False once the generator has ended."""
        if not self.task.done():
            self._answered = self._loop.create_future()
            self.ask()
            await self._answered
        return self.error is None and not self.task.done()

    async def end(self, reason: BaseException) -> None:
        """A step under way is cancelled. One that yields all the same has `reason` thrown in."""
        if self._asked.done():
            self.task.cancel()
        while not self.task.done():
            self.ask(reason)
            try:
                await asyncio.wait([self.task], timeout=_LOOK_AGAIN_S)
            except asyncio.CancelledError:
                self.task.cancel()

    async def _run(self) -> None:
        while self.error is None:
            try:
                thrown = await self._asked
            except asyncio.CancelledError as cancellation:
                thrown = cancellation
            try:
                self.item = await (anext(self._steps) if thrown is None else self._steps.athrow(thrown))
            except BaseException as error:
                self.error = error
            self._asked = self._loop.create_future()
            if not self._answered.done():
                self._answered.set_result(None)


async def _let_writes_end(stepper: _Stepper, run: LiveRun | None) -> None:
    """No new write begins. A second cancellation, as at a shutdown, ends the wait."""
    stop = Stop(
        Failure.of(Stage.DELIVERY, Cause.CLIENT_DISCONNECTED), "Nobody reads the stream any more.", writes_only=True
    )
    while run is not None and run.guards and not stepper.task.done() and (writing := _writing_within(run)):
        for each in (run, *writing):
            each.stops.set(stop)
        stepper.ask()  # a write may wait for its progress to be read
        try:
            await asyncio.sleep(_LOOK_AGAIN_S)
        except asyncio.CancelledError:
            return


def _writing_within(run: LiveRun) -> list[LiveRun]:
    def is_within(each: LiveRun | None) -> bool:
        return each is not None and (each is run or is_within(each.parent or each.outer))

    within = filter(is_within, list(open_runs(run.recorder).values()))
    return [each for each in within if each.header.id in list(each.attempt.gate.in_flight.values())]
