"""One write's transaction: the gate decides, and the intent or the refusal is recorded with that decision."""

import os
import time
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from lasthop._facts.effects import Effect, EffectContent, Settlement, TurnKnowledge, in_flight_elsewhere
from lasthop._facts.redaction import REDACTED, redact
from lasthop._facts.tape import TapePiece
from lasthop._facts.vocabulary import Cause, EffectStatus
from lasthop._rules import gate
from lasthop._rules.gate import Action, Ask, Decision
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.frozen import NotStorable, freeze
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.plain import opaque_objects
from lasthop._runtime.catalog.recorded_results import result_of
from lasthop._runtime.catalog.spec import Arguments, ToolSpec
from lasthop._runtime.gate import ledger_link
from lasthop._runtime.state.live_run import Scope
from lasthop._runtime.state.write_evidence import Proposal
from lasthop._store.db.liveness import is_dead, process_name

if TYPE_CHECKING:
    from lasthop._store.ledger.transaction import LedgerTransaction


class Superseded(Exception):
    """The run has lost its session, to a reset or to another worker."""


class Write(NamedTuple):
    """A call of a write tool."""

    scope: Scope
    spec: ToolSpec
    arguments: Arguments
    plain: Any
    digest: str
    proposal: Proposal | None
    enclosing: list[str]
    """The writes inside which it is called, outermost first."""


class Admission(NamedTuple):
    effect: Effect | None = None
    is_served: bool = False
    result: Any = None
    is_suppressed: bool = False
    is_stale: bool = False


