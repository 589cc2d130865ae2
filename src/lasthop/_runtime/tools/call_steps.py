"""The way of a tool call that may wait, be served or run again. Sync and async callers share all of it."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from lasthop._facts.vocabulary import Cause, EffectStatus
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.steps import Blocking, Call, Steps, adrive, drive
from lasthop._runtime.catalog.judging import Finding
from lasthop._runtime.catalog.recorded_results import stored_result
from lasthop._runtime.gate import ledger_link
from lasthop._runtime.gate.admitting import WriteGate
from lasthop._runtime.gate.intent import Admission, Write
from lasthop._runtime.guards import backoff
from lasthop._runtime.tools import serving
from lasthop._runtime.tools.call import ToolCall
from lasthop._runtime.tools.call_limits import CallLimits
from lasthop._runtime.tools.serving import Ran

_Invoke = Callable[[], Any]


def carry_out(call: ToolCall, invoke: _Invoke) -> Any:
    return drive(_steps(call, invoke), Ran.unwrap)


async def acarry_out(call: ToolCall, invoke: _Invoke) -> Any:
    return await adrive(_steps(call, invoke), Ran.unwrap)


def _steps(call: ToolCall, invoke: _Invoke) -> Steps[Ran]:
    scope = call.scope
    scope.check(for_write=call.spec.is_write)
    if scope.attempt.needs_past:
        yield Blocking(scope.attempt.load_past)
    digest = call.open()
    limits = CallLimits(scope, call.spec, call.log) if scope.has_limits else None
    ran = yield from _served_or_tried(call, invoke, digest, limits)
    if limits is not None:
        yield from limits.after()
    return ran


def _served_or_tried(call: ToolCall, invoke: _Invoke, digest: str, limits: CallLimits | None) -> Steps[Ran]:
    attempt, is_write, proposal = call.scope.attempt, call.spec.is_write, call.proposal
    # Plain code's write goes to the gate first: the tape holds only its failure, and it may have been done since.
    is_plain_write = is_write and proposal is None and attempt.replay is None
    if not is_plain_write and (served := serving.from_tape(call)):
        return served
    if proposal and proposal.is_stale and not is_write and not serving.ran_before(call):
        return serving.as_stale(call)
    gate = _gate_for(call, digest) if is_write else None
    attempt.activity.add(call)
    try:
        admission = None
        if gate is not None and is_plain_write and serving.ran_before(call):
            admission = yield from gate.admit(may_halt=False)
            if admission is None and (served := serving.from_tape(call)):
                return served
        return (yield from _tries(call, invoke, gate, admission, limits))
    finally:
        attempt.activity.discard(call)


def _gate_for(call: ToolCall, digest: str) -> WriteGate:
    enclosing = [outer.effect.id for outer in call.enclosing()[:0:-1] if outer.effect]
    write = Write(call.scope, call.spec, call.arguments, call.plain, digest, call.proposal, enclosing)
    return WriteGate(write, functools.partial(_note_waiting, call))


def _note_waiting(call: ToolCall, cause: Cause | None) -> bool:
    """A call that waits for its own write in flight is still on its way to account for it."""
    activity = call.scope.attempt.activity
    if cause in (None, Cause.EFFECT_IN_FLIGHT):
        activity.add(call)
    else:
        activity.discard(call)
    return cause is not None and bool(activity - {*call.enclosing(), *call.scope.ancestry()})


def _tries(
    call: ToolCall, invoke: _Invoke, gate: WriteGate | None, admitted: Admission | None, limits: CallLimits | None
) -> Steps[Ran]:
    ran = Ran()
    for retry in itertools.count():
        admission: Admission | None = Admission()
        if gate is not None:
            admission = admitted if admitted and retry == 0 else (yield from gate.admit(may_halt=retry == 0))
        if admission is None:
            break
        effect = call.effect = admission.effect
        if admission.is_stale:
            return serving.as_stale(call)
        if limits is not None:
            yield from limits.charge(gate, admission, is_retry=retry > 0)
        if admission.is_served:
            return serving.from_ledger(call, admission)
        call.log.started(effect_id=(effect.id if effect else new_id()) if gate else None, is_retry=retry > 0)
        ran = yield from _run(call, invoke)
        finding = call.judge(*ran)
        if gate is not None:
            yield from _settle(call, gate, ran, finding)
        ran = Ran(*call.conclude(*ran, finding))
        delay = _delay_before_retry(call, finding, retry + 1)
        if delay is None:
            break
        yield from backoff.wait(delay, call.scope)
        if call.scope.pending_stop(for_write=call.spec.is_write):
            break
    call.log.tape_latest_try()
    return ran


def _run(call: ToolCall, invoke: _Invoke) -> Steps[Ran]:
    call.enter()
    try:
        return Ran((yield Call(invoke)))
    except GeneratorExit:  # this generator's own end: its awaitable was dropped
        raise
    except BaseException as error:
        return Ran(error=error)
    finally:
        call.leave()


def _settle(call: ToolCall, gate: WriteGate, ran: Ran, finding: Finding) -> Steps[None]:
    is_delivered = ran.error is None and finding.status is EffectStatus.DONE
    result = None
    with contained:
        result = stored_result(ran.value) if is_delivered else None
    settlement = gate.intent.settlement(finding.status, result, delivered=is_delivered)
    if settlement is None:
        return
    if ran.error is not None and not isinstance(ran.error, Exception):
        # A cancelled task must not wait for the store.
        ledger_link.settle_later(call.scope, settlement)
        return
    try:
        yield Blocking(functools.partial(ledger_link.settle, call.scope, settlement))
    except BaseException:
        call.log.ended(ran.value, ran.error, finding, call.writes_inside)
        call.log.tape_latest_try()
        raise
    if is_delivered:
        call.note_result(settlement.effect_id)


def _delay_before_retry(call: ToolCall, finding: Finding, retry: int) -> float | None:
    options = call.spec.options
    if retry > options.retries or not finding.is_passing or not call.scope.guards:
        return None
    can_settle_doubt = finding.status is EffectStatus.IN_DOUBT and (options.accepts_key or options.reconcile)
    if call.spec.is_write and finding.status is not EffectStatus.FAILED and not can_settle_doubt:
        return None
    return backoff.delay_before(retry, finding.retry_after_s, call.scope)
