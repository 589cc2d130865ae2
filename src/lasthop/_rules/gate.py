"""The write gate's decision. Within a task no write is repeated by itself, and a correct agent is never halted."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lasthop._facts.effects import DECLINED, MAY_HAVE_HAPPENED, NOT_HAPPENED, Effect
from lasthop._facts.moments import DAY_S
from lasthop._facts.vocabulary import Cause, EffectStatus

KEY_LIFE_S = DAY_S
"""How long outside services commonly remember an idempotency key."""

_DONE, _IN_FLIGHT, _IN_DOUBT = EffectStatus.DONE, EffectStatus.IN_FLIGHT, EffectStatus.IN_DOUBT


class Knowledge:
    """The writes that one attempt demonstrably knows of."""

    def __init__(self) -> None:
        self.accounted: dict[str, None] = {}
        """In the order of learning."""
        self.received: dict[str, int] = {}
        """By effect: the place of its result in the order in which the attempt received results, from 1."""
        self.results = 0
        self.to_meet_again: set[str] = set()
        """Writes nested in a body that runs again. To ask for one once more is no repeat, and no further occurrence."""
        self.in_cut_steps: set[str] = set()
        """Writes that a graph may ask for once more, because it goes on from a checkpoint."""
        self.forgotten: dict[str, set[str]] = {}
        """By conversation: the writes that it had made before it started over."""

    def account_for(self, effect_id: str) -> None:
        self.accounted[effect_id] = None
        for forgotten in list(self.forgotten.values()):
            forgotten.discard(effect_id)

    def start_over(self, conversation: str, writes: Collection[str], *, is_retry: bool) -> None:
        """One that had not failed may be meant to do more, so it is served its writes but not held to them."""
        for effect_id in writes:
            self.received.pop(effect_id, None)
        if is_retry:
            self.forgotten.setdefault(conversation, set()).update(writes)

    def forgotten_by(self, conversations: Collection[str]) -> set[str]:
        return {effect_id for each in conversations for effect_id in set(self.forgotten.get(each, ()))}

    def got_result(self, effect_id: str) -> None:
        self.account_for(effect_id)
        self.to_meet_again.discard(effect_id)
        self.in_cut_steps.discard(effect_id)
        if effect_id not in self.received:
            self.results += 1
            self.received[effect_id] = self.results

    def expect_again(self, effect_id: str) -> None:
        self.received.pop(effect_id, None)
        self.to_meet_again.add(effect_id)


class Ask(NamedTuple):
    """A write as the rules see it, with its digests keyed by the store's secret."""

    root_id: str
    key: str
    arguments_digest: str
    now: float
    repeatable: bool = False
    accepts_key: bool = False
    enclosing: Collection[str] = ()
    """The writes inside which this one is called."""
    same_turn: Collection[str] = ()
    """The marks of the other calls that the same turn proposes."""
    same_call: str | None = None
    """The mark of the very call that this one carries out. A generated id or time may give it another key each time."""
    continues: bool = False
    """It goes on from a pause or a checkpoint, past the steps that were completed."""
    step: str | None = None
    other_origins: Collection[str] = ()
    """Those of this process's other tools with the same name."""
    forgotten: Collection[str] = ()
    """The writes of which its conversation no longer knows, since it started over."""
    is_step_retry: bool = False

    def is_write_of(self, effect: Effect) -> bool:
        return effect.key == self.key and effect.origin not in self.other_origins

    def is_call_of(self, effect: Effect) -> bool:
        return self.is_write_of(effect) and effect.arguments_digest == self.arguments_digest


class GateAction(Enum):
    RUN = auto()
    SEND_AGAIN = auto()
    SERVE = auto()
    SERVE_FAILURE = auto()
    DOUBT = auto()
    """Put an unproven failure in doubt, and decide again."""
    DECLINE = auto()
    """Tell the caller that a person has declined this call."""
    HALT = auto()


class Decision(NamedTuple):
    action: GateAction
    effect: Effect | None = None
    """The effect to serve, doubt or send again, or the refused call on which a person has ruled."""
    cause: Cause | None = None
    obstacles: Sequence[Effect] = ()
    occurrence: int = 1
    earlier_tries: Collection[str] = ()


