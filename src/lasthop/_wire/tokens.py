"""Estimates tokens without a tokenizer. docs/context.md has the measured range."""

import json
import re
from typing import Any, NamedTuple

from lasthop._wire.conversation import is_system
from lasthop._wire.values import Json, fields, first_of, objects, text

MEDIA_TOKENS = 1600
"""About the most that one image costs on the common models."""

_MEDIA_TYPES = frozenset(
    {
        *("image", "image_url", "input_image", "computer_screenshot", "image_generation_call"),
        *("audio", "input_audio", "video", "file", "input_file", "document"),
    }
)
_PAYLOADS = frozenset(
    {
        "source",
        "image_url",
        "url",
        "base64",
        "data",
        "file",
        "file_id",
        "file_url",
        "file_data",
        "input_audio",
        "result",
    }
)
# In JSON text, each match is about one token. A character from U+0800 on, such as CJK, makes two.
_PIECE = re.compile(
    r"\\u0[0-7]..|\\u(?=....)|(?<=\\u)....|\\[nrt]"
    r"|[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|\d|(?:\\[\"\\]|[^\w\s\\]|_){1,2}| {2,4}| (?=\d)"
)
_MESSAGE_FIELDS = ("messages", "input")
_SYSTEM_FIELDS = ("system", "instructions")
_TOOL_FIELDS = ("tools", "functions", "response_format", "text", "output_config")
_HELD_BY_PROVIDER = ("previous_response_id", "conversation", "prompt", "mcp_servers", "web_search_options")
_SCHEMAS = frozenset({"function", "parameters", "input_schema"})


class RequestSize(NamedTuple):
    total: int
    tools: int
    system: int
    is_all_text: bool
    """The provider counted nothing but what was estimated here: no media, stored history or tools of its own."""


def estimate(value: Any) -> int:
    """For JSON-like data."""
    return _measure(value)[0]


def size_of_request(request: Json) -> RequestSize | None:
    """None for a format that `fit` does not take."""
    listed = first_of(request, _MESSAGE_FIELDS)
    if listed is None:
        return None
    conversation, has_media = _measure(listed)
    apart = sum(estimate(request[name]) for name in _SYSTEM_FIELDS if request.get(name))
    tools = sum(estimate(request[name]) for name in _TOOL_FIELDS if request.get(name))
    within = sum(estimate(message) for message in objects(listed) if is_system(message))
    has_hosted_tools = any(_SCHEMAS.isdisjoint(tool) for tool in objects(request.get("tools")))
    is_all_text = not (has_media or has_hosted_tools or any(map(request.get, _HELD_BY_PROVIDER)))
    return RequestSize(conversation + apart + tools, tools, apart + within, is_all_text)


def _measure(value: Any) -> tuple[int, bool]:
    media: list[Json] = []
    # With the separator that follows it in a list, so that the sum over messages is never below the list's.
    encoded = json.dumps(_without_media(value, media)) + ", "
    return max(_PIECE.subn("", encoded)[1], len(encoded) // 4 + 1) + MEDIA_TOKENS * len(media), bool(media)


def _without_media(value: Any, media: list[Json]) -> Any:
    if type(value) is list:
        return [_without_media(item, media) for item in value]
    if type(value) is not dict:
        return value
    is_media = text(value.get("type")) in _MEDIA_TYPES and not _PAYLOADS.isdisjoint(value)
    if is_media and fields(value.get("source")).get("type") not in ("text", "content"):
        media.append(value)
        return {key: item for key, item in value.items() if key not in _PAYLOADS}
    # A call's arguments are text to the model, whatever they look like.
    return {key: item if key == "input" else _without_media(item, media) for key, item in value.items()}
