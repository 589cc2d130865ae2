"""One write's transaction: the rules decide, and the intent or the refusal is recorded with that decision."""

import functools
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from lasthop._facts.effects import Effect, EffectContent
from lasthop._facts.redaction import REDACTED
from lasthop._facts.vocabulary import Cause, EffectStatus
from lasthop._rules import gate
from lasthop._rules.gate import Ask, Decision, GateAction
from lasthop._runtime.base.frozen import NotStorable
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.steps import Blocking, Steps
from lasthop._runtime.gate.committing import IntentCommit
from lasthop._runtime.gate.data import Admission, Doubt, WriteRequest, idempotency_key_of, version_of
from lasthop._runtime.gate.linked_writes import LinkedWrites, concerns_linked_tasks, linked_writes
from lasthop._runtime.gate.settling import open_store, put_in_doubt, settle_later
from lasthop._runtime.state.live_run import LiveRun
from lasthop._store.db.liveness import is_dead

if TYPE_CHECKING:
    from lasthop._store.ledger.transaction import LedgerTransaction

_STOP_WAIT_S = 2.0

Decode = Callable[[Effect], Any]
"""Gives an effect's recorded result or failure as the caller needs it, or raises `NotStorable`."""


class Superseded(Exception):
    """The run has lost its session, to a reset or to another worker."""


