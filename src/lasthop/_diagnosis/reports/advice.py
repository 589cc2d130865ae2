"""What to do next about a run or a refused write, in plain words."""

from collections.abc import Sequence

from lasthop._diagnosis.verdicts.phrases import MAX_LISTED, duration, listed
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.safety import AWAITS_PERMISSION, WRITTEN, held_calls
from lasthop._facts.causes import describe
from lasthop._facts.effects import Effect
from lasthop._facts.vocabulary import Blindness, Cause, EffectStatus, Retry, Safety, Skip, State
from lasthop._rules.links import written_meanwhile

_PROOF = (
    "(If an error always means that nothing was written, list it in the tool's not_applied=, "
    "or raise ToolError(applied=False).)"
)


def decision_step(effect: Effect, about: Effect | None = None) -> str:
    """The one thing to do about a write in doubt, or about a refused call and the effect that stood in its way."""
    if effect.status != EffectStatus.REFUSED:
        command = f"lasthop effects resolve {effect.id} --happened (or --not-happened)"
        return f'Find out whether "{effect.label}" happened, then: {command}'
    if effect.refusal == Cause.RESULT_UNAVAILABLE and about is not None:
        command = f"lasthop effects resolve {about.id} --happened --result JSON"
        return f'Supply the result of "{about.label}", then retry: {command}'
    return f'If "{effect.label}" should happen as well, allow it and retry: lasthop effects allow {effect.id}'


def refusal_text(refused: Effect, obstacles: Sequence[Effect]) -> str:
    """What a halt says: what happened, and the one thing to do next."""
    others = listed([f'"{effect.label}"' for effect in obstacles])
    because = {
        Cause.EFFECT_IN_DOUBT.value: f"{others} may or may not have happened",
        Cause.EFFECT_IN_FLIGHT.value: "the same write is still running elsewhere",
        Cause.RETRY_DIVERGED.value: f"this task already did {others}, and this attempt does not know of that",
        Cause.REPEATED_WRITE.value: "this attempt did the same before, and has made another write since",
        Cause.KEY_CONFLICT.value: f"{others} was already done with other arguments, and counts as the same write",
        Cause.RESULT_UNAVAILABLE.value: f"{others} was already done, and its full result is needed but not stored",
    }[refused.refusal or ""]
    if refused.refusal == Cause.EFFECT_IN_FLIGHT:
        step = "Wait for it to end, then retry."
    elif refused.refusal == Cause.EFFECT_IN_DOUBT:
        step = decision_step(obstacles[0])
    else:
        step = decision_step(refused, obstacles[0])
    if refused.refusal == Cause.EFFECT_IN_DOUBT and obstacles[0].has_ended:
        step = f"{_PROOF} {step}"
    if refused.refusal == Cause.EFFECT_IN_DOUBT and [each.key for each in obstacles] == [refused.key]:
        return f'"{refused.label}" was not run again, because its earlier call may or may not have happened. {step}'
    return f'"{refused.label}" was not run, because {because}. {step}'


def _decisions(diagnosis: Diagnosis) -> list[str]:
    done = {effect.key: effect for effect in diagnosis.effects if effect.status == EffectStatus.DONE}
    doubts = [effect for effect in diagnosis.effects if effect.status == EffectStatus.IN_DOUBT]
    return [
        decision_step(effect, done.get(effect.key)) for effect in (doubts or held_calls(diagnosis.task))[:MAX_LISTED]
    ]


def next_steps(diagnosis: Diagnosis, now: float) -> list[str]:
    verdict = diagnosis.verdict
    if verdict.retry_safety == Safety.NEEDS_DECISION:
        steps = _decisions(diagnosis)
    elif diagnosis.ending.failure is None:
        steps = []
    else:
        prospect = _prospect(diagnosis, now)
        harm = _harm(diagnosis, subject="It" if prospect else "A retry")
        steps = [f"{prospect} {harm}" if prospect else harm]
    return [*steps, advice] if verdict.cause and (advice := describe(verdict.cause).operator_step) else steps


