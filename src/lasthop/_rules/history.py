"""Reads each request of one run against those before it: which results it brings, and what it has lost.

A run may hold several conversations, so a request is compared only with one that it visibly continues.
"""

import ast
import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct

from lasthop._facts.facts import ShownResult
from lasthop._facts.vocabulary import Outcome
from lasthop._rules.context_note import NO_RESULT
from lasthop._rules.pages import asks_for_a_page, asks_to_log_in, failure_in_page, is_for_writings, page_in
from lasthop._rules.tool_results import failure_in
from lasthop._rules.unrun_calls import says_not_run
from lasthop._wire.conversation import ShownCall, Utterance, utterance_of
from lasthop._wire.splitter import Conversation
from lasthop._wire.values import NOT_JSON, arguments_of, parse

Digest = Callable[[str, Any], str]
"""Of a tool's name and some plain data."""

_RECENT_TURNS = 32
_MAX_REMEMBERED = 20_000
_GONE = r"removed|omitted|dropped|trimmed|truncated|summari[sz]ed|compacted|condensed|elided|cleared|pruned"
_MARKER_WORDS = _GONE.replace("summari[sz]ed", "summar").split("|")
_STEPS = r"steps?|messages?|turns?|history|conversation|context|calls?|exchanges?"
_MARKER = re.compile(
    rf"\b(?:{_STEPS})\b[^.\n]{{0,40}}\b(?:{_GONE})\b|\b(?:{_GONE})\b[^.\n]{{0,30}}\b(?:{_STEPS})\b"
    rf"|\bsummary of\b[^.\n]{{0,30}}\b(?:{_STEPS})\b|\b(?:{_STEPS}) summary\b",
    re.IGNORECASE,
)


class _Call(NamedTuple):
    id: str
    tool: str
    digest: str
    asks_for_a_page: bool


class _Result(NamedTuple):
    id: str
    tool: str
    digest: str
    outcome: str
    is_raw_error: bool
    is_a_barrier: bool
    """It is a login or error page."""


class _Message(NamedTuple):
    is_assistants: bool
    is_system: bool
    text: int | None
    calls: list[_Call]
    results: list[_Result]
    is_marker: bool
    is_reference: bool


class Reading(Struct):
    """One request."""

    steps: list[Hashable] = []
    """What the assistant had said and called, and at the end what it replied."""
    asked: int = 0
    """How many of the steps the request held."""
    texts: set[int] = set()
    system: int = 0
    instructions: set[int | None] = set()
    """Its system texts that read like a marker."""
    last_text: int | None = None
    has_open_calls: bool = False
    is_whole: bool = False
    messages: int = 0
    results: list[ShownResult] = []
    result_texts: list[ShownCall] = []
    ran: list[str] = []
    """The tools that this run's model asked for, and whose results say that they ran."""
    orphans: int = 0
    lost: int = 0
    repeats: int | None = None
    """The failed turn whose question it asks again."""
    question: Hashable = None


class _Walk(Struct):
    """What a request's messages add up to. The next request goes on from it, if it only adds messages."""

    has_ids: bool
    messages: list[_Message] = []
    steps: list[Hashable] = []
    places: list[int] = []
    """Of each step's message."""
    texts: set[int] = set()
    last_text: int | None = None
    markers: list[_Message] = []
    has_reference: bool = False
    unanswered: list[_Call] = []
    strays: int = 0
    """Results without a call."""


_Pair = tuple[_Call | None, _Result, int]
"""With the place of the result's message."""


