"""What a task has done to the outside world, and whether a retry can do it again."""

from collections.abc import Mapping

from lasthop._diagnosis.verdicts import imported
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.effects import Effect
from lasthop._facts.facts import RequestSent
from lasthop._facts.records import RunRecord, TaskRecord
from lasthop._facts.vocabulary import Cause, EffectStatus, Mode, Safety, TapeState

AWAITS_PERMISSION = (Cause.RETRY_DIVERGED, Cause.REPEATED_WRITE, Cause.KEY_CONFLICT, Cause.RESULT_UNAVAILABLE)


def unwatched_calls(trail: Trail, watched: set[str]) -> list[str]:
    return [tool for tool, _ in unwatched_proposals(trail, watched)]


def unwatched_proposals(trail: Trail, watched: set[str]) -> list[tuple[str, tuple[int, int]]]:
    """Calls that the model asked for and that code outside `lasthop.tool` may have run, each with its origin."""
    return [
        (call.tool, (ended.request, position))
        for turn in trail.turns
        if (ended := turn.last.ended) and not turn.last.is_withheld
        for position, call in enumerate(ended.calls)
        # A declared tool that never started did not run, unless the conversation went on as if it had.
        if not (call.by_provider or call.tool in watched or (call.declared and turn is trail.turns[-1]))
    ]


def watched_tools(trails: Mapping[str, Trail]) -> set[str]:
    return {call.started.tool for trail in trails.values() for call in trail.tool_calls.values()}


def held_calls(task: TaskRecord) -> list[Effect]:
    """The latest attempt's refused calls on which a person has yet to decide."""
    latest = max(
        (run.header for run in task.runs.values()), key=lambda header: (header.parent_id is None, header.started_at)
    )
    refused = [
        effect for effect in task.effects if effect.refusal in AWAITS_PERMISSION and effect.root_id == latest.root_id
    ]
    answered = {
        effect.key for effect in task.effects if effect.decision and (effect.decided_at or 0) > latest.started_at
    }
    return [effect for effect in refused if effect.key not in answered]


def retry_safety(task: TaskRecord, trails: Mapping[str, Trail]) -> Safety:
    if trail := next((trail for trail in trails.values() if trail.imported), None):
        return imported.retry_safety(task.effects, trail)
    statuses = {effect.status for effect in task.effects}
    if EffectStatus.IN_DOUBT in statuses or held_calls(task):
        return Safety.NEEDS_DECISION
    has_written = bool(statuses & {EffectStatus.DONE, EffectStatus.IN_FLIGHT})
    is_guarded = all(run.header.task is not None and run.header.mode == Mode.GUARD for run in task.runs.values())
    if (has_written and not is_guarded) or _wrote_past_the_ledger(trails, task.effects):
        return Safety.MAY_DUPLICATE
    watched = watched_tools(trails)
    if any(_has_blind_spot(task.runs[run_id], trail, watched) for run_id, trail in trails.items()):
        return Safety.UNKNOWN
    return Safety.RESUMES if has_written else Safety.SAFE


def tape_state(run: RunRecord, trail: Trail, unwatched: list[str]) -> TapeState:
    """A call that is not on the tape makes it partial: missing capture must never read as "no call"."""
    if not run.header.tape_days:
        return TapeState.OFF
    if run.content_is_gone:
        return TapeState.EXPIRED
    is_whole = run.taped_calls >= len(trail.requests) + len(trail.tool_calls) and not (trail.missing or unwatched)
    has_its_end = trail.end is not None and (trail.end.exit_status or 0) >= 0
    return TapeState.COMPLETE if is_whole and has_its_end and not is_unobserved(trail) else TapeState.PARTIAL


def _wrote_past_the_ledger(trails: Mapping[str, Trail], effects: list[Effect]) -> bool:
    """In `observe` mode a write goes ahead even if its intent could not be recorded."""
    known = {effect.id for effect in effects}
    return any(
        call.started.effect_id is not None and call.started.effect_id not in known
        for trail in trails.values()
        for call in trail.tool_calls.values()
    )


def _has_blind_spot(run: RunRecord, trail: Trail, watched: set[str]) -> bool:
    if trail.missing or trail.has_blind_spot or trail.has_unseen_calls:
        return True
    if unwatched_calls(trail, watched) or is_unobserved(trail):
        return True
    # The last facts of a run that died may be missing, so it matters what the model could have called.
    was_cut_short = run.silent if trail.end is None else (trail.end.exit_status or 0) < 0
    return was_cut_short and any(isinstance(fact, RequestSent) and fact.offers_undeclared for fact in trail.facts)


def is_unobserved(trail: Trail) -> bool:
    """`lasthop exec` ran a command in which no Python process could load Lasthop."""
    return trail.end is not None and trail.end.exit_status is not None and not trail.attached
