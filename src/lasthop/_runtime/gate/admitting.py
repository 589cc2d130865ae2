"""`admit`: asks the ledger about one write, waits for other branches, and halts if that does not help."""

import functools
import time

from lasthop._diagnosis.reports.advice import refusal_text
from lasthop._facts.errors import StoreError
from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, EffectStatus, Owner, Stage
from lasthop._facts.wakes import BY_TAKEOVER
from lasthop._rules.gate import Decision, GateAction
from lasthop._runtime.base.containment import contain, contained, log
from lasthop._runtime.base.steps import Blocking, Pause, Steps
from lasthop._runtime.gate.data import Admission, WriteRequest
from lasthop._runtime.gate.intent import Decode, Intent, Superseded
from lasthop._runtime.gate.settling import open_store
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.stops import Stop
from lasthop._store.db.outages import when_usable

CATCH_UP_S = 0.5
"""How long a write waits for a branch that shows no sign of life, such as a thread that is about to start."""
_FIRST_POLL_S, _LONGEST_POLL_S = 0.01, 0.2
_MAY_PASS = (Cause.RETRY_DIVERGED, Cause.EFFECT_IN_DOUBT, Cause.EFFECT_IN_FLIGHT)


def admit(
    run: LiveRun, request: WriteRequest, decode: Decode, *, waiting_since: float, may_halt: bool = True
) -> Steps[Admission | None]:
    """Raises Halt if the write must not run; or gives None, if `may_halt` is false."""
    intent, quiet_since = Intent(run, request, decode), waiting_since
    poll, is_final, has_looked = _FIRST_POLL_S, False, False
    while True:
        run.stops.check(for_write=True)
        try:
            decision = yield from intent.decide(record_refusal=is_final)
        except Superseded:
            failure = Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=Owner.UNKNOWN, by=BY_TAKEOVER)
            detail = f"{request.tool} was not run: the session was reset, or another worker has it now."
            raise run.stops.halt_attempt(Stop(failure, detail)) from None
        except Exception as error:
            return _without_ledger(run, request.tool, intent, error)

        if intent.admission.doubts:
            return intent.admission
        if decision.action is not GateAction.HALT:
            run.attempt.gate.busy.add(request.call_ids[0])
            if intent.is_recorded and (stop := run.stops.pending(for_write=True)):
                intent.withdraw()
                raise stop.to_halt()
            return intent.admission
        if decision.cause is Cause.RETRY_DIVERGED and not has_looked and decision.effect is None:
            has_looked = True
            yield Blocking(functools.partial(_look_for_evidence, run))
        elif not may_halt:
            return None
        elif decision.effect is not None:
            failure = Failure.of(Stage.TOOL_EXECUTION, decision.cause or Cause.UNKNOWN)
            detail = refusal_text(decision.effect, decision.obstacles)
            raise run.stops.halt_attempt(Stop(failure, detail, effect_id=decision.effect.id))
        else:
            now = time.monotonic()
            if _note_waiting(run, request, decision):
                quiet_since = now
            has_waited = now - waiting_since > run.recorder.settings.write_wait or now - quiet_since > CATCH_UP_S
            is_final = has_waited or decision.cause not in _MAY_PASS
            yield Blocking(functools.partial(_look_for_evidence, run)) if is_final else Pause(poll)
            poll = min(poll * 2, _LONGEST_POLL_S)


def _note_waiting(run: LiveRun, request: WriteRequest, decision: Decision) -> bool:
    """True while another branch is at work, and so may yet clear the way."""
    busy = run.attempt.gate.busy
    # A call that waits for its own write in flight is still on its way to account for it.
    if decision.cause is Cause.EFFECT_IN_FLIGHT:
        busy.add(request.call_ids[0])
    else:
        busy.discard(request.call_ids[0])
    others = busy - {*request.call_ids, *(each.header.id for each in run.ancestry())}
    return bool(others) or any(each.status == EffectStatus.IN_FLIGHT for each in decision.obstacles)


def _look_for_evidence(run: LiveRun) -> None:
    """The ledger may hold more now than it did when this attempt read its requests."""
    attempt = run.attempt
    with contained:
        try:
            store = open_store(run)
            past = store.ledger.past(attempt.root, run.recorder.settings.ledger_timeout, with_tape=False)
        except StoreError:  # the next decision reports it
            return
        attempt.gate.evidence.take_past(past, store)
        for body in attempt.content.requests[-2:]:
            attempt.gate.evidence.learn_from_request(body)


def _without_ledger(run: LiveRun, tool: str, intent: Intent, error: Exception) -> Admission:
    if not isinstance(error, StoreError):
        contain(error)
    if not run.guards:
        log.warning("%s could not be recorded first, and runs anyway, so a retry may repeat it. %s", tool, error)
        return intent.admission
    intent.withdraw()
    failure = Failure.of(Stage.TOOL_EXECUTION, Cause.LEDGER_UNAVAILABLE)
    detail = f"{tool} was not run, because it could not be recorded first. {error}. Retry {when_usable(error)}."
    raise run.stops.halt_attempt(Stop(failure, detail, writes_only=True)) from None
