"""A diagnosis in plain words."""

import math
from collections import Counter

from lasthop._diagnosis.reducer import Diagnosis
from lasthop._diagnosis.safety import is_unobserved
from lasthop._diagnosis.verdict import Verdict
from lasthop._facts.causes import describe
from lasthop._facts.vocabulary import Cause, EffectStatus, Owner, Retry, Safety, Stage, State

_MAX_LISTED = 8
_TURN_STAGES = (Stage.PROVIDER_DISPATCH, Stage.STREAM_ASSEMBLY, Stage.RESPONSE_PARSE)
_EFFECT_HEADINGS = {
    EffectStatus.DONE: "Already done",
    EffectStatus.IN_FLIGHT: "Under way",
    EffectStatus.IN_DOUBT: "May or may not have happened",
    EffectStatus.FAILED: "Not done",
    EffectStatus.REFUSED: "Held back",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    return f"{math.ceil(seconds / 60)} min" if seconds < 7200 else f"{math.ceil(seconds / 3600)} h"


def listed(names: list[str]) -> str:
    entries = [name if times == 1 else f"{name} ({times} times)" for name, times in Counter(names).items()]
    more = f", and {len(entries) - _MAX_LISTED} more" if len(entries) > _MAX_LISTED else ""
    return ", ".join(entries[:_MAX_LISTED]) + more


def run_name(verdict: Verdict) -> str:
    return verdict.agent if verdict.number is None else f"{verdict.agent} #{verdict.number}"


def headline(diagnosis: Diagnosis) -> str:
    verdict, failure = diagnosis.verdict, diagnosis.ending.failure
    name = run_name(verdict)
    if failure is None:
        states = {State.RUNNING.value: "is running", State.PAUSED.value: "is paused, waiting for a person"}
        return f"{name} {states.get(verdict.state, verdict.state)}"
    if verdict.state == State.LOST:
        how = f"was killed by {failure.error_type}" if failure.error_type else "stopped sending its heartbeat"
        return f"{name} is lost: its process {how}"
    if failure.cause == Cause.CLIENT_DISCONNECTED:
        return f"{name} was cancelled: the client disconnected"
    if verdict.state == State.CANCELLED:
        by = "the user" if (failure.by or failure.timeout_owner) == Owner.USER else failure.by
        return f"{name} was cancelled" + (f" by {by}" if by else "; by whom is unknown")
    asides = [aside for aside in (_detail(diagnosis), "inferred" if failure.inferred else None) if aside]
    tail = f" ({', '.join(asides)})" if asides else ""
    return f"{name} stopped at {failure.stage}: {describe(failure.cause).label}{tail}"


def _detail(diagnosis: Diagnosis) -> str | None:
    verdict, failure = diagnosis.verdict, diagnosis.ending.failure
    assert failure is not None
    source_run = (failure.source or "").partition(":")[0]
    if child := next((child for child in verdict.children if child.run_id == source_run), None):
        return f"in its child {child.agent}"
    if failure.cause == Cause.DEADLINE_EXCEEDED and diagnosis.run.header.deadline is not None:
        return f"deadline={diagnosis.run.header.deadline:g}"
    for call in diagnosis.trail.tool_calls.values():
        if call.ended and call.ended.failure == failure:
            return call.started.tool
    for turn in diagnosis.trail.turns:
        if failure.stage in _TURN_STAGES and turn.last.failure == failure and len(turn.requests) > 1:
            return counted(len(turn.requests), "request")
    return None


def explanation(diagnosis: Diagnosis) -> str | None:
    failure = diagnosis.ending.failure
    if failure is None or failure.cause == Cause.CANCELLED:
        return None
    if diagnosis.verdict.state == State.LOST:
        last = diagnosis.verdict.timeline[-1:]
        seen = "".join(f" Last seen at {step.stage}{f' ({step.name})' if step.name else ''}." for step in last)
        return (describe(failure.cause).explanation + seen if failure.inferred else seen.strip()) or None
    return describe(failure.cause).explanation


def error_line(diagnosis: Diagnosis) -> str | None:
    """The redacted message, after the exception's type and place if there was one."""
    failure = diagnosis.ending.failure
    if failure is None or diagnosis.verdict.state == State.LOST:
        return diagnosis.message
    origin = " at ".join(part for part in (failure.error_type, failure.location) if part)
    return ": ".join(part for part in (origin, diagnosis.message) if part) or None


def actions(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """Headings, each with the task's writes under it. These are summaries, which are content."""
    lines = []
    for status, heading in _EFFECT_HEADINGS.items():
        if names := [effect.summary or effect.tool for effect in diagnosis.effects if effect.status == status]:
            lines.append((heading, listed(names)))
    if diagnosis.unwatched:
        lines.append(("Asked for, but not declared to Lasthop", listed(diagnosis.unwatched)))
    if not lines and diagnosis.verdict.retry_safety == Safety.SAFE and diagnosis.ending.failure:
        lines.append((_EFFECT_HEADINGS[EffectStatus.DONE], "no writes"))
    return lines


def next_steps(diagnosis: Diagnosis, now: float) -> list[str]:
    verdict = diagnosis.verdict
    if diagnosis.ending.failure is None:
        return [_harm(diagnosis)] if verdict.retry_safety == Safety.NEEDS_DECISION else []
    retry = " ".join(part for part in (_prospect(diagnosis, now), _harm(diagnosis)) if part)
    return [step for step in (retry, describe(verdict.cause).operator_step) if step]


def _prospect(diagnosis: Diagnosis, now: float) -> str | None:
    verdict, end = diagnosis.verdict, diagnosis.trail.end
    if verdict.retry == Retry.NEVER:
        return "A retry cannot work until a person fixes this."
    if verdict.retry == Retry.AFTER_CHANGE:
        return "A retry will fail the same way until something changes."
    if verdict.retry is None or verdict.state != State.STOPPED or verdict.retry_safety == Safety.NEEDS_DECISION:
        return None
    if verdict.retry == Retry.REGENERATE:
        return "Retry now: a fresh reply can work."
    if verdict.cause == Cause.DEADLINE_EXCEEDED:
        return "A retry can work if it is faster, or has more time."
    if verdict.retry_after_s is None:
        return "Retry after a short wait."
    left = verdict.retry_after_s - max(0, int(now - end.at) if end else 0)
    asked = duration(verdict.retry_after_s)
    return f"Retry in {duration(left)}." if left > 0 else f"Retry now: the {asked} wait has passed."


def _harm(diagnosis: Diagnosis) -> str:
    safety = diagnosis.verdict.retry_safety
    if safety == Safety.SAFE:
        return "Nothing was written, so a retry does no harm."
    if safety == Safety.NEEDS_DECISION:
        return "Before any retry, find out whether the write in doubt happened."
    if safety == Safety.MAY_DUPLICATE:
        return "Take care: a retry may repeat what was already done."
    if diagnosis.unwatched:
        return "Whether a retry repeats a write is unknown: declare the agent's tools with @lasthop.tool."
    return "Whether a retry repeats a write is unknown: not all of this task was observed."


def caveats(diagnosis: Diagnosis) -> list[str]:
    verdict, notes = diagnosis.verdict, []
    for child in verdict.children:
        if child.state in (State.STOPPED, State.LOST):
            notes.append(
                f"Child {child.agent} {child.state}: {describe(child.cause).label} (lasthop why {child.run_id})"
            )
    if verdict.contributing_failures:
        notes.append(f"Also failed along the way: {', '.join(verdict.contributing_failures)}")
    if verdict.facts_missing:
        notes.append(f"Missing from this run: {counted(verdict.facts_missing, 'fact')}, dropped or still in a spool.")
    if is_unobserved(diagnosis.trail):
        notes.append("No Python process in the command loaded Lasthop, so only its exit status is known.")
    return notes
