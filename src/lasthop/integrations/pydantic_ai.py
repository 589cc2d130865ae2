"""Pydantic AI: declared function tools, approvals, output tools, and `fit`."""

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lasthop._runtime.plugin import (
    FitOptions,
    Summariser,
    begin,
    checked_limit,
    declared,
    patch,
    report_output_tools,
    report_waits,
    through,
)

if TYPE_CHECKING:
    from pydantic_ai.capabilities import AbstractCapability


__all__ = ["fit"]


def fit(
    max_tokens: int, *, summarise: "Summariser | None" = None, restate: bool = False, pins_in_system: bool = False
) -> "AbstractCapability[Any]":
    """Apply `run.fit` to every request: `Agent(model, capabilities=[fit(30_000)])`.

    `summarise` gets the removed `ModelMessage`s and returns text. It may be async.
    """
    from lasthop.integrations._pydantic_ai_fit import FitCapability

    return FitCapability(checked_limit(max_tokens, summarise), FitOptions(summarise, restate, pins_in_system))


def install(pydantic_ai: ModuleType) -> None:
    patch(pydantic_ai.FunctionToolset, "call_tool", _intercepting)
    report_waits(
        pydantic_ai.DeferredToolRequests, lambda asked: [call.tool_name for call in (*asked.approvals, *asked.calls)]
    )
    patch(pydantic_ai._output.OutputToolset, "get_tools", _naming_output_tools)


def _naming_output_tools(plain: Any) -> Callable[..., Any]:
    async def get_tools(self: Any, *args: Any, **kwargs: Any) -> Any:
        tools = await plain(self, *args, **kwargs)
        report_output_tools(tools)
        return tools

    return get_tools


def _intercepting(plain: Any) -> Callable[..., Any]:
    async def call_tool(self: Any, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        call = begin(declared(name), tool_args, ctx)
        return await through(call, lambda: plain(self, name, tool_args, ctx, tool))

    return call_tool
