"""Writes a scripted step in a provider's format."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from lasthop._wire.request import Api, ModelRequest, read_request
from lasthop.testing._aws_frames import aws_frame
from lasthop.testing._script import HttpError, RawResponse, ReceivedRequest, Reply, Step

_Json = dict[str, Any]
_Rendered = tuple[_Json, list[_Json], list[_Json]]
"""A whole body; the events that come before any cut; the events that end a stream."""

_CREATED = 1_790_000_000
_BEDROCK_ERRORS = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


class _Call(NamedTuple):
    id: str
    name: str
    arguments: str
    whole_arguments: _Json


class _Content(NamedTuple):
    id: str
    model: str
    text: str
    calls: list[_Call]
    reply: Reply

    def ending(self, out_of_tokens: str, with_calls: str, plain: str) -> str:
        return out_of_tokens if self.reply.out_of_tokens else with_calls if self.calls else plain


def render(step: Step, received: ReceivedRequest, number: int) -> RawResponse:
    if isinstance(step, RawResponse):
        return step
    request = read_request(unquote(received.path.partition("?")[0]), received.body)
    # The anthropic SDK's Bedrock client reads AWS's framing too.
    is_bedrock = received.path.startswith("/model/")
    if isinstance(step, HttpError):
        headers = {"content-type": "application/json", **step.headers}
        if is_bedrock:
            headers.setdefault("x-amzn-errortype", _BEDROCK_ERRORS.get(step.status, "InternalServerException"))
            return RawResponse(json.dumps({"message": step.message}), status=step.status, headers=headers)
        return RawResponse(json.dumps(_error_body(step, request)), status=step.status, headers=headers)
    if request is None or request.api not in _RENDERERS:
        return render(HttpError(404, f"No scripted format for {received.path}; use a RawResponse."), received, number)

    body, events, closing_events = _RENDERERS[request.api](_content(step, request, number))
    is_cut = step.cut_after is not None and not step.out_of_tokens
    if not request.streamed:
        whole = json.dumps(body)
        return RawResponse(whole[: len(whole) // 2] if is_cut else whole, delay_s=step.delay_s)
    events = events if is_cut else events + closing_events
    if is_bedrock:
        frames = [aws_frame(event, is_converse=received.path.endswith("/converse-stream")) for event in events]
        return RawResponse(frames, headers={"content-type": "application/vnd.amazon.eventstream"}, delay_s=step.delay_s)
    chunks = [_frame(request.api, event, index) for index, event in enumerate(events)]
    if request.api is Api.OPENAI_CHAT and not is_cut:
        chunks.append(b"data: [DONE]\n\n")
    kind = "application/x-ndjson" if request.api is Api.OLLAMA else "text/event-stream"
    return RawResponse(chunks, headers={"content-type": kind}, delay_s=step.delay_s)


def _error_body(error: HttpError, request: ModelRequest | None) -> _Json:
    if request is not None and request.api is Api.OLLAMA:
        return {"error": error.message}
    if request is not None and request.api is Api.GEMINI:
        return {"error": {"code": error.status, "message": error.message, "status": error.code}}
    return {"type": "error", "error": {"type": error.code or "error", "code": error.code, "message": error.message}}


def _content(reply: Reply, request: ModelRequest, number: int) -> _Content:
    text = reply.text
    calls = [
        _Call(call.id or f"call_{number}_{index}", call.name, json.dumps(dict(call.arguments)), dict(call.arguments))
        for index, call in enumerate(reply.calls)
    ]
    if reply.cut_after is not None:
        whole = calls[-1].arguments if calls else text
        if reply.cut_after not in whole:
            raise ValueError(f"cut_after={reply.cut_after!r} is not part of {whole!r}")
        kept = whole[: whole.index(reply.cut_after) + len(reply.cut_after)]
        if calls:
            calls[-1] = calls[-1]._replace(arguments=kept)
        else:
            text = kept
    return _Content(f"scripted_{number}", reply.model or request.model or "scripted", text, calls, reply)


def _frame(api: Api, event: _Json, index: int) -> bytes:
    if api is Api.OLLAMA:
        return f"{json.dumps(event)}\n".encode()
    if api is Api.OPENAI_RESPONSES:
        event = {**event, "sequence_number": index}
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _pieces(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"\s*\S+|\s+", text))


def _chat(content: _Content) -> _Rendered:
    reply, finish = content.reply, content.ending("length", "tool_calls", "stop")
    envelope = {"id": content.id, "created": _CREATED, "model": content.model}
    usage = {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }

    def chunk(delta: _Json, finish_reason: str | None = None) -> _Json:
        return {
            **envelope,
            "object": "chat.completion.chunk",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
        }

    def tool_call(call: _Call, arguments: str) -> _Json:
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}

    events = [
        chunk({"role": "assistant", "content": ""}),
        *(chunk({"content": piece}) for piece in _pieces(content.text)),
    ]
    for index, call in enumerate(content.calls):
        events.append(chunk({"tool_calls": [{"index": index, **tool_call(call, "")}]}))
        events += [
            chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
            for piece in _pieces(call.arguments)
        ]
    message: _Json = {"role": "assistant", "content": content.text or None}
    if content.calls:
        message["tool_calls"] = [tool_call(call, call.arguments) for call in content.calls]
    body = {
        **envelope,
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage,
    }
    return body, events, [chunk({}, finish), {**chunk({}), "choices": [], "usage": usage}]


def _responses(content: _Content) -> _Rendered:
    reply, status = content.reply, content.ending("incomplete", "completed", "completed")
    opening: _Json = {
        "id": f"resp_{content.id}",
        "object": "response",
        "created_at": _CREATED,
        "model": content.model,
        "status": "in_progress",
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    events: list[_Json] = [{"type": "response.created", "response": opening}]
    output: list[_Json] = []
    closing: list[_Json] = []

    def add(item: _Json, empty: _Json, deltas: list[_Json], dones: list[_Json]) -> None:
        place = {"output_index": len(output), "item_id": item["id"]}
        events.extend(closing)
        events.append(
            {"type": "response.output_item.added", **place, "item": {**item, **empty, "status": "in_progress"}}
        )
        events.extend({**event, **place} for event in deltas)
        closing[:] = [{**event, **place} for event in (*dones, {"type": "response.output_item.done", "item": item})]
        output.append(item)

    if content.text:
        part: _Json = {"type": "output_text", "text": content.text, "annotations": []}
        where: _Json = {"content_index": 0, "logprobs": []}
        add(
            {"type": "message", "id": f"msg_{content.id}", "role": "assistant", "status": status, "content": [part]},
            {"content": []},
            [
                {"type": "response.content_part.added", **where, "part": {**part, "text": ""}},
                *({"type": "response.output_text.delta", **where, "delta": piece} for piece in _pieces(content.text)),
            ],
            [
                {"type": "response.output_text.done", **where, "text": content.text},
                {"type": "response.content_part.done", **where, "part": part},
            ],
        )
    for call in content.calls:
        add(
            {
                "type": "function_call",
                "id": f"fc_{call.id}",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
                "status": status,
            },
            {"arguments": ""},
            [{"type": "response.function_call_arguments.delta", "delta": piece} for piece in _pieces(call.arguments)],
            [{"type": "response.function_call_arguments.done", "name": call.name, "arguments": call.arguments}],
        )
    usage = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    details = {"reason": "max_output_tokens"} if reply.out_of_tokens else None
    body = {**opening, "status": status, "output": output, "usage": usage, "incomplete_details": details}
    return body, events, [*closing, {"type": f"response.{status}", "response": body}]


def _anthropic(content: _Content) -> _Rendered:
    reply = content.reply
    ending = {"stop_reason": content.ending("max_tokens", "tool_use", "end_turn"), "stop_sequence": None}
    envelope = {"id": f"msg_{content.id}", "type": "message", "role": "assistant", "model": content.model}
    opening: _Json = {
        **envelope,
        "content": [],
        "stop_reason": None,
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": 1},
    }
    events: list[_Json] = [{"type": "message_start", "message": opening}]
    blocks: list[_Json] = []

    def add(block: _Json, empty: _Json, deltas: Iterator[_Json]) -> None:
        index = len(blocks)
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        events.extend({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", "index": index})
        blocks.append(block)

    if content.text:
        add(
            {"type": "text", "text": content.text},
            {"text": ""},
            ({"type": "text_delta", "text": piece} for piece in _pieces(content.text)),
        )
    for call in content.calls:
        deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in _pieces(call.arguments))
        add(
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.whole_arguments}, {"input": {}}, deltas
        )
    closing = [events.pop()] if blocks else []
    closing += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.output_tokens}},
        {"type": "message_stop"},
    ]
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    return {**envelope, **ending, "content": blocks, "usage": usage}, events, closing


def _gemini(content: _Content) -> _Rendered:
    def document(parts: list[_Json], **ending: str) -> _Json:
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        return {"candidates": [candidate], "modelVersion": content.model, "responseId": content.id}

    calls: list[_Json] = [{"functionCall": {"name": call.name, "args": call.whole_arguments}} for call in content.calls]
    finish = content.ending("MAX_TOKENS", "STOP", "STOP")
    usage = {
        "usageMetadata": {
            "promptTokenCount": content.reply.input_tokens,
            "candidatesTokenCount": content.reply.output_tokens,
        }
    }
    texts: list[_Json] = [{"text": piece} for piece in _pieces(content.text)]
    events = [document([part]) for part in texts + calls]
    body = document([{"text": content.text}, *calls] if content.text else calls, finishReason=finish)
    return body | usage, events, [document([], finishReason=finish) | usage]


def _ollama(content: _Content) -> _Rendered:
    def document(text: str, calls: list[_Call]) -> _Json:
        tool_calls = [{"function": {"name": call.name, "arguments": call.whole_arguments}} for call in calls]
        return {
            "model": content.model,
            "response": text,
            "message": {"role": "assistant", "content": text, "tool_calls": tool_calls},
            "done": False,
        }

    ending = {
        "done": True,
        "done_reason": content.ending("length", "stop", "stop"),
        "prompt_eval_count": content.reply.input_tokens,
        "eval_count": content.reply.output_tokens,
    }
    events = [
        *(document(piece, []) for piece in _pieces(content.text)),
        *(document("", [call]) for call in content.calls),
    ]
    return document(content.text, content.calls) | ending, events, [document("", []) | ending]


def _bedrock(content: _Content) -> _Rendered:
    events: list[_Json] = [{"messageStart": {"role": "assistant"}}]
    blocks: list[_Json] = []

    def add(block: _Json, start: _Json | None, deltas: Iterator[_Json]) -> None:
        place = {"contentBlockIndex": len(blocks)}
        events.extend([{"contentBlockStart": {**place, "start": start}}] if start else [])
        events.extend({"contentBlockDelta": {**place, "delta": delta}} for delta in deltas)
        events.append({"contentBlockStop": place})
        blocks.append(block)

    if content.text:
        add({"text": content.text}, None, ({"text": piece} for piece in _pieces(content.text)))
    for call in content.calls:
        use = {"toolUseId": call.id, "name": call.name}
        deltas = ({"toolUse": {"input": piece}} for piece in _pieces(call.arguments))
        add({"toolUse": {**use, "input": call.whole_arguments}}, {"toolUse": use}, deltas)
    counts = {"inputTokens": content.reply.input_tokens, "outputTokens": content.reply.output_tokens}
    metadata = {"usage": {**counts, "totalTokens": sum(counts.values())}, "metrics": {"latencyMs": 1}}
    ending = {"stopReason": content.ending("max_tokens", "tool_use", "end_turn")}
    closing = [*([events.pop()] if blocks else []), {"messageStop": ending}, {"metadata": metadata}]
    return {"output": {"message": {"role": "assistant", "content": blocks}}, **ending, **metadata}, events, closing


_RENDERERS: dict[Api, Callable[[_Content], _Rendered]] = {
    Api.OPENAI_CHAT: _chat,
    Api.OPENAI_RESPONSES: _responses,
    Api.ANTHROPIC: _anthropic,
    Api.GEMINI: _gemini,
    Api.OLLAMA: _ollama,
    Api.BEDROCK: _bedrock,
}
