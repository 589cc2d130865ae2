"""LangChain: declared tools, and `fit`."""

import functools
import json
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lasthop._runtime.plugin import (
    FitOptions,
    Summariser,
    ToolCall,
    ToolFailure,
    acarry_out,
    begin,
    carry_out,
    checked_limit,
    declared,
    frameworks,
    patch,
)

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware


__all__ = ["fit"]


def fit(
    max_tokens: int, *, summarise: "Summariser | None" = None, restate: bool = False, pins_in_system: bool = False
) -> "AgentMiddleware[Any, Any]":
    """Apply `run.fit` to every request: `create_agent(model, tools, middleware=[fit(30_000)])`.

    `summarise` gets the removed LangChain messages and returns text. It may be async.
    """
    from lasthop.integrations._langchain_fit import FitMiddleware

    return FitMiddleware(checked_limit(max_tokens, summarise), FitOptions(summarise, restate, pins_in_system))


def install(tools: ModuleType) -> None:
    patch(tools.BaseTool, "run", _intercepting)
    patch(tools.BaseTool, "arun", _intercepting_async)


def _intercepting(plain: Any) -> Callable[..., Any]:
    def run(self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        invoke = functools.partial(plain, self, tool_input, *args, **kwargs)
        call_id = kwargs.get("tool_call_id")
        if (call := _begin(self, tool_input, call_id)) is None:
            return invoke()
        return _as_message(carry_out(call, invoke), self, call_id)

    return run


def _intercepting_async(plain: Any) -> Callable[..., Any]:
    async def arun(self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        invoke = functools.partial(plain, self, tool_input, *args, **kwargs)
        call_id = kwargs.get("tool_call_id")
        if (call := _begin(self, tool_input, call_id)) is None:
            return await invoke()
        return _as_message(await acarry_out(call, invoke), self, call_id)

    return arun


def _begin(tool: Any, given: Any, call_id: str | None) -> ToolCall | None:
    spec = declared(tool.name)
    if spec is None or not _accepts(tool, given, call_id):
        return None
    if not isinstance(given, dict):
        return begin(spec, {"input": given})
    # The model's arguments only: the graph adds its state and runtime to them.
    own = {name: value for name, value in given.items() if name in tool.args or not tool.args}
    return begin(spec, own, next((value for name, value in given.items() if name not in own), None))


def _accepts(tool: Any, given: Any, call_id: str | None) -> bool:
    """Arguments that LangChain rejects never reach the tool, so they must not leave a write in doubt."""
    try:
        tool._parse_input(dict(given) if isinstance(given, dict) else given, call_id)
    except ValueError:
        return False
    except Exception:  # the private method has changed; intercepting is the safe side
        return True
    return True


def _as_message(result: Any, tool: Any, call_id: str | None) -> Any:
    """A recorded message answers this call, not the one that it was made for."""
    from langchain_core.messages import ToolMessage

    if isinstance(result, ToolMessage):
        return result.content if call_id is None else result.model_copy(update={"tool_call_id": call_id})
    if call_id is None or frameworks.is_one_of(result, frozenset({"langchain_core.ToolOutputMixin"})):
        return result
    content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
    return ToolMessage(
        content, tool_call_id=call_id, name=tool.name, status="error" if isinstance(result, ToolFailure) else "success"
    )
