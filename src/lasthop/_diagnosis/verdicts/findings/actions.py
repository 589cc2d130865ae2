"""Finds the calls that should have been made, and were not."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from lasthop._diagnosis.verdicts.calls import calls_of, may_lack_calls, watched_tools
from lasthop._diagnosis.verdicts.findings.subject import Subject
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts import facts as f
from lasthop._facts.effects import MAY_HAVE_HAPPENED
from lasthop._facts.records import TaskRecord
from lasthop._facts.vocabulary import Blindness, FindingCode as Code, Outcome


def call_as_text(subject: Subject) -> Iterator[Finding]:
    trail = subject.trail
    last = trail.turns[-1].last if trail.turns else None
    if not (last and last.sent and last.ended and (trail.end or trail.imported)):
        return
    if (tool := last.ended.call_as_text) and not _was_run_after(subject, last.ended, tool):
        detail = (
            f"The last reply wrote a call of {tool} as text, and no such call was seen to run "
            f"({subject.turns_of([last.sent])}). Check the server's tool parser and chat template."
        )
        yield subject.finding(Code.CALL_AS_TEXT, [last.ended], detail)


def ignored_demand(subject: Subject) -> Iterator[Finding]:
    ignored: list[tuple[f.RequestSent, f.RequestEnded]] = []
    in_a_row = 0
    for turn in subject.trail.turns:
        sent, ended = turn.last.sent, turn.last.ended
        if sent is None or ended is None or ended.outcome != Outcome.OK:
            continue
        if ended.ignored_demand is None:
            if sent.demands_a_call:  # it was asked again, and obeyed
                del ignored[len(ignored) - in_a_row :]
            in_a_row = 0
        elif not (ended.call_as_text and _was_run_after(subject, ended, ended.call_as_text)):
            ignored.append((sent, ended))
            in_a_row += 1
    if ignored:
        wanted = ignored[-1][1].ignored_demand
        demand = f"a call of {' or '.join(wanted)}" if wanted else "a tool call"
        turns = subject.turns_of([sent for sent, _ in ignored])
        detail = f"tool_choice demanded {demand}, and the reply had none ({turns}). The server may not support it."
        yield subject.finding(Code.ACTION_MISSING, (ended for _, ended in ignored), detail)


def _was_run_after(subject: Subject, reply: f.RequestEnded, name: str) -> bool:
    """Some frameworks read calls from the text themselves."""
    for member in subject.task.family_of(subject.run_id):
        trail = subject.trails[member]
        ran = [(call.started, call.started.tool) for call in trail.tool_calls.values()]
        for fact, tool in (*ran, *((spot, spot.name) for spot in trail.blind_spots.values())):
            if tool == name and (fact.at, fact.seq) > (reply.at, reply.seq):
                return True
    return False


def required_tools(subject: Subject) -> Iterator[Finding]:
    header, end = subject.task.runs[subject.run_id].header, subject.trail.end
    for limits in header.limits:
        if limits.owner == header.id and limits.policy and subject.is_finished and end:
            for _, detail in unmet(limits.policy.require, subject.task, subject.trails, header.id):
                yield subject.finding(Code.ACTION_MISSING, [end], detail)


def unmet(
    required: Sequence[str], task: TaskRecord, trails: Mapping[str, Trail], run_id: str
) -> Iterator[tuple[str, str]]:
    """Each required tool that a finished run went without, and how to say so. A root has its task's attempts too."""
    if not required:
        return
    members = task.family_of(run_id) if task.runs[run_id].header.parent_id else _up_to(task, run_id)
    if any(may_lack_calls(trails[each]) for each in members):
        return
    if any(trails[each].end is None for each in task.family_of(run_id)):
        return
    outcomes = list(_outcomes(task, trails, members))
    for pattern in dict.fromkeys(required):
        tried = {outcome for tool, outcome in outcomes if fnmatchcase(tool, pattern)}
        if tried <= {Outcome.FAILED}:
            what = "every call of it failed or was declined" if tried else "no call of it was seen"
            yield pattern, f"The run finished without {pattern}, which is required: {what}."


def _up_to(task: TaskRecord, root_id: str) -> list[str]:
    """The runs of this attempt and of those before it."""
    began = task.runs[root_id].header.started_at
    roots = {run_id for run_id, run in task.runs.items() if run.header.started_at <= began}
    return [run_id for run_id, run in task.runs.items() if run.header.root_id in roots]


def _outcomes(task: TaskRecord, trails: Mapping[str, Trail], members: list[str]) -> Iterator[tuple[str, str]]:
    """Of every call that may have been made, with its tool."""
    watched = watched_tools(trails)
    # The ledger knows of a write that a person has settled since.
    yield from (
        (each.tool, Outcome.OK) for each in task.effects if each.run_id in members and each.status in MAY_HAVE_HAPPENED
    )
    for trail in map(trails.__getitem__, members):
        yield from ((call.tool, call.outcome) for call in calls_of(trail, watched))
        yield from ((call.tool, Outcome.OK) for turn in trail.turns for call in turn.calls if call.by_provider)
        for spot in trail.blind_spots.values():
            if spot.what in (Blindness.UNGUARDED_TOOL, Blindness.UNDECLARED_TOOL) and not _was_proposed(
                trail, spot.name
            ):
                yield spot.name, Outcome.UNKNOWN
        for sent in trail.sent:
            yield from ((each.tool, each.outcome) for each in sent.results if each.tool and each.proposed_by is None)


def _was_proposed(trail: Trail, tool: str) -> bool:
    """Then the history has told how the call went."""
    return any(call.tool == tool and not call.declared for turn in trail.turns for call in turn.calls)
