"""The UI messages of Vercel's AI SDK, versions 4 to 6. One of the assistant's holds all the steps of its answer."""

from lasthop._facts.traces import Signal
from lasthop._ingest.known_parts import fields_with_calls, is_known_type
from lasthop._ingest.transcript import Closing, LoggedReply, LoggedStep, Prompt, Transcript, call_of, result_of
from lasthop._wire.values import Json, fields, objects, text

_STEP = "step-start"
_WORDS = ("text", "reasoning")
_PENDING = ("input-streaming", "input-available", "approval-responded", "partial-call", "call")


def is_marked(message: Json) -> bool:
    parts = objects(message.get("parts"))
    return "toolInvocations" in message or any(part.get("type") == _STEP or _call_in(part) for part in parts)


def read(messages: list[Json], into: Transcript) -> None:
    for message in messages:
        parts, role = into.objects_in(message.get("parts"), "parts"), message.get("role")
        if role == "assistant":
            if not any(map(_call_in, parts)) and (message.get("toolInvocations") or not parts):
                parts = _parts_of_old(message, into)
            if not any(map(_call_in, parts)):
                into.unread.update(fields_with_calls(message | {"parts": None}))
            _add_answer(parts, fields(message.get("metadata")), into)
        elif role in ("user", "system", "data"):
            into.steps += [Prompt()] if role == "user" else []
            for part in parts:
                if not is_known_type(part.get("type")):
                    into.skip(part.get("type"))
        else:
            into.skip(role)


def _parts_of_old(message: Json, into: Transcript) -> list[Json]:
    """Before 4.2 a message had no parts, and each call had the number of its step."""
    parts: list[Json] = []
    step = None
    for call in into.objects_in(message.get("toolInvocations"), "toolInvocations"):
        parts += [{"type": _STEP}] if call.get("step") != step else []
        parts.append({"type": "tool-invocation", "toolInvocation": call})
        step = call.get("step")
    return parts + ([{"type": "text", "text": message["content"]}] if message.get("content") else [])


def _call_in(part: Json) -> Json:
    kind = text(part.get("type"))
    if old := fields(part.get("toolInvocation")):
        return {**old, "input": old.get("args"), "output": old.get("result")}
    if "state" in part and (kind == "dynamic-tool" or kind.startswith("tool-")):
        return {"toolName": kind.removeprefix("tool-"), **part}
    return {}


def _add_answer(parts: list[Json], metadata: Json, into: Transcript) -> None:
    has_steps = any(part.get("type") == _STEP for part in parts)
    reply: LoggedReply | None = None
    for part in parts:
        kind, call = part.get("type"), _call_in(part)
        # Some applications drop the steps' marks. Words after a call are then the next reply's.
        if kind == _STEP or (reply and reply.calls and kind in _WORDS and not has_steps):
            reply = None
        if call or kind in _WORDS:
            if reply is None:
                into.steps.append(reply := LoggedReply(metadata.get("model")))
            if call:
                reply.calls.append(call_of(call.get("toolCallId"), call.get("toolName"), call.get("input")))
                into.steps += _outcome_of(call, into)
            reply.text += text(part.get("text")) if kind == "text" else ""
        elif kind != _STEP and (not is_known_type(kind) or text(kind).startswith("tool")):
            into.skip(kind)
    if reply is not None:
        reply.reason = text(metadata.get("finishReason"))
    if any(part.get("state") == "approval-requested" for part in parts):
        into.steps.append(Closing(Signal.PAUSE))


def _outcome_of(call: Json, into: Transcript) -> list[LoggedStep]:
    state, call_id = call.get("state"), call.get("toolCallId")
    if state == "output-denied" or fields(call.get("approval")).get("approved") is False:
        return [result_of(call_id, "denied", was_not_run=True)]
    if state == "output-error":
        return [result_of(call_id, call.get("errorText"), is_error=True)]
    if state in ("output-available", "result"):
        return [] if call.get("preliminary") else [result_of(call_id, call.get("output"))]
    if state not in (*_PENDING, "approval-requested"):
        into.skip(state)
    return []