class HistoryReader:
    def __init__(self, digest: Digest) -> None:
        self._digest = digest
        self._messages: dict[int, _Message] = {}
        self._turns: deque[Reading] = deque(maxlen=_RECENT_TURNS)
        self._proposed: dict[_Call, list[tuple[int, int]]] = {}
        self._failed: dict[Hashable, int] = {}
        self._has_ids = True
        self._walk: _Walk | None = None
        self._standing_markers: set[int | None] = set()

    def read(self, conversation: Conversation, known: int = 0) -> Reading:
        """Its first `known` messages are those of the request before."""
        if len(self._messages) > _MAX_REMEMBERED + len(conversation.messages):
            self._messages.clear()
        walk, self._walk = self._walk, None  # one that fails halfway is not gone on from
        if walk is None or known != len(walk.messages) or walk.has_ids != self._has_ids:
            walk, known = _Walk(self._has_ids), 0
        added = list(enumerate(conversation.messages[known:], known))
        fresh = {place for place, raw in added if hash(raw) not in self._messages}
        pairs = [pair for _, raw in added for pair in self._step(walk, self._message(raw, hash(raw)))]
        self._walk, messages, places = walk, walk.messages, walk.places
        system = [self._message(raw, hash(raw)) for raw in conversation.system]
        reading = Reading(walk.steps.copy(), len(walk.steps), walk.texts.copy(), last_text=walk.last_text)
        reading.system = hash(tuple(each.text for each in system))
        reading.question = (reading.last_text, reading.asked, *reading.steps[-1:], str(conversation.continues))
        reading.repeats = self._failed.get(reading.question)

        # The provider holds a part of such a conversation, so nothing can be called missing.
        reading.is_whole = not conversation.continues and not walk.has_reference
        reading.messages = len(messages) + len(system) if reading.is_whole else 0
        reading.orphans = len(walk.unanswered) + (walk.strays if reading.is_whole else 0)
        tail = places[-1] + 1 if places else 0
        self._add_results(reading, conversation, messages, pairs, {place for place in fresh if place >= tail})
        markers = [*(each for each in system if each.is_marker), *walk.markers]
        reading.instructions = {each.text for each in markers if each.is_system or each in system}
        if reading.is_whole and (loss := self._loss(reading, messages, places)):
            # A prompt that has always spoken of dropped calls says nothing about this history.
            self._standing_markers |= reading.instructions - self._turns[-1].instructions
            is_marked = any(each.text not in reading.instructions - self._standing_markers for each in markers)
            reading.lost = 0 if is_marked else loss
        return reading

    def replied(self, reading: Reading, request: int, calls: Iterable[tuple[str, str, Any]], text: str) -> list[str]:
        """`calls` are ids, names and arguments. Gives their digests."""
        proposed = [self._call(*call) for call in calls]
        # Frameworks invent the ids that a provider does not give.
        self._has_ids = self._has_ids and all(call.id for call in proposed)
        for position, call in enumerate(proposed):
            self._proposed.setdefault(self._named(call), []).append((request, position))
        reading.steps += [self._named(call) for call in proposed] or [(reading.last_text, hash(text.strip()))]
        self._failed.pop(reading.question, None)
        self._turns.append(reading)
        return [call.digest for call in proposed]

    def failed(self, reading: Reading, turn: int) -> None:
        self._failed[reading.question] = turn

    def _call(self, call_id: str, tool: str, arguments: Any) -> _Call:
        return _Call(call_id, tool, self._digest(tool, arguments), asks_for_a_page(tool, arguments))

    def _named(self, call: _Call) -> _Call:
        return call if self._has_ids else call._replace(id="")

    def _message(self, raw: bytes, key: int) -> _Message:
        if key not in self._messages:
            self._messages[key] = self._condensed(utterance_of(parse(raw)))
        return self._messages[key]

    def _condensed(self, said: Utterance) -> _Message:
        text = said.text.strip()
        return _Message(
            is_assistants=said.is_assistants,
            is_system=said.is_system,
            text=hash(text) if text else None,
            calls=[self._call(call.id, call.name, arguments_of(call.arguments)) for call in said.calls],
            results=[self._result(result) for result in said.results],
            is_marker=said.kind == "compaction" or reads_like_a_marker(text),
            is_reference=said.kind == "item_reference",
        )

    def _result(self, shown: ShownCall) -> _Result:
        is_raw_error = shown.result is not None and is_error_shaped(shown.result)
        if shown.result is None or is_raw_error:
            outcome = Outcome.FAILED
        elif shown.result == NO_RESULT:
            outcome = Outcome.UNKNOWN
        else:
            outcome = Outcome.EMPTY if shown.result.strip() in ("[]", "{}") else Outcome.OK
        page, digest = page_in(shown.result), self._digest("", shown.result or shown.error)
        return _Result(shown.id, shown.name, digest, outcome.value, is_raw_error, bool(page and failure_in_page(page)))

    def _step(self, walk: _Walk, message: _Message) -> list[_Pair]:
        place = len(walk.messages)
        walk.messages.append(message)
        if message.is_assistants:
            steps: list[Hashable] = [self._named(call) for call in message.calls]
            steps = steps or ([(walk.last_text, message.text)] if message.text else [])
            walk.steps += steps
            walk.places += [place] * len(steps)
        elif message.text is not None:
            walk.last_text = message.text
            walk.texts.add(message.text)
        walk.markers += [message] if message.is_marker else []
        walk.has_reference |= message.is_reference
        walk.unanswered += message.calls
        pairs: list[_Pair] = []
        for result in message.results:
            if (call := next((each for each in walk.unanswered if _answers(result, each)), None)) is None:
                walk.strays += 1
            else:
                walk.unanswered.remove(call)
            pairs.append((call, result, place))
        return pairs

    def _add_results(
        self,
        reading: Reading,
        conversation: Conversation,
        messages: Sequence[_Message],
        pairs: list[_Pair],
        fresh_tail: set[int],
    ) -> None:
        for call, result, place in reversed(pairs):
            call = call or next((each for each in self._proposed if _answers(result, each)), None)
            origins = self._proposed.get(self._named(call)) if call else None
            if not origins and place not in fresh_tail:
                continue
            origin: tuple[int | None, int] = origins.pop() if origins else (None, 0)
            if call and origins == []:
                del self._proposed[self._named(call)]
            shown = utterance_of(parse(conversation.messages[place])).results[messages[place].results.index(result)]
            is_a_barrier = result.is_a_barrier and call and not call.asks_for_a_page
            if (
                is_a_barrier
                and call
                and (not is_for_writings(call.tool) or asks_to_log_in(page_in(shown.result) or ""))
            ):
                result = result._replace(outcome=Outcome.FAILED.value, is_raw_error=True)
            reading.results.insert(
                0, ShownResult(result.digest, result.outcome, *origin, result.is_raw_error, call.tool if call else None)
            )
            reading.result_texts.insert(0, shown)
            if call and origin[0] is not None and result.outcome != Outcome.FAILED:
                reading.ran += [] if says_not_run(shown.result or "", call.tool) else [call.tool]

    def _loss(self, reading: Reading, messages: Sequence[_Message], places: list[int]) -> int:
        if not self._turns:
            return 0
        if not reading.steps:
            last = self._turns[-1]
            starts_over = last.has_open_calls and last.system == reading.system and reading.texts <= last.texts
            return len(last.steps) if starts_over and last.asked and reading.texts else 0
        if reading.steps == self._turns[-1].steps:
            return 0
        held = Counter(reading.steps)
        for anchor in reversed(range(max(0, len(reading.steps) - 4), len(reading.steps))):
            for turn in reversed(self._turns):
                if reading.steps[anchor] in turn.steps:
                    upto = len(turn.steps) - turn.steps[::-1].index(reading.steps[anchor])
                    lost = (Counter(turn.steps[:upto]) - held).total()
                    return 0 if lost and _has_stand_in(turn, messages[: places[anchor]]) else lost
        return 0


