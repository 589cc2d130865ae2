"""`lasthop.stream`: a run around a generator.

A context variable leaks out of a suspended generator, and vanishes in one whose steps run in different contexts, as
under Starlette. So the run is bound for each step and unbound between steps.
"""

from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from typing import Any, TypeVar, overload

from lasthop._public.run import Run, run
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import LiveRun

_Item = TypeVar("_Item")


@overload
def stream(generator: AsyncIterable[_Item], agent: str, **run_arguments: Any) -> AsyncGenerator[_Item, None]: ...
@overload
def stream(generator: Iterable[_Item], agent: str, **run_arguments: Any) -> Generator[_Item, None, Any]: ...
def stream(generator: Any, agent: str, **run_arguments: Any) -> Any:
    """Yield what `generator` yields, inside a run that opens at its first step. Takes `lasthop.run`'s arguments.

    If the reader goes away before the end, the run is cancelled with the cause `client_disconnected`. A write that is
    under way ends first.
    """
    opening = run(agent, **run_arguments)
    opening._life.is_streamed = True
    if isinstance(generator, AsyncIterable):
        from lasthop._runtime.runs.own_task import relayed

        return relayed(_async_steps(generator, opening, context.open_run()), opening._life)
    if isinstance(generator, Iterable) and not isinstance(generator, str | bytes):
        return _steps(generator, opening, context.open_run())
    hint = "; call the function first" if callable(generator) else ""
    raise TypeError(f"lasthop.stream takes a generator, not {type(generator).__name__}{hint}")


class _Binding:
    """Remembers the innermost run across steps, since the generator may open children."""

    def __init__(self, opening: Run, around: LiveRun | None) -> None:
        life = opening._life
        life.open(opening, around)
        self._inside = None if life.is_off else life.run

    def __enter__(self) -> None:
        self._outside = context.bound()
        context.bind(self._inside)

    def __exit__(self, *exception: object) -> None:
        self._inside = context.bound()
        context.bind(self._outside)


def _steps(generator: Iterable[_Item], opening: Run, around: LiveRun | None) -> Generator[_Item, None, Any]:
    life, binding = opening._life, _Binding(opening, around)
    items = None
    try:
        try:
            while True:
                with binding:
                    items = iter(generator) if items is None else items
                    try:
                        item = next(items)
                    except StopIteration as end:
                        result = end.value
                        break
                yield item
                _halt_if_stopped(life.run)
        finally:
            with binding:
                getattr(items, "close", lambda: None)()
    except BaseException as error:
        life.close(error)
        raise
    life.close(None)
    return result


async def _async_steps(
    generator: AsyncIterable[_Item], opening: Run, around: LiveRun | None
) -> AsyncGenerator[_Item, None]:
    life = opening._life
    await life.admit_off_the_loop(around)
    binding = _Binding(opening, around)
    items, is_interrupted = None, False
    try:
        try:
            while True:
                with binding:
                    items = aiter(generator) if items is None else items
                    life.watch_task()
                    try:
                        item = await anext(items)
                    except BaseException as error:
                        is_interrupted = life.release_task(error)
                        if isinstance(error, StopAsyncIteration):
                            break
                        raise
                    life.release_task(None)
                yield item
                _halt_if_stopped(life.run)
        finally:
            if close := getattr(items, "aclose", None):
                with binding:
                    await close()
            await life.settle_off_the_loop()
    except BaseException as error:
        await life.aclose(None if is_interrupted else error)
        raise
    await life.aclose(None)


def _halt_if_stopped(live: LiveRun) -> None:
    """A generator that has met the halt itself may go on, to tell its reader."""
    stop = live.stops.pending()
    if stop is not None and not stop.was_raised:
        raise stop.to_halt()
