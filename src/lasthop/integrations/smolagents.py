"""smolagents: declared tools and managed agents, also in a `CodeAgent`'s code, and the final answer."""

import copy
import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import (
    before,
    bound_arguments,
    declared_tools,
    framework_call,
    patch,
    report_output_tools,
    run_for_calls,
    sync_through,
)


def install(smolagents: ModuleType) -> None:
    patch(smolagents.Tool, "__call__", _with_guarded_function)
    patch(smolagents.MultiStepAgent, "__call__", _delegating)
    before(smolagents.MultiStepAgent, "run", _name_own_tools)


def _is_final_answer(tool: Any) -> bool:
    """Not a subclass, which runs code of the user's."""
    return type(tool).__qualname__ == "FinalAnswerTool" and type(tool).__module__.startswith("smolagents")


def _name_own_tools(agent: Any, *args: Any, **kwargs: Any) -> None:
    report_output_tools(
        [*(name for name, tool in agent.tools.items() if _is_final_answer(tool)), *agent.managed_agents]
    )


def _with_guarded_function(plain: Any) -> Callable[..., Any]:
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if run_for_calls() is None or (_is_final_answer(self) and not declared_tools.is_declared_by_name(self.name)):
            return plain(self, *args, **kwargs)
        if not self.is_initialized:
            self.setup()
        twin = copy.copy(self)
        twin.is_initialized, twin.forward = True, functools.partial(_forward, self)
        return plain(twin, *args, **kwargs)

    return call


def _forward(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    # The decorator of smolagents gives `forward` a `self` that it does not take.
    claimed = inspect.signature(tool.forward)
    signature = claimed.replace(parameters=[each for each in claimed.parameters.values() if each.name != "self"])
    given = bound_arguments(signature, args, kwargs)
    call = None if given is None else framework_call(tool.name, given)
    return sync_through(call, lambda: tool.forward(*args, **kwargs))


def _delegating(plain: Any) -> Callable[..., Any]:
    def call(self: Any, task: str, **kwargs: Any) -> Any:
        begun = framework_call(self.name, {"task": task, **kwargs}) if declared_tools.find(self.name or "") else None
        return sync_through(begun, lambda: plain(self, task, **kwargs))

    return call