class Intent:
    """A write on its way into the ledger, which must hold it before it may run."""

    def __init__(self, run: LiveRun, request: WriteRequest, decode: Decode) -> None:
        self.admission = Admission()
        """As of the latest decision."""
        self._commit: IntentCommit | None = None
        self._run = run
        self._state = run.attempt.gate
        self._request = request
        self._decode = decode
        self._linked = LinkedWrites()
        self._effect_id = ""
        """Made before the transaction, in which a call for random bytes would hand the interpreter over."""

    def decide(self, *, record_refusal: bool) -> Steps[Decision]:
        """A refusal that was recorded is the returned decision's `effect`."""
        run = self._run
        if run.recorder.has_unsaved_stop and concerns_linked_tasks(run, self._request):
            yield Blocking(functools.partial(run.recorder.save_stops, _STOP_WAIT_S))
        while True:
            self._effect_id = self._request.effect_id or new_id()
            self._commit = IntentCommit(run, functools.partial(self._decide, record_refusal=record_refusal))
            try:
                decision: Decision = yield from self._commit.steps()
            except BaseException as error:
                if not isinstance(error, Exception):
                    self.withdraw()
                raise
            if decision.action is not GateAction.DOUBT:
                return decision
            assert decision.effect is not None
            yield from put_in_doubt(run, decision.effect)

    @property
    def is_recorded(self) -> bool:
        """Or it may be: a commit can succeed without the store ever saying so."""
        return self.admission.effect is not None and not self.admission.is_served

    def withdraw(self) -> None:
        """The tool will not run. After an interruption, the commit may be yet to come."""
        if self._commit is not None and not self.admission.is_inherited:
            self._commit.when_over(lambda: settle_later(self._run, self.admission.settlement(EffectStatus.REFUSED)))

    def _decide(self, ledger: "LedgerTransaction", record_refusal: bool) -> Decision:
        run, header = self._run, self._run.header
        # Under the task's lock: a successor sees every intent that was let through before the takeover.
        if header.claim and not ledger.holds_claim:
            raise Superseded
        if ledger.cancelled_by:  # in another process, and this one has yet to poll; `admit` then withdraws the write
            run.cancel(ledger.cancelled_by, from_outside=True)
        effects = ledger.current(running_here=list(self._state.in_flight))
        session_doubts = ledger.session_doubts(header.session) if run.guards and header.session is not None else []
        ask, self._linked = self._ask(), linked_writes(run, self._request, ledger)
        decision = gate.decide(ask, effects, self._state.knowledge, session_doubts, self._linked.carried_over)
        decision = gate.as_ruled(self._halt_if_key_misleads(decision, effects), ask, effects)
        if not run.guards:
            decision = Decision(GateAction.RUN, occurrence=decision.occurrence)
        elif decision.action is GateAction.SERVE:
            decision = self._serve(decision, ask, effects, ledger)
        elif decision.action is GateAction.SERVE_FAILURE and decision.effect is not None:
            self.admission = Admission(decision.effect, is_served=True, result=self._decode(decision.effect))
            for nested in gate.nested_in([decision.effect.id], effects):
                self._state.knowledge.account_for(nested)

        if doubts := self._doubts_to_reconcile(decision):
            self.admission = Admission(doubts=doubts)
        elif decision.action is GateAction.HALT and record_refusal:
            refusal = {"status": EffectStatus.REFUSED.value, "refusal": str(decision.cause), "has_ended": True}
            ledger.save(refused := replace(self._new_effect(ask, decision), **refusal))
            decision = decision._replace(effect=refused)
        elif decision.action in (GateAction.RUN, GateAction.SEND_AGAIN):
            self._record(decision, ask, effects, ledger)
        elif decision.action is GateAction.DECLINE:
            self.admission = Admission(declined=decision.effect, was_done_before=_was_done_before(decision))
        if self.is_recorded or decision.action in (GateAction.DECLINE, GateAction.SERVE_FAILURE):
            for effect in gate.acted_on(decision, ask, effects):
                ledger.save(replace(effect, is_decision_final=True))
        return decision

    def _ask(self) -> Ask:
        request, proposal, evidence = self._request, self._request.proposal, self._state.evidence
        store = open_store(self._run)
        if proposal is None:
            same_turn = evidence.learn_from_call(request.tool, request.arguments_digest, store)
        else:
            # A call cannot excuse the write that it made itself.
            same_turn = set(map(store.secret.keyed, proposal.turn_marks.difference(proposal.marks)))
        return Ask(
            self._run.header.root_id,
            store.secret.keyed(request.key),
            store.secret.keyed(request.arguments_digest),
            time.time(),
            repeatable=request.repeatable,
            accepts_key=request.accepts_key,
            enclosing=request.enclosing,
            same_turn=same_turn,
            same_call=store.secret.keyed(proposal.identity) if proposal and proposal.identity else None,
            continues=proposal is None and evidence.continues(request.tool),
            step=request.step,
            other_origins=request.other_origins,
            forgotten=self._state.knowledge.forgotten_by(request.conversations),
            is_step_retry=request.is_step_retry,
        )

    def _halt_if_key_misleads(self, decision: Decision, effects: dict[str, Effect]) -> Decision:
        effect, opaque = decision.effect, self._request.opaque_arguments
        if decision.action is GateAction.SERVE and effect is not None and opaque is not None:
            made_with = self._state.opaque_arguments.get(effect.id, opaque)
            # The key sees only the surface of these objects, so with other ones this may be another write.
            if list(map(id, made_with)) != list(map(id, opaque)):
                return decision._replace(
                    action=GateAction.HALT, effect=None, cause=Cause.KEY_CONFLICT, obstacles=[effect]
                )
        # A served result had its secret taken out, and this write would send the placeholder in its stead.
        redacted = [effects[each] for each in self._state.served_redacted if each in effects]
        if decision.action is GateAction.RUN and redacted and self._request.has_placeholder:
            return decision._replace(
                action=GateAction.HALT, effect=None, cause=Cause.RESULT_UNAVAILABLE, obstacles=redacted
            )
        return decision

    def _doubts_to_reconcile(self, decision: Decision) -> list[Doubt]:
        return [
            Doubt(effect, _has_provably_ended(effect))
            for effect in (decision.obstacles if decision.action in (GateAction.HALT, GateAction.SEND_AGAIN) else ())
            if effect.status == EffectStatus.IN_DOUBT and effect.content
            if version_of(effect) not in self._request.asked_about and self._can_reconcile(effect)
        ]

    def _can_reconcile(self, effect: Effect) -> bool:
        if self._request.has_tool_of(effect):
            return self._request.can_reconcile
        spec = self._run.attempt.catalog.find(effect.tool, effect.origin)
        return spec is not None and spec.options.reconcile is not None

    def _serve(self, decision: Decision, ask: Ask, effects: dict[str, Effect], ledger: "LedgerTransaction") -> Decision:
        effect, knowledge = decision.effect, self._state.knowledge
        assert effect is not None
        try:
            result = self._decode(effect)
        except NotStorable:
            halt = Decision(GateAction.HALT, None, Cause.RESULT_UNAVAILABLE, [effect], decision.occurrence)
            return gate.as_ruled(halt, ask, effects)
        outer, enclosing = effects.get(effect.parent_id or ""), self._request.enclosing
        if enclosing and outer is not None and outer.status == EffectStatus.FAILED:
            # The try that made it failed. It now belongs to this one, and is accounted for with it.
            ledger.save(replace(effect, parent_id=enclosing[-1]))
        had_it = effect.id in knowledge.received or (effect.root_id == ask.root_id and effect.delivered)
        is_repeat = had_it and effect.id not in {*ask.forgotten, *knowledge.to_meet_again, *knowledge.in_cut_steps}
        is_carried_over = effect.id not in effects
        self.admission = Admission(effect, True, result, is_suppressed=is_repeat, is_carried_over=is_carried_over)
        knowledge.got_result(effect.id)
        for nested in gate.nested_in([effect.id] if effect.id in ask.forgotten else [], effects):
            knowledge.account_for(nested)
        if effect.content and REDACTED.encode() in (effect.content.result or b""):
            self._state.served_redacted.add(effect.id)
        return decision

    def _record(self, decision: Decision, ask: Ask, effects: dict[str, Effect], ledger: "LedgerTransaction") -> None:
        request, earlier = self._request, decision.effect
        turn, is_sent_again = request.proposal and request.proposal.turn, decision.action is GateAction.SEND_AGAIN
        if turn and (turn.prompt_differed if is_sent_again else turn.is_stale):
            self.admission = Admission(is_stale=True)
            return
        effect = self._new_effect(ask, decision)
        if earlier is not None and is_sent_again:
            effect = _sent_again(effect, earlier)
        for nested in gate.nested_in(decision.earlier_tries, effects):
            self._state.knowledge.expect_again(nested)
        resends = earlier if earlier and earlier.id == effect.resends else None
        self.admission = Admission(effect, resends=resends, pid=os.getpid())
        self._state.in_flight[effect.id] = effect.run_id
        if request.opaque_arguments:
            self._state.opaque_arguments[effect.id] = request.opaque_arguments
        ledger.save(effect)

    def _new_effect(self, ask: Ask, decision: Decision) -> Effect:
        run, request = self._run, self._request
        header, now, keyed = run.header, run.now(), open_store(run).secret.keyed
        expires_at = time.time() + run.recorder.settings.ledger_content_s
        return Effect(
            id=self._effect_id,
            task_key=header.task_key,
            run_id=header.id,
            root_id=header.root_id,
            tool=request.tool,
            key=ask.key,
            arguments_digest=ask.arguments_digest,
            status=EffectStatus.IN_FLIGHT.value,
            started_at=now,
            sent_at=now,
            occurrence=decision.occurrence,
            repeatable=ask.repeatable,
            parent_id=request.enclosing[-1] if request.enclosing else None,
            holds_session=header.session if request.holds_session else None,
            marks=tuple(map(keyed, request.proposal.marks)) if request.proposal else (),
            step=request.step,
            executor=request.executor,
            origin=request.origin,
            result_schema=request.result_schema,
            resembles=tuple(each.id for each in self._linked.recent if not self._is_served_too(each, ask)),
            content=EffectContent(request.summary, request.arguments, expires_at),
        )

    def _is_served_too(self, effect: Effect, ask: Ask) -> bool:
        """Another call of the same turn is about to be served this linked write."""
        return effect in self._linked.carried_over and any(mark in ask.same_turn for mark in effect.marks)


def _sent_again(new: Effect, earlier: Effect) -> Effect:
    new = replace(new, sends=earlier.sends + 1, executor=new.executor if _has_provably_ended(earlier) else "")
    if earlier.task_key != new.task_key:
        return replace(new, resends=earlier.id, idempotency_key=idempotency_key_of(earlier), resembles=())
    kept = ("id", "started_at", "occurrence", "key", "arguments_digest", "resends", "idempotency_key", "resembles")
    return replace(new, past_decisions=earlier.history, **{name: getattr(earlier, name) for name in kept})


def _was_done_before(declined: Decision) -> bool:
    return declined.cause in (Cause.REPEATED_WRITE, Cause.RESULT_UNAVAILABLE) and any(
        declined.effect and each.key == declined.effect.key for each in declined.obstacles
    )


def _has_provably_ended(effect: Effect) -> bool:
    """Its call has returned or raised, or its executor is known to be dead."""
    return bool(effect.executor) and (effect.has_ended or is_dead(effect.executor))
