"""Reads the messages of a model request, whatever its format."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from lasthop._wire.splitter import split_request
from lasthop._wire.values import Json, fields, first_of, may_be_json, objects, parse, text

# Frameworks invent ids where a provider gives none, and move cache markers from turn to turn.
_INCIDENTAL = frozenset({"id", "call_id", "tool_call_id", "tool_use_id", "toolUseId", "cache_control"})
_OWN_RESULTS = ("", "tool_result", "function_result", "function_call_output", "custom_tool_call_output")
_STRUCTURE = _INCIDENTAL | {"role", "type", "name", "status"}
_MAX_NESTED_JSON = 2
_USERS_DATA = frozenset({"input", "args", "arguments", "response", "json"})
_END_OF_THOUGHT = re.compile(r"</(?:\w{1,10}:)?(?:think|thinking|thought)>|\[/THINK\]|◁/think▷")


class ShownCall(NamedTuple):
    id: str
    name: str
    arguments: Any
    result: str | None = None
    error: str = ""
    """The text of a result that is flagged as an error, and so has no `result`."""


class Utterance(NamedTuple):
    """One message, with the calls and results that the application deals with."""

    kind: str
    is_assistants: bool
    text: str
    calls: list[ShownCall]
    results: list[ShownCall]
    is_system: bool = False


def utterance_of(message: object, between: str = "") -> Utterance:
    if type(message) is str:
        return Utterance("", False, message, [], [])
    texts, calls, results = [], [], []
    for part in _all_parts(message):
        kind = text(part.get("type"))
        if call := _as_call(part):
            calls.append(call)
        elif result := _as_result(part):
            # The provider's own tools have results of other types, and their calls are not read either.
            results += [result] if kind in _OWN_RESULTS else []
        elif not part.get("thought"):
            texts.append(text(part.get("content")) or text(part.get("text")))
    whole = fields(message)
    is_assistants = bool(calls) or whole.get("role") in ("assistant", "model") or whole.get("type") == "model_output"
    return Utterance(
        text(whole.get("type")), is_assistants, between.join(filter(None, texts)), calls, results, is_system(message)
    )


def latest_question(body: bytes) -> str | None:
    said = (
        utterance_of(message)
        for message in map(parse, reversed(split_request(body).messages))
        if not is_system(message)
    )
    return next((each.text for each in said if each.text and not each.is_assistants), None)


def held_texts(body: bytes, wanted: Iterable[str]) -> set[str]:
    """Those of these texts that a request's messages or system prompt hold, whatever their line breaks."""
    conversation = split_request(body)
    said = [squeezed(each) for raw in (*conversation.system, *conversation.messages) for each in texts_in(parse(raw))]
    return {each for each in wanted if any(map(_as_whole_words(each).search, said))}


def _as_whole_words(text: str) -> re.Pattern[str]:
    # A Python `repr`, which the Agents SDK sends for a dict, has escapes of its own.
    quoted = (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False))
    forms = "|".join(re.escape(squeezed(form)) for form in {text, *(each[1:-1] for each in quoted)})
    return re.compile(rf"(?:\b|(?=\W)|(?<=\\[nrt]))(?:{forms})(?:\b|(?<=\W))", re.ASCII)


def without_thoughts(text: str) -> str:
    """Servers without a reasoning parser leave the model's thoughts before its answer."""
    return _END_OF_THOUGHT.split(text)[-1]


def squeezed(text: str) -> str:
    return " ".join(text.split())


def texts_in(value: object, depth: int = 0) -> Iterator[str]:
    """Its strings, and those of any JSON among them."""
    if type(value) is str:
        yield value
        if depth < _MAX_NESTED_JSON and may_be_json(value):
            yield from texts_in(parse(value), depth + 1)
    elif type(value) is list:
        for item in value:
            yield from texts_in(item, depth)
    elif type(value) is dict:
        yield from texts_in([item for key, item in value.items() if depth or key not in _STRUCTURE], depth)


def is_system(message: object) -> bool:
    return fields(message).get("role") in ("system", "developer")


