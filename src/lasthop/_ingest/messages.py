"""Finds the messages in whatever a tracer kept of a request or a reply, and puts them into a provider's form."""

from typing import Any

from lasthop._wire.conversation import ShownCall, Utterance, utterance_of
from lasthop._wire.values import NOT_JSON, Json, TooComplex, fields, first_of, may_be_json, objects, parse, text

_HOLDERS = ("messages", "contents", "choices", "candidates", "generations", "output", "input")
_ROLES = {"ai": "assistant", "human": "user", "tool": "tool", "system": "system", "AIMessageChunk": "assistant"}
CALL_PARTS = ("tool_call", "tool-call")
RESULT_PARTS = ("tool_call_response", "tool-result", "tool-return")
_FINISH_FIELDS = ("finish_reason", "stop_reason", "finishReason", "stopReason")
_MAX_WRAPPING = 4
# They may write, and their results have forms of their own.
RUN_ELSEWHERE = ("mcp_tool_use", "mcp_call", "local_shell_call", "shell_call", "computer_call", "apply_patch_call")
NO_RESULT_DUE = "no result due"


def decoded(value: object) -> Any:
    """The data in a text that is JSON. Any other value stays as it is."""
    if type(value) is not str or not may_be_json(value):
        return value
    try:
        inner = parse(value)
    except TooComplex:
        return value
    return value if inner is NOT_JSON else decoded(inner) if type(inner) is str else inner


def messages_in(value: object) -> list[Json] | None:
    """None if it holds no messages of a known form."""
    value = decoded(value)
    for _ in range(_MAX_WRAPPING):
        if type(value) is list and len(value) == 1 and type(value[0]) is list:
            value = value[0]
        elif type(value) is dict and (holder := next((key for key in _HOLDERS if value.get(key)), None)):
            if "role" in value:
                break
            value = value[holder]
    found = objects(value if type(value) is list else [value])
    return found if any(map(is_message, found)) else None


def is_message(value: object) -> bool:
    message = unwrapped(fields(value))
    return type(message.get("role")) is str or text(message.get("type")).endswith(
        ("_call", "_call_output", "tool-call")
    )


def finish_reason(message: Json) -> str:
    inner = unwrapped(message)
    for holder in (message, inner, fields(inner.get("response_metadata"))):
        for name in _FINISH_FIELDS:
            if holder.get(name):
                return text(holder[name])
    return ""


def said_in(message: Json) -> Utterance:
    message = unwrapped(message)
    role, content = message.get("role"), message.get("content")
    if role == "tool" and "function" in fields(content):
        return utterance_of(None)  # Langfuse lists the tools on offer as such messages
    parts = [*objects(message.get("parts")), *objects(content)]
    if unseen := [part for part in (message, *parts) if part.get("type") in RUN_ELSEWHERE]:
        own = said_in(
            {**message, "type": None, "parts": None, "content": [part for part in parts if part not in unseen]}
        )
        elsewhere = [ShownCall("", text(part.get("name") or part["type"]), None, NO_RESULT_DUE) for part in unseen]
        return own._replace(is_assistants=True, calls=[*elsewhere, *own.calls])
    calls = message.get("tool_calls") or fields(message.get("additional_kwargs")).get("tool_calls")
    calls = calls or [fields(message.get("additional_kwargs")).get("function_call")]
    if listed := [_as_tool_use(call) for call in objects(decoded(calls))]:
        # LangChain repeats them in the content.
        return utterance_of({"role": "assistant", "content": listed})
    if any(part.get("type") in (*CALL_PARTS, *RESULT_PARTS) for part in (message, *parts)):
        converted = list(map(_as_anthropics, parts or [message]))
        return utterance_of({"role": "user" if role == "tool" else role, "content": converted})
    return utterance_of(message)


def unwrapped(message: Json) -> Json:
    for _ in range(_MAX_WRAPPING):
        if "role" in message:
            break
        inner = message.get("message") or message.get("kwargs") or message.get("data") or message.get("content")
        if type(inner) is not dict:
            role = _ROLES.get(text(message.get("type")))
            return {**message, "role": role, "type": None} if role and "content" in message else message
        message = inner
    return message


def _as_anthropics(part: Json) -> Json:
    if part.get("type") in CALL_PARTS:
        return _as_tool_use(part)
    if part.get("type") not in RESULT_PARTS:
        return part
    content = first_of(part, ("result", "response", "output", "content"))
    is_error = part.get("isError") is True
    if (typed := fields(content)).keys() == {"type", "value"}:  # the Vercel AI SDK's
        content, is_error = typed["value"], text(typed["type"]).startswith("error")
    is_error = is_error or typed.get("type") == "execution-denied"
    return {**_as_tool_use(part), "type": "tool_result", "content": content, "is_error": is_error}


def _as_tool_use(call: Json) -> Json:
    function = fields(call.get("function")) or fields(call.get("custom")) or call
    return {
        "type": "tool_use",
        "id": call.get("id") or call.get("toolCallId") or call.get("tool_call_id"),
        "name": function.get("name") or call.get("toolName") or call.get("tool_name"),
        "input": first_of(function, ("arguments", "args", "input")),
    }
