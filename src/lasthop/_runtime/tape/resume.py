"""Serves a retry the turns and tool results that led to the task's last write, so that it takes the same path."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from lasthop._facts.records import Past
from lasthop._facts.tape import AnyEntry, TapedCall, TapedRequest
from lasthop._facts.vocabulary import EffectStatus, Skip
from lasthop._runtime.tape.writer import TapedQuestion


class ServedRequest(NamedTuple):
    entry: TapedRequest
    body: bytes
    is_stale: bool = False
    is_retried: bool = False
    """In the recording, the client sent this request again."""
    prompt_differed: bool = False


class ServedCall(NamedTuple):
    entry: TapedCall
    body: bytes


class Resume:
    """The earlier attempt's tape, from which a retry takes what it asks for again."""

    def __init__(self, past: Past, stale_after: float) -> None:
        assert past.tape is not None
        self.is_live = False
        """A turn has gone to the provider. Plain code's calls may then depend on what it said."""
        self._blobs = past.tape.blobs
        self._stale_after = stale_after
        self._ran = {entry.key for entry in past.tape.entries}
        self._writes = {effect.id for effect in past.effects if effect.status == EffectStatus.DONE}
        before = [entry for entry in past.tape.entries if entry.at <= past.last_write_at]
        last_turn_at = {
            entry.run_id: entry.at for entry in before if isinstance(entry, TapedRequest) and entry.is_healthy
        }
        self._waiting: dict[str, deque[AnyEntry]] = defaultdict(deque)
        for entry in before:
            if entry.body in self._blobs and not entry.redacted and _is_servable(entry, last_turn_at, past):
                self._waiting[entry.key].append(entry)
        self._by_outline = _by_outline(past.tape.entries)
        self._followed_by: dict[str | None, str] = {}
        """By a recorded conversation: the one of this attempt that is served its turns."""
        self._with_other_prompt: set[str] = set()

    def take_request(
        self, asked: TapedQuestion, conversation: str, accounted: Callable[[], Collection[str]]
    ) -> ServedRequest | None:
        """`accounted` gives the writes that the attempt knows of, once this request is taken into account."""
        differs = asked.key not in self._ran
        entry = self._take_with_other_prompt(asked, conversation, accounted) if differs else self._take(asked.key)
        if not isinstance(entry, TapedRequest):
            self.is_live = True
            return None
        self._followed_by.setdefault(entry.conversation, conversation)
        is_stale = differs or time.time() - entry.generated_at > self._stale_after
        return ServedRequest(entry, self._blobs[entry.body or ""], is_stale, prompt_differed=differs)

    def _take_with_other_prompt(
        self, asked: TapedQuestion, conversation: str, accounted: Callable[[], Collection[str]]
    ) -> TapedRequest | None:
        """The application says that it is the same task, so a time or an id in the prompt must not matter."""
        entry = self._by_outline.get(asked.outline)
        if entry is None or self._followed_by.get(entry.conversation, conversation) != conversation:
            return None
        if conversation not in self._with_other_prompt and not self._writes.isdisjoint(accounted()):
            return None
        with suppress(ValueError):
            self._waiting[entry.key].remove(entry)
            self._with_other_prompt.add(conversation)
            return entry
        return None

    def take_call(
        self, key: str, *, is_from_served_turn: bool, accounted: dict[str, None], other_origins: Collection[str] = ()
    ) -> ServedCall | None:
        """A call from plain code is served only what plain code got, and only on the way to the last write."""
        waiting = self._waiting.get(key)
        if not waiting or getattr(waiting[0], "proposed", None) != is_from_served_turn:
            return None
        if getattr(waiting[0], "origin", None) in other_origins:
            return None
        is_stale = time.time() - waiting[0].at > self._stale_after and not getattr(waiting[0], "is_write", False)
        if not is_from_served_turn and (
            is_stale or self.is_live or (self._writes and self._writes <= accounted.keys())
        ):
            return None
        entry = self._take(key)
        return ServedCall(entry, self._blobs[entry.body or ""]) if isinstance(entry, TapedCall) else None

    def has_run(self, key: str) -> bool:
        return key in self._ran

    def _take(self, key: str) -> AnyEntry | None:
        with suppress(IndexError):
            return self._waiting.get(key, deque()).popleft()
        return None


def _by_outline(entries: Sequence[AnyEntry]) -> dict[str | None, TapedRequest]:
    """The healthy requests of the conversations that were the only ones with their tools."""
    requests = [entry for entry in entries if isinstance(entry, TapedRequest) and entry.conversation]
    with_tools = Counter(each.partition(":")[0] for each in {entry.conversation or "" for entry in requests})
    return {
        entry.outline: entry
        for entry in reversed(requests)
        if entry.is_healthy and with_tools[(entry.conversation or "").partition(":")[0]] == 1
    }


def _is_servable(entry: AnyEntry, last_turn_at: dict[str, float], past: Past) -> bool:
    if isinstance(entry, TapedRequest):
        return entry.is_healthy
    # A write that may have happened is the ledger's to answer. So is a declined one, which may be allowed by now.
    is_the_ledgers = entry.effect_status != EffectStatus.FAILED or entry.code == Skip.DECLINED
    if entry.interrupted or (entry.is_write and is_the_ledgers):
        return False
    if not entry.failed:
        return True
    # A failure is served only if the run went on from it. One that ended the run would end every retry too.
    return entry.at < last_turn_at.get(entry.run_id, 0) if entry.proposed else not past.ended_by_a_tool
