"""Reads a model call's span, in any dialect."""

import functools
import re
from collections.abc import Callable, Iterable
from itertools import count, takewhile
from typing import NamedTuple
from urllib.parse import urlsplit

from lasthop._facts.traces import Generation, ToolAnswer
from lasthop._ingest.condensing import dialects as names
from lasthop._ingest.condensing.usage import usage_of_span
from lasthop._ingest.digests import Digests, short_name
from lasthop._ingest.known_parts import unread_in
from lasthop._ingest.messages import decoded, finish_reason, messages_in, said_in
from lasthop._ingest.spans import TraceSpan, whole_number
from lasthop._rules.prompt_size import cut_in_a_trace
from lasthop._rules.text_calls import tool_written_in
from lasthop._runtime.base.frameworks import OUTPUT_TOOL_PREFIX
from lasthop._wire.conversation import ShownCall, Utterance
from lasthop._wire.endings import BAD_ENDINGS, PROMISES_A_CALL
from lasthop._wire.request import demands_of, ignores, offered_tools
from lasthop._wire.values import Json, fields, objects, text

PLAIN_ENDINGS = ("stop", "end_turn", "stop_sequence")
_ALWAYS_SAY_STOP = re.compile("gemini|google|gcp|vertex|ollama")
_AZURE_PROVIDER = re.compile(r"azure|\baz\b")
_AZURE_HOST = "openai.azure.com"
_MAX_RESENDS = 100
_Reader = Callable[[Json], Utterance]
_NAME = re.compile(
    r"(?:(llm\.input_messages|gen_ai\.prompt|llm\.prompts)|llm\.output_messages|gen_ai\.completion|llm\.completions)"
    r"\.(\d{1,6})\.(?:message\.)?(?:tool_calls\.(\d{1,4})\.(?:tool_call\.)?(?:function\.)?|(function_call)[._])?"
    r"(role|content|name|id|tool_call_id|finish_reason|arguments)(?:_json)?",
    re.ASCII,
)


def generation_of(span: TraceSpan, has_failed: bool, digests: Digests) -> tuple[Generation, list[ToolAnswer]]:
    """With the tool results that its request brings."""
    if span.events or "events" in span.attributes or "ai.response.toolCalls" in span.attributes:
        _take_in_events(span)
    spread = spread_in(span.attributes)
    request, read_request = _messages(span, spread.request, names.REQUEST)
    reply, read_reply = _messages(span, spread.reply, names.REPLY)
    reason = _finish_reason(span, reply)
    provider = text(span.first(names.PROVIDER)).lower()
    requested, served = _models(span, has_failed)
    generation = Generation(
        requested,
        served,
        host=_host(span) or (_AZURE_HOST if _AZURE_PROVIDER.search(provider) else ""),
        response_id=digests.of_id(span.attributes.get("gen_ai.response.id")),
        resends=min(whole_number(span.attributes.get("http.request.resend_count")) or 0, _MAX_RESENDS),
        promises_a_call=reason in PROMISES_A_CALL,
        bad_ending=BAD_ENDINGS.get(reason),
        question=digests.of([len(request), request[-1]]) if request else None,
        scope=digests.of_id(span.scope) or "",
    )
    generation.usage = usage_of_span(span, served or requested, generation.host)
    said = list(map(read_reply, reply))
    if read_reply is said_in:
        span.unread += (
            kind for message, each in zip(reply, said, strict=True) for kind in unread_in(message, bool(each.calls))
        )
    calls = [digests.asked(call) for each in said for call in each.calls]
    if calls:
        generation.calls = calls
    elif not generation.promises_a_call:
        is_telling = reason in PLAIN_ENDINGS and not _ALWAYS_SAY_STOP.search(provider + span.scope)
        generation.calls = [] if reply or is_telling else None
    generation.tokens_sent = cut_in_a_trace(map(read_request, request), generation.usage)
    if reply and generation.calls is not None:
        note_missing_call(generation, _request_head(span), "\n".join(read_reply(each).text for each in reply))
    return generation, _latest_results(map(read_request, reversed(request)), digests)


def note_missing_call(generation: Generation, head: Json, said: str) -> None:
    """`head` is the request's tools and `tool_choice`, in any provider's form, and `said` the reply's text."""
    tools = [tool for tool, _ in offered_tools(head) if short_name(tool) == tool]
    demands, called = demands_of(head, tools), [call.tool for call in generation.calls or ()]
    if not any(tool.startswith(OUTPUT_TOOL_PREFIX) for tool in tools):  # that framework takes text for its output
        generation.demands_a_call = demands is not None
        generation.ignored_demand = demands if ignores(demands, called) and (said or called) else None
    acting = [tool for tool in tools if not tool.startswith(OUTPUT_TOOL_PREFIX)]
    generation.call_as_text = None if called else tool_written_in(said, acting)


