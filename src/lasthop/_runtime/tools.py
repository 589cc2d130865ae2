"""`lasthop.tool`: declares a function as an agent's tool, and records its calls."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeVar, cast

from lasthop._facts.vocabulary import Mode
from lasthop._runtime import context, process, waiting
from lasthop._runtime.containment import log
from lasthop._runtime.tool_call import ToolCall
from lasthop._runtime.tool_spec import ToolSpec, declared_tools

_Function = TypeVar("_Function", bound=Callable[..., Any])


def tool(
    _misplaced: None = None,
    /,
    *,
    effect: Literal["read", "write"] | None = None,
    name: str | None = None,
    summary: str | None = None,
) -> Callable[[_Function], _Function]:
    """Declare a tool. Put it directly on the function, under the framework's own decorator.

    `effect` is "write" if the tool changes anything in the outside world, else "read". `summary` says what one
    call does, with its arguments in braces: "Draft bill for {vendor}".
    """
    if _misplaced is not None or effect is None:
        raise TypeError('Say what the tool does: @lasthop.tool(effect="read") or @lasthop.tool(effect="write")')
    if effect not in ("read", "write"):
        raise ValueError(f'effect must be "read" or "write", not {effect!r}')

    def decorate(function: _Function) -> _Function:
        spec = ToolSpec(function, effect == "write", name, summary)
        declared_tools.add(spec.name)
        wrapper = _async_wrapper(function, spec) if spec.is_async else _wrapper(function, spec)
        return cast(_Function, functools.wraps(function)(wrapper))

    return decorate


def _begin(spec: ToolSpec, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall | None:
    scope = context.scope_for_calls()
    if scope is not None:
        return ToolCall(scope, spec, args, kwargs)
    if spec.is_write and process.recorder().settings.mode is not Mode.OFF:
        log.warning("The write tool %s was called outside any run, so Lasthop does not record it.", spec.name)
    return None


def _wrapper(function: Callable[..., Any], spec: ToolSpec) -> Callable[..., Any]:
    def call_tool(*args: Any, **kwargs: Any) -> Any:
        call = _begin(spec, args, kwargs)
        if call is None:
            return function(*args, **kwargs)
        if spec.is_write:
            call.record_intent()
        try:
            with call:
                result = function(*args, **kwargs)
        except BaseException as error:
            call.settle(call.raised(error))
            raise
        # An async function behind a sync decorator has not run yet.
        if inspect.iscoroutine(result):
            return _await_result(call, result)
        call.settle(call.returned(result))
        return result

    return call_tool


def _async_wrapper(function: Callable[..., Any], spec: ToolSpec) -> Callable[..., Any]:
    async def call_tool(*args: Any, **kwargs: Any) -> Any:
        call = _begin(spec, args, kwargs)
        if call is None:
            return await function(*args, **kwargs)
        if spec.is_write:
            intent = waiting.start(call.record_intent)
            try:
                await waiting.finish(intent)
            except BaseException:
                intent.add_done_callback(lambda _: call.withdraw())
                raise

        async def invoke() -> Any:
            return await function(*args, **kwargs)

        return await _await_result(call, invoke())

    return call_tool


async def _await_result(call: ToolCall, pending: Awaitable[Any]) -> Any:
    try:
        with call:
            result = await pending
    except BaseException as error:
        settlement = call.raised(error)
        if settlement is not None and isinstance(error, Exception):
            await waiting.in_thread(call.settle, settlement)
        elif settlement is not None:
            call.settle_later(settlement)
        raise
    if settlement := call.returned(result):
        await waiting.in_thread(call.settle, settlement)
    return result
