"""Strands Agents: declared tools, interrupts and structured output."""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import (
    FlaggedError,
    ToolFailure,
    after_init,
    declared,
    framework_call,
    patch,
    report_output_tools,
    report_waits,
    run_for_calls,
    through,
)


def install(strands: ModuleType) -> None:
    from strands.tools.structured_output._structured_output_tool import StructuredOutputTool

    # Every agent's hooks, also those of an agent that was made before the first run.
    patch(strands.hooks.HookRegistry, "get_callbacks_for", _with_own_hook)
    report_waits(strands.agent.AgentResult, lambda result: [""] if result.interrupts else [])
    after_init(StructuredOutputTool, lambda tool: report_output_tools([tool.tool_name]))


def _with_own_hook(plain: Any) -> Callable[..., Any]:
    def get_callbacks_for(self: Any, event: Any) -> Iterator[Any]:
        yield from plain(self, event)
        if type(event).__name__ == "BeforeToolCallEvent":
            yield _before_tool_call

    return get_callbacks_for


def _before_tool_call(event: Any) -> None:
    tool = event.selected_tool
    if tool is None or run_for_calls() is None or type(tool).__name__ == "StructuredOutputTool":
        return
    if declared(tool.tool_name):
        event.selected_tool = _GuardedTool(tool)
    else:
        framework_call(tool.tool_name, {})  # an undeclared one is noted, and ends a replay


class _GuardedTool:
    def __init__(self, tool: Any) -> None:
        self._tool = tool

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    async def stream(self, tool_use: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        """The tool's progress events come with its result, since the gate waits for the whole call."""
        from strands.interrupt import InterruptException
        from strands.types._events import ToolInterruptEvent, ToolResultEvent

        progress: list[Any] = []

        async def run() -> Any:
            progress[:] = [event async for event in self._tool.stream(tool_use, *args, **kwargs)]
            last = progress.pop()
            if isinstance(last, ToolInterruptEvent):
                raise InterruptException(last.interrupts[0])
            if getattr(last, "exception", None):
                raise last.exception
            return _value_of(last.tool_result if isinstance(last, ToolResultEvent) else last)

        given = self._validated(tool_use.get("input") or {})
        value = await through(framework_call(self._tool.tool_name, given) if isinstance(given, dict) else None, run)
        for event in progress:
            yield event
        yield ToolResultEvent({**_as_result(value), "toolUseId": tool_use["toolUseId"]})

    def _validated(self, given: Any) -> Any:
        """None for arguments that Strands rejects. They never reach the tool, so they leave no write in doubt."""
        try:
            return self._tool._metadata.validate_input(given) if hasattr(self._tool, "_metadata") else given
        except ValueError:
            return None


def _value_of(result: dict[str, Any]) -> Any:
    texts = [block.get("text") for block in result["content"]]
    if result["status"] == "error":
        return FlaggedError(
            "\n".join(
                text or json.dumps(block, default=str) for text, block in zip(texts, result["content"], strict=True)
            )
        )
    return texts[0] if len(texts) == 1 and texts[0] is not None else {"status": "success", "content": result["content"]}


def _as_result(value: Any) -> dict[str, Any]:
    if isinstance(value, dict) and value.keys() == {"status", "content"}:
        return value
    text = value.content if isinstance(value, FlaggedError) else value
    status = "error" if isinstance(value, FlaggedError | ToolFailure) else "success"
    return {"status": status, "content": [{"text": text if isinstance(text, str) else json.dumps(text, default=str)}]}
