"""Follows what the model proposes, and what each request shows that it knows of earlier writes."""

import re
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from lasthop._facts.effects import Effect, TurnKnowledge
from lasthop._facts.records import Past, RunHeader
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules import accounting
from lasthop._rules.gate import Knowledge
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.plain import call_digest, to_plain
from lasthop._runtime.catalog.registry import Catalog
from lasthop._runtime.state.conversations import OpenConversation
from lasthop._runtime.state.history import shows
from lasthop._wire.conversation import ShownCall, shown_calls
from lasthop._wire.reply import ModelReply
from lasthop._wire.splitter import PREVIOUS_IDS, split_request
from lasthop._wire.values import NOT_JSON, TooComplex, arguments_of, parse, text

if TYPE_CHECKING:
    from lasthop._store.store import Store

_MAX_OPEN_PROPOSALS = 1024
_MAX_EARLIER_CALLS = 200
_TOOL_TRAFFIC = re.compile(rb'"(?:tool_calls|tool_use|function_call|functionCall|toolUse)"')


class AskedTurn(NamedTuple):
    """The request whose reply proposes calls."""

    run_id: str
    seq: int
    body: bytes
    conversation: OpenConversation | None
    is_served: bool = False
    is_stale: bool = False
    """Its calls that never ran must not run now."""
    prompt_differed: bool = False


class Proposal(NamedTuple):
    """A tool call that a turn of this attempt asked for."""

    tool: str
    marks: tuple[str, ...]
    turn_marks: frozenset[str]
    """Those of all calls in its turn, ids aside."""
    values: Mapping[str, Any]
    turn: AskedTurn
    position: int
    """Its place in the reply."""
    identity: str | None = None
    """A mark that only this very call has, once it is certain which call of the tool carries it out."""


