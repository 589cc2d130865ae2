"""Microsoft Agent Framework: declared tools, and approvals."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import before, framework_call, patch, report_wait, through


def install(module: ModuleType) -> None:
    if module.__name__.endswith("_tools"):
        # After the arguments are checked and approved, and before the result is turned into content.
        patch(module.FunctionTool, "_invoke_function", _invoking)
    else:
        # Not each new `Content`, since loading a history builds its old requests again.
        before(module.Content, "from_function_approval_request", _asks_for_approval)


def _asks_for_approval(id: str, function_call: Any, **others: Any) -> None:
    report_wait(function_call.name or "")


def _invoking(plain: Any) -> Callable[..., Any]:
    async def invoke_function(self: Any, call_kwargs: Any) -> Any:
        return await through(framework_call(self.name, call_kwargs), lambda: plain(self, call_kwargs))

    return invoke_function
