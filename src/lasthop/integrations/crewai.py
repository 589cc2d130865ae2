"""CrewAI: declared tools, human feedback, delegation and structured output."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import (
    ToolCall,
    declared_tools,
    framework_call,
    frameworks,
    patch,
    report_waits,
    run_for_calls,
    sync_through,
    through,
)

_DELEGATION = frozenset({"crewai.BaseAgentTool"})


def install(crewai: ModuleType) -> None:
    from crewai.flow.async_feedback.types import HumanFeedbackPending
    from crewai.tools.base_tool import BaseTool, Tool
    from crewai.tools.structured_tool import CrewStructuredTool

    # CrewAI's own hooks can block a call, but can neither wrap it nor answer it.
    for kind, methods in (
        (BaseTool, ("run", "arun")),
        (Tool, ("run", "arun")),
        (CrewStructuredTool, ("invoke", "ainvoke")),
    ):
        for method in methods:
            patch(kind, method, _intercepting)
    report_waits(HumanFeedbackPending, lambda pending: [""])
    frameworks.own_tools.update(("structured_output", "delegate_work_to_coworker", "ask_question_to_coworker"))


def _intercepting(plain: Any) -> Callable[..., Any]:
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        return sync_through(_begin(self, args, kwargs), lambda: plain(self, *args, **kwargs))

    async def arun(self: Any, *args: Any, **kwargs: Any) -> Any:
        return await through(_begin(self, args, kwargs), lambda: plain(self, *args, **kwargs))

    return arun if inspect.iscoroutinefunction(plain) else run


def _begin(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall | None:
    from crewai.utilities.string_utils import sanitize_tool_name

    if run_for_calls() is None or frameworks.is_one_of(getattr(tool, "_original_tool", tool), _DELEGATION):
        return None
    try:
        if hasattr(tool, "_parse_args"):
            given = tool._parse_args(args[0] if args else kwargs["input"])
        else:
            given = dict(zip(tool.args_schema.model_fields, args, strict=False)) | kwargs
            given = given if args else tool._validate_kwargs(given)
    except ValueError:  # they never reach the tool, so they must not leave a write in doubt
        return None
    as_the_model_knows_it = sanitize_tool_name(tool.name)
    is_under_own_name = declared_tools.find(tool.name) and not declared_tools.find(as_the_model_knows_it)
    return framework_call(tool.name if is_under_own_name else as_the_model_knows_it, given)