def role_of(message: object) -> str:
    return "user" if type(message) is str else text(fields(message).get("role") or fields(message).get("type")) or "?"


def text_of(message: object) -> str:
    """What the message says, with its calls and results, for people to read. Empty if it is of no known form."""
    if type(message) is str:
        return message
    lines: list[str | None] = []
    for part in _all_parts(message):
        if call := _as_call(part):
            lines.append(call_text(call.name, call.arguments))
        elif (result := _as_result(part)) is not None:
            lines.append(result.result or result.error or _as_text(part))
        else:
            lines.append(text(part.get("content")) or text(part.get("text")))
    return "\n".join(filter(None, lines))


def call_text(tool: str, arguments: object) -> str:
    return f"→ {tool} {arguments if type(arguments) is str else json.dumps(arguments, ensure_ascii=False)}"


def comparable(value: Any) -> Any:
    """A message without what may differ between two sendings of it."""
    if type(value) is dict:
        return {
            key: item if key in _USERS_DATA else comparable(item)
            for key, item in value.items()
            if key not in _INCIDENTAL
        }
    return [comparable(item) for item in value] if type(value) is list else value


def shown_calls(messages: list[Any]) -> list[ShownCall]:
    """The tool calls in a history, each with its result if that is there too."""
    calls: list[ShownCall] = []
    unanswered: list[int] = []
    for message in objects(messages):
        for part in _parts(message):
            if call := _as_call(part):
                unanswered.append(len(calls))
                calls.append(call)
            elif answer := _as_result(part):
                # Ids may be absent or reused, so the latest turn's calls are paired in order.
                position = next((at for at in unanswered if _answers(answer, calls[at])), None)
                if position is None:
                    calls.append(answer)
                else:
                    unanswered.remove(position)
                    calls[position] = calls[position]._replace(result=answer.result)
    return calls


def _answers(answer: ShownCall, call: ShownCall) -> bool:
    return answer.id == call.id if answer.id and call.id else answer.name in ("", call.name)


def _all_parts(message: object) -> Iterator[Json]:
    for each in message if type(message) is list else [message]:
        yield from _parts(fields(each))


def _parts(message: Json) -> Iterator[Json]:
    yield message
    if message.get("role") != "tool":
        for holder in ("tool_calls", "content", "parts"):
            yield from objects(message.get(holder))


def _as_call(part: Json) -> ShownCall | None:
    nested = fields(
        part.get("function") or part.get("functionCall") or part.get("function_call") or part.get("toolUse")
    )
    if not nested and part.get("type") not in ("tool_use", "function_call", "custom_tool_call"):
        return None
    call = nested or part
    call_id = part.get("call_id") or part.get("id") or call.get("id") or call.get("toolUseId")
    arguments = first_of(call, ("arguments", "input", "args"))
    return ShownCall(text(call_id), text(call.get("name")), arguments)


def _as_result(part: Json) -> ShownCall | None:
    nested = fields(part.get("functionResponse") or part.get("function_response") or part.get("toolResult"))
    is_result = part.get("role") in ("tool", "function") or text(part.get("type")).endswith(
        ("tool_result", "function_result", "_call_output")
    )
    if not (nested or is_result):
        return None
    result = nested or part
    call_id = first_of(result, ("tool_call_id", "tool_use_id", "call_id", "toolUseId", "id"))
    content = next((result[name] for name in ("content", "output", "response", "result") if name in result), "")
    is_error = result.get("is_error") is True or result.get("status") == "error"
    return ShownCall(
        text(call_id),
        text(result.get("name") or result.get("tool_name")),
        None,
        None if is_error else _as_text(content),
        _as_text(content) if is_error else "",
    )


def _as_text(content: object) -> str:
    blocks = objects(content)
    if blocks and all("text" in block for block in blocks):
        return "\n".join(text(block["text"]) for block in blocks)
    try:
        return content if type(content) is str else msgspec.json.encode(content).decode()
    except UnicodeEncodeError:  # text that was cut in the middle of an emoji
        return json.dumps(content)
