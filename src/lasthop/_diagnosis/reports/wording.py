"""A diagnosis in plain words."""

import re

from lasthop._diagnosis.reports.block_wording import receipts_note
from lasthop._diagnosis.verdicts.calls import is_unobserved
from lasthop._diagnosis.verdicts.imported import has_times
from lasthop._diagnosis.verdicts.phrases import MAX_LISTED, counted, listed
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.verdict import Finding, Verdict
from lasthop._facts.causes import describe
from lasthop._facts.echoes import one_line
from lasthop._facts.effects import MAY_HAVE_HAPPENED, Effect
from lasthop._facts.facts import RequestEnded
from lasthop._facts.vocabulary import Blindness, Cause, EffectStatus, Owner, Safety, Skip, Stage, State
from lasthop._rules.links import written_meanwhile

_TURN_STAGES = (Stage.PROVIDER_DISPATCH, Stage.STREAM_ASSEMBLY, Stage.RESPONSE_PARSE)
_NOT_THE_PROVIDERS_WORDS = (Cause.GATEWAY_ERROR, Cause.UNEXPECTED_CONTENT)
# A gateway or a model server of the application's own answers in a provider's form, and quotes its exceptions.
_INSIDES = re.compile(
    r"Traceback|File \"|\w(?:Error|Exception)\b|\b\d{1,3}(?:\.\d{1,3}){3}\b|\blocalhost\b|://[\w-]+[:/\s]|[a-z]:\d{4,5}\b"
    r"|\.(?:internal|local|corp|lan|svc|intranet)\b"
)
_STATES = {
    State.RUNNING.value: "is running",
    State.PAUSED.value: "is paused, waiting for a person",
    State.UNKNOWN.value: "is unknown: nothing shows how it ended",
}
_EFFECT_HEADINGS = {
    EffectStatus.DONE: "Already done",
    EffectStatus.IN_FLIGHT: "Under way",
    EffectStatus.IN_DOUBT: "May or may not have happened",
    EffectStatus.FAILED: "Not done",
    EffectStatus.REFUSED: "Held back",
}
_UNPROVEN_HEADING = "Failed, but may have changed something"
SKIP_HEADINGS: dict[str, str] = {
    Skip.DONE_IN_LINKED_TASK: "Not done again, since another task of this session had done it",
    Skip.ASKED_TWICE: "Asked for twice, done once",
    Skip.STALE: "Planned earlier, and not done",
    Skip.DECLINED: "Declined by a person, and not done",
}


def run_name(verdict: Verdict) -> str:
    return verdict.agent if verdict.number is None else f"{verdict.agent} #{verdict.number}"


def headline(diagnosis: Diagnosis) -> str:
    verdict, failure = diagnosis.verdict, diagnosis.ending.failure
    name = run_name(verdict)
    if verdict.state == State.UNKNOWN and diagnosis.trail.imported and diagnosis.trail.imported.unread:
        return f"{name} is unknown: a part of its file was not understood"
    if failure is None:
        return f"{name} {_STATES.get(verdict.state, verdict.state)}"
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
    if failure.breach or failure.subject:
        return str(failure.breach or failure.subject)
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


def error_line(diagnosis: Diagnosis, *, shareable: bool = False) -> str | None:
    """The redacted message, after the exception's type and place if there was one."""
    failure, message = diagnosis.ending.failure, diagnosis.message
    text = None if message is None else one_line(message.shareable if shareable else message.text) or None
    if failure is None or diagnosis.verdict.state == State.LOST:
        return text
    origin = " at ".join(part for part in (failure.error_type, failure.location) if part)
    return ": ".join(part for part in (origin, text) if part) or None


def provider_message(diagnosis: Diagnosis, *, shareable: bool = False) -> str | None:
    """Only what the provider itself said. An exception or a proxy may name the application's code and hosts."""
    failure, message = diagnosis.ending.failure, diagnosis.message
    if failure is None or message is None or failure.error_type or failure.cause in _NOT_THE_PROVIDERS_WORDS:
        return None
    facts = diagnosis.task.runs[message.run_id].facts
    if _INSIDES.search(message.text):
        return None
    if not any(fact.seq == message.seq and isinstance(fact, RequestEnded) for fact in facts):
        return None
    return message.shareable if shareable else message.text


