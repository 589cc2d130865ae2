"""All that an integration may use of the runtime."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from lasthop._facts.facts import Awaiting
from lasthop._facts.vocabulary import Blindness
from lasthop._rules.outside_requests import OutsideRequest
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.halts import FinalHalt, Halt
from lasthop._runtime.base.patching import patch
from lasthop._runtime.base.plain import call_digest
from lasthop._runtime.catalog.registry import declared_tools
from lasthop._runtime.catalog.results import FlaggedError, ToolFailure
from lasthop._runtime.catalog.spec import Arguments, ToolOptions, ToolSpec
from lasthop._runtime.prompts.fitting import FitOptions, Fitting, checked_limit
from lasthop._runtime.prompts.message_forms import Form, as_json
from lasthop._runtime.prompts.summaries import Summariser
from lasthop._runtime.state.context import open_run, run_for_calls
from lasthop._runtime.tape.replay import ReplayEnds
from lasthop._runtime.tools.call import ToolCall, current_call
from lasthop._runtime.tools.call_steps import acarry_out, carry_out
from lasthop._runtime.tools.decorator import begin_call
from lasthop._runtime.traffic.blind_spots import Suspicion, is_outside_tools, running_write

__all__ = [
    "FinalHalt",
    "FitOptions",
    "Fitting",
    "FlaggedError",
    "Form",
    "Halt",
    "Summariser",
    "ToolCall",
    "ToolFailure",
    "ToolOptions",
    "acarry_out",
    "after_init",
    "as_json",
    "before",
    "begin",
    "bound_arguments",
    "call_digest",
    "carry_out",
    "checked_limit",
    "current_call",
    "declared",
    "declared_tools",
    "framework_call",
    "frameworks",
    "guarded",
    "is_inside",
    "patch",
    "report_offered_to_hooks",
    "report_output_tools",
    "report_resumed",
    "report_undeclared_call",
    "report_wait",
    "report_waits",
    "run_for_calls",
    "sync_through",
    "through",
]


def declared(name: str) -> ToolSpec | None:
    """None for a decorated function, which sees to itself. An MCP tool is left to the client, where `isError` shows."""
    spec = declared_tools.find(name)
    return spec if spec and spec.function is None and not declared_tools.is_from_mcp(name) else None


def is_inside(tool: str) -> bool:
    """Whether this is the body of a declared tool of this name, which has passed the gate already."""
    call = current_call()
    return call is not None and call.spec.name == tool


def report_undeclared_call(tool: str) -> None:
    """A client is about to call a tool of which nobody has said what it does."""
    if call := running_write():
        call.requests.append(OutsideRequest("POST", status=200, reply=b""))  # it may be a search, or a write
    elif (run := run_for_calls()) and is_outside_tools(run):
        Suspicion(run, Blindness.UNDECLARED_TOOL, tool).confirm()


def report_output_tools(names: Iterable[str]) -> None:
    """The framework offers these only to take its answer, or to hand over to another agent."""
    if run := run_for_calls():
        run.attempt.output_tools.update(names)


def begin(spec: ToolSpec | None, arguments: Mapping[str, Any], injected: object = None) -> ToolCall | None:
    return None if spec is None else begin_call(spec, lambda: Arguments(dict(arguments), injected))


async def through(call: ToolCall | None, invoke: Callable[[], Awaitable[Any]]) -> Any:
    """What `invoke` gives, or what stands in for it. Without a call, Lasthop has no part in it."""
    return await (invoke() if call is None else acarry_out(call, invoke))


def framework_call(name: str, arguments: Mapping[str, Any]) -> ToolCall | None:
    """A framework is about to run this tool. None unless it is declared, and has not passed the gate already."""
    run = run_for_calls()
    if run is not None and declared_tools.find(name) is None and not is_inside(name):
        if run.attempt.replay is not None:
            raise run.end_replay(ReplayEnds(f"The code calls {name}, which is not declared, so it would really run."))
        report_undeclared_call(name)
    injected = {key: value for key, value in arguments.items() if frameworks.is_one_of(value, frameworks.CONTEXT_TYPES)}
    own = {key: value for key, value in arguments.items() if key not in injected}
    return begin(declared(name), own, next(iter(injected.values()), None))


def bound_arguments(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any] | None:
    """With plain defaults filled in. None if the body cannot start, and so leaves nothing in doubt."""
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return None
    parameters = signature.parameters.items()
    defaults = {name: each.default for name, each in parameters if isinstance(each.default, str | int | float | None)}
    return {**defaults, **signature.bind_partial(*args).arguments, **kwargs}


def report_offered_to_hooks(tool: str) -> None:
    """The framework's own hooks have this call, and may answer it without running the tool."""
    if run := run_for_calls():
        run.attempt.met_tools.add(tool)


def guarded(name: str, function: Callable[..., Any], *, like: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A tool's own function, passed through the gate. `like` has its parameters, if it takes any itself."""

    def call_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall | None:
        given = bound_arguments(inspect.signature(like or function), args, kwargs)
        return None if given is None else framework_call(name, given)

    def call_tool(*args: Any, **kwargs: Any) -> Any:
        return sync_through(call_for(args, kwargs), lambda: function(*args, **kwargs))

    async def call_async_tool(*args: Any, **kwargs: Any) -> Any:
        return await through(call_for(args, kwargs), lambda: function(*args, **kwargs))

    return call_async_tool if inspect.iscoroutinefunction(function) else call_tool


def sync_through(call: ToolCall | None, invoke: Callable[[], Any]) -> Any:
    return invoke() if call is None else carry_out(call, invoke)


def before(owner: object, method: str, note: Callable[..., None]) -> None:
    """`note` gets the arguments of each call of this method."""

    def wrap(plain: Any) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with contained:
                note(*args, **kwargs)
            return plain(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        return call_async if inspect.iscoroutinefunction(plain) else call

    patch(owner, method, wrap)


def after_init(kind: type, note: Callable[[Any], None]) -> None:
    """`note` gets each new object of this class."""

    def wrap(plain: Any) -> Callable[..., None]:
        def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
            plain(self, *args, **kwargs)
            note(self)

        return initialise

    patch(kind, "__init__", wrap)


def report_waits(kind: type, tools_of: Callable[[Any], list[str]]) -> None:
    """A framework builds an object of this class when it stops to wait for a person."""

    def report(wait: Any) -> None:
        for tool in tools_of(wait):
            report_wait(tool)

    after_init(kind, report)


def report_wait(tool: str = "") -> None:
    """The framework is about to stop, until a person has answered."""
    if run := open_run():
        run.attempt.met_tools.add(tool)
        run.put(Awaiting(run.next_seq(), run.now(), tool if declared_tools.find(tool) else ""))


def report_resumed() -> None:
    """The framework goes on from a checkpoint, and skips the steps that were completed."""
    if run := open_run():
        run.attempt.gate.evidence.goes_on_from_a_checkpoint()
        run.put(Awaiting(run.next_seq(), run.now(), is_over=True))
