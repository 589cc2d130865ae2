"""The blobs of a tape as text for people."""

import json
from contextlib import suppress
from typing import Any

from lasthop._facts.redaction import storable
from lasthop._facts.tape import TapedCall, TapedRequest
from lasthop._runtime.base.frozen import NotStorable, Thaw
from lasthop._wire.attachments import with_attachments_named
from lasthop._wire.reader import whole_reply
from lasthop._wire.reply import ModelReply
from lasthop._wire.request import Api, ModelRequest
from lasthop._wire.values import NOT_JSON, TooComplex, fields, parse

NOT_ON_THE_TAPE = "(not recorded)"
_ONE_LINE = 200


def parsed(content: bytes | None) -> Any:
    """What is no JSON comes as text."""
    if content is None:
        return NOT_ON_THE_TAPE
    with suppress(TooComplex, RecursionError):
        if (value := parse(content)) is not NOT_JSON:
            return with_attachments_named(value)
    return content.decode(errors="replace")


def readable(value: Any) -> str:
    if isinstance(value, str):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _ONE_LINE else json.dumps(value, indent=2, ensure_ascii=False)


def shortened(text: str, limit: int) -> str:
    more = f"\n… and {len(text) - limit:,} more characters" if len(text) > limit else ""
    return storable(text[:limit]) + more


def reply_in(entry: TapedRequest, body: bytes | None) -> ModelReply | None:
    if body and entry.is_healthy:
        with suppress(TooComplex):
            return whole_reply(ModelRequest(Api(entry.api), streamed=True), entry.headers, body)
    return None


def result_in(entry: TapedCall, body: bytes | None) -> str:
    value = parsed(body)
    if entry.raised and (classes := fields(value).get("classes")):
        return f"{classes[0].rpartition(':')[2]}: {value['text']}".removesuffix(": ")
    return readable(as_plain_data(value))


def as_plain_data(frozen: Any) -> Any:
    with suppress(NotStorable):
        return Thaw(build_types=False)(frozen)
    return frozen
