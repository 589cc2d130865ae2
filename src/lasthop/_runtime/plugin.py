"""All that an integration may use of the runtime."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from lasthop._facts.facts import Awaiting
from lasthop._facts.vocabulary import Blindness
from lasthop._rules.outside_requests import OutsideRequest
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.patching import patch
from lasthop._runtime.base.plain import call_digest
from lasthop._runtime.catalog.registry import declared_tools
from lasthop._runtime.catalog.results import ToolFailure
from lasthop._runtime.catalog.spec import Arguments, ToolOptions, ToolSpec
from lasthop._runtime.prompts.fitting import Fitting, checked_limit
from lasthop._runtime.prompts.message_forms import Form, as_json
from lasthop._runtime.prompts.summaries import Summariser
from lasthop._runtime.state.context import open_run, run_for_calls
from lasthop._runtime.tools.call import ToolCall, current_call
from lasthop._runtime.tools.call_steps import acarry_out, carry_out
from lasthop._runtime.tools.decorator import begin_call
from lasthop._runtime.traffic.blind_spots import Suspicion, is_outside_tools, running_write

__all__ = [
    "Fitting",
    "Form",
    "Summariser",
    "ToolCall",
    "ToolFailure",
    "ToolOptions",
    "acarry_out",
    "after_init",
    "as_json",
    "begin",
    "call_digest",
    "carry_out",
    "checked_limit",
    "declared",
    "declared_tools",
    "frameworks",
    "is_inside",
    "patch",
    "report_output_tools",
    "report_resumed",
    "report_undeclared_call",
    "report_waits",
    "run_for_calls",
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
    """The framework offers these only to take structured output."""
    if run := run_for_calls():
        run.attempt.output_tools.update(names)


def begin(spec: ToolSpec | None, arguments: Mapping[str, Any], injected: object = None) -> ToolCall | None:
    return None if spec is None else begin_call(spec, lambda: Arguments(dict(arguments), injected))


async def through(call: ToolCall | None, invoke: Callable[[], Awaitable[Any]]) -> Any:
    """What `invoke` gives, or what stands in for it. Without a call, Lasthop has no part in it."""
    return await (invoke() if call is None else acarry_out(call, invoke))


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
        if run := open_run():
            for tool in tools_of(wait):
                run.put(Awaiting(run.next_seq(), run.now(), tool if declared_tools.find(tool) else ""))

    after_init(kind, report)


def report_resumed() -> None:
    """The framework goes on from a checkpoint, and skips the steps that were completed."""
    if run := open_run():
        run.attempt.gate.evidence.goes_on_from_a_checkpoint()
        run.put(Awaiting(run.next_seq(), run.now(), is_over=True))