def decide(
    ask: Ask,
    effects: Mapping[str, Effect],
    knowledge: Knowledge,
    session_doubts: Sequence[Effect] = (),
    carried_over: Sequence[Effect] = (),
) -> Decision:
    """`effects` is the task's ledger as it reads now, oldest first. `carried_over` are linked tasks' writes."""
    with_key = [effect for effect in effects.values() if effect.key == ask.key]
    of_key = list(filter(ask.is_write_of, with_key))
    if not of_key and ask.same_call is not None:
        of_key = [each for each in effects.values() if ask.same_call in each.marks and each.root_id != ask.root_id]
        of_key = [each for each in of_key if each.origin not in ask.other_origins]
        ask = ask._replace(arguments_digest=of_key[-1].arguments_digest) if of_key else ask
    # Over all tools of this name, so that no two of them share an idempotency key.
    occurrence = max((each.occurrence for each in (*with_key, *of_key) if each.status in MAY_HAVE_HAPPENED), default=0)
    same = [effect for effect in of_key if effect.status in MAY_HAVE_HAPPENED and effect.id not in ask.enclosing]
    if ask.repeatable:
        # Each call takes the first occurrence that its attempt does not know of, or else makes the next.
        again = knowledge.to_meet_again if ask.enclosing else ()
        same = [each for each in same if each.id in again or not _is_known(each, ask, effects, knowledge)][:1]
    elsewhere = list(filter(ask.is_write_of, carried_over))
    same = same or [effect for effect in elsewhere if effect.status in MAY_HAVE_HAPPENED]
    failed = [
        effect
        for effect in (*of_key, *elsewhere)
        if effect.status == EffectStatus.FAILED and effect.arguments_digest == ask.arguments_digest
    ]

    if failure := next((each for each in failed if _is_met_again(each, ask, effects, knowledge)), None):
        decision = Decision(GateAction.SERVE_FAILURE, failure)
    elif same:
        decision = _same_key(ask, same, knowledge)
    elif unproven := next((each for each in failed if each.unproven), None):
        decision = Decision(GateAction.DOUBT, unproven)
    else:
        decision = _new_write(ask, effects, knowledge, of_key, session_doubts)
    decision = decision._replace(occurrence=occurrence + 1, earlier_tries=[effect.id for effect in of_key])
    return as_ruled(decision, ask, effects)


def _is_met_again(failed: Effect, ask: Ask, effects: Mapping[str, Effect], knowledge: Knowledge) -> bool:
    """Whether the call gets this recorded failure: on the way to a later write, or straight after it, if unproven."""
    content = failed.content
    if failed.id not in effects or content is None or content.result is None or content.expires_at <= ask.now:
        return False
    since = [
        effect
        for effect in effects.values()
        if effect.started_at > failed.started_at and effect.status in MAY_HAVE_HAPPENED
        if effect.id not in ask.enclosing and not any(map(ask.is_call_of, _with_enclosing(effect, effects)[1:]))
    ]
    is_own = failed.root_id == ask.root_id
    if not since:
        return failed.unproven and is_own and not ask.is_step_retry
    # What came after this call's own success is no reason to fail it.
    before_success = itertools.takewhile(lambda effect: not ask.is_call_of(effect), since)
    return any(
        (effect.id in ask.forgotten or not is_own)
        and (effect.root_id == failed.root_id or effect.sends > 1)
        and not _is_known(effect, ask, effects, knowledge)
        # A write of the same turn did not follow from the failure, so a call that wrote nothing may try again.
        and (failed.unproven or not _is_excused(effect, ask))
        for effect in before_success
    )


def as_ruled(decision: Decision, ask: Ask, effects: Mapping[str, Effect]) -> Decision:
    """A person's latest ruling on this very call: a permission lifts one halt, and a refusal holds for the task."""
    if decision.action not in (GateAction.RUN, GateAction.HALT) or decision.cause is Cause.EFFECT_IN_FLIGHT:
        return decision
    ruled = [
        each
        for each in effects.values()
        if each.decision and each.status == EffectStatus.REFUSED
        if ask.is_call_of(each) or (each.decision == DECLINED and _is_the_declined_write(each, decision, ask))
    ]
    latest = max(ruled, key=lambda each: each.decided_at or 0, default=None)
    doubts = [each for each in decision.obstacles if each.status == _IN_DOUBT and each.key == ask.key]
    if latest is not None and latest.decision == DECLINED:
        # "It was not run" would mislead, while the same write may have happened.
        return decision if doubts else decision._replace(action=GateAction.DECLINE, effect=latest)
    for allowed in (each for each in ruled if each.is_allowed and each.root_id != ask.root_id):
        # Whoever allowed it knew of no later try.
        if decision.action is GateAction.HALT and all(each.sent_at < allowed.started_at for each in doubts):
            return decision._replace(action=GateAction.RUN, effect=allowed, cause=None)
    return decision


def _is_the_declined_write(declined: Effect, decision: Decision, ask: Ask) -> bool:
    """Though its arguments differ. Where the gate halts anyway, a person is asked anew."""
    return ask.same_call in declined.marks or (decision.action is GateAction.RUN and ask.is_write_of(declined))


