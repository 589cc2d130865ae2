"""All that an integration may use of the runtime."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from lasthop._facts.facts import Awaiting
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
from lasthop._runtime.tools.call import ToolCall
from lasthop._runtime.tools.call_steps import acarry_out, carry_out
from lasthop._runtime.tools.decorator import begin_call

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
    "patch",
    "report_resumed",
    "report_waits",
    "run_for_calls",
    "through",
]


def declared(name: str, *, is_mcp_client: bool = False) -> ToolSpec | None:
    """None for a decorated function, which sees to itself. An MCP tool is left to the client, where `isError` shows."""
    spec = declared_tools.find(name)
    return spec if spec and spec.function is None and (is_mcp_client or not declared_tools.is_from_mcp(name)) else None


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
