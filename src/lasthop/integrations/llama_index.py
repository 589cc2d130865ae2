"""LlamaIndex: declared tools, waits for a person, and handoffs."""

import copy
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import (
    FlaggedError,
    before,
    framework_call,
    guarded,
    patch,
    report_output_tools,
    report_waits,
    run_for_calls,
    through,
)


def install(module: ModuleType) -> None:
    if module.__name__.endswith("function_tool"):
        for method in ("call", "acall"):
            patch(module.FunctionTool, method, _with_guarded_function)
        return
    from llama_index.core.workflow import InputRequiredEvent

    for agent in (module.BaseWorkflowAgent, module.AgentWorkflow):
        patch(agent, "_call_tool", _guarding_other_tools)
    before(module.AgentWorkflow, "_get_handoff_tool", lambda *given: report_output_tools(["handoff"]))
    report_waits(InputRequiredEvent, lambda event: [""])


def _with_guarded_function(plain: Any) -> Callable[..., Any]:
    def twin_of(tool: Any) -> Any:
        is_handoff = getattr(tool.real_fn, "__module__", "").endswith("multi_agent_workflow")
        if run_for_calls() is None or is_handoff:
            return tool
        twin, name = copy.copy(tool), tool.metadata.get_name()
        twin._fn, twin._async_fn = (guarded(name, each, like=tool.real_fn) for each in (tool._fn, tool._async_fn))
        return twin

    async def acall(self: Any, *args: Any, **kwargs: Any) -> Any:
        return await plain(twin_of(self), *args, **kwargs)

    return acall if plain.__name__ == "acall" else lambda self, *args, **kwargs: plain(twin_of(self), *args, **kwargs)


def _guarding_other_tools(plain: Any) -> Callable[..., Any]:
    async def call_tool(self: Any, ctx: Any, tool: Any, tool_input: dict[str, Any]) -> Any:
        from llama_index.core.tools import FunctionTool, ToolOutput

        if isinstance(tool, FunctionTool):
            return await plain(self, ctx, tool, tool_input)
        name, outputs = tool.metadata.get_name(), []

        async def run() -> Any:
            outputs.append(output := await plain(self, ctx, tool, tool_input))
            if output.exception is not None:
                raise output.exception
            return FlaggedError(output.content) if output.is_error else output.content

        try:
            value = await through(framework_call(name, tool_input), run)
        except Exception as error:
            if outputs and error is outputs[-1].exception:
                return outputs[-1]
            raise
        if outputs and getattr(value, "content", value) == outputs[-1].content:
            return outputs[-1]
        return ToolOutput(content=str(value), tool_name=name, raw_input=tool_input, raw_output=value)

    return call_tool
