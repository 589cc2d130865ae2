"""A tape as flat lines: each of a run's messages once, then each reply, call and result."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from lasthop._facts.redaction import storable
from lasthop._facts.tape import TapedCall, TapedRequest
from lasthop._runtime.tape.reading import parsed, readable, reply_in, shortened
from lasthop._runtime.tape.recording import Recording
from lasthop._wire.conversation import call_text, is_system, role_of, text_of

_MAX_TEXT = 20_000


class Line(Struct, frozen=True):
    run_id: str
    at: float
    kind: str
    """`sent` (a message, the first time that a request of its run holds it), `reply`, `call` or `result`."""
    who: str
    text: str
    failed: bool = False


def transcript_of(recording: Recording) -> list[Line]:
    lines: list[Line] = []
    seen: dict[str, set[str]] = defaultdict(set)
    for entry in (entry for entry in recording.entries if entry.is_a_call):
        parts = (
            _call(recording, entry) if isinstance(entry, TapedCall) else _request(recording, entry, seen[entry.run_id])
        )
        for kind, who, text, failed in parts:
            lines.append(Line(entry.run_id, entry.at, kind, storable(who), shortened(text, _MAX_TEXT), failed))
    return lines


def _call(recording: Recording, entry: TapedCall) -> Iterator[tuple[str, str, str, bool]]:
    yield "call", entry.tool, readable(parsed(recording.blob(entry.arguments))), False
    yield "result", entry.tool, readable(parsed(recording.blob(entry.body))), entry.raised or entry.failed


def _request(recording: Recording, entry: TapedRequest, seen: set[str]) -> Iterator[tuple[str, str, str, bool]]:
    for chain, is_instruction in ((entry.system, True), (entry.messages, False)):
        for message in map(parsed, _new_messages(recording, chain, seen)):
            role = "system" if is_instruction or is_system(message) else role_of(message)
            yield "sent", role, text_of(message) or readable(message), False
    who = f"{entry.model or 'model'}, " + (f"HTTP {entry.status}" if entry.status else entry.error or "no response")
    yield "reply", who, _reply(entry, recording.blob(entry.body)), not entry.is_healthy


def _new_messages(recording: Recording, link: str | None, seen: set[str]) -> list[bytes | None]:
    new = dict(itertools.takewhile(lambda each: each[0] not in seen, recording.chain(link)))
    seen.update(new)
    return list(reversed(new.values()))


def _reply(entry: TapedRequest, body: bytes | None) -> str:
    reply = reply_in(entry, body)
    said = ("".join(reply.text), *(call_text(call.name, call.values) for call in reply.calls.values())) if reply else ()
    return "\n".join(filter(None, said)) or readable(parsed(body))
