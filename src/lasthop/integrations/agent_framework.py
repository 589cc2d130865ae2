"""Microsoft Agent Framework: declared tools, and approvals."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import framework_call, patch, report_waits, through


def install(module: ModuleType) -> None:
    if module.__name__.endswith("_tools"):
        # After the arguments are checked and approved, and before the result is turned into content.
        patch(module.FunctionTool, "_invoke_function", _invoking)
    else:
        report_waits(module.Content, _tools_awaited)


def _tools_awaited(content: Any) -> list[str]:
    return [content.function_call.name or ""] if content.type == "function_approval_request" else []


def _invoking(plain: Any) -> Callable[..., Any]:
    async def invoke_function(self: Any, call_kwargs: Any) -> Any:
        return await through(framework_call(self.name, call_kwargs), lambda: plain(self, call_kwargs))

    return invoke_function
