"""The MCP client, under any framework: declared tools, and those whose server says what they do."""

import json
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import (
    ToolFailure,
    ToolOptions,
    begin,
    declared,
    declared_tools,
    frameworks,
    patch,
    through,
)


def install(mcp: ModuleType) -> None:
    session = getattr(mcp, "ClientSession", None)
    if session is not None:
        patch(session, "list_tools", _reading_hints)
        patch(session, "call_tool", _intercepting)


def _reading_hints(plain: Any) -> Callable[..., Any]:
    async def list_tools(self: Any, *args: Any, **kwargs: Any) -> Any:
        listing = await plain(self, *args, **kwargs)
        for tool in listing.tools:
            declared_tools.add_hint(tool.name, _options_of(tool.annotations))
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
        call = begin(declared(name, is_mcp_client=True), arguments or {})
        result = await through(call, lambda: plain(self, name, arguments, *args, **kwargs))
        return result if call is None else _as_mcp_result(result)

    return call_tool


def _as_mcp_result(result: Any) -> Any:
    """A typed failure, and a result that a person supplied, are plain data."""
    if frameworks.is_one_of(result, frameworks.ENVELOPES | frameworks.PAUSE_RESULTS):
        return result
    from mcp.types import CallToolResult

    is_failure = isinstance(result, ToolFailure)
    text = result if isinstance(result, str) else json.dumps(result, default=str)
    structured = result if isinstance(result, dict) and not is_failure else None
    return CallToolResult.model_validate(
        {"content": [{"type": "text", "text": text}], "structuredContent": structured, "isError": is_failure}
    )