def acted_on(decision: Decision, ask: Ask, effects: Mapping[str, Effect]) -> list[Effect]:
    """The effects whose decisions can no longer be taken back, once this one is carried out."""
    if decision.action in (GateAction.DECLINE, GateAction.SERVE_FAILURE):
        return [decision.effect] if decision.effect and decision.effect.can_be_taken_back else []
    undoable = [each for each in effects.values() if each.decision and each.can_be_taken_back]
    # An allowance is spent even if the gate no longer needed it. And any doubt would have held this write.
    return [
        each for each in undoable if each.decision == NOT_HAPPENED or each is decision.effect or ask.is_call_of(each)
    ]


def _halt(cause: Cause, obstacles: Sequence[Effect]) -> Decision:
    return Decision(GateAction.HALT, cause=cause, obstacles=obstacles)


def _same_key(ask: Ask, same: list[Effect], knowledge: Knowledge) -> Decision:
    # Only an allowed repeat gives a key several effects. A retry meets them in their order.
    matching = [effect for effect in same if effect.arguments_digest == ask.arguments_digest]
    effect = next((each for each in matching if each.id not in knowledge.received), (matching or same)[-1])
    if effect.status == _IN_FLIGHT:
        return _halt(Cause.EFFECT_IN_FLIGHT, [effect])
    if effect.status == _IN_DOUBT:
        if matching and ask.accepts_key and ask.now - effect.started_at < KEY_LIFE_S:
            return Decision(GateAction.SEND_AGAIN, effect, obstacles=[effect])
        return _halt(Cause.EFFECT_IN_DOUBT, [effect])
    if not matching:
        return _halt(Cause.KEY_CONFLICT, [effect])
    if knowledge.received.get(effect.id, knowledge.results) < knowledge.results:
        return _halt(Cause.REPEATED_WRITE, [effect])
    if effect.content is None or effect.content.expires_at <= ask.now:
        return _halt(Cause.RESULT_UNAVAILABLE, [effect])
    return Decision(GateAction.SERVE, effect)


def _new_write(
    ask: Ask,
    effects: Mapping[str, Effect],
    knowledge: Knowledge,
    of_key: list[Effect],
    session_doubts: Sequence[Effect],
) -> Decision:
    unknown = [
        effect
        for effect in effects.values()
        if effect.id not in knowledge.accounted or effect.id in ask.forgotten or effect.status == _IN_DOUBT
    ]
    if doubts := [*(effect for effect in unknown if effect.status == _IN_DOUBT), *session_doubts]:
        return _halt(Cause.EFFECT_IN_DOUBT, doubts)
    # A write that runs again meets the writes nested in its earlier tries by itself.
    earlier_tries = {effect.id for effect in of_key if effect.status == EffectStatus.FAILED}
    unaccounted = [
        effect
        for effect in unknown
        if effect.status in (_DONE, _IN_FLIGHT)
        and not _is_known(effect, ask, effects, knowledge)
        and not any(each.id in earlier_tries or _is_excused(each, ask) for each in _with_enclosing(effect, effects))
    ]
    return _halt(Cause.RETRY_DIVERGED, unaccounted) if unaccounted else Decision(GateAction.RUN)


def _is_excused(effect: Effect, ask: Ask) -> bool:
    """It need not be known yet: it is about to be asked for, or belongs to a step that will not run again."""
    if ask.continues and effect.delivered and (effect.step is None or effect.step != ask.step):
        return True
    return any(mark in ask.same_turn for mark in (effect.arguments_digest, *effect.marks))


def _is_known(effect: Effect, ask: Ask, effects: Mapping[str, Effect], knowledge: Knowledge) -> bool:
    if effect.status == _IN_DOUBT:
        return False
    if effect.root_id == ask.root_id and effect.status == _IN_FLIGHT:
        return True
    return any(
        each.id in knowledge.accounted or (each.root_id == ask.root_id and each.delivered)
        for each in _with_enclosing(effect, effects)
        if each.id not in ask.forgotten
    )


def _with_enclosing(effect: Effect, effects: Mapping[str, Effect]) -> list[Effect]:
    chain = [effect]
    while (outer := effects.get(chain[-1].parent_id or "")) is not None:
        chain.append(outer)
    return chain


def nested_in(outer_ids: Collection[str], effects: Mapping[str, Effect]) -> list[str]:
    if not outer_ids:
        return []
    return [
        effect.id
        for effect in effects.values()
        if effect.parent_id and any(outer.id in outer_ids for outer in _with_enclosing(effect, effects)[1:])
    ]