def _prospect(diagnosis: Diagnosis, now: float) -> str | None:
    verdict, end = diagnosis.verdict, diagnosis.trail.end
    if verdict.cause == Cause.EFFECT_IN_DOUBT and not any(each.decision for each in diagnosis.effects):
        return "Decide on each write that `lasthop effects --status in_doubt` lists for this session, then retry."
    if verdict.cause == Cause.EFFECT_IN_DOUBT or verdict.cause in AWAITS_PERMISSION:
        return "This no longer waits for a decision, so the task can be retried."
    if verdict.retry == Retry.NEVER:
        return "A retry cannot work until a person fixes this."
    if verdict.retry == Retry.AFTER_CHANGE:
        return "A retry will fail the same way until something changes."
    if verdict.retry is None or verdict.state != State.STOPPED:
        return None
    if verdict.retry == Retry.REGENERATE:
        return "Retry now: a fresh reply can work."
    if verdict.cause == Cause.DEADLINE_EXCEEDED:
        return "A retry can work if it is faster, or has more time."
    if verdict.cause == Cause.LEDGER_UNAVAILABLE:  # it may take a cure, and not only time
        return "Retry once the store can be written."
    if verdict.retry_after_s is None:
        return "Retry after a short wait."
    left = verdict.retry_after_s - max(0, int(now - end.at) if end else 0)
    asked = duration(verdict.retry_after_s)
    return f"Retry in {duration(left)}." if left > 0 else f"Retry now: the {asked} wait has passed."


def _harm(diagnosis: Diagnosis, subject: str) -> str:
    safety = diagnosis.verdict.retry_safety
    if diagnosis.verdict.source and safety != Safety.SAFE:
        return _harm_in_a_trace(diagnosis)
    if safety == Safety.SAFE:
        return "Nothing was written, so a retry does no harm."
    if safety == Safety.RESUMES:
        writes = sum(effect.status in WRITTEN for effect in diagnosis.effects)
        writes += len(
            {each.effect_id for each in diagnosis.verdict.not_done if each.reason == Skip.DONE_IN_LINKED_TASK}
        )
        these, them = ("this action", "it") if writes == 1 else (f"these {writes} actions", "them")
        if diagnosis.can_resume:
            return f"{subject} resumes after {these} and does not repeat {them}."
        return (
            f"A retry does not repeat {these}. It cannot reuse the model's earlier replies, so if the agent asks for "
            "a new write without knowing what is done, the retry stops for a person to decide."
        )
    if written_meanwhile(diagnosis.task):
        return "Take care: the user has asked again since, and a retry may repeat what that task did."
    if safety == Safety.MAY_DUPLICATE:
        remedy = (
            " To make retries safe, give a run and its retries the same task=."
            if diagnosis.verdict.task is None
            else ""
        )
        return f"Take care: a retry may repeat what was already done.{remedy}"
    if any(
        not call.declared and call.tool in diagnosis.unwatched for turn in diagnosis.trail.turns for call in turn.calls
    ):
        return "Whether a retry repeats a write is unknown: declare the agent's tools with @lasthop.tool."
    if unproven := [effect for effect in diagnosis.effects if effect.unproven]:
        return f"Whether a retry repeats a write is unknown. {decision_step(unproven[0])}"
    if any(gap.kind in (Blindness.REQUEST, Blindness.CONNECTION) for gap in diagnosis.verdict.not_seen):
        return (
            "Whether a retry repeats a write is unknown: the code reached another system outside its declared tools. "
            "Move that work into a @lasthop.tool or, if it changes nothing, name its host in LASTHOP_HARMLESS_HOSTS."
        )
    return "Whether a retry repeats a write is unknown: not all of this task was observed. Check what it did first."


def _harm_in_a_trace(diagnosis: Diagnosis) -> str:
    if diagnosis.verdict.retry_safety == Safety.MAY_DUPLICATE:
        return "Take care: a retry may repeat what was already done."
    if diagnosis.trail.tool_calls and not (diagnosis.effects or diagnosis.verdict.not_seen):
        return "Whether a retry repeats a write is unknown. Name the tools in LASTHOP_WRITES and LASTHOP_READS."
    return "Whether a retry repeats a write is unknown: the trace does not show all that was done. Check that first."
