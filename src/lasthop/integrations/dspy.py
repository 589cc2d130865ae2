"""DSPy: declared tools, and the tool with which `ReAct` ends."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import before, guarded, patch, report_output_tools, run_for_calls


def install(dspy: ModuleType) -> None:
    for method in ("__call__", "acall"):
        patch(dspy.Tool, method, _with_guarded_function)
    for method in ("forward", "aforward"):
        before(dspy.ReAct, method, _name_own_tools)


def _is_own(tool: Any) -> bool:
    return getattr(tool.func, "__module__", "") in ("dspy.predict.react", "dspy.predict.react_v2")


def _name_own_tools(agent: Any, /, **inputs: Any) -> None:
    report_output_tools(name for name, tool in agent.tools.items() if _is_own(tool))


def _with_guarded_function(plain: Any) -> Callable[..., Any]:
    def call(tool: Any, /, **kwargs: Any) -> Any:
        if run_for_calls() is not None and not _is_own(tool):
            tool = tool.model_copy(update={"func": guarded(tool.name, tool.func)})
        return plain(tool, **kwargs)

    async def acall(tool: Any, /, **kwargs: Any) -> Any:
        return await call(tool, **kwargs)

    return acall if inspect.iscoroutinefunction(plain) else call
