"""What the integrations have in common."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from lasthop._facts.facts import Awaiting
from lasthop._runtime.base.patching import patch
from lasthop._runtime.catalog import registry
from lasthop._runtime.catalog.spec import Arguments, ToolSpec
from lasthop._runtime.state import context
from lasthop._runtime.tools.call import ToolCall
from lasthop._runtime.tools.call_steps import acarry_out
from lasthop._runtime.tools.decorator import begin_call


def declared(name: str, *, is_mcp_client: bool = False) -> ToolSpec | None:
    """None for a decorated function, which sees to itself. An MCP tool is left to the client, where `isError` shows."""
    spec = registry.find(name)
    return spec if spec and spec.function is None and (is_mcp_client or not registry.is_from_mcp(name)) else None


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
        if scope := context.open_scope():
            for tool in tools_of(wait):
                scope.put(Awaiting(scope.next_seq(), scope.now(), tool if registry.find(tool) else ""))

    after_init(kind, report)


def chat_call(call_id: str | None, name: str | None, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def chat_tool(name: str, description: str | None, schema: object) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
