"""The OpenAI Agents SDK: declared function and custom tools, approvals, handoffs, and `fit`."""

import copy
import dataclasses
import functools
import inspect
import json
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lasthop._runtime.plugin import (
    FitOptions,
    Fitting,
    Form,
    Summariser,
    ToolFailure,
    after_init,
    begin,
    checked_limit,
    declared,
    frameworks,
    patch,
    report_waits,
    run_for_calls,
    through,
)
from lasthop._wire.values import parse
from lasthop.integrations._chat_form import chat_tool

if TYPE_CHECKING:
    from agents.run_config import CallModelData, CallModelInputFilter, ModelInputData


__all__ = ["fit"]


def fit(
    max_tokens: int, *, summarise: "Summariser | None" = None, restate: bool = False, pins_in_system: bool = False
) -> "CallModelInputFilter":
    """Apply `run.fit` to every request: `RunConfig(call_model_input_filter=fit(30_000))`.

    `summarise` gets the removed input items and returns text. It may be async.
    """

    checked_limit(max_tokens, summarise)
    options = FitOptions(summarise, restate, pins_in_system)

    async def fit_input(call: "CallModelData[Any]") -> "ModelInputData":
        given = call.model_data
        tools = [
            chat_tool(tool.name, getattr(tool, "description", None), getattr(tool, "params_json_schema", None))
            for tool in call.agent.tools
        ]
        run = run_for_calls()
        fitting = Fitting(
            run, Form(), given.input, max_tokens, system=given.instructions or "", tools=tools, options=options
        )
        fitted = await fitting.arun()
        return dataclasses.replace(given, input=fitted, instructions=fitting.system or given.instructions)

    return fit_input


def install(agents: ModuleType) -> None:
    # Many applications have a package of their own by this name.
    if hasattr(agents, "Runner") and hasattr(agents, "AgentsException"):
        patch(agents.AgentBase, "get_all_tools", _with_interception)
        after_init(agents.Handoff, lambda handoff: frameworks.own_tools.add(handoff.tool_name))
        report_waits(agents.ToolApprovalItem, lambda item: [item.tool_name or ""])


def _with_interception(plain: Any) -> Callable[..., Any]:
    async def get_all_tools(self: Any, *args: Any, **kwargs: Any) -> Any:
        tools = await plain(self, *args, **kwargs)
        if run_for_calls() is None:
            return tools
        return [
            _intercepted(tool) if hasattr(tool, "on_invoke_tool") and declared(tool.name) else tool for tool in tools
        ]

    return get_all_tools


def _intercepted(tool: Any) -> Any:
    twin = copy.copy(tool)
    handler = twin.on_invoke_tool
    if getattr(tool, "type", None) == "custom":
        twin.on_invoke_tool = _intercepting_custom(tool.name, handler)
    # Inside the SDK's error handler where there is one, since that turns every exception into the same sentence.
    elif handler is not tool.on_invoke_tool and hasattr(handler, "_invoke_tool_impl"):
        handler._invoke_tool_impl = _intercepting(tool.name, handler._invoke_tool_impl)
    else:
        twin.on_invoke_tool = _intercepting(tool.name, handler)
    return twin


def _intercepting(name: str, plain: Any) -> Callable[..., Any]:
    @functools.wraps(plain)
    async def invoke(tool_context: Any, arguments: str) -> Any:
        values = parse(arguments or "{}")
        call = begin(declared(name), values, tool_context) if isinstance(values, dict) else None
        return await through(call, lambda: plain(tool_context, arguments))

    return invoke


def _intercepting_custom(name: str, plain: Any) -> Callable[..., Any]:
    """A custom tool takes free text, and may be sync."""

    async def invoke(tool_context: Any, text: str) -> Any:
        result = await through(
            begin(declared(name), {"input": text}, tool_context), lambda: _awaited(plain, tool_context, text)
        )
        return json.dumps(result) if isinstance(result, ToolFailure) else result

    return invoke


async def _awaited(function: Any, *args: Any) -> Any:
    result = function(*args)
    return await result if inspect.isawaitable(result) else result
