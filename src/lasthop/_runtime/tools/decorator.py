"""`lasthop.tool` and `lasthop.declare`, and the entry through which integrations pass a declared tool's calls."""

import functools
import inspect
import re
import uuid
from collections.abc import Callable
from typing import Any, TypeVar, Unpack, cast

from lasthop._facts.facts import BlindSpot
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.catalog.registry import declared_tools
from lasthop._runtime.catalog.spec import Arguments, ToolArguments, ToolOptions, ToolSpec
from lasthop._runtime.gate.data import idempotency_key_of
from lasthop._runtime.journal import process
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import open_runs
from lasthop._runtime.tools.call import ToolCall, current_call
from lasthop._runtime.tools.call_steps import acarry_out, carry_out

_Function = TypeVar("_Function", bound=Callable[..., Any])


def tool(
    _misplaced: None = None, /, *, name: str | None = None, **options: Unpack[ToolArguments]
) -> Callable[[_Function], _Function]:
    """Declare a tool. Put it directly on the function, under the framework's own decorator.

    - `effect` (required): "write" if the tool changes anything in the outside world, else "read". Or a function of the
      arguments that returns one of the two, for a tool such as `bash`. If it raises, the call is a write.
    - `name`: the name that the model knows, if it is not the function's.
    - `summary`: what one call does, with its arguments in braces: "Draft bill for {vendor}".
    - `key`: a function of the arguments that says which calls are the same write. By default, all arguments count.
    - `reconcile`: asked whether a write in doubt happened. It gets an object with `arguments`, `context` and
      `idempotency_key`, and returns the write's result, `NOT_APPLIED`, or None if it cannot tell.
    - `accepts_key`: the outside system deduplicates by `idempotency_key()`, so a write in doubt may be sent again.
    - `repeatable`: the same call may rightly be made several times in one task.
    - `not_applied`: exception types that prove that nothing was written.
    - `scope`: a write in doubt blocks further writes of its task. "session" blocks those of the whole session.
    - `on_failure`: "raise" raises `ToolError` where a `ToolFailure` would be returned.
    - `detect_errors`: False takes a result that looks like an error as data.
    - `retries`: how often to run it again after a passing failure, where that is safe.
    - `polls`: the tool waits by making the same call again, so that is not reported as a loop.
    """
    if _misplaced is not None:
        raise TypeError('Say what the tool does: @lasthop.tool(effect="read") or @lasthop.tool(effect="write")')
    checked = ToolOptions.checked(**options)

    def decorate(function: _Function) -> _Function:
        _check_function(function)
        own_name = getattr(function, "__name__", None) or getattr(getattr(function, "func", None), "__name__", "")
        spec = ToolSpec(_checked_name(name or own_name), checked, function)
        declared_tools.add(spec)

        def call_tool(*args: Any, **kwargs: Any) -> Any:
            call = begin_call(spec, spec.arguments, args, kwargs)
            if call is None:
                return function(*args, **kwargs)
            return carry_out(call, functools.partial(function, *args, **kwargs))

        async def call_async_tool(*args: Any, **kwargs: Any) -> Any:
            call = begin_call(spec, spec.arguments, args, kwargs)
            if call is None:
                return await function(*args, **kwargs)
            return await acarry_out(call, functools.partial(function, *args, **kwargs))

        is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
        return cast(_Function, functools.wraps(function)(call_async_tool if is_async else call_tool))

    return decorate


def declare(name_or_glob: str, **options: Unpack[ToolArguments]) -> None:
    """Declare tools that you cannot decorate, by name or by a pattern such as "erp_*". Takes `tool`'s options.

    It covers calls made through the MCP client and the frameworks that the manual lists. Elsewhere it warns.
    """
    checked = ToolOptions.checked(**options)
    if re.search(r"[*?\[]", _checked_name(name_or_glob)):
        declared_tools.add_pattern(name_or_glob, checked)
    else:
        declared_tools.add(ToolSpec(name_or_glob, checked))


def idempotency_key() -> str:
    """Inside a write tool: a key to send to the outside system. It is the same in every attempt at this write."""
    call = current_call()
    while call is not None and not call.spec.is_write:
        call = call.outer
    if call is not None:
        return idempotency_key_of(call.effect) if call.effect else new_id()
    if context.run_for_calls() is not None:
        raise RuntimeError('idempotency_key() works only inside a tool with effect="write".')
    # Outside any run, and in `off` mode, the tool must still work. There is no attempt to share the key with.
    return str(uuid.uuid4())


def begin_call(spec: ToolSpec, bind: Callable[..., Arguments], *given: Any) -> ToolCall | None:
    """None if the call is not Lasthop's to handle."""
    run, outer = context.run_for_calls(), current_call()
    if run is None:
        if spec.options.effect == "write" and process.recorder().settings.mode is not Mode.OFF:
            _note_stray_write(spec.name)
        return None
    # An integration and the decorator, or two integrations, may see the same call.
    if outer is not None and outer.spec.function is None and outer.spec.name == spec.name:
        return None
    arguments = bind(*given)
    return ToolCall(run, spec.for_call(arguments.named), arguments, outer)


def _note_stray_write(name: str) -> None:
    log.warning(
        "The write tool %s was called outside any run, so Lasthop does not record it. Call it inside lasthop.run().",
        name,
    )
    for run in list(open_runs(process.recorder()).values()):
        if run.attempt.gate.evidence.awaits(name):
            run.put(BlindSpot(run.next_seq(), run.now()))


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[^\s\x00]{1,200}", name):
        raise ValueError(f"A tool needs a name without spaces, as the model knows it; got {name!r}")
    return name


def _check_function(function: object) -> None:
    if not callable(function) or frameworks.is_one_of(function, frameworks.TOOL_TYPES):
        raise TypeError(
            f"@lasthop.tool takes a function, not {type(function).__name__}. "
            "Put it directly on the function, under the framework's own decorator, or use lasthop.declare."
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("A tool must return its result: a generator would do its work after the call has ended.")
