"""Gets one write past the gate: asks, reconciles, waits for other branches, and halts if none of that helps."""

import functools
import time
from collections.abc import Callable

from lasthop._diagnosis.reports.advice import refusal_text
from lasthop._facts.errors import StoreError
from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, EffectStatus, Owner, Stage
from lasthop._facts.wakes import BY_TAKEOVER
from lasthop._rules.gate import Action, Decision
from lasthop._runtime.base.containment import contain, contained, log
from lasthop._runtime.base.steps import Blocking, Pause, Steps
from lasthop._runtime.gate import ledger_link
from lasthop._runtime.gate.intent import Admission, Intent, Superseded, Write
from lasthop._runtime.state.live_run import Stop
from lasthop._runtime.tools.reconciler import Reconciler

CATCH_UP_S = 0.5
"""How long a write waits for a branch that shows no sign of life, such as a thread that is about to start."""
_FIRST_POLL_S, _LONGEST_POLL_S = 0.01, 0.2
_MAY_PASS = (Cause.RETRY_DIVERGED, Cause.EFFECT_IN_DOUBT, Cause.EFFECT_IN_FLIGHT)


class WriteGate:
    def __init__(self, write: Write, note_waiting: Callable[[Cause | None], bool]) -> None:
        """`note_waiting` is told what this write waits for, and answers whether other branches are at work."""
        self.intent = Intent(write)
        self._write = write
        self._note_waiting = note_waiting
        self._reconciler = Reconciler(write)

    def admit(self, *, may_halt: bool = True) -> Steps[Admission | None]:
        """Raises Halt if the write must not run; or gives None, if `may_halt` is false."""
        scope, intent = self._write.scope, self.intent
        started = quiet_since = time.monotonic()
        poll, is_final, has_looked = _FIRST_POLL_S, False, False
        while True:
            scope.check(for_write=True)
            try:
                decide = functools.partial(
                    intent.decide, record_refusal=is_final, must_ask_first=self._reconciler.has_questions
                )
                decision: Decision = yield Blocking(decide, abandoned=intent.withdraw)
                if decision.cause is Cause.RETRY_DIVERGED and not has_looked and decision.effect is None:
                    has_looked = True
                    yield Blocking(self._look_for_evidence)
                    continue
            except Superseded:
                failure = Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=Owner.UNKNOWN, by=BY_TAKEOVER)
                detail = f"{self._write.spec.name} was not run: the session was reset, or another worker has it now."
                raise scope.halt_attempt(Stop(failure, detail)) from None
            except Exception as error:
                return self._without_ledger(error)

            if self._reconciler.has_questions(decision) and intent.driving is None:
                yield from self._reconciler.ask(decision, intent.stored_arguments)
            elif decision.action is not Action.HALT:
                self._note_waiting(None)
                if intent.driving is not None and (stop := scope.pending_stop(for_write=True)):
                    intent.withdraw()
                    raise stop.to_halt()
                return intent.admission
            elif not may_halt:
                return None
            elif decision.effect is not None:
                failure = Failure.of(Stage.TOOL_EXECUTION, decision.cause or Cause.UNKNOWN)
                detail = refusal_text(decision.effect, decision.obstacles)
                raise scope.halt_attempt(Stop(failure, detail, effect_id=decision.effect.id))
            else:
                now = time.monotonic()
                if self._note_waiting(decision.cause) or any(
                    each.status == EffectStatus.IN_FLIGHT for each in decision.obstacles
                ):
                    quiet_since = now
                has_waited = now - started > scope.recorder.settings.write_wait or now - quiet_since > CATCH_UP_S
                is_final = has_waited or decision.cause not in _MAY_PASS
                if is_final:
                    yield Blocking(self._look_for_evidence)
                else:
                    yield Pause(poll)
                    poll = min(poll * 2, _LONGEST_POLL_S)

    def _look_for_evidence(self) -> None:
        """The ledger may hold more now than it did when this attempt read its requests."""
        scope = self._write.scope
        attempt = scope.attempt
        with contained:
            try:
                store = ledger_link.open_store(scope)
                past = store.past(attempt.root, scope.recorder.settings.ledger_timeout, with_tape=False)
            except StoreError:  # the next decision reports it
                return
            attempt.witness.take_past(past, store)
            for body in attempt.content.requests[-2:]:
                attempt.witness.learn_from_request(body)

    def _without_ledger(self, error: Exception) -> Admission:
        scope, name = self._write.scope, self._write.spec.name
        if not isinstance(error, StoreError):
            contain(error)
        if not scope.guards:
            log.warning("%s runs without a record in the ledger. %s", name, error)
            return Admission(self.intent.driving)
        self.intent.withdraw()
        failure = Failure.of(Stage.TOOL_EXECUTION, Cause.LEDGER_UNAVAILABLE)
        detail = f"{name} was not run, because it could not be recorded first. {error}. Retry when the store is back."
        raise scope.halt_attempt(Stop(failure, detail, writes_only=True)) from None
