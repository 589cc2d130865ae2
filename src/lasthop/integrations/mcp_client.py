"""The MCP client, under any framework: declared tools, and those whose server says what they do."""

import json
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import (
    ToolFailure,
    ToolOptions,
    begin,
    declared_tools,
    frameworks,
    is_inside,
    patch,
    report_undeclared_call,
    through,
)


def install(module: ModuleType) -> None:
    # The two clients follow a task's handle to its result, which their session does not.
    if hasattr(module, "ClientToolsMixin"):
        patch(module.ClientToolsMixin, "call_tool_mcp", _intercepting)
    elif hasattr(module, "ClientSession"):
        patch(module.ClientSession, "list_tools", _reading_hints)
        patch(module.ClientSession, "call_tool", _intercepting)
        if hasattr(module, "Client"):  # since version 2
            patch(module.Client, "call_tool", _intercepting)


def _server_of(client: Any) -> str | None:
    with suppress(AttributeError, RuntimeError):  # it has no name, or is not connected
        return f"mcp:{getattr(client, 'session', client).server_info.name}"
    return None


def _reading_hints(plain: Any) -> Callable[..., Any]:
    async def list_tools(self: Any, *args: Any, **kwargs: Any) -> Any:
        listing = await plain(self, *args, **kwargs)
        for tool in listing.tools:
            declared_tools.add_hint(tool.name, _server_of(self), _options_of(tool.annotations))
        return listing

    return list_tools


def _options_of(annotations: Any) -> ToolOptions | None:
    hints = annotations.model_dump(by_alias=True, exclude_none=True) if annotations else {}
    if hints.get("readOnlyHint"):
        return ToolOptions("read")
    if hints.keys() & {"readOnlyHint", "destructiveHint", "idempotentHint"}:
        # An idempotent tool sets state, so open, close, open is no loop.
        return ToolOptions("write", repeatable=bool(hints.get("idempotentHint")))
    return None


def _intercepting(plain: Any) -> Callable[..., Any]:
    async def call_tool(self: Any, name: str, arguments: Any = None, *args: Any, **kwargs: Any) -> Any:
        spec = declared_tools.find_on_server(name, _server_of(self))
        if spec is None and not is_inside(name):
            report_undeclared_call(name)
        call = None if is_inside(name) else begin(spec, arguments or {})
        result = await through(call, lambda: plain(self, name, arguments, *args, **kwargs))
        return result if call is None else _as_mcp_result(result)

    return call_tool


def _as_mcp_result(result: Any) -> Any:
    """A typed failure, and a result that a person supplied, are plain data."""
    if frameworks.is_one_of(result, frameworks.ENVELOPES | frameworks.TASK_HANDLE_BASES):
        return result
    from mcp.types import CallToolResult

    is_failure = isinstance(result, ToolFailure)
    text = result if isinstance(result, str) else json.dumps(result, default=str)
    structured = result if isinstance(result, dict) and not is_failure else None
    return CallToolResult.model_validate(
        {"content": [{"type": "text", "text": text}], "structuredContent": structured, "isError": is_failure}
    )
