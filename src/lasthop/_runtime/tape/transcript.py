"""A tape for people to read: each message once, then each reply, call and result."""

import itertools
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from lasthop._facts.redaction import storable
from lasthop._facts.tape import TapedCall, TapedRequest
from lasthop._runtime.tape.recording import Recording
from lasthop._wire.conversation import call_text, is_system, role_of, text_of
from lasthop._wire.reader import whole_reply
from lasthop._wire.request import Api, ModelRequest
from lasthop._wire.values import NOT_JSON, TooComplex, parse

_MAX_TEXT = 20_000
_ONE_LINE = 200
_NOT_CAPTURED = "(not on the tape)"


class Line(Struct, frozen=True):
    run_id: str
    at: float
    kind: str
    """`sent` (a message, the first time that a request holds it), `reply`, `call` or `result`."""
    who: str
    text: str
    failed: bool = False


def transcript_of(recording: Recording) -> list[Line]:
    lines: list[Line] = []
    seen: set[str] = set()
    for entry in (entry for entry in recording.entries if entry.is_a_call):
        parts = _call(recording, entry) if isinstance(entry, TapedCall) else _request(recording, entry, seen)
        for kind, who, text, failed in parts:
            cut = f"\n… and {len(text) - _MAX_TEXT:,} more characters" if len(text) > _MAX_TEXT else ""
            lines.append(Line(entry.run_id, entry.at, kind, storable(who), storable(text[:_MAX_TEXT]) + cut, failed))
    return lines


def _call(recording: Recording, entry: TapedCall) -> Iterator[tuple[str, str, str, bool]]:
    yield "call", entry.tool, _readable(recording.blob(entry.arguments)), False
    yield "result", entry.tool, _readable(recording.blob(entry.body)), entry.raised or entry.failed


def _request(recording: Recording, entry: TapedRequest, seen: set[str]) -> Iterator[tuple[str, str, str, bool]]:
    for chain, is_instruction in ((entry.system, True), (entry.messages, False)):
        for content in _new_messages(recording, chain, seen):
            message = _parsed(content)
            role = "system" if is_instruction or is_system(message) else role_of(message)
            yield "sent", role, text_of(message) or _readable(content), False
    who = f"{entry.model or 'model'}, " + (f"HTTP {entry.status}" if entry.status else entry.error or "no response")
    yield "reply", who, _reply(entry, recording.blob(entry.body)), not entry.is_healthy


def _new_messages(recording: Recording, link: str | None, seen: set[str]) -> list[bytes | None]:
    new = dict(itertools.takewhile(lambda each: each[0] not in seen, recording.chain(link)))
    seen.update(new)
    return list(reversed(new.values()))


def _reply(entry: TapedRequest, body: bytes | None) -> str:
    if body and entry.is_healthy:
        with suppress(TooComplex):
            reply = whole_reply(ModelRequest(Api(entry.api), streamed=True), entry.headers, body)
            calls = (call_text(call.name, call.values) for call in reply.calls.values())
            if said := "\n".join(filter(None, ("".join(reply.text), *calls))):
                return said
    return _readable(body)


def _parsed(content: bytes | None) -> Any:
    with suppress(TooComplex):
        return parse(content or b"")
    return NOT_JSON


def _readable(content: bytes | None) -> str:
    if content is None:
        return _NOT_CAPTURED
    value = _parsed(content)
    if value is NOT_JSON:
        return content.decode(errors="replace")
    return (
        value
        if isinstance(value, str)
        else json.dumps(value, indent=2 if len(content) > _ONE_LINE else None, ensure_ascii=False)
    )
