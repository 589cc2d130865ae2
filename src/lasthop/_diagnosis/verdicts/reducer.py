"""The reducer: a task's records in, a verdict on any of its runs out."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from lasthop._diagnosis.verdicts import calls, gaps, safety, verdict as v
from lasthop._diagnosis.verdicts.blocks import publication_of
from lasthop._diagnosis.verdicts.ending import OWN_ERROR, Ending, ending_in
from lasthop._diagnosis.verdicts.findings.finders import findings_of
from lasthop._diagnosis.verdicts.findings.subject import Subject
from lasthop._diagnosis.verdicts.timeline import timeline_of
from lasthop._diagnosis.verdicts.trail import Trail, Turn, trails_of
from lasthop._facts.effects import Effect
from lasthop._facts.facts import Failure, Usage, fact_id
from lasthop._facts.moments import iso_time
from lasthop._facts.records import Message, RunRecord, TaskRecord
from lasthop._facts.vocabulary import FAILED_STATES, Cause, Confidence, Layer, Outcome, State

_Number = TypeVar("_Number", int, float)


class Diagnosis(NamedTuple):
    """A verdict with the evidence and the expiring content that its wording draws on."""

    verdict: v.Verdict
    run: RunRecord
    trail: Trail
    ending: Ending
    effects: list[Effect]
    unwatched: list[str]
    message: Message | None
    task: TaskRecord
    can_resume: bool
    """A retry can be served the steps that led to the last write."""
    session_doubts: Sequence[Effect] = ()
    """Other tasks' writes in doubt that hold this one. Only a notice asks for them."""

    def label_of(self, skipped: v.NotDone) -> str:
        """Its summary, while that is kept."""
        run_id, _, seq = skipped.fact.rpartition(":")
        message = self.task.runs[run_id].messages.get(int(seq))
        labels = (effect.label for effect in self.effects if effect.id == skipped.effect_id)
        return message.text if message else next(labels, skipped.tool)

    def family_findings(self) -> list[tuple[str, v.Finding]]:
        """The run's own and its descendants', each with its run's id."""
        reducer = TaskReducer(self.task)
        found: dict[tuple[str, ...], tuple[str, v.Finding]] = {}
        for run_id in self.task.family_of(self.verdict.run_id):
            for finding in reducer.findings(run_id):
                found.setdefault((finding.code, *finding.evidence), (run_id, finding))
        return list(found.values())


class TaskReducer:
    """Gives the verdict on any run of one task."""

    def __init__(self, task: TaskRecord) -> None:
        self._task = task
        self._trails = trails_of(task)
        self._endings = {run_id: ending_in(task, run_id, self._trails) for run_id in self._trails}
        self._effects = task.effects
        self._watched = calls.watched_tools(self._trails)
        self._children: dict[str | None, list[str]] = {}
        for run in sorted(task.runs.values(), key=lambda run: (run.header.started_at, run.header.id)):
            self._children.setdefault(run.header.parent_id, []).append(run.header.id)
        trails = self._trails
        self._not_seen = not_seen = cache(lambda: gaps.not_seen(task, trails))
        self._safety = cache(lambda: safety.retry_safety(task, trails, bool(not_seen())))
        self._can_resume = cache(lambda: safety.can_resume(task))
        self._publication = cache(lambda: publication_of(task, trails))

    def diagnose(self, run_id: str) -> Diagnosis:
        run, trail, ending = self._task.runs[run_id], self._trails[run_id], self._endings[run_id]
        header, failure = run.header, ending.failure
        unwatched = calls.unwatched_calls(trail, self._watched)
        verdict = v.Verdict(
            run_id=run_id,
            agent=header.agent,
            session=header.session,
            task=header.task,
            number=run.number,
            attempt=run.attempt,
            parent_id=header.parent_id,
            correlation_id=header.correlation_id,
            task_correlation_id=header.task_key,
            trace_id=header.trace_id,
            source=header.source,
            tags=header.tags,
            started_at=iso_time(header.started_at),
            ended_at=iso_time(trail.end.at) if trail.end else None,
            state=ending.state.value,
            terminal_blocker=ending.blocker,
            cause=ending.cause,
            retry=failure.retry if failure else None,
            retry_after_s=failure.retry_after_s if failure else None,
            retry_safety=self._safety().value,
            timeout_owner=failure.timeout_owner if failure else None,
            breach=failure.breach if failure else None,
            contributing_failures=self._contributing(run_id),
            classification_confidence=_confidence(trail, ending).value,
            facts_missing=trail.missing,
            tape=safety.tape_state(run, trail, unwatched).value,
            retries=_retries(trail),
            usage=_run_usage(trail.turns),
            turns=[_turn_summary(turn, trail.imported is not None) for turn in trail.turns],
            tool_calls=list(_tool_calls(trail, self._watched)),
            delivery=self._publication().delivery,
            lacking_receipt=self._publication().lacking_receipt,
            blocks=self._publication().blocks,
            side_effects=[
                v.SideEffect(effect.id, effect.tool, effect.status, effect.unproven) for effect in self._effects
            ],
            findings=self.findings(run_id),
            outcomes=run.judgements,
            timeline=timeline_of(header, trail, ending),
            children=[self._child(child) for child in self._children.get(run_id, ())],
            not_seen=self._not_seen(),
            not_done=gaps.not_done(self._task, self._trails, run_id),
            prompt_differed=any(sent.prompt_differed for sent in trail.sent),
        )
        return Diagnosis(
            verdict, run, trail, ending, self._effects, unwatched, self._message(run_id), self._task, self._can_resume()
        )

    def live_attempt(self) -> str | None:
        return next(
            (run for run in reversed(self._children.get(None, ())) if self._endings[run].state is State.RUNNING), None
        )

    def _child(self, run_id: str) -> v.Child:
        ending = self._endings[run_id]
        return v.Child(run_id, self._task.runs[run_id].header.agent, ending.state.value, ending.blocker, ending.cause)

    def _failed_descendants(self, run_id: str) -> list[str]:
        descendants = list(self._children.get(run_id, ()))
        for descendant in descendants:
            descendants.extend(self._children.get(descendant, ()))
        return [descendant for descendant in descendants if self._endings[descendant].state in FAILED_STATES]

    def findings(self, run_id: str) -> list[v.Finding]:
        failed = {child: self._endings[child].failure for child in self._failed_descendants(run_id)}
        is_finished = self._endings[run_id].state is State.FINISHED
        return findings_of(Subject(run_id, self._task, self._trails, self._watched, failed, is_finished))

    def _contributing(self, run_id: str) -> list[str]:
        trail, terminal = self._trails[run_id], self._endings[run_id].failure
        failures: list[Failure | None] = [getattr(fact, "failure", None) for fact in trail.facts]
        failures += [self._endings[child].failure for child in self._failed_descendants(run_id)]
        failures += [trail.unrecovered] if terminal else []
        codes = dict.fromkeys(failure.code for failure in failures if failure is not None)
        if terminal is not None and terminal.inferred and trail.end and trail.end.failure:
            # The application's exception is only inferred to come from the reply, so it stays in sight.
            codes[OWN_ERROR] = None
        return [code for code in codes if terminal is None or code != terminal.code]

    def _message(self, run_id: str) -> Message | None:
        failure, pause = self._endings[run_id].failure, self._trails[run_id].pause
        source = failure.source if failure else pause and fact_id(run_id, pause.seq)
        source_run, _, seq = (source or "").rpartition(":")
        return self._task.runs[source_run].messages.get(int(seq)) if source_run in self._task.runs else None