class WriteEvidence:
    """Finds proof, in an attempt's requests and calls, that it knows of earlier writes.

    A mark is a digest by which a model's tool call is recognised again in a later request or attempt.
    """

    def __init__(self, root: RunHeader, knowledge: Knowledge, catalog: Catalog) -> None:
        self._catalog = catalog
        self.unsaved: dict[str, TurnKnowledge] = {}
        """Turns that the next intent must make durable."""
        self._root = root
        self._knowledge = knowledge
        self._proposals: deque[Proposal] = deque(maxlen=_MAX_OPEN_PROPOSALS)
        self._proposed_tools: set[str] = set()
        self._own_marks: set[str] = set()
        self._recorded = 0
        self._is_first_turn = True
        self._is_from_checkpoint = False
        self._past = Past()
        self._store: Store | None = None

    def take_past(self, past: Past, store: "Store | None") -> None:
        self._past, self._store = past, store

    def turn_begins(self, body: bytes) -> TurnKnowledge | None:
        """What this turn knows. None for a run that is a task of its own, which no later attempt can ask about."""
        if self._root.task is None:
            return None
        self.learn_from_request(body)
        accounted = list(self._knowledge.accounted)
        learned, self._recorded = tuple(accounted[self._recorded :]), len(accounted)
        is_first, self._is_first_turn = self._is_first_turn and not self._past.effects and not accounted, False
        earlier = _calls_in(body)[0][-_MAX_EARLIER_CALLS:] if is_first and _TOOL_TRAFFIC.search(body) else []
        predates = tuple(mark for call in earlier for mark in (_given(call), f"id:{call.id}"))
        return TurnKnowledge(self._root.task_key, self._root.root_id, new_id(), time.time(), learned, (), predates)

    def goes_on_from_a_checkpoint(self) -> None:
        self._is_from_checkpoint = True
        # The step that was cut runs again from its start, which is no repeat.
        self._knowledge.in_cut_steps.update(self._knowledge.received)
        self._knowledge.received.clear()

    def continues(self, tool: str) -> bool:
        return (self._is_from_checkpoint or self._past.is_paused) and tool not in self._proposed_tools

    def turn_ended(
        self, turn: TurnKnowledge | None, reply: ModelReply | None, asked: AskedTurn
    ) -> TurnKnowledge | None:
        """`reply` is None unless the turn is healthy. Returns the record to store, if there is one."""
        calls = [(call, self._marks(call.id, call.name, call.values)) for call in reply.calls.values()] if reply else []
        turn_marks = frozenset(mark for _, marks in calls for mark in marks if not mark.startswith("id:"))
        self._proposed_tools.update(call.name for call, _ in calls)
        self._proposals.extend(
            Proposal(call.name, marks, turn_marks, call.values, asked, position)
            for position, (call, marks) in enumerate(calls)
        )
        marks = [mark for _, marks in calls for mark in marks]
        if reply is not None and reply.response_id:
            marks.append(f"id:{reply.response_id}")
        if turn is None or not (marks or turn.learned or turn.predates):
            return None
        self._own_marks.update(marks)
        turn = self.unsaved[turn.id] = msgspec.structs.replace(turn, marks=tuple(marks))
        return turn

    def call_returned(self, proposal: Proposal, result: Any, writes: Sequence[str]) -> TurnKnowledge | None:
        """A history that shows this result of a read tool, such as a subagent's answer, knows of the writes inside."""
        if self._root.task is None:
            return None
        marks = tuple(_result_mark(proposal.marks[0], form) for form in (to_plain(result), str(result)))
        own_id = new_id()  # as its root too: it says nothing of what other branches had learned
        known = TurnKnowledge(self._root.task_key, own_id, own_id, time.time(), tuple(writes), marks)
        self.unsaved[own_id] = known
        return known

    def forget_proposals(self) -> None:
        """Their requests, which may be large. A call that comes late must still find its proposal."""
        for _ in range(len(self._proposals)):
            with suppress(IndexError):
                proposal = self._proposals.popleft()
                self._proposals.append(proposal._replace(turn=proposal.turn._replace(body=b"")))

    def shown_in(
        self, body: bytes, effects: Sequence[Effect], their_turns: Sequence[TurnKnowledge], store: "Store"
    ) -> set[str]:
        """Which of another task's writes this request shows with their results."""
        shown: set[str] = set()
        predating = {mark for turn in their_turns for mark in turn.predates}
        for call in _calls_in(body)[0]:
            marks = self._marks(call.id, call.name, arguments_of(call.arguments))
            keyed = {store.secret.keyed(mark): mark for mark in marks}
            # That task's own history held this call already, so it is an older one.
            if not {store.secret.keyed(_given(call)), store.secret.keyed(f"id:{call.id}")} <= predating:
                shown.update(effect.id for effect in effects if _is_shown(effect, call, keyed))
        return shown

    def awaits(self, tool: str) -> bool:
        return tool in self._proposed_tools and any(proposal.tool == tool for proposal in list(self._proposals))

    def take_proposal(self, tool: str, digest: str, arguments: Any, call_id: str | None) -> Proposal | None:
        """The proposal that this call carries out: one with its id, or its arguments, or the latest turn's first."""
        while candidates := [proposal for proposal in list(self._proposals) if proposal.tool == tool]:
            # Some servers give all calls one id, so the arguments still decide among those that have it.
            named = [proposal for proposal in candidates if call_id and f"id:{call_id}" in proposal.marks]
            fitting = (
                [proposal for proposal in named or candidates if digest in proposal.marks]
                or [proposal for proposal in named or candidates if _is_part_of(proposal.values, arguments)]
                or named
            )
            pool = fitting or candidates
            taken = next(proposal for proposal in pool if proposal.turn_marks is pool[-1].turn_marks)
            try:
                self._proposals.remove(taken)
            except ValueError:  # a parallel call took it
                continue
            is_recognisable = taken.turn.is_served or taken.marks[0].startswith("id:")
            return taken._replace(identity=taken.marks[0] if fitting and is_recognisable else None)
        return None

    def learn_from_request(self, body: bytes) -> None:
        knowledge, store, turns = self._knowledge, self._store, self._past.knowledge
        unknown = [
            each
            for each in self._past.effects
            if each.status == EffectStatus.DONE and each.id not in knowledge.accounted
        ]
        if not unknown or store is None:
            return
        calls, previous_response = _calls_in(body)
        carried = {f"id:{previous_response}"} if previous_response else set()
        predating: Counter[str] = Counter()
        for turn in turns:
            predating |= Counter(turn.predates)
        issued = {mark for turn in turns for mark in turn.marks}
        for call in calls:
            marks = self._marks(call.id, call.name, arguments_of(call.arguments))
            keyed = {store.secret.keyed(mark): mark for mark in marks}
            given, bare_id = store.secret.keyed(_given(call)), store.secret.keyed(f"id:{call.id}")
            # An earlier task in the same chat may have made the very same call, or used the same id.
            if predating[given] > 0 and (bare_id in predating or bare_id not in issued):
                predating[given] -= 1
                continue
            carried.update(mark for key, mark in keyed.items() if mark.startswith("id:") and key not in predating)
            if call.result is not None and marks:
                carried.update(_result_mark(marks[0], form) for form in _readings_of(call.result))
            if shown := next((effect for effect in unknown if _is_shown(effect, call, keyed)), None):
                # The provider holds the conversation that led to this write, and that knew of the writes before it.
                for effect in unknown[: unknown.index(shown)] if previous_response and shown.marks else ():
                    knowledge.account_for(effect.id)
                unknown.remove(shown)
                knowledge.got_result(shown.id)
        for effect_id in accounting.inherited(turns, map(store.secret.keyed, carried - self._own_marks)):
            knowledge.account_for(effect_id)

    def learn_from_call(self, tool: str, digest: str, store: "Store") -> set[str]:
        """A call that no turn of this attempt proposed may be an earlier run's, as after an approval.

        Returns the marks of the calls that were proposed together with it.
        """
        turns = self._past.knowledge
        if tool in self._proposed_tools or not turns:
            return set()
        mark = store.secret.keyed(digest)
        earlier = [turn for turn in turns if turn.root_id != self._root.root_id]
        if self._past.is_paused:
            # A paused task goes on from its latest turn, even if an earlier one proposed the same call.
            latest = max((turn for turn in earlier if mark in turn.marks), key=lambda turn: turn.at, default=None)
            earlier = [turn if turn is latest else msgspec.structs.replace(turn, marks=()) for turn in earlier]
        for effect_id in accounting.inherited(earlier, [mark]):
            self._knowledge.account_for(effect_id)
        return accounting.proposed_with(earlier, [mark])

    def _marks(self, call_id: str, tool: str, values: Mapping[str, Any]) -> tuple[str, ...]:
        """Ways to recognise a call: by its id with its arguments, by its id, by its arguments as given and as bound."""
        given = call_digest(tool, values)
        spec = self._catalog.find(tool)
        bound = spec.digest_of_proposal(values) if spec and tool else None
        by_id = (f"id:{call_id}:{given}", f"id:{call_id}") if call_id else ()
        return tuple(dict.fromkeys((*by_id, *((given, bound or given) if tool else ()))))


