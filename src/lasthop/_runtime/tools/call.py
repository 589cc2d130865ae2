"""One call of a tool, from the model's proposal to its result. Sync and async callers share all of it."""

import functools
import itertools
import weakref
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from types import CoroutineType
from typing import Any, NamedTuple

from lasthop._diagnosis.tool_results import ReturnedFailure
from lasthop._facts.vocabulary import Cause, EffectStatus, Outcome
from lasthop._runtime import backoff
from lasthop._runtime.containment import contain, contained
from lasthop._runtime.frozen import NotStorable, thaw_error
from lasthop._runtime.halts import BrokenTurn, guard_error
from lasthop._runtime.ids import new_id
from lasthop._runtime.plain import call_digest, to_plain
from lasthop._runtime.scope import Scope
from lasthop._runtime.steps import Blocking, Call, Steps
from lasthop._runtime.tape.replay import ReplayEnds
from lasthop._runtime.tape.resume import ServedCall
from lasthop._runtime.tape.taper import call_key
from lasthop._runtime.tools import ledger_link
from lasthop._runtime.tools.boundary import Finding, judge_error, judge_result
from lasthop._runtime.tools.call_limits import CallLimits
from lasthop._runtime.tools.call_log import CallLog
from lasthop._runtime.tools.intent import Admission, Write, idempotency_key_of
from lasthop._runtime.tools.recorded_results import rebuilt, stored_result
from lasthop._runtime.tools.results import ToolError, typed_failure
from lasthop._runtime.tools.spec import Arguments, ToolSpec
from lasthop._runtime.tools.write_gate import WriteGate
from lasthop._runtime.witness import Proposal
from lasthop._wire.values import parse

_current: ContextVar["ToolCall | None"] = ContextVar("lasthop_tool_call", default=None)


def current_call() -> "ToolCall | None":
    """The innermost tool call whose body is running. A task that the body left behind is no longer inside it."""
    call = _current.get()
    while call is not None and not call.is_running:
        call = call.outer
    return call