def _confidence(trail: Trail, ending: Ending) -> Confidence:
    if ending.state is State.UNKNOWN or ending.cause == Cause.UNKNOWN or calls.is_unobserved(trail):
        return Confidence.UNKNOWN
    has_gaps = trail.missing or (trail.imported and (trail.imported.missing_parents or trail.imported.unread))
    is_misreadable = any(request.ended and request.ended.has_unknown_ending for request in trail.requests.values())
    if has_gaps or is_misreadable or ending.state is State.LOST or (ending.failure and ending.failure.inferred):
        return Confidence.PARTIAL
    last = trail.turns[-1].last.ended if trail.turns else None
    unanswered = bool(trail.turns) and trail.turns[-1].last.began is None and trail.turns[-1].last.failure is None
    is_open = last is not None and (last.is_continued or (last.outcome == Outcome.UNKNOWN and last.unseen_calls))
    return Confidence.PARTIAL if (unanswered or is_open) and ending.state is State.FINISHED else Confidence.CONFIRMED


def _tool_calls(trail: Trail, watched: set[str]) -> Iterator[v.ToolCallSummary]:
    consumers = {
        (result.proposed_by, result.position): trail.turn_of[seq].number
        for seq, request in trail.requests.items()
        for result in (request.sent.results if request.sent else ())
        if not result.is_replaced
    }

    def summary(tool: str, status: str, origin: tuple[int, int] | None) -> v.ToolCallSummary:
        if origin is None or origin[0] not in trail.turn_of:
            return v.ToolCallSummary(tool, status)
        return v.ToolCallSummary(tool, status, trail.turn_of[origin[0]].number, consumers.get(origin))

    for call in trail.tool_calls.values():
        yield summary(call.started.tool, call.outcome, call.started.origin)
    for tool, origin in calls.unwatched_proposals(trail, watched):
        yield summary(tool, Outcome.UNKNOWN.value, origin)


def _retries(trail: Trail) -> dict[str, int]:
    layers = [sent.layer for sent in trail.sent]
    layers += [Layer.STEP for call in trail.tool_calls.values() if call.started.is_retry]
    return {layer.value: layers.count(layer) for layer in Layer}


def _total(values: Iterable[_Number | None]) -> _Number | None:
    """A sum with an unknown part, or of nothing, is unknown."""
    parts = list(values)
    known = [part for part in parts if part is not None]
    return sum(known[1:], known[0]) if known and len(known) == len(parts) else None


def _usages(turns: Iterable[Turn]) -> list[Usage]:
    """One for each request that may have used tokens. A refused request used none."""
    return [
        Usage(0, 0, cost_usd=0.0) if request.was_served else (request.ended and request.ended.usage) or Usage()
        for turn in turns
        for request in turn.requests
        if request.was_accepted and not request.was_fetched_later
    ]


def _run_usage(turns: list[Turn]) -> v.RunUsage:
    usages = _usages(turns)
    cost = _total(usage.cost_usd for usage in usages)
    return v.RunUsage(
        _total(usage.input_tokens for usage in usages),
        _total(usage.output_tokens for usage in usages),
        None if cost is None else round(cost, 10),
    )


def _turn_summary(turn: Turn, is_imported: bool) -> v.TurnSummary:
    usages, last = _usages([turn]), turn.last
    return v.TurnSummary(
        requested_model=last.sent.model if last.sent else None,
        served_model=last.ended.served_model if last.ended else None,
        requests=sum(not request.was_served for request in turn.requests),
        input_tokens=_total(usage.input_tokens for usage in usages),
        output_tokens=_total(usage.output_tokens for usage in usages),
        tool_calls=None if is_imported and last.ended and last.ended.unseen_calls else len(turn.calls),
        served=last.was_served,
        thought_tokens=_total(usage.thought_tokens for usage in usages),
    )
