"""Turns an attempt's requests and calls into tape. The caller only leaves a draft; sealing it is background work."""

import functools
import hashlib
import json
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from lasthop._facts.moments import DAY_S
from lasthop._facts.records import RunHeader
from lasthop._facts.redaction import redact, redact_text
from lasthop._facts.tape import LINK_SEPARATOR, AnyEntry, TapedCall, TapedRequest, TapePiece
from lasthop._runtime.base.plain import call_digest
from lasthop._wire.conversation import comparable, is_system, utterance_of
from lasthop._wire.reply import ModelReply
from lasthop._wire.request import ModelRequest
from lasthop._wire.splitter import Splitter
from lasthop._wire.values import NOT_JSON, TooComplex, parse

MAX_TAPED_BYTES = 8 * 1024 * 1024
UNSTORABLE = object()
_MAX_REMEMBERED = 20_000
_without_a_secret: set[bytes] = set()
"""The fingerprints of messages that redaction has left as they were. Each run of a chat brings its history again."""
_as_canonical_text = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":")).encode


class TapedQuestion(NamedTuple):
    """A request as the tape holds it."""

    key: str
    head: str
    messages: str | None
    system: str | None
    blobs: dict[str, bytes]
    outline: str


Sealed = tuple[AnyEntry, dict[str, bytes]]
"""An entry, and those of its blobs that are new."""


class Draft(msgspec.Struct, eq=False):
    _taper: "TapeWriter"
    _seal: Callable[[], Sealed] | None
    _piece: TapePiece | None = None
    is_stored: bool = False

    def piece(self) -> TapePiece | None:
        """None if sealing has failed before."""
        tape_writer = self._taper
        with tape_writer.lock:
            seal, self._seal = self._seal, None
            if seal is not None:
                self._piece = TapePiece(*seal(), tape_writer.conversation, time.time() + tape_writer.life_s)
            return self._piece

    def stored(self) -> None:
        self.is_stored = True
        self._taper.unsaved.pop(self, None)


class TapeWriter:
    """Makes one attempt's tape, and knows which of it is not stored yet."""

    def __init__(self, root: RunHeader) -> None:
        self.conversation = root.conversation
        self.life_s = root.tape_days * DAY_S
        self.lock = threading.RLock()
        self.unsaved: dict[Draft, bool] = {}
        """For each draft that is not stored yet, whether the ledger holds its result too."""
        self._can_resume = root.task is not None
        self._messages: dict[bytes, tuple[str, bool, bool]] = {}
        self._sent: set[str] = set()
        self._splitter = Splitter()
        self._system: list[bytes] = []
        self._links: list[tuple[str | None, str | None, str]] = []
        """Before the last request's first message, and after each: the ends of the two chains, and a digest of the
        model's own turns."""
        self._resend_at = time.monotonic() + self.life_s / 10

    def reset_after_fork(self) -> None:
        self.lock = threading.RLock()

    def owed(self) -> list[Draft]:
        """What the next intent must make durable. Done writes at the tape's end can wait: the ledger serves them."""
        drafts = list(self.unsaved.copy().items())
        while drafts and drafts[-1][1]:
            drafts.pop()
        return [draft for draft, _ in drafts]

    def question(self, request: ModelRequest, body: bytes) -> TapedQuestion:
        """Its key ignores system messages, the model and sampling parameters."""
        with self.lock:
            if time.monotonic() > self._resend_at:
                # A long run's early messages would otherwise expire under its later turns.
                self._messages, self._sent, self._resend_at = {}, set(), time.monotonic() + self.life_s / 10
                self._links = []
            blobs: dict[str, bytes] = {}
            conversation, known = self._splitter.split(body)
            if conversation.system != self._system or not self._links:
                self._system, self._links = conversation.system, []
                system = None
                for raw in conversation.system:
                    system = self._linked(system, self._message(raw, blobs)[0], blobs)
                self._links.append((None, system, ""))
            del self._links[known + 1 :]
            chain, system, own_turns = self._links[-1]
            for raw in conversation.messages[len(self._links) - 1 :]:
                digest, is_instruction, is_models = self._message(raw, blobs)
                if is_instruction:
                    system = self._linked(system, digest, blobs)
                else:
                    chain = self._linked(chain, digest, blobs)
                own_turns = _digest(f"{own_turns} {digest}".encode()) if is_models else own_turns
                self._links.append((chain, system, own_turns))
            head = self._blob(canonical(head_of(request, conversation.continues)), blobs)
            key, outline = (_digest(f"{head} {messages}".encode()) for messages in (chain, own_turns))
            return TapedQuestion(key, head, chain, system, blobs, outline)

    def draft_request(
        self, question: Callable[[], TapedQuestion], body: bytes | None, reply: ModelReply | None, **fields: Any
    ) -> Draft:
        def seal() -> Sealed:
            asked = question()
            kept, blobs = None if body is None else _without_secrets(body, reply), dict(asked.blobs)
            digest = None if kept is None else self._blob(kept, blobs)
            place: dict[str, Any] = {
                "key": asked.key,
                "head": asked.head,
                "messages": asked.messages,
                "system": asked.system,
                "outline": asked.outline,
            }
            return TapedRequest(**place, body=digest, redacted=kept != body, **fields), blobs

        return self.draft(seal)

    def sealed_call(self, tool: str, arguments: Any, frozen: Any, *, is_final: bool, **fields: Any) -> Sealed:
        blobs: dict[str, bytes] = {}
        if frozen is not UNSTORABLE and _text_length(frozen) > MAX_TAPED_BYTES:
            frozen = UNSTORABLE  # it would only be redacted to be dropped
        kept = UNSTORABLE if frozen is UNSTORABLE else redact(frozen)
        content = None if kept is UNSTORABLE else msgspec.json.encode(kept)
        kept_arguments = redact(arguments)
        is_lossy = fields.get("raised") and not fields.get("is_write") and kept is not UNSTORABLE and kept["is_lossy"]
        entry = TapedCall(
            key=call_digest(tool, kept_arguments) if is_final else "",
            tool=tool,
            arguments=self._blob(canonical(kept_arguments), blobs),
            body=None if content is None or len(content) > MAX_TAPED_BYTES else self._blob(content, blobs),
            redacted=kept != frozen or bool(is_lossy),
            **fields,
        )
        return entry, blobs

    def draft(self, seal: Callable[[], Sealed], is_in_ledger: bool = False) -> Draft:
        draft = Draft(self, seal)
        if self._can_resume:
            self.unsaved[draft] = is_in_ledger
        return draft

    def _linked(self, before: str | None, digest: str, blobs: dict[str, bytes]) -> str:
        return self._blob((before or "").encode() + LINK_SEPARATOR + digest.encode(), blobs)

    def _message(self, raw: bytes, blobs: dict[str, bytes]) -> tuple[str, bool, bool]:
        fingerprint = hashlib.blake2b(raw, digest_size=16).digest()
        if fingerprint not in self._messages:
            message = taped_message(raw, fingerprint)
            digest = self._blob(canonical(message), blobs)
            self._messages[fingerprint] = (digest, is_system(message), utterance_of(message).is_assistants)
        return self._messages[fingerprint]

    def _blob(self, content: bytes, blobs: dict[str, bytes]) -> str:
        digest = _digest(content)
        if digest not in self._sent:
            self._sent.add(digest)
            blobs[digest] = content
        return digest