def _request_head(span: TraceSpan) -> Json:
    given = span.attributes
    head = fields(decoded(given.get("llm.invocation_parameters")))
    listed = decoded(span.first(("gen_ai.tool.definitions", "ai.prompt.tools")))
    tools = [*map(decoded, listed if type(listed) is list else ())]
    for number in takewhile(lambda at: f"llm.tools.{at}.tool.json_schema" in given, count()):
        tools.append(decoded(given[f"llm.tools.{number}.tool.json_schema"]))
    for number in takewhile(lambda at: f"llm.request.functions.{at}.name" in given, count()):
        tools.append({"name": given[f"llm.request.functions.{number}.name"]})
    return {"tools": tools, "tool_choice": decoded(given.get("ai.prompt.toolChoice")), **head}


def _take_in_events(span: TraceSpan) -> None:
    """Older conventions keep the messages in events, and older Pydantic AI in an attribute of that name."""
    events = span.events
    if "events" in span.attributes:
        events = [
            *events,
            *((text(each.get("event.name")), each) for each in objects(decoded(span.attributes["events"]))),
        ]
    request, reply = [], []
    for name, details in events:
        if name == "gen_ai.choice":
            message = decoded(details.get("message"))
            message = message if type(message) is dict else {"content": message}
            reply.append({"role": "assistant", "finish_reason": details.get("finish_reason"), **message})
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            request.append({"role": name.split(".")[1], **details})
        elif name.startswith("gen_ai."):
            span.attributes = {**details, **span.attributes}
    if calls := objects(decoded(span.attributes.get("ai.response.toolCalls"))):
        reply.append({"role": "assistant", "tool_calls": calls})
    for attribute, messages in (("gen_ai.input.messages", request), ("gen_ai.output.messages", reply)):
        if messages:
            span.attributes.setdefault(attribute, messages)


def _messages(span: TraceSpan, spread: dict[int, Json], whole: tuple[str, ...]) -> tuple[list[Json], _Reader]:
    if spread:
        return [spread[number] for number in sorted(spread)], said_in_spread
    found = (messages_in(span.attributes[name]) for name in whole if name in span.attributes)
    return next(filter(None, found), []), said_in


def _latest_results(newest_first: Iterable[Utterance], digests: Digests) -> list[ToolAnswer]:
    results: list[ToolAnswer] = []
    for said in newest_first:
        results += map(digests.answered, reversed(said.results))
        if said.is_assistants:
            break
    return results[::-1]


def _finish_reason(span: TraceSpan, reply: list[Json]) -> str:
    stated = decoded(span.first(names.FINISH_REASON))
    reason = text(stated[0] if type(stated) is list and stated else stated)
    return (reason or next(filter(None, map(finish_reason, reply)), "")).lower().replace("-", "_").rpartition(".")[2]


def _models(span: TraceSpan, has_failed: bool) -> tuple[str | None, str | None]:
    requested, served = span.first(names.REQUESTED_MODEL), span.first(names.SERVED_MODEL)
    if requested is None and (parameters := fields(decoded(span.attributes.get("llm.invocation_parameters")))):
        # Some tracers copy the response there, which has an id.
        requested = None if "id" in parameters else parameters.get("model") or parameters.get("model_name")
    some = span.first(names.SOME_MODEL)
    if has_failed:
        return short_name(requested or some), short_name(served)
    return short_name(requested), short_name(served or some)


def _host(span: TraceSpan) -> str:
    if (host := span.attributes.get("server.address")) is None and "gen_ai.openai.api_base" in span.attributes:
        try:
            host = urlsplit(text(span.attributes["gen_ai.openai.api_base"])).hostname
        except ValueError:
            host = None
    return short_name(host) or ""


class Spread(NamedTuple):
    """Each side's messages by their numbers. A message has its calls under `calls`, by theirs."""

    request: dict[int, Json]
    reply: dict[int, Json]


@functools.lru_cache(maxsize=8192)
def _place_of(name: str) -> tuple[int, int, int | None, str] | None:
    if (found := _NAME.fullmatch(name)) is None:
        return None
    is_request, message, call, only_call, field = found.groups()
    return 0 if is_request else 1, int(message), int(call) if call else 0 if only_call else None, field


def spread_in(attributes: Json) -> Spread:
    spread = Spread({}, {})
    for name, value in attributes.items():
        if len(name) < 100 and (place := _place_of(name)):
            side, number, call, field = place
            message = spread[side].setdefault(number, {})
            (message if call is None else message.setdefault("calls", {}).setdefault(call, {}))[field] = value
    return spread


def said_in_spread(message: Json) -> Utterance:
    role, content = message.get("role"), message.get("content")
    if calls := message.get("calls"):
        shown = [
            ShownCall(text(call.get("id")), text(call.get("name")), call.get("arguments"))
            for _, call in sorted(calls.items())
        ]
        return Utterance("", True, "", shown, [])
    if role == "tool" or "tool_call_id" in message:
        result = ShownCall(text(message.get("tool_call_id")), text(message.get("name")), None, text(content))
        return Utterance("", False, "", [], [result])
    # Anthropic's blocks are kept as JSON in the content.
    has_blocks = text(content).startswith("[{") and '"tool_' in text(content)
    return (
        said_in({"role": role, "content": decoded(content)})
        if has_blocks
        else Utterance("", role in ("assistant", "model", "ai"), text(content), [], [])
    )
