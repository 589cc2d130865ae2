"""Answers a tool call without running its body: from a tape, from the ledger, or as too old to run or declined."""

from lasthop._facts.vocabulary import NOT_RUN, EffectStatus, Outcome, Skip
from lasthop._rules.tool_results import ReturnedFailure
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.frozen import NotStorable, thaw_error
from lasthop._runtime.catalog.judging import CallResult
from lasthop._runtime.catalog.recorded_results import Ran, rebuilt
from lasthop._runtime.catalog.results import ToolError, typed_failure
from lasthop._runtime.gate.data import Admission
from lasthop._runtime.tape.replay import ReplayEnds
from lasthop._runtime.tape.resume import ServedCall
from lasthop._runtime.tape.writer import call_key
from lasthop._runtime.tools.call import ToolCall
from lasthop._wire.values import parse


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
    if attempt.resume is None or (proposal is not None and not proposal.turn.is_served):
        return None
    key, accounted = call_key(tool, call.plain), attempt.gate.knowledge.accounted
    others = attempt.catalog.other_origins(call.spec)
    served = attempt.resume.take_call(
        key, is_from_served_turn=proposal is not None, accounted=accounted, other_origins=others
    )
    try:
        return None if served is None else _as_taped(call, served)
    except NotStorable:
        return None


def _as_taped(call: ToolCall, served: ServedCall) -> Ran:
    entry, body = served
    ran = Ran(error=thaw_error(parse(body))) if entry.raised else Ran(rebuilt(body, call.spec, entry.failed))
    for effect_id in entry.writes:
        call.note_result(effect_id)
    _start_served(call, Skip(entry.code) if entry.is_write and entry.code in NOT_RUN else None)
    call.log.ended_as_taped(entry, ran.value, ran.error)
    if not (entry.failed or entry.raised) and call.run.attempt.replay is None:
        call.note_writes_behind(entry.writes, ran.value)
    return ran


def from_ledger(call: ToolCall, admission: Admission) -> Ran:
    effect = admission.effect
    assert effect is not None
    ran: Ran = admission.result
    if effect.status == EffectStatus.FAILED:
        code = ran.value.code if ran.error is None else None
        judged = CallResult(Outcome.FAILED, EffectStatus.FAILED, code=code, is_unproven=effect.unproven)
    else:
        judged = CallResult(Outcome.OK, EffectStatus.DONE)
        call.note_result(effect.id)
    skip = Skip.DONE_IN_LINKED_TASK if admission.is_carried_over else None
    if admission.is_suppressed:
        skip = Skip.ASKED_TWICE
        log.warning(
            "%s was asked for twice with equal arguments, and done once. If both are meant, give it repeatable=True.",
            call.spec.name,
        )
    _start_served(call, skip, effect.id)
    call.log.ended(*ran, judged, [])
    call.log.tape_latest_try()
    return ran


def as_stale(call: ToolCall) -> Ran:
    # Always returned: raising would end the run, and the next retry would be just as stale.
    return _not_run(call, Skip.STALE)


def as_declined(call: ToolCall, admission: Admission) -> Ran:
    """A model is always told. Plain code that expects an exception, or no result, would miss a returned failure."""
    reason = "The same was already done earlier in this task." if admission.was_done_before else ""
    raises = call.proposal is None and (call.spec.options.on_failure == "raise" or call.spec.returns_nothing)
    return _not_run(call, Skip.DECLINED, reason, raises=raises)


def _not_run(call: ToolCall, why: Skip, reason: str = "", *, raises: bool = False) -> Ran:
    failure = ReturnedFailure(why.value, reason)
    value = typed_failure(failure, is_write=call.spec.is_write)
    ran = Ran(error=ToolError(failure.code, value["advice"], applied=False)) if raises else Ran(value)
    _start_served(call, why if call.spec.is_write else None)
    call.log.ended(*ran, CallResult(Outcome.FAILED, EffectStatus.FAILED, failure, failure.code), [])
    call.log.tape_latest_try()
    return ran


def _start_served(call: ToolCall, skip: Skip | None, effect_id: str | None = None) -> None:
    """A skipped write has no effect of its own, so its summary is kept with the fact."""
    seq = call.log.started(effect_id, served=True, skip=skip)
    if skip is not None:
        call.run.keep_message(seq, call.spec.summarise(call.arguments.named, call.plain) or "")
