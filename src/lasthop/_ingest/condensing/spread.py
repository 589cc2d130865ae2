"""Messages that a tracer has spread over attributes, such as `llm.input_messages.3.message.role`."""

import functools
import re
from typing import NamedTuple

from lasthop._ingest.messages import decoded, said_in
from lasthop._wire.conversation import ShownCall, Utterance
from lasthop._wire.values import Json, text

_NAME = re.compile(
    r"(?:(llm\.input_messages|gen_ai\.prompt|llm\.prompts)|llm\.output_messages|gen_ai\.completion|llm\.completions)"
    r"\.(\d{1,6})\.(?:message\.)?(?:tool_calls\.(\d{1,4})\.(?:tool_call\.)?(?:function\.)?|(function_call)[._])?"
    r"(role|content|name|id|tool_call_id|finish_reason|arguments)(?:_json)?",
    re.ASCII,
)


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
        else Utterance("", role in ("assistant", "model", "ai"), "", [], [])
    )
