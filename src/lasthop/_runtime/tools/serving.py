"""Answers a tool call without running its body: from a tape, from the ledger, or as too old to run."""

from typing import Any, NamedTuple

from lasthop._facts.vocabulary import EffectStatus, Outcome
from lasthop._rules.tool_results import ReturnedFailure
from lasthop._runtime.base.frozen import NotStorable, thaw_error
from lasthop._runtime.catalog.judging import CallResult
from lasthop._runtime.catalog.recorded_results import rebuilt
from lasthop._runtime.catalog.results import typed_failure
from lasthop._runtime.gate.data import Admission
from lasthop._runtime.tape.replay import ReplayEnds
from lasthop._runtime.tape.resume import ServedCall
from lasthop._runtime.tape.writer import call_key
from lasthop._runtime.tools.call import ToolCall
from lasthop._wire.values import parse


class Ran(NamedTuple):
    value: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


def ran_before(call: ToolCall) -> bool:
    resume = call.run.attempt.resume
    return resume is not None and resume.has_run(call_key(call.spec.name, call.plain))


def from_tape(call: ToolCall) -> Ran | None:
    run, attempt, tool, proposal = call.run, call.run.attempt, call.spec.name, call.proposal
    if attempt.replay is not None:
        try:
            return _as_taped(call, attempt.replay.take_call(call_key(tool, call.plain), tool, call.plain))
        except NotStorable as error:
            raise run.end_replay(ReplayEnds(f"The result of {tool} cannot be built again: {error}.")) from None
        except ReplayEnds as end:
            raise run.end_replay(end) from None
    if attempt.resume is None or (proposal is not None and not proposal.is_served):
        return None
    key, accounted = call_key(tool, call.plain), attempt.gate.knowledge.accounted
    served = attempt.resume.take_call(key, is_from_served_turn=proposal is not None, accounted=accounted)
    try:
        return None if served is None else _as_taped(call, served)
    except NotStorable:
        return None


def _as_taped(call: ToolCall, served: ServedCall) -> Ran:
    entry, body = served
    ran = Ran(error=thaw_error(parse(body))) if entry.raised else Ran(rebuilt(body, call.spec, entry.failed))
    for effect_id in entry.writes:
        call.note_result(effect_id)
    call.log.started(served=True)
    call.log.ended_as_taped(entry, ran.value, ran.error)
    if not (entry.failed or entry.raised) and call.run.attempt.replay is None:
        call.note_writes_behind(entry.writes, ran.value)
    return ran


def from_ledger(call: ToolCall, admission: Admission) -> Ran:
    assert admission.effect is not None
    call.note_result(admission.effect.id)
    call.log.started(effect_id=admission.effect.id, served=True, suppressed=admission.is_suppressed)
    call.log.ended(admission.result, None, CallResult(Outcome.OK, EffectStatus.DONE), [])
    call.log.tape_latest_try()
    return Ran(admission.result)


def as_stale(call: ToolCall) -> Ran:
    failure = ReturnedFailure("stale")
    # Always returned: raising would end the run, and the next retry would be just as stale.
    value = typed_failure(failure, is_write=call.spec.is_write)
    call.log.started(served=True)
    call.log.ended(value, None, CallResult(Outcome.FAILED, EffectStatus.FAILED, failure, failure.code), [])
    call.log.tape_latest_try()
    return Ran(value)
