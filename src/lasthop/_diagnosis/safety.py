"""What a task has done to the outside world, and whether a retry can do it again."""

from collections.abc import Mapping

from msgspec.structs import replace

from lasthop._diagnosis.trail import Trail
from lasthop._facts.facts import RequestSent
from lasthop._facts.records import Effect, RunRecord, TaskRecord
from lasthop._facts.vocabulary import EffectStatus, Safety


def current_effects(task: TaskRecord, trails: Mapping[str, Trail]) -> list[Effect]:
    """The ledger as it reads now: a write that is in flight in a run that is gone is in doubt."""

    def is_orphaned(effect: Effect) -> bool:
        run = task.runs.get(effect.run_id)
        return effect.status == EffectStatus.IN_FLIGHT and (
            run is None or run.silent or trails[effect.run_id].end is not None
        )

    return [replace(effect, status=EffectStatus.IN_DOUBT) if is_orphaned(effect) else effect for effect in task.effects]


def unwatched_calls(trail: Trail, watched: set[str]) -> list[str]:
    """Calls that the model asked for and that code outside `lasthop.tool` may have run."""
    return [
        call.tool
        for turn in trail.turns
        for call in turn.calls
        # A declared tool that never started did not run, unless the conversation went on as if it had.
        if not (call.by_provider or call.tool in watched or (call.declared and turn is trail.turns[-1]))
    ]


def watched_tools(trails: Mapping[str, Trail]) -> set[str]:
    return {call.started.tool for trail in trails.values() for call in trail.tool_calls.values()}


def retry_safety(task: TaskRecord, trails: Mapping[str, Trail], effects: list[Effect]) -> Safety:
    statuses = {effect.status for effect in effects}
    if EffectStatus.IN_DOUBT in statuses:
        return Safety.NEEDS_DECISION
    if statuses & {EffectStatus.DONE, EffectStatus.IN_FLIGHT} or _wrote_past_the_ledger(trails, effects):
        return Safety.MAY_DUPLICATE
    watched = watched_tools(trails)
    if any(_has_blind_spot(task.runs[run_id], trail, watched) for run_id, trail in trails.items()):
        return Safety.UNKNOWN
    return Safety.SAFE


def _wrote_past_the_ledger(trails: Mapping[str, Trail], effects: list[Effect]) -> bool:
    """In `observe` mode a write goes ahead even if its intent could not be recorded."""
    known = {effect.id for effect in effects}
    return any(
        call.started.effect_id is not None and call.started.effect_id not in known
        for trail in trails.values()
        for call in trail.tool_calls.values()
    )


def _has_blind_spot(run: RunRecord, trail: Trail, watched: set[str]) -> bool:
    if trail.missing or unwatched_calls(trail, watched) or is_unobserved(trail):
        return True
    if any(request.ended and request.ended.unseen_calls for request in trail.requests.values()):
        return True
    # The last facts of a run that died may be missing, so it matters what the model could have called.
    was_cut_short = run.silent if trail.end is None else (trail.end.exit_status or 0) < 0
    return was_cut_short and any(isinstance(fact, RequestSent) and fact.offers_undeclared for fact in trail.facts)


def is_unobserved(trail: Trail) -> bool:
    """`lasthop exec` ran a command in which no Python process could load Lasthop."""
    return trail.end is not None and trail.end.exit_status is not None and not trail.attached