def reads_like_a_marker(text: str) -> bool:
    edges = (text if len(text) <= 600 else f"{text[:600]}\n{text[-600:]}").lower()
    # The pattern is slow, and most texts hold none of its words.
    return any(map(edges.__contains__, _MARKER_WORDS)) and _MARKER.search(edges) is not None


def _has_stand_in(before: Reading, earlier_messages: Sequence[_Message]) -> bool:
    """Something new stands where steps were, such as a summary."""
    known = before.texts | {step[1] for step in before.steps if type(step) is tuple}
    called = {(step.id, step.tool) for step in before.steps if isinstance(step, _Call)}
    return any(
        # A call whose arguments were cleared is still there.
        any(call not in before.steps and call.id and (call.id, call.tool) in called for call in message.calls)
        or (message.text is not None and not message.calls and message.text not in known)
        for message in earlier_messages
    )


def _answers(result: _Result, call: _Call) -> bool:
    return result.id == call.id if result.id and call.id else result.tool in ("", call.tool)


def is_error_shaped(text: str) -> bool:
    value: Any = parse(text) if text.startswith('"') and len(text) < 2000 else text
    if text.startswith("{'") and len(text) < 2000 and parse(text) is NOT_JSON:
        # The Agents SDK sends a dict as its `repr`.
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(text)
    return failure_in(value, is_write=False) is not None
