"""What a task has done to the outside world, and whether a retry can do it again."""

from collections.abc import Mapping

from lasthop._diagnosis.verdicts import imported
from lasthop._diagnosis.verdicts.calls import is_unobserved
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.effects import Effect
from lasthop._facts.facts import ToolStarted
from lasthop._facts.records import RunRecord, TaskRecord
from lasthop._facts.vocabulary import Cause, EffectStatus, Mode, Safety, Skip, TapeState
from lasthop._rules.links import written_meanwhile

AWAITS_PERMISSION = (Cause.RETRY_DIVERGED, Cause.REPEATED_WRITE, Cause.KEY_CONFLICT, Cause.RESULT_UNAVAILABLE)
WRITTEN = (EffectStatus.DONE, EffectStatus.IN_FLIGHT)
REPEATS_NOTHING = (Safety.SAFE, Safety.RESUMES)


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


def retry_safety(task: TaskRecord, trails: Mapping[str, Trail], has_gaps: bool) -> Safety:
    if trail := next((trail for trail in trails.values() if trail.imported), None):
        return imported.retry_safety(task.effects, trail)
    statuses = {effect.status for effect in task.effects}
    if EffectStatus.IN_DOUBT in statuses or held_calls(task):
        return Safety.NEEDS_DECISION
    has_written = not statuses.isdisjoint(WRITTEN)
    is_guarded = all(run.header.task is not None and run.header.mode == Mode.GUARD for run in task.runs.values())
    if (has_written and not is_guarded) or wrote_past_the_ledger(task) or written_meanwhile(task):
        return Safety.MAY_DUPLICATE
    if has_gaps:
        return Safety.UNKNOWN
    skips = (call.started.skip for trail in trails.values() for call in trail.tool_calls.values())
    return Safety.RESUMES if has_written or Skip.DONE_IN_LINKED_TASK in skips else Safety.SAFE


def can_resume(task: TaskRecord) -> bool:
    """Whether the attempt that made the last write has a tape that a retry is served."""
    writes = [effect for effect in task.effects if effect.status in WRITTEN]
    writer = max(writes, key=lambda effect: effect.sent_at).root_id if writes else None
    return any(
        run.header.root_id == writer and run.header.resumes and run.taped_calls and not run.content_is_gone
        for run in task.runs.values()
    )


def tape_state(run: RunRecord, trail: Trail, unwatched: list[str]) -> TapeState:
    """A call that is not on the tape makes it partial: missing capture must never read as "no call"."""
    if not run.header.tape_days:
        return TapeState.OFF
    if run.content_is_gone:
        return TapeState.EXPIRED
    is_whole = run.taped_calls >= len(trail.requests) + len(trail.tool_calls) and not (trail.missing or unwatched)
    has_its_end = trail.end is not None and (trail.end.exit_status or 0) >= 0
    return TapeState.COMPLETE if is_whole and has_its_end and not is_unobserved(trail) else TapeState.PARTIAL


def wrote_past_the_ledger(task: TaskRecord) -> bool:
    """In `observe` mode a write goes ahead even if its intent could not be recorded."""
    known = {effect.id for effect in task.effects}
    calls = (fact for run in task.runs.values() for fact in run.facts if isinstance(fact, ToolStarted))
    return any(call.effect_id is not None and call.effect_id not in known and not call.served for call in calls)