class Intent:
    def __init__(self, write: Write) -> None:
        self.driving: Effect | None = None
        self.admission = Admission()
        self._write = write
        self._key = write.spec.key_of(write.arguments.named, write.digest)
        self._step = frameworks.current_step()
        self._opaque = (
            [] if write.spec.options.key else [*write.arguments.receiver, *opaque_objects(write.arguments.named)]
        )
        self._summary = write.spec.summarise(write.arguments.named, write.plain)
        try:
            frozen = freeze(write.arguments.named)
        except NotStorable:
            frozen = write.plain
        self.stored_arguments = msgspec.json.encode(redact(frozen))

    def decide(self, *, record_refusal: bool, must_ask_first: Callable[[Decision], bool]) -> Decision:
        """A refusal that was recorded is the returned decision's `effect`."""
        attempt = self._write.scope.attempt
        drafts, turns = attempt.taper.owed(), list(attempt.witness.unsaved.values())
        pieces = []
        with contained:
            pieces = [piece for draft in drafts if (piece := draft.piece())]
        decision = self._run_unopposed(pieces, turns) or self._decide(pieces, turns, record_refusal, must_ask_first)
        if self.driving is not None:
            for draft in drafts:
                draft.stored()
            for turn in turns:
                attempt.witness.unsaved.pop(turn.id, None)
        return decision

    def _run_unopposed(self, pieces: list[TapePiece], turns: list[TurnKnowledge]) -> Decision | None:
        """The usual case: a first try, which the attempt's copy of the ledger admits, and that copy is current."""
        scope, proposal = self._write.scope, self._write.proposal
        with ledger_link.remembered(scope) as ledger:
            if ledger is None or (proposal is not None and proposal.is_stale):
                return None
            own, knowledge = scope.attempt.writes_in_flight, scope.attempt.knowledge
            if in_flight_elsewhere(ledger.recent.values(), own):
                return None
            ask = self._ask()
            decision = gate.decide(ask, gate.bearing_on(ask, ledger, knowledge), knowledge)
            decision = self._distrusted(decision, ledger.effects)
            if decision.action is not Action.RUN or decision.effect is not None or decision.earlier_tries:
                return None
            store, timeout = ledger_link.open_store(scope), scope.recorder.settings.ledger_timeout
            effect = self._new_effect(ask, decision)
            self._drive(effect)
            if store.add_if_unchanged(ledger, effect, scope.header, pieces, turns, timeout):
                return decision
            self.driving, self.admission = None, Admission()
            own.discard(effect.id)
            return None

    def _decide(
        self,
        pieces: list[TapePiece],
        turns: list[TurnKnowledge],
        record_refusal: bool,
        must_ask_first: Callable[[Decision], bool],
    ) -> Decision:
        scope = self._write.scope
        attempt, store = scope.attempt, ledger_link.open_store(scope)
        session = scope.header.session if scope.guards else None
        with ledger_link.transaction(scope, doubts_of=session) as ledger:
            # Under the task's lock: a successor sees every intent that was let through before the takeover.
            if scope.header.claim and not ledger.holds(scope.header.claim):
                raise Superseded
            effects = ledger.current(running_here=list(attempt.writes_in_flight))
            doubts = ledger.session_doubts(session) if session is not None else []
            ask = self._ask()
            decision = gate.decide(ask, effects, attempt.knowledge, doubts)
            decision = gate.unless_allowed(self._distrusted(decision, effects), ask, effects)
            if not scope.guards:
                decision = Decision(Action.RUN, occurrence=decision.occurrence)
            elif decision.action is Action.SERVE:
                decision = self._serve(decision, ask, effects, ledger)
            if must_ask_first(decision):
                return decision
            if decision.action is Action.HALT and record_refusal:
                refusal = {"status": EffectStatus.REFUSED.value, "refusal": str(decision.cause), "has_ended": True}
                decision = decision._replace(effect=replace(self._new_effect(ask, decision), **refusal))
                ledger.save(decision.effect)  # type: ignore[arg-type]
            elif decision.action in (Action.RUN, Action.REDRIVE):
                self._begin(decision, ask, effects, ledger)
            if self.driving is not None:
                store.save_with(ledger, pieces, turns)
        return decision

    def settlement(self, status: str, result: bytes | None = None, *, delivered: bool = False) -> Settlement | None:
        """Ends this drive. None if no intent was recorded."""
        effect, self.driving = self.driving, None
        return (
            None if effect is None else Settlement(effect.id, effect.task_key, effect.drives, status, result, delivered)
        )

    def withdraw(self) -> None:
        """The tool will not run. Its intent may have been committed even if the store never said so."""
        if settlement := self.settlement(EffectStatus.REFUSED):
            ledger_link.settle_later(self._write.scope, settlement)

    def _ask(self) -> Ask:
        scope, spec, _, _, digest, proposal, enclosing = self._write
        store, witness = ledger_link.open_store(scope), scope.attempt.witness
        if proposal is None:
            same_turn = witness.learn_from_call(spec.name, digest, store)
        else:
            # A call cannot excuse the write that it made itself.
            same_turn = set(map(store.keyed, proposal.turn_marks.difference(proposal.marks)))
        return Ask(
            scope.header.root_id,
            store.keyed(self._key),
            store.keyed(digest),
            time.time(),
            repeatable=spec.options.repeatable,
            accepts_key=spec.options.accepts_key,
            enclosing=enclosing,
            same_turn=same_turn,
            same_call=store.keyed(proposal.identity) if proposal and proposal.identity else None,
            continues=proposal is None and witness.continues(spec.name),
            step=self._step,
        )

    def _distrusted(self, decision: Decision, effects: dict[str, Effect]) -> Decision:
        """Halts where the key alone would do harm."""
        attempt, effect = self._write.scope.attempt, decision.effect
        if decision.action is Action.SERVE and effect is not None and self._write.spec.options.key is None:
            made_with = attempt.opaque_arguments.get(effect.id, self._opaque)
            # The key sees only the surface of these objects, so with other ones this may be another write.
            if list(map(id, made_with)) != list(map(id, self._opaque)):
                return decision._replace(action=Action.HALT, effect=None, cause=Cause.KEY_CONFLICT, obstacles=[effect])
        redacted = [effects[each] for each in attempt.served_redacted if each in effects]
        if decision.action is Action.RUN and redacted and REDACTED in str(self._write.plain):
            return decision._replace(
                action=Action.HALT, effect=None, cause=Cause.RESULT_UNAVAILABLE, obstacles=redacted
            )
        return decision

    def _serve(self, decision: Decision, ask: Ask, effects: dict[str, Effect], ledger: "LedgerTransaction") -> Decision:
        effect, knowledge = decision.effect, self._write.scope.attempt.knowledge
        assert effect is not None
        try:
            result = result_of(effect, self._write.spec)
        except NotStorable:
            halt = Decision(Action.HALT, None, Cause.RESULT_UNAVAILABLE, [effect], decision.occurrence)
            return gate.unless_allowed(halt, ask, effects)
        outer, enclosing = effects.get(effect.parent_id or ""), self._write.enclosing
        if enclosing and outer is not None and outer.status == EffectStatus.FAILED:
            # The try that made it failed. It now belongs to this one, and is accounted for with it.
            ledger.save(replace(effect, parent_id=enclosing[-1]))
        is_repeat = effect.id in knowledge.had or (effect.root_id == ask.root_id and effect.delivered)
        self.admission = Admission(effect, is_served=True, result=result, is_suppressed=is_repeat)
        knowledge.got_result(effect.id)
        if effect.content and REDACTED.encode() in (effect.content.result or b""):
            self._write.scope.attempt.served_redacted.add(effect.id)
        return decision

    def _begin(self, decision: Decision, ask: Ask, effects: dict[str, Effect], ledger: "LedgerTransaction") -> None:
        attempt, proposal, earlier = self._write.scope.attempt, self._write.proposal, decision.effect
        if decision.action is Action.RUN and proposal is not None and proposal.is_stale:
            self.admission = Admission(is_stale=True)
            return
        effect = self._new_effect(ask, decision)
        if earlier is not None and decision.action is Action.REDRIVE:
            kept = {
                name: getattr(earlier, name) for name in ("id", "started_at", "occurrence", "key", "arguments_digest")
            }
            process = effect.process if has_provably_ended(earlier) else ""
            effect = replace(effect, **kept, drives=earlier.drives + 1, process=process)
        elif earlier is not None:
            ledger.save(replace(earlier, allowance_used=True))
        for nested in gate.nested_in(decision.earlier_tries, effects):
            attempt.knowledge.expect_again(nested)
        self._drive(effect)
        ledger.save(effect)

    def _drive(self, effect: Effect) -> None:
        attempt = self._write.scope.attempt
        self.driving, self.admission = effect, Admission(effect)
        attempt.writes_in_flight.add(effect.id)
        if self._opaque:
            attempt.opaque_arguments[effect.id] = self._opaque

    def _new_effect(self, ask: Ask, decision: Decision) -> Effect:
        scope, spec, _, _, _, proposal, enclosing = self._write
        header, now = scope.header, scope.now()
        expires_at = time.time() + scope.recorder.settings.ledger_content_s
        return Effect(
            id=new_id(),
            task_key=header.task_key,
            run_id=header.id,
            root_id=header.root_id,
            tool=spec.name,
            key=ask.key,
            arguments_digest=ask.arguments_digest,
            status=EffectStatus.IN_FLIGHT.value,
            started_at=now,
            driven_at=now,
            occurrence=decision.occurrence,
            repeatable=ask.repeatable,
            parent_id=enclosing[-1] if enclosing else None,
            holds_session=header.session if spec.options.scope == "session" else None,
            marks=tuple(map(ledger_link.open_store(scope).keyed, proposal.marks)) if proposal else (),
            step=self._step,
            process=process_name(os.getpid()),
            content=EffectContent(self._summary, self.stored_arguments, expires_at),
        )


def has_provably_ended(effect: Effect) -> bool:
    """Its call has returned or raised, or its process is known to be dead."""
    return bool(effect.process) and (effect.has_ended or is_dead(effect.process))


def idempotency_key_of(effect: Effect) -> str:
    """The same in every try at one write. Other arguments get another key, since services refuse a changed request."""
    identity = f"{effect.task_key} {effect.key} {effect.arguments_digest} {effect.occurrence}"
    return str(uuid.uuid5(uuid.NAMESPACE_OID, identity))
