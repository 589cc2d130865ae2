"""A run that was read from a trace. No gate stood before its writes, so the trace takes the ledger's place."""

from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._diagnosis.verdicts.verdict import NotSeen, Verdict
from lasthop._facts.effects import Effect
from lasthop._facts.facts import Imported
from lasthop._facts.records import RunHeader
from lasthop._facts.traces import TRANSCRIPTS
from lasthop._facts.vocabulary import Blindness, EffectStatus, Safety


def has_times(verdict: Verdict) -> bool:
    """All of a transcript's facts bear the time of its import."""
    return verdict.source not in TRANSCRIPTS


def gaps_in(imported: Imported) -> list[NotSeen]:
    gaps = [
        NotSeen(Blindness.UNREAD_PART.value, kind, f"Not understood in its file: {counted(parts, 'part')} ({kind}).")
        for kind, parts in imported.unread.items()
    ]
    if imported.is_partial:
        detail = "Its file tells of work that it does not show, such as a subagent's."
        gaps.append(NotSeen(Blindness.UNRECORDED.value, None, detail))
    return gaps


def writes_seen(header: RunHeader, trail: Trail) -> list[Effect]:
    return [
        Effect(
            id=started.effect_id,
            task_key=header.task_key,
            run_id=header.id,
            root_id=header.id,
            tool=started.tool,
            key=started.digest or started.effect_id,
            arguments_digest=started.digest or "",
            status=(call.ended and call.ended.effect) or EffectStatus.IN_DOUBT.value,
            started_at=started.at,
            sent_at=started.at,
        )
        for call in trail.tool_calls.values()
        if (started := call.started).effect_id
    ]


def retry_safety(effects: list[Effect], trail: Trail) -> Safety:
    statuses = {effect.status for effect in effects}
    if EffectStatus.DONE in statuses:
        return Safety.MAY_DUPLICATE
    return Safety.UNKNOWN if trail.blind_spots or EffectStatus.IN_DOUBT in statuses else Safety.SAFE