def actions(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """Headings, each with the task's writes under it. These are summaries, which are content."""
    lines = []
    for status, heading in _EFFECT_HEADINGS.items():
        if names := [each.label for each in _worth_naming(diagnosis) if each.status == status and not each.unproven]:
            lines.append((heading, listed(names)))
    if names := [effect.label for effect in diagnosis.effects if effect.unproven]:
        lines.append((_UNPROVEN_HEADING, listed(names)))
    for skip, heading in SKIP_HEADINGS.items():
        if names := [diagnosis.label_of(each) for each in diagnosis.verdict.not_done if each.reason == skip]:
            lines.append((heading, listed(names)))
    if names := [effect.label for effect in written_meanwhile(diagnosis.task)]:
        lines.append(("Since then, in a later task of this session", listed(names)))
    if diagnosis.unwatched:
        lines.append(("Asked for, but not seen to run", listed(diagnosis.unwatched)))
    told_above = (Blindness.UNPROVEN_FAILURE, Blindness.UNRECORDED, Blindness.UNREAD_PART)
    gaps = [
        gap for gap in diagnosis.verdict.not_seen if gap.kind not in told_above and gap.name not in diagnosis.unwatched
    ]
    if gaps and diagnosis.ending.failure:
        lines.append(("Not seen", " ".join(gap.detail for gap in gaps[:MAX_LISTED])))
    if not lines and diagnosis.verdict.retry_safety == Safety.SAFE and diagnosis.ending.failure:
        lines.append((_EFFECT_HEADINGS[EffectStatus.DONE], "no writes"))
    return lines


def _worth_naming(diagnosis: Diagnosis) -> list[Effect]:
    """A call that failed or was refused in an earlier attempt says nothing about where the task stands."""
    root_id = diagnosis.run.header.root_id
    made = {
        effect.key for effect in diagnosis.effects if effect.status == EffectStatus.DONE and effect.root_id == root_id
    }
    return [
        effect
        for effect in diagnosis.effects
        if effect.status in MAY_HAVE_HAPPENED
        or (effect.root_id == root_id and (effect.status == EffectStatus.REFUSED or effect.key not in made))
    ]


def findings(diagnosis: Diagnosis) -> list[tuple[Finding, str]]:
    """Each with where to look, if that is another run."""
    shown = []
    for run_id, finding in diagnosis.family_findings():
        if run_id == diagnosis.verdict.run_id:
            child = finding.evidence[0].partition(":")[0] if finding.code == "child_failed" else None
            shown.append((finding, f" See: lasthop why {child}" if child else ""))
        else:
            shown.append((finding, f" In the child {diagnosis.task.runs[run_id].header.agent}: lasthop why {run_id}"))
    return shown


def caveats(diagnosis: Diagnosis) -> list[str]:
    verdict, notes = diagnosis.verdict, []
    if served := sum(turn.served for turn in verdict.turns):
        notes.append(f"{counted(served, 'turn')} reused a recorded reply and cost nothing.")
    if verdict.prompt_differed:
        notes.append(
            "The prompt differed from the earlier attempt's, so tool calls which that attempt had planned but never "
            "run were left for the model to decide again."
        )
    notes += filter(None, [receipts_note(verdict)])
    for judgement in verdict.outcomes:
        notes.append(f"Outcome{f' by {judgement.evaluator}' if judgement.evaluator else ''}: {judgement}.")
    if verdict.contributing_failures:
        notes.append(f"Also failed along the way: {', '.join(verdict.contributing_failures)}")
    if verdict.facts_missing:
        missing = counted(verdict.facts_missing, "record")
        notes.append(f"Missing from this run: {missing}, dropped or not yet stored. Run `lasthop doctor` on its host.")
    if imported := diagnosis.trail.imported:
        header = diagnosis.run.header
        notes.append(f"Read from {header.place} ({header.source})." if header.place else "Received over OTLP.")
        if imported.missing_parents:
            notes.append(f"Missing from its trace: {counted(imported.missing_parents, 'parent span')}.")
        notes += (gap.detail for gap in verdict.not_seen)
        if not diagnosis.trail.turns and has_times(verdict):
            notes.append("No span of its trace is a model call in a format that Lasthop knows.")
    if is_unobserved(diagnosis.trail):
        notes.append("No Python process in the command loaded Lasthop, so only its exit status is known.")
    return notes