def call_key(tool: str, arguments: Any) -> str:
    return call_digest(tool, redact(arguments))


def head_of(request: ModelRequest, continues: dict[str, Any]) -> dict[str, Any]:
    return {"api": request.api.value, "stream": request.streamed, "tools": sorted(request.tools), **redact(continues)}


def taped_message(raw: bytes, fingerprint: bytes | None = None) -> Any:
    try:
        if (message := parse(raw)) is NOT_JSON:
            return redact_text(raw.decode(errors="replace"))
        message = comparable(message)
        if fingerprint in _without_a_secret:
            return message
        kept = redact(message)
        if fingerprint is not None and kept == message:
            if len(_without_a_secret) >= _MAX_REMEMBERED:
                _without_a_secret.clear()
            _without_a_secret.add(fingerprint)
        return kept
    except (TooComplex, RecursionError):
        return {"too_complex_to_keep": _digest(raw)}


def canonical(value: Any) -> bytes:
    return _as_canonical_text(value).encode(errors="replace")


def _text_length(frozen: Any) -> int:
    if type(frozen) is dict:
        return sum(map(_text_length, frozen.values()))
    return sum(map(_text_length, frozen)) if type(frozen) is list else len(frozen) if type(frozen) is str else 0


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def _without_secrets(body: bytes, reply: ModelReply | None) -> bytes | None:
    """None if a stream spells a secret out over several events, where it cannot be replaced."""
    as_text = functools.partial(bytes.decode, encoding="utf-8", errors="surrogateescape")
    if b"\0" in body:  # a binary stream, whose checksums a replacement would break
        kept = body
    else:
        original = as_text(body)
        redacted = redact_text(original)
        kept = body if redacted == original else redacted.encode()
    if reply is None:
        return kept
    said = [
        "".join(reply.text),
        *(call.values or bytes(call.arguments or b"").decode(errors="replace") for call in reply.calls.values()),
    ]
    if redact(said) == said:
        return kept
    document = parse(body)
    return msgspec.json.encode(redact(document)) if type(document) is dict and kept != body else None
