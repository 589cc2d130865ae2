"""Tells what each of one run's requests adds to an earlier one, and what it has dropped."""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from lasthop._facts.tape import TapedRequest
from lasthop._runtime.tape.reading import parsed
from lasthop._runtime.tape.recording import Recording
from lasthop._wire.values import fields

_PLAIN_HEAD = {"api", "stream", "tools"}
_COMPARED = 8
"""So many of the latest requests are searched for the one that a changed history came from."""
_Difference = tuple[TapedRequest | None, list[bytes | None], list[bytes | None]]
"""The request that it came from, the messages that it adds, and those that it drops."""


class Change(NamedTuple):
    base: TapedRequest | None
    """None if it begins a conversation."""
    added: list[Any]
    dropped: list[Any]
    instructions: list[Any]
    """Those that are new, and `dropped_instructions` those that are gone."""
    dropped_instructions: list[Any]
    tools: list[str] | None
    has_instructions_of: TapedRequest | None
    """For one that begins a conversation with the very instructions of the request before it."""


class RequestChanges:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._earlier: list[TapedRequest] = []
        self._by_last_link: dict[str | None, list[TapedRequest]] = {}
        self._openings: set[str | None] = set()
        self._followed: set[int] = set()
        """The turns from which a later one has gone on."""

    def of(self, request: TapedRequest, *, answers: Collection[int], has_lost_steps: bool) -> Change:
        """Call it for each request in turn. `answers` are the turns whose calls' results it brings."""
        base, added, dropped = self._extended(request, answers) or self._rewritten(request, has_lost_steps)
        if base is None:
            self._openings.add(request.messages)
        else:
            self._followed.add(base.turn)
        # Instructions that the run has sent just before are not given again.
        before = base or next(reversed(self._earlier), None)
        own, earlier = self._messages(request.system), self._messages(before.system if before else None)
        tools, earlier_tools = (each and self._head(each).get("tools") for each in (request, before))
        self._earlier.append(request)
        self._by_last_link.setdefault(request.messages, []).append(request)
        is_kept_by_provider = self._is_continued(request) and not own
        gone = _without(earlier, own) if base and not is_kept_by_provider else []
        added, dropped, new, gone = (list(map(parsed, each)) for each in (added, dropped, _without(own, earlier), gone))
        new_tools = list(tools or ()) if (tools or []) != (earlier_tools or []) else None
        return Change(base, added, dropped, new, gone, new_tools, before if own and not (base or new) else None)

    def _extended(self, request: TapedRequest, answers: Collection[int]) -> _Difference | None:
        """The usual case: it is an earlier request with more at its end."""

        def likeliest(candidates: list[TapedRequest]) -> TapedRequest:
            return max(
                reversed(candidates), key=lambda it: (it.turn in answers, it.conversation == request.conversation)
            )

        if self._is_continued(request) and self._earlier:
            return likeliest(self._earlier), self._messages(request.messages), []
        added: list[bytes | None] = []
        for link, message in self._recording.chain(request.messages):
            # If a later turn has gone on from there already, this request has lost that turn.
            ends = [each for each in self._by_last_link.get(link, ()) if each.turn not in self._followed]
            if ends := [each for each in ends if added or not each.is_healthy]:
                return likeliest(ends), added[::-1], []
            added.append(message)
        return None

    def _rewritten(self, request: TapedRequest, has_lost_steps: bool) -> _Difference:
        own = self._messages(request.messages)
        if request.messages in self._openings:
            return None, own, []
        others = [(each, self._messages(each.messages)) for each in self._earlier[-_COMPARED:]]

        def kinship(other: tuple[TapedRequest, list[bytes | None]]) -> tuple[bool, int]:
            is_same = request.conversation is not None and other[0].conversation == request.conversation
            return is_same, (Counter(own) & Counter(other[1])).total()

        best = max(reversed(others), key=kinship, default=None)
        if best is None or not (any(kinship(best)) or has_lost_steps):
            return None, own, []
        return best[0], _without(own, best[1]), _without(best[1], own)

    def _is_continued(self, request: TapedRequest) -> bool:
        """The provider keeps its history, as with `previous_response_id`."""
        return bool(self._head(request).keys() - _PLAIN_HEAD)

    def _head(self, request: TapedRequest) -> dict[str, Any]:
        return fields(parsed(self._recording.blob(request.head)))

    def _messages(self, link: str | None) -> list[bytes | None]:
        return [message for _, message in self._recording.chain(link)][::-1]


def _without(messages: list[bytes | None], others: list[bytes | None]) -> list[bytes | None]:
    left, kept = Counter(others), []
    for message in messages:
        left[message] -= 1
        if left[message] < 0:
            kept.append(message)
    return kept
