"""`fit` as LangChain middleware. It changes the request only, so the graph's state stays whole."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from lasthop._runtime.plugin import FitOptions, Fitting, Form, as_json, run_for_calls
from lasthop._wire.values import Json, fields
from lasthop.integrations._chat_form import chat_call

_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")


class FitMiddleware(AgentMiddleware[Any, Any]):
    def __init__(self, max_tokens: int, options: FitOptions) -> None:
        super().__init__()
        self._max_tokens = max_tokens
        self._options = options

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        fitting = self._fitting(request)
        return handler(_fitted(request, fitting.run(), fitting.system))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        fitting = self._fitting(request)
        return await handler(_fitted(request, await fitting.arun(), fitting.system))

    def _fitting(self, request: ModelRequest[Any]) -> Fitting:
        return Fitting(
            run_for_calls(),
            _Messages(),
            request.messages,
            self._max_tokens,
            system=request.system_message.content if request.system_message else "",
            tools=[tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools],
            options=self._options,
        )


def _fitted(request: ModelRequest[Any], messages: list[Any], system: Any) -> ModelRequest[Any]:
    given = request.system_message or SystemMessage("")
    if system == given.content:
        return request.override(messages=messages)
    return request.override(messages=messages, system_message=given.model_copy(update={"content": system}))


class _Messages(Form):
    def view(self, message: BaseMessage) -> Json:
        content = as_json(message.content)
        if isinstance(message, ToolMessage):
            return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
        if isinstance(message, AIMessage):
            calls = [
                chat_call(call["id"], call["name"], json.dumps(as_json(call["args"])))
                for call in (*message.tool_calls, *message.invalid_tool_calls)
            ]
            # Some providers' calls are in the content too, but are sent once.
            if isinstance(content, list):
                content = [block for block in content if fields(block).get("type") not in _CALL_BLOCKS]
            return {"role": "assistant", "content": content, "tool_calls": calls}
        role = "system" if isinstance(message, SystemMessage) else getattr(message, "role", "user")
        return {"role": role, "content": content}

    def note(self, text: str) -> HumanMessage:
        return HumanMessage(text)

    def result(self, view: Json, tool: str) -> ToolMessage:
        return ToolMessage(view["content"], tool_call_id=view["tool_call_id"], name=tool)

    def blanked(self, message: BaseMessage, view: Json) -> BaseMessage:
        return message.model_copy(update={"content": view["content"]})
