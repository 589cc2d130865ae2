"""Pydantic AI's own messages, as `all_messages_json()` gives them."""

from lasthop._ingest.messages import decoded
from lasthop._ingest.spans import decimal_in
from lasthop._ingest.transcript import (
    Closing,
    LoggedError,
    LoggedReply,
    Prompt,
    Transcript,
    call_of,
    chat_usage,
    result_of,
)
from lasthop._runtime.base.frameworks import OUTPUT_TOOL_PREFIX
from lasthop._wire.values import Json, fields, objects, text

_HARMLESS_PARTS = frozenset(
    {"system-prompt", "thinking", "file", "speech", "instruction", "instruction-delta", "instruction-digest"}
    | {"instruction-baseline", "tool-availability-delta", "capability-load-delta", "model-settings-delta", "capability"}
)
_STATES = (None, "complete", "incomplete", "suspended", "interrupted")
_ACCEPTED = "Final result processed."
# Older versions have no `outcome`, and say it in the content.
_NOT_RUN = ("The tool call was denied.", "Tool not executed - ", "Unknown tool name: ")
_REJECTED_CALL = ("validation_error", "unknown_tool", "unavailable_tool")
_HOSTED_MCP = "mcp_server"
_PRICED_PARTS = {
    "input_token_details": {
        "cache_read": "cache_read_tokens",
        "cache_creation": "cache_write_tokens",
        "ephemeral_1h": "cache_write_1h_tokens",
        "audio": "input_audio_tokens",
    },
    "output_token_details": {"audio": "output_audio_tokens", "image": "output_image_tokens"},
}


def is_marked(message: Json) -> bool:
    return message.get("kind") in ("request", "response") and type(message.get("parts")) is list


def read(messages: list[Json], into: Transcript) -> None:
    parts = (part for message in messages for part in objects(message.get("parts")))
    output_tools = {text(part.get("tool_name")) for part in parts if _is_output(part)}
    for message in messages:
        if not is_marked(message):
            into.skip(message.get("kind") or message.get("role"))
            continue
        if message.get("state") not in _STATES:
            into.skip(message["state"])
        reply = LoggedReply()
        if message["kind"] == "response":
            reply = _reply(message)
            into.steps += [*map(_failed_attempt, objects(message.get("failed_attempts"))), reply]
        listed = into.objects_in(message["parts"], "parts")
        for part in listed:
            if text(part.get("tool_name")) not in output_tools:
                _add_part(part, reply, into)
            elif part.get("part_kind") == "tool-call":
                reply.reason = "" if reply.reason == "stop" else reply.reason  # its validation is still to come
        if any(part.get("content") == _ACCEPTED and part.get("part_kind") == "tool-return" for part in listed):
            into.steps.append(Closing())


def _is_output(part: Json) -> bool:
    """An output tool carries the answer, and runs no code."""
    tool = text(part.get("tool_name"))
    is_named = tool.startswith(OUTPUT_TOOL_PREFIX) or part.get("tool_kind") == "output"
    return bool(tool) and (is_named or part.get("content") == _ACCEPTED)


def _reply(message: Json) -> LoggedReply:
    reason = text(message.get("finish_reason") or fields(message.get("provider_details")).get("finish_reason"))
    if (state := message.get("state")) == "complete" and not reason:
        reason = "stop" if any(part.get("part_kind") == "text" for part in objects(message["parts"])) else ""
    return LoggedReply(
        message.get("model_name"),
        reason=reason if state in (None, "complete") or reason != "stop" else "",
        usage=_usage(message),
    )


def _usage(message: Json) -> Json:
    usage = fields(message.get("usage"))
    given = usage.get("input_tokens", usage.get("request_tokens"))
    output = usage.get("output_tokens", usage.get("response_tokens"))
    if cost := decimal_in(usage.get("cost")):
        return chat_usage(given, output, usage.get("cache_read_tokens"), usage.get("cache_write_tokens"), cost)
    # LangChain's shape has a place for each part with a price of its own.
    details = {side: {name: usage.get(own) for name, own in parts.items()} for side, parts in _PRICED_PARTS.items()}
    return {
        "usage_metadata": {"input_tokens": given, "output_tokens": output, **details},
        "response_metadata": message.get("provider_details"),
    }


def _failed_attempt(attempt: Json) -> LoggedReply:
    error = text(attempt.get("error"))
    return LoggedReply(attempt.get("model_name"), error=LoggedError(error) if error else None)


def _add_part(part: Json, reply: LoggedReply, into: Transcript) -> None:
    kind, tool = text(part.get("part_kind")), text(part.get("tool_name"))
    if kind in ("builtin-tool-call", "builtin-tool-return"):
        # The provider's own tools work in its sandbox, except for those of an MCP server.
        is_mcp = kind == "builtin-tool-call" and tool.startswith(_HOSTED_MCP)
        into.is_partial |= is_mcp and fields(decoded(part.get("args"))).get("action") != "list_tools"
    elif kind == "tool-call":
        reply.calls.append(call_of(part.get("tool_call_id"), tool, part.get("args")))
    elif kind == "tool-return" or (kind == "retry-prompt" and tool):
        _add_result(part, into)
    elif kind in ("user-prompt", "retry-prompt", "retry-feedback"):
        into.steps.append(Prompt())
    elif kind == "text":
        reply.text += text(part.get("content"))
    elif kind == "compaction":
        into.is_partial = True
    elif kind not in _HARMLESS_PARTS:
        into.skip(kind)


def _add_result(part: Json, into: Transcript) -> None:
    content, is_retry = part.get("content"), part["part_kind"] == "retry-prompt"
    outcome = "retried" if is_retry else part.get("outcome") or "success"
    was_not_run = (
        outcome == "denied"
        or text(content).startswith(_NOT_RUN)
        or (is_retry and type(content) is list)
        or fields(part.get("retry")).get("cause") in _REJECTED_CALL
    )
    if was_not_run or outcome in ("success", "failed", "retried"):
        is_error = outcome != "success"
        into.steps.append(result_of(part.get("tool_call_id"), content, is_error=is_error, was_not_run=was_not_run))
    elif outcome not in ("interrupted", "skipped"):  # these only stand in for a result
        into.skip(outcome)
