"""Pydantic AI: declared function tools, and approvals."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.patching import patch
from lasthop._runtime.steps import adrive
from lasthop._runtime.tools.call import Ran
from lasthop.integrations._shared import begin, declared, report_waits


def install(pydantic_ai: ModuleType) -> None:
    patch(pydantic_ai.FunctionToolset, "call_tool", _intercepting)
    report_waits(
        pydantic_ai.DeferredToolRequests, lambda asked: [call.tool_name for call in (*asked.approvals, *asked.calls)]
    )


def _intercepting(plain: Any) -> Callable[..., Any]:
    async def call_tool(self: Any, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        call = begin(declared(name), tool_args, ctx)
        if call is None:
            return await plain(self, name, tool_args, ctx, tool)
        return await adrive(call.steps(lambda: plain(self, name, tool_args, ctx, tool)), Ran.unwrap)

    return call_tool