class Ran(NamedTuple):
    value: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class ToolCall:
    is_running = had_unanswered_request = False
    _admission = Admission()
    _proposal: Proposal | None = None

    def __init__(self, scope: Scope, spec: ToolSpec, arguments: Arguments, outer: "ToolCall | None") -> None:
        self.spec = spec
        self.outer = outer
        self._scope = scope
        self._attempt = scope.attempt
        self._arguments = arguments
        self._plain = to_plain(arguments.named)
        self._writes_inside: list[str] = []
        self._limits = CallLimits(scope, spec) if scope.has_limits else None
        self._is_nested = outer is not None and outer._attempt is self._attempt

    @property
    def idempotency_key(self) -> str:
        effect = self._admission.effect
        return idempotency_key_of(effect) if effect else new_id()

    def enclosing(self) -> list["ToolCall"]:
        """This call and those of its attempt that it runs inside, innermost first."""
        return [self, *self.outer.enclosing()] if self.outer is not None and self._is_nested else [self]

    def steps(self, invoke: Callable[[], Any]) -> Steps[Ran]:
        return self._steps(invoke) if self._limits is None else self._limits.around(self._steps(invoke))

    @property
    def needs_steps(self) -> bool:
        """False for a read that nothing can hold up, serve or run again. `begin` and `end` then stand around it."""
        attempt = self._attempt
        is_served = attempt.needs_past or attempt.resume is not None or attempt.replay is not None
        return is_served or self.spec.is_write or self._limits is not None or self.spec.options.retries > 0

    def begin(self) -> None:
        self._scope.check()
        self._log = self._open()[0]
        self._attempt.activity.add(self)
        self._log.started()
        self._enter()

    async def _end_after(self, pending: Awaitable[Any]) -> Any:
        """An async function behind a sync decorator has not run yet, and will in whichever task awaits this."""
        self._enter()
        try:
            value = await pending
        except BaseException as error:
            return self.end(None, error)
        return self.end(value, None)

    def end(self, value: Any, error: BaseException | None) -> Any:
        """Returns or raises what the caller gets."""
        self._leave()
        if type(value) is CoroutineType:
            pending = self._end_after(value)
            # A task that is cancelled before it starts never runs it.
            weakref.finalize(pending, self._attempt.activity.discard, self)
            return pending
        try:
            finding = self._judge(value, error)
            if finding.returned is not None:
                value, error = self._as_the_caller_gets_it(Ran(value, error), finding)
            self._log.ended(value, error, finding, self._writes_inside)
            if self._writes_inside:
                self._vouch_if_well(Ran(value, error), finding)
            self._log.tape_last_try()
        finally:
            self._attempt.activity.discard(self)
        if error is not None:
            raise error
        return value

    def _open(self) -> tuple[CallLog, str]:
        """Finds the proposal that this call carries out. Gives the call's log and its digest."""
        scope, attempt, spec, digest = self._scope, self._attempt, self.spec, ""
        if spec.is_write or attempt.witness.awaits(spec.name):
            digest = call_digest(spec.name, self._plain)
            self._proposal = attempt.witness.take_proposal(spec.name, digest, self._plain)
        if self._proposal is None and spec.name in scope.broken_calls:
            raise guard_error(
                BrokenTurn, scope.broken_calls[spec.name], f"{spec.name} does not run from a broken reply."
            )
        attempt.content.values.append(self._arguments.named)
        return CallLog(scope, spec, self._plain, self._proposal, self._is_nested), digest

    def _steps(self, invoke: Callable[[], Any]) -> Steps[Ran]:
        scope, attempt, spec = self._scope, self._attempt, self.spec
        scope.check(for_write=spec.is_write)
        if attempt.needs_past:
            yield Blocking(attempt.load_past)
        (log, digest), proposal = self._open(), self._proposal
        if self._limits is not None:
            self._limits.log = log

        # Plain code's write goes to the gate first: the tape holds only its failure, and it may have been done since.
        is_plain_write = spec.is_write and proposal is None and attempt.replay is None
        if not is_plain_write and (served := self._from_tape(log, None if proposal is None else proposal.is_served)):
            return served
        if proposal and proposal.is_stale and not spec.is_write and not self._ran_before():
            return self._stale(log)
        gate = None
        if spec.is_write:
            writes = [effect.id for call in self.enclosing()[:0:-1] if (effect := call._admission.effect)]
            gate = WriteGate(
                Write(scope, spec, self._arguments, self._plain, digest, proposal, writes), self._note_waiting
            )
        attempt.activity.add(self)
        try:
            admission = None
            if gate is not None and is_plain_write and attempt.resume is not None and self._ran_before():
                admission = yield from gate.admit(may_halt=False)
                if admission is None and (served := self._from_tape(log, None)):
                    return served
            return (yield from self._tries(invoke, log, gate, admission))
        finally:
            attempt.activity.discard(self)

    def _tries(
        self, invoke: Callable[[], Any], log: CallLog, gate: WriteGate | None, admitted: Admission | None
    ) -> Steps[Ran]:
        scope, ran = self._scope, Ran()
        for retry in itertools.count():
            if gate is not None:
                admission = admitted if admitted and retry == 0 else (yield from gate.admit(may_halt=retry == 0))
                if admission is None:
                    break
                self._admission = admission
                if admission.is_stale:
                    return self._stale(log)
            if self._limits is not None:
                yield from self._limits.charge(gate, self._admission, is_retry=retry > 0)
            if self._admission.is_served:
                return self._served_by_ledger(log, self._admission)
            effect = self._admission.effect
            log.started(effect_id=(effect.id if effect else new_id()) if gate else None, is_retry=retry > 0)
            ran, finding = yield from self._run(invoke)
            if gate is not None:
                yield from self._settle(gate, ran, finding, log)
            ran = self._as_the_caller_gets_it(ran, finding)
            log.ended(ran.value, ran.error, finding, self._writes_inside)
            self._vouch_if_well(ran, finding)
            delay = self._delay_before_retry(finding, retry + 1)
            if delay is None:
                break
            yield from backoff.wait(delay, scope)
            if scope.pending_stop(for_write=self.spec.is_write):
                break
        log.tape_last_try()
        return ran

    def _run(self, invoke: Callable[[], Any]) -> Steps[tuple[Ran, Finding]]:
        self._enter()
        try:
            ran = Ran((yield Call(invoke)))
        except BaseException as error:
            if isinstance(error, GeneratorExit):  # this generator's own end: its awaitable was dropped
                raise
            ran = Ran(error=error)
        finally:
            self._leave()
        return ran, self._judge(*ran)

    def _enter(self) -> None:
        self.is_running, self.had_unanswered_request, self._before = True, False, _current.get()
        _current.set(self)

    def _leave(self) -> None:
        self.is_running = False
        _current.set(self._before)

    def _judge(self, value: Any, error: BaseException | None) -> Finding:
        try:
            if error is not None:
                return judge_error(self.spec, error)
            self._attempt.content.values.append(value)
            return judge_result(self.spec, value, self._plain, had_unanswered_request=self.had_unanswered_request)
        except Exception as fault:
            contain(fault)
            return Finding(Outcome.UNKNOWN, EffectStatus.IN_DOUBT)

    def _settle(self, gate: WriteGate, ran: Ran, finding: Finding, log: CallLog) -> Steps[None]:
        is_delivered = ran.error is None and finding.status is EffectStatus.DONE
        result = None
        with contained:
            result = stored_result(ran.value) if is_delivered else None
        settlement = gate.intent.settlement(finding.status, result, delivered=is_delivered)
        if settlement is None:
            return
        if ran.error is not None and not isinstance(ran.error, Exception):
            # A cancelled task must not wait for the store.
            ledger_link.settle_later(self._scope, settlement)
            return
        try:
            yield Blocking(functools.partial(ledger_link.settle, self._scope, settlement))
        except BaseException:
            log.ended(ran.value, ran.error, finding, self._writes_inside)
            log.tape_last_try()
            raise
        if is_delivered:
            self._attempt.knowledge.got_result(settlement.effect_id)
            self._note_write(settlement.effect_id)

    def _as_the_caller_gets_it(self, ran: Ran, finding: Finding) -> Ran:
        failure = finding.returned
        if failure is None or not self._scope.guards:
            return ran
        is_in_doubt = self.spec.is_write and finding.status is EffectStatus.IN_DOUBT
        typed = typed_failure(failure, is_write=self.spec.is_write, is_in_doubt=is_in_doubt)
        if self.spec.options.on_failure == "return":
            return Ran(typed)
        applied = False if self.spec.is_write and not is_in_doubt else None
        return Ran(error=ToolError(failure.code, typed.get("reason") or typed["advice"], applied=applied))

    def _delay_before_retry(self, finding: Finding, retry: int) -> float | None:
        options = self.spec.options
        if retry > options.retries or not finding.is_passing or not self._scope.guards:
            return None
        can_settle_doubt = options.accepts_key or options.reconcile is not None
        if (
            self.spec.is_write
            and finding.status is not EffectStatus.FAILED
            and not (finding.status is EffectStatus.IN_DOUBT and can_settle_doubt)
        ):
            return None
        return backoff.delay_before(retry, finding.retry_after_s, self._scope)

    def _from_tape(self, log: CallLog, is_from_served_turn: bool | None) -> Ran | None:
        """`is_from_served_turn` is None for a call that no turn proposed."""
        attempt, served = self._attempt, None
        if attempt.replay is not None:
            try:
                served = attempt.replay.take_call(call_key(self.spec.name, self._plain), self.spec.name, self._plain)
                return self._served_by_tape(log, served)
            except NotStorable as error:
                raise self._scope.end_replay(
                    ReplayEnds(f"The result of {self.spec.name} cannot be built again: {error}.")
                ) from None
            except ReplayEnds as end:
                raise self._scope.end_replay(end) from None
        if attempt.resume is not None and is_from_served_turn is not False:
            key, accounted = call_key(self.spec.name, self._plain), attempt.knowledge.accounted
            served = attempt.resume.take_call(key, is_from_served_turn=bool(is_from_served_turn), accounted=accounted)
        try:
            return None if served is None else self._served_by_tape(log, served)
        except NotStorable:
            return None

    def _served_by_tape(self, log: CallLog, served: ServedCall) -> Ran:
        entry = served.entry
        ran = (
            Ran(error=thaw_error(parse(served.body)))
            if entry.raised
            else Ran(rebuilt(served.body, self.spec, entry.failed))
        )
        for effect_id in entry.writes:
            self._attempt.knowledge.got_result(effect_id)
            self._note_write(effect_id)
        log.started(served=True)
        log.ended_as_taped(entry, ran.value, ran.error)
        if not entry.failed and self._attempt.replay is None:
            self._vouch_for(entry.writes, ran)
        return ran

    def _served_by_ledger(self, log: CallLog, admission: Admission) -> Ran:
        assert admission.effect is not None
        self._note_write(admission.effect.id)
        log.started(effect_id=admission.effect.id, served=True, suppressed=admission.is_suppressed)
        log.ended(admission.result, None, Finding(Outcome.OK, EffectStatus.DONE), [])
        log.tape_last_try()
        return Ran(admission.result)

    def _ran_before(self) -> bool:
        return self._attempt.resume is not None and self._attempt.resume.has_run(call_key(self.spec.name, self._plain))

    def _stale(self, log: CallLog) -> Ran:
        finding = Finding(Outcome.FAILED, EffectStatus.FAILED, ReturnedFailure("stale"), "stale")
        # Always returned: raising would end the run, and the next retry would be just as stale.
        ran = Ran(typed_failure(ReturnedFailure("stale"), is_write=self.spec.is_write))
        log.started(served=True)
        log.ended(ran.value, None, finding, [])
        log.tape_last_try()
        return ran

    def _vouch_if_well(self, ran: Ran, finding: Finding) -> None:
        if finding.outcome in (Outcome.OK, Outcome.EMPTY):
            self._vouch_for(self._writes_inside, ran)

    def _vouch_for(self, writes_inside: Sequence[str], ran: Ran) -> None:
        if writes_inside and self._proposal is not None and ran.error is None and not self.spec.is_write:
            with contained:
                if known := self._attempt.witness.call_returned(self._proposal, ran.value, writes_inside):
                    self._scope.put(known)

    def _note_write(self, effect_id: str) -> None:
        for call in self.enclosing()[1:]:
            call._writes_inside.append(effect_id)

    def _note_waiting(self, cause: Cause | None) -> bool:
        """A call that waits for its own write in flight is still on its way to account for it."""
        activity = self._attempt.activity
        if cause in (None, Cause.EFFECT_IN_FLIGHT):
            activity.add(self)
        else:
            activity.discard(self)
        own: set[object] = {*self.enclosing(), *self._scope.ancestry()}
        return cause is not None and bool(activity - own)