def _calls_in(body: bytes) -> tuple[list[ShownCall], str]:
    """The calls in a request's history, and the id of the response that it continues."""
    conversation = split_request(body)
    calls = shown_calls([parse(message) for message in conversation.messages])
    return calls, "".join(text(conversation.continues.get(name)) for name in PREVIOUS_IDS)


def _given(call: ShownCall) -> str:
    return call_digest(call.name, arguments_of(call.arguments))


def _result_mark(call_mark: str, plain: Any) -> str:
    return f"result:{call_digest(call_mark, plain)}"


def _readings_of(result: str) -> list[Any]:
    with suppress(TooComplex, RecursionError):
        if (parsed := parse(result)) is not NOT_JSON:
            return [result, parsed]
    return [result]


def _is_part_of(given: Any, bound: Any) -> bool:
    """Whether the model's arguments are among a call's, which may have more. A framework may unwrap a sole model."""
    if isinstance(given, Mapping) and isinstance(bound, dict):
        is_same_level = all(name in bound and _is_part_of(value, bound[name]) for name, value in given.items())
        return is_same_level or (len(bound) == 1 and _is_part_of(given, next(iter(bound.values()))))
    if isinstance(given, list) and isinstance(bound, list):
        return len(given) == len(bound) and all(map(_is_part_of, given, bound))
    return bool(given == bound or str(given) == str(bound))


def _is_shown(effect: Effect, call: ShownCall, marks: Mapping[str, str]) -> bool:
    if call.result is None or effect.content is None or call.name not in ("", effect.tool):
        return False
    matched = [marks[mark] for mark in (effect.arguments_digest, *effect.marks) if mark in marks]
    has_id, has_arguments = any(m.startswith("id:") for m in matched), any(not m.startswith("id:") for m in matched)
    # Only its id tells one call of a repeatable tool from another.
    if not (has_id if not call.name else has_arguments and (has_id or not effect.repeatable)):
        return False
    return shows(call.result, parse(effect.content.result or b'{"$": "unstorable"}'))
