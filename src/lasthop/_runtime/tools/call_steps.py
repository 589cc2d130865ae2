"""The way of every tool call: it may wait, be served, run, and run again. Sync and async callers share all of it."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from lasthop._facts.effects import BY_A_LINKED_TASK, Settlement
from lasthop._facts.vocabulary import EffectStatus, Outcome
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.steps import Invoke, Steps, run_async, run_sync
from lasthop._runtime.catalog.judging import CallResult
from lasthop._runtime.catalog.recorded_results import Ran, as_stored, frozen_failure, frozen_result
from lasthop._runtime.gate.data import Admission, Doubt, Reconciled
from lasthop._runtime.gate.settling import record_reconciled, settle, settle_later
from lasthop._runtime.guards import backoff
from lasthop._runtime.tools import serving
from lasthop._runtime.tools.call import ToolCall
from lasthop._runtime.tools.call_limits import CallLimits
from lasthop._runtime.tools.writes import GatedWrite

_Invoke = Callable[[], Any]


class NoWord(BaseException):
    """From `invoke`: the body runs elsewhere, and may go on. So nothing is recorded of its end."""


def carry_out(call: ToolCall, invoke: _Invoke) -> Any:
    return run_sync(_steps(call, invoke), Ran.unwrap)


async def acarry_out(call: ToolCall, invoke: _Invoke) -> Any:
    return await run_async(_steps(call, invoke), Ran.unwrap)


def _steps(call: ToolCall, invoke: _Invoke) -> Steps[Ran]:
    run = call.run
    run.stops.check(for_write=call.spec.is_write)
    if run.attempt.needs_past:
        yield from run.attempt.load_past()
    digest = call.open()
    limits = CallLimits(run, call.spec, call.log) if run.has_limits else None
    ran = yield from _served_or_tried(call, invoke, digest, limits)
    if limits is not None:
        yield from limits.after()
    return ran


def _served_or_tried(call: ToolCall, invoke: _Invoke, digest: str, limits: CallLimits | None) -> Steps[Ran]:
    attempt, is_write, proposal = call.run.attempt, call.spec.is_write, call.proposal
    # Plain code's write goes to the gate first: the tape holds only its failure, and it may have been done since.
    is_plain_write = is_write and proposal is None and attempt.replay is None
    if not is_plain_write and (served := serving.from_tape(call)):
        return served
    if proposal and proposal.turn.is_stale and not is_write and not serving.ran_before(call):
        return serving.as_stale(call)
    gate = GatedWrite(call, digest) if is_write else None
    attempt.gate.busy.add(call.id)
    try:
        admission = None
        if gate is not None and is_plain_write and serving.ran_before(call):
            admission = yield from gate.admit(may_halt=False)
            if admission is None and (served := serving.from_tape(call)):
                return served
        return (yield from _tries(call, invoke, gate, admission, limits))
    finally:
        attempt.gate.busy.discard(call.id)


def _tries(
    call: ToolCall, invoke: _Invoke, gate: GatedWrite | None, admitted: Admission | None, limits: CallLimits | None
) -> Steps[Ran]:
    ran = Ran()
    for retry in itertools.count():
        admission: Admission | None = Admission()
        if gate is not None:
            admission = (
                admitted
                if admitted and retry == 0
                else (yield from gate.admit(may_halt=retry == 0, is_step_retry=retry > 0))
            )
        if admission is None:
            break
        effect = call.effect = admission.effect
        if admission.is_stale:
            return serving.as_stale(call)
        if admission.declined is not None:
            return serving.as_declined(call, admission)
        if limits is not None:
            yield from limits.charge(admission, is_retry=retry > 0)
        if admission.is_served:
            return serving.from_ledger(call, admission)
        call.log.started(effect_id=(effect.id if effect else new_id()) if gate else None, is_retry=retry > 0)
        ran = yield from _run(call, invoke)
        judged = call.judge(*ran)
        ran = call.as_given(ran, judged)
        if gate is not None:
            yield from _settle(call, admission, ran, judged)
        call.conclude(ran, judged)
        delay = _delay_before_retry(call, judged, retry + 1)
        if delay is None:
            break
        yield from backoff.wait(delay, call.run)
        if call.run.stops.pending(for_write=call.spec.is_write):
            break
    call.log.tape_latest_try()
    return ran


def _run(call: ToolCall, invoke: _Invoke) -> Steps[Ran]:
    try:
        return Ran((yield Invoke(functools.partial(call.run_body, invoke))))
    except (NoWord, GeneratorExit):  # the second is this generator's own end: its awaitable was dropped
        raise
    except BaseException as error:
        return Ran(error=error)


def _settle(call: ToolCall, admission: Admission, ran: Ran, judged: CallResult) -> Steps[None]:
    if admission.effect is None:
        return
    settlement = settlement_of(admission, ran, judged, call.run.guards)
    if ran.error is not None and not isinstance(ran.error, Exception):
        # A cancelled task must not wait for the store.
        settle_later(call.run, None if admission.is_inherited else settlement())
        return
    try:
        yield from settle(call.run, settlement)
        if admission.resends is not None and judged.status is EffectStatus.DONE:
            found = Reconciled(
                Doubt(admission.resends, has_ended=False), True, settlement().result, by=BY_A_LINKED_TASK
            )
            yield from record_reconciled(call.run, found)
    except BaseException:
        call.log.ended(ran.value, ran.error, judged, call.writes_inside)
        call.log.tape_latest_try()
        raise
    if ran.error is None and judged.status is EffectStatus.DONE:
        call.note_result(admission.effect.id)


def settlement_of(admission: Admission, ran: Ran, judged: CallResult, guards: bool) -> Callable[[], Settlement]:
    """The result is copied now, since its owner may change it. It is redacted later, off the event loop."""
    is_delivered = ran.error is None and judged.status is EffectStatus.DONE
    has_failed = judged.status is EffectStatus.FAILED and judged.outcome is Outcome.FAILED and guards
    bare, frozen = admission.settlement(judged.status, delivered=is_delivered, unproven=judged.is_unproven), []
    assert bare is not None
    with contained:
        frozen = [frozen_result(ran.value)] if is_delivered else [frozen_failure(ran)] if has_failed else []

    def with_result() -> Settlement:
        with contained:
            return replace(bare, result=as_stored(frozen[0])) if frozen else bare
        return bare

    return with_result


def _delay_before_retry(call: ToolCall, judged: CallResult, retry: int) -> float | None:
    options = call.spec.options
    if retry > options.retries or not judged.is_passing or not call.run.guards:
        return None
    is_doubtful = judged.status is EffectStatus.IN_DOUBT or judged.is_unproven
    is_safe = (options.accepts_key or options.reconcile) if is_doubtful else judged.status is EffectStatus.FAILED
    if call.spec.is_write and not is_safe:
        return None
    return backoff.delay_before(retry, judged.retry_after_s, call.run)
