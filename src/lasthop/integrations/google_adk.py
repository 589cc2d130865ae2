"""Google's Agent Development Kit: declared tools, confirmations, transfers and structured output."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import (
    before,
    bound_arguments,
    current_call,
    framework_call,
    frameworks,
    patch,
    report_offered_to_hooks,
    report_output_tools,
    report_wait,
    through,
)

_OWN_TOOLS = ("set_model_response", "transfer_to_agent", "exit_loop")
_FUNCTION_TOOL = frozenset({"google.FunctionTool"})


def install(runners: ModuleType) -> None:
    from google.adk.models.llm_request import LlmRequest
    from google.adk.plugins.plugin_manager import PluginManager
    from google.adk.tools.function_tool import FunctionTool
    from google.adk.tools.tool_context import ToolContext

    # After ADK has checked the arguments, and has asked for any confirmation.
    patch(FunctionTool, "_invoke_callable", _invoking)
    before(PluginManager, "run_before_tool_callback", _guard_its_class)
    before(LlmRequest, "append_tools", lambda request, tools: report_output_tools(t.name for t in tools if _is_own(t)))
    for asking in ("request_confirmation", "request_credential"):
        before(ToolContext, asking, _asks_a_person)


def _is_own(tool: Any) -> bool:
    return tool.name in _OWN_TOOLS and getattr(tool, "func", tool).__module__.startswith("google.adk")


def _asks_a_person(*args: Any, **kwargs: Any) -> None:
    if call := current_call():
        call.is_waiting = True
    report_wait()


def _invoking(plain: Any) -> Callable[..., Any]:
    async def invoke_callable(self: Any, target: Any, args_to_call: dict[str, Any]) -> Any:
        call = None
        if target is self.func and not _is_own(self):
            call = framework_call(self.name, _with_defaults(target, args_to_call))
        return await through(call, lambda: plain(self, target, args_to_call))

    return invoke_callable


def _with_defaults(function: Any, given: dict[str, Any]) -> dict[str, Any]:
    with suppress(ValueError):  # it has no signature
        return bound_arguments(inspect.signature(function), (), given) or given
    return given


def _guard_its_class(plugins: Any, *, tool: Any, **others: Any) -> None:
    """Each kind of tool has a `run_async` of its own."""
    report_offered_to_hooks(tool.name)
    if not (frameworks.is_one_of(tool, _FUNCTION_TOOL) or _is_own(tool)):
        patch(type(tool), "run_async", _running)


def _running(plain: Any) -> Callable[..., Any]:
    async def run_async(self: Any, *, args: dict[str, Any], tool_context: Any) -> Any:
        is_left = frameworks.is_one_of(self, _FUNCTION_TOOL) or _is_own(self)
        call = None if is_left else framework_call(self.name, args)
        return await through(call, lambda: plain(self, args=args, tool_context=tool_context))

    return run_async
