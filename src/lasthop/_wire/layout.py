"""Where a history in OpenAI Chat, OpenAI Responses or Anthropic form may be cut. One set of rules serves all three."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lasthop._wire.values import Json, objects, text

_REPLACEABLE_OUTPUTS = ("function_call_output", "custom_tool_call_output")


class MessageGroup(NamedTuple):
    """A user message, or a model turn with all its results. It stays or goes whole."""

    positions: list[int]
    leans_on: int | None
    """The earlier step whose reasoning this one goes on from. Providers want that sent with it."""


class Layout(NamedTuple):
    steps: list[MessageGroup]
    requests: frozenset[int]
    """The steps that hold the user's latest request."""


class ResultPlace(NamedTuple):
    position: int
    block: int | None


def layout_of(messages: Sequence[Json], positions: Sequence[int]) -> Layout:
    """`positions` are those of the messages that may be removed."""
    steps: list[MessageGroup] = []
    requests: list[int] = []
    reasoned: int | None = None
    for number, group in enumerate(_groups(messages, positions)):
        members = [messages[at] for at in group]
        if len(members) == 1 and _is_request(members[0]):
            requests, reasoned = [number], None
        elif any(map(_has_users_words, members)):
            # Text beside results may be a new request, or only a reminder about the one before.
            requests = [*requests[:1], number]
        has_reasoning = any(map(_has_reasoning, members))
        steps.append(MessageGroup(group, None if has_reasoning else reasoned))
        reasoned = number if has_reasoning else reasoned
    return Layout(steps, frozenset(requests))


def results_in(message: Json, position: int) -> Iterator[tuple[ResultPlace, object]]:
    """The tool results that a text may stand in for."""
    if message.get("role") in ("tool", "function"):
        yield ResultPlace(position, None), message.get("content")
    elif message.get("type") in _REPLACEABLE_OUTPUTS:
        yield ResultPlace(position, None), message.get("output")
    elif type(blocks := message.get("content")) is list:
        for at, block in enumerate(blocks):
            if type(block) is dict and block.get("type") == "tool_result":
                yield ResultPlace(position, at), block.get("content")


def with_result(message: Json, block: int | None, result: str) -> Json:
    if block is None:
        return {**message, "content" if "role" in message else "output": result}
    blocks = list(message["content"])
    blocks[block] = {**blocks[block], "content": result}
    return {**message, "content": blocks}


def _groups(messages: Sequence[Json], positions: Sequence[int]) -> list[list[int]]:
    starts: list[int] = []
    # Providers reuse ids, so a result answers the latest call that has its id.
    unanswered: dict[str, int] = {}
    for index, at in enumerate(positions):
        message = messages[at]
        if index == 0 or _begins_step(message, messages[positions[index - 1]]):
            starts.append(index)
        for call_id in _answered_ids(message):
            asked = unanswered.pop(call_id, index)
            while starts[-1] > asked:
                starts.pop()
        unanswered.update(dict.fromkeys(_call_ids(message), index))
    return [list(positions[start:end]) for start, end in pairwise([*starts, len(positions)])]


def _begins_step(message: Json, previous: Json) -> bool:
    if _is_result(message):
        return False
    if _is_request(message) or _is_request(previous) or _is_result(previous):
        return True
    # The Responses API gives one turn as several items, of which only a message can be the last.
    return previous.get("role") == "assistant" and ("role" in message or message.get("type") == "reasoning")


def _is_request(message: Json) -> bool:
    return message.get("role") == "user" and not _is_result(message)


def _is_result(message: Json) -> bool:
    return (
        message.get("role") in ("tool", "function")
        or text(message.get("type")).endswith(("_output", "_approval_response"))
        or "tool_result" in _block_types(message)
    )


def _has_users_words(message: Json) -> bool:
    return message.get("role") == "user" and any(kind != "tool_result" for kind in _block_types(message))


def _has_reasoning(message: Json) -> bool:
    return not {"reasoning", "thinking", "redacted_thinking"}.isdisjoint(
        [text(message.get("type")), *_block_types(message)]
    )


def _block_types(message: Json) -> list[str]:
    return [text(block.get("type")) for block in objects(message.get("content"))]


def _call_ids(message: Json) -> list[str]:
    uses = [block for block in objects(message.get("content")) if text(block.get("type")).endswith("tool_use")]
    items = [] if "role" in message or _is_result(message) else [message]
    return [
        text(call.get("call_id") or call.get("id")) for call in (*items, *uses, *objects(message.get("tool_calls")))
    ]


def _answered_ids(message: Json) -> list[str]:
    own = [message.get(name) for name in ("tool_call_id", "call_id", "approval_request_id") if _is_result(message)]
    return list(filter(None, map(text, [*own, *(part.get("tool_use_id") for part in objects(message.get("content")))])))
