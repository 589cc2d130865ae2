"""What one run's requests show, and the digests by which its calls are told apart."""

import hashlib
import os
import threading
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

import msgspec

from lasthop._facts.facts import Failure, ToolEnded, ToolStarted
from lasthop._facts.redaction import redact_text
from lasthop._rules import accounting
from lasthop._rules.history import HistoryReader, Reading
from lasthop._rules.outlines import Excerpt, Outliner
from lasthop._rules.prompt_size import PromptSizes
from lasthop._rules.timeless import without_times
from lasthop._rules.tool_results import mcp_text
from lasthop._runtime.base.frozen import NotStorable, Thaw
from lasthop._runtime.state.conversations import OpenConversation
from lasthop._wire.reply import ModelReply
from lasthop._wire.splitter import Splitter
from lasthop._wire.values import fields, parse

is_aside: ContextVar[bool] = ContextVar("lasthop_aside", default=False)
"""Model calls are about the conversation, and not a part of it."""
_MAX_EXPECTED = 256
_MAX_REFUSALS = 16
_encode_sorted = msgspec.json.Encoder(order="sorted", enc_hook=str).encode


class RunHistory:
    """Reads each request of a run against the ones before it."""

    def __init__(self) -> None:
        # Never stored, so a digest says only which of this run's calls are equal.
        self._keyed = hashlib.blake2b(os.urandom(16), digest_size=8)
        self._history = HistoryReader(self.digest)
        self.outliner = Outliner()
        self.sizes = PromptSizes()
        self._splitter = Splitter()
        self._lock = threading.Lock()
        self._expected: dict[tuple[int | None, int], Any] = {}

    def digest(self, tool: str, plain: Any) -> str:
        digest = self._keyed.copy()
        digest.update(_encoded((tool, plain)))
        return digest.hexdigest()

    def digest_call(self, fact: ToolStarted, arguments: Any) -> None:
        fact.digest = self.digest(fact.tool, arguments)

    def digest_result(self, fact: ToolEnded, frozen: Any) -> None:
        fact.digest = self.digest("", frozen)
        fact.timeless = self.timeless(frozen if type(frozen) is str else _encoded(frozen).decode())

    def timeless(self, result: str) -> str | None:
        masked = without_times(result)
        return None if masked == result else self.digest("", masked)

    def read(self, body: bytes) -> tuple[Reading, list[str], Excerpt | None]:
        """With the text of each new result, and an excerpt unless the provider holds a part of the conversation."""
        with self._lock:
            conversation, known = self._splitter.split(body)
            reading = self._history.read(conversation, known)
        for result, shown in zip(reading.results, reading.result_texts, strict=True):
            if (text := shown.result) is not None and (
                origin := (result.proposed_by, result.position)
            ) in self._expected:
                frozen = self._expected.pop(origin)
                result.is_replaced = not (frozen == text or frozen == parse(text) or shows(text, frozen))
        texts, reading.result_texts = [each.result or each.error for each in reading.result_texts], []
        return reading, texts, self.outliner.excerpt(conversation) if reading.is_whole else None

    def expect(self, origin: tuple[int, int], frozen: Any) -> None:
        """A tool's result, which a later request may show or replace."""
        if len(self._expected) >= _MAX_EXPECTED:
            self._expected.pop(next(iter(self._expected)), None)
        self._expected[origin] = frozen

    def replied(self, reading: Reading, request: int, reply: ModelReply) -> list[str]:
        calls = [(call.id, call.name, call.values) for call in reply.calls.values()]
        with self._lock:
            return self._history.replied(reading, request, calls, "".join(reply.text))

    def failed(self, reading: Reading, turn: int) -> None:
        self._history.failed(reading, turn)

    def reset_after_fork(self) -> None:
        self._lock = threading.Lock()


class SeenRefusal(NamedTuple):
    path: str
    status: int
    message: str
    failure: Failure


class RecentTurns:
    """What one run's next model request or tool call needs to know of the requests before it."""

    def __init__(self, generation_retries: int) -> None:
        self.generation_retries = generation_retries
        self.context_limit: int | None = None
        self.history = RunHistory()
        self.conversation: OpenConversation | None = None
        """That of the latest request."""
        self.last_failure: tuple[Failure, int | None] | None = None
        """The failure and HTTP status of the latest request, if it failed."""
        self.refusals: deque[SeenRefusal] = deque(maxlen=_MAX_REFUSALS)
        """The provider's latest errors, to which a client's own exceptions are traced."""
        self.deferred: dict[str | None, Any] = {}
        """By the id of a reply that is made in the background: the `Sending` for its polls, until it has come."""
        self.last_answer: tuple[bytes, str] | None = None
        """The latest healthy request and its reply's text, if an evaluator may want them."""
        self.retriable: list[tuple[int, int, bool]] = []
        """Refused requests that a client may send again: the body's hash, the turn, and whether it was redirected."""
        self.joinable: ModelReply | None = None
        """The latest healthy reply, if some of its calls shared an index."""
        self.broken_calls: dict[str, Failure] = {}
        """By tool: why a call that a broken reply began must not run."""

    def other_request_got(self, status: int) -> None:
        """An exception with this status may now be about that request."""
        for refusal in list(self.refusals) if status >= 400 else ():
            if refusal.status == status:
                with suppress(ValueError):
                    self.refusals.remove(refusal)


def _encoded(plain: Any) -> bytes:
    try:
        return _encode_sorted(plain)
    except (ValueError, TypeError, OverflowError, RecursionError):
        return ascii(plain).encode()


def shows(shown: str, frozen: Any) -> bool:
    try:
        views = _views(frozen)
    except NotStorable:
        return False
    if any(accounting.shows_result(shown, view) for view in views):
        return True
    redacted = redact_text(shown)
    return redacted != shown and any(accounting.shows_result(redacted, view) for view in views)


def _views(frozen: Any) -> list[Any]:
    recorded = Thaw(build_types=False)(frozen)
    if "is_error" in fields(recorded) and "content" in recorded:
        said = mcp_text(recorded["content"])
        return [
            parse(said) if said.startswith(("{", "[")) else said,
            *filter(None, [recorded.get("structured_content")]),
        ]
    from pydantic_core import to_jsonable_python

    with suppress(Exception):
        return [recorded, *(to_jsonable_python(Thaw()(frozen), by_alias=by_alias) for by_alias in (True, False))]
    return [recorded]
