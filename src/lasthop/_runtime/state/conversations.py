"""Tells an attempt's conversations apart, and notices when a framework starts one over."""

import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from lasthop._rules.gate import Knowledge
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.plain import call_digest
from lasthop._wire.conversation import utterance_of
from lasthop._wire.reply import ModelReply
from lasthop._wire.splitter import HISTORY_BESIDE_A_TEXT, UNLISTED_HISTORY, split_request
from lasthop._wire.values import TooComplex, parse

_MAX_FOLLOWED = 64
_MAX_KEPT_BYTES = 2 * 1024 * 1024
_SYSTEM_ROLE = re.compile(rb'"role"\s*:\s*"(?:system|developer)"')
_HELD_ELSEWHERE = (*UNLISTED_HISTORY, *HISTORY_BESIDE_A_TEXT)


class KeptReply(NamedTuple):
    """A healthy reply, in case its conversation is started over."""

    form: tuple[str, bool]
    """The API, and whether it was streamed."""
    headers: dict[str, str]
    body: bytes
    generated_at: float
    writes_before: int


class OpenConversation:
    """The turns that go on from one first request."""

    def __init__(self, tools: str, system: list[bytes], opening: list[bytes] | None) -> None:
        self.id = f"{tools}:{new_id()}"
        self.tools = tools
        self.system = system
        self.opening = opening
        """The first request's messages, unless the provider holds some of them."""
        self.writes: set[str] = set()
        self.call_ids: set[str] = set()
        """Those of the calls that its latest healthy turn proposed."""
        self.is_starting_over = False
        self.is_answered = False
        """Its latest request got a healthy reply."""
        self.has_failed = False
        """Its latest request ended without one, or a tool has raised since."""
        self.asked = 0
        """A hash of its latest request's messages, by which the replies are kept."""
        self._kept: dict[int, KeptReply] = {}
        self._to_serve: dict[int, KeptReply] = {}
        self._kept_bytes = 0

    def keep(self, asked: int, reply: KeptReply) -> None:
        self._kept_bytes += len(reply.body)
        if self.opening is not None and self._kept_bytes <= _MAX_KEPT_BYTES:
            self._kept[asked] = reply

    def start_over(self, *, is_retry: bool) -> set[str]:
        """Gives its writes. A retry is served the replies that led to them, since a model would word them anew."""
        writes, self.writes = self.writes, set()
        self._to_serve = {at: each for at, each in self._kept.items() if is_retry and each.writes_before < len(writes)}
        self._kept, self._kept_bytes = {}, 0
        return writes

    def take_kept_reply(self, form: tuple[str, bool]) -> KeptReply | None:
        """Only while the conversation goes as it did before: after another result, the model must decide anew."""
        reply = self._to_serve.pop(self.asked, None)
        if reply is None or reply.form != form:
            self._to_serve = {}
            return None
        return reply

    def ended(self, reply: ModelReply | None) -> None:
        """`reply` is None unless it is healthy."""
        self.is_answered, self.has_failed = reply is not None, reply is None
        if reply is not None:
            self.call_ids = {call.id for call in reply.calls.values()} - {""}


class Conversations:
    """The latest conversations of one attempt."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._followed: deque[OpenConversation] = deque(maxlen=_MAX_FOLLOWED)

    def of_request(self, tool_names: Iterable[str], body: bytes) -> OpenConversation:
        tools, parts = call_digest("tools", sorted(tool_names))[:16], split_request(body)
        first = next((at for at, raw in enumerate(parts.messages) if not _SYSTEM_ROLE.search(raw)), 0)
        messages, is_whole = parts.messages[first:], not any(map(parts.continues.get, _HELD_ELSEWHERE))
        system = [*parts.system, *parts.messages[:first]]
        candidates = [each for each in reversed(list(self._followed)) if each.tools == tools]
        found = (_begun(candidates, system, messages) if is_whole else None) or _answered(candidates, messages)
        if found is None:
            self._followed.append(found := OpenConversation(tools, system, messages if is_whole else None))
        found.is_starting_over = bool(found.writes) and is_whole and messages == found.opening
        if found.is_starting_over:
            is_retry = found.has_failed and system == found.system
            self._knowledge.start_over(found.id, found.start_over(is_retry=is_retry), is_retry=is_retry)
        found.asked = hash((*messages, str(parts.continues)))
        found.is_answered = found.has_failed = False
        return found

    def clear(self) -> None:
        self._followed.clear()


def _begun(candidates: list[OpenConversation], system: list[bytes], messages: list[bytes]) -> OpenConversation | None:
    """Instructions may hold the time. But they may also be all that tells one agent of a batch from the next."""
    begun = [each for each in candidates if each.opening and messages[: len(each.opening)] == each.opening]
    longest = max((len(each.opening or ()) for each in begun), default=0)
    begun = [each for each in begun if len(each.opening or ()) == longest]
    same = next((each for each in begun if each.system == system), None)
    if longest == len(messages):
        return same or next((each for each in begun if each.has_failed), None)
    return same or (len(begun) > 1 and _answered(begun, messages)) or next(iter(begun), None)


def _answered(candidates: list[OpenConversation], messages: list[bytes]) -> OpenConversation | None:
    """A history that was trimmed, or that the provider holds, still ends with the result of a call."""
    with suppress(TooComplex, RecursionError):
        for raw in messages[:-3:-1] if candidates else ():
            if ids := {result.id for result in utterance_of(parse(raw)).results}:
                return next((each for each in candidates if ids & each.call_ids), None)
    return None
