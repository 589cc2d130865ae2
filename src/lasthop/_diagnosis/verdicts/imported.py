"""A run that was read from a trace. No gate stood before its writes, so the trace takes the ledger's place."""

from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.effects import Effect
from lasthop._facts.records import RunHeader
from lasthop._facts.traces import TRANSCRIPT
from lasthop._facts.vocabulary import EffectStatus, Safety


def has_times(verdict: Verdict) -> bool:
    """All of a transcript's facts bear the time of its import."""
    return verdict.source != TRANSCRIPT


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
