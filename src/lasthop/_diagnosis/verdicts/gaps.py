"""What Lasthop did not see of a task, and which writes an attempt asked for and did not make."""

from collections.abc import Iterator, Mapping

from lasthop._diagnosis.verdicts.calls import may_lack_calls, unguarded_calls, unwatched_calls, watched_tools
from lasthop._diagnosis.verdicts.imported import gaps_in
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._diagnosis.verdicts.verdict import NotDone, NotSeen
from lasthop._facts import facts as f
from lasthop._facts.records import RunRecord, TaskRecord
from lasthop._facts.vocabulary import NOT_RUN, Blindness

_MAX_LISTED = 50
_DETAILS: dict[str, str] = {
    Blindness.NOTHING: "An attempt shows no model turn and no declared tool, so what it did is unknown.",
    Blindness.REQUEST: "A request outside declared tools may have changed something{name}.",
    Blindness.CONNECTION: "A connection that Lasthop cannot read was used outside declared tools{name}.",
    Blindness.SUBPROCESS: "A subprocess ran outside declared tools{name}.",
    Blindness.HOSTED_TOOL: "The provider may have run a tool that acts by itself, such as hosted MCP.",
    Blindness.MODEL_CALL: "A request looked like a model call, and Lasthop cannot read it{name}.",
    Blindness.UNGUARDED_TOOL: "A declared tool ran without going through Lasthop{name}.",
    Blindness.UNDECLARED_TOOL: "A tool was asked for, and not seen to run{name}.",
    Blindness.UNPROVEN_FAILURE: "A write failed, but may have changed something first{name}.",
    Blindness.UNRECORDED: "A part of this task's work is not on record.",
}


def not_seen(task: TaskRecord, trails: Mapping[str, Trail]) -> list[NotSeen]:
    """Over all attempts, since a retry may repeat what any of them did."""
    if imported := next((trail.imported for trail in trails.values() if trail.imported), None):
        return gaps_in(imported)
    watched, found = watched_tools(trails), dict.fromkeys(_of_attempts(task, trails))
    facts = (fact for trail in trails.values() for fact in trail.facts)
    recording = {fact.pid for fact in facts if isinstance(fact, f.Attached)} | {
        run.header.pid for run in task.runs.values()
    }
    for run_id, trail in trails.items():
        found |= dict.fromkeys(_of_run(task.runs[run_id], trail, watched, recording))
    return [
        NotSeen(
            str(kind),
            name or None,
            _DETAILS.get(kind, _DETAILS[Blindness.UNRECORDED]).format(name=name and f": {name}"),
        )
        for kind, name in list(found)[:_MAX_LISTED]
    ]


def _of_attempts(task: TaskRecord, trails: Mapping[str, Trail]) -> Iterator[tuple[str, str]]:
    with_work = {task.runs[run].header.root_id for run, trail in trails.items() if trail.turns or trail.tool_calls}
    with_work |= {effect.root_id for effect in task.effects}
    if any(run.header.root_id not in with_work for run in task.runs.values()):
        yield Blindness.NOTHING, ""
    yield from ((Blindness.UNPROVEN_FAILURE, effect.tool) for effect in task.effects if effect.unproven)


def _of_run(run: RunRecord, trail: Trail, watched: set[str], recording: set[int]) -> Iterator[tuple[str, str]]:
    """`recording` are the processes that record into the task."""
    unguarded = {spot.name for spot in unguarded_calls(trail, watched)}
    yield from ((Blindness.UNGUARDED_TOOL, tool) for tool in sorted(unguarded))
    yield from (
        (spot.what, spot.name)
        for spot in trail.blind_spots.values()
        if not (spot.pid and spot.pid in recording) and spot.what != Blindness.UNGUARDED_TOOL
    )
    yield from ((Blindness.UNDECLARED_TOOL, tool) for tool in unwatched_calls(trail, watched) if tool not in unguarded)
    # The last facts of a run that died may be missing, so it matters what the model could have called.
    was_cut_short = run.silent if trail.end is None else (trail.end.exit_status or 0) < 0
    may_hide_calls = was_cut_short and trail.offered_undeclared_tools
    if may_lack_calls(trail) or may_hide_calls:
        yield Blindness.UNRECORDED, ""


def not_done(task: TaskRecord, trails: Mapping[str, Trail], run_id: str) -> list[NotDone]:
    """In the run and its descendants. A call that was not run, and that the model then asked for again, is left out."""
    found = []
    for member in task.family_of(run_id):
        calls = [call.started for call in trails[member].tool_calls.values()]
        last_of_kind = {call.digest: call for call in calls}
        found += [
            NotDone(call.tool, call.skip, call.effect_id, f.fact_id(member, call.seq))
            for call in calls
            if call.skip and (call.skip not in NOT_RUN or call.digest is None or last_of_kind[call.digest] is call)
        ]
    return found
