"""A run's turns, tool calls, steps and children, each with its start and length."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from lasthop._diagnosis.verdicts.ending import ending_in
from lasthop._diagnosis.verdicts.places import facts_of, place_id
from lasthop._diagnosis.verdicts.trail import Trail, trails_of
from lasthop._facts.effects import Effect
from lasthop._facts.facts import Fact, Failure
from lasthop._facts.records import RunRecord, TaskRecord
from lasthop._facts.vocabulary import EffectStatus, Outcome, State

_OUTCOME_OF_STATE = {State.FINISHED: Outcome.OK, State.STOPPED: Outcome.FAILED, State.RUNNING: State.RUNNING}
_OUTCOME_OF_EFFECT: dict[str, Outcome | State] = {
    EffectStatus.DONE: Outcome.OK,
    EffectStatus.FAILED: Outcome.FAILED,
    EffectStatus.IN_FLIGHT: State.RUNNING,
}


class Span(Struct, kw_only=True):
    kind: str
    """`run`, `model`, `tool` or `step`."""
    name: str
    run_id: str
    depth: int = 0
    status: str
    """`ok`, `failed`, `unknown` or `running`."""
    started_at: float
    ended_at: float | None
    cause: str | None = None
    served: bool = False
    requests: int = 0
    effect_id: str | None = None
    place: str = ""
    """The id of its step in the run's conversation."""
    turn: int | None = None
    seq: int = 0
    """Its order within its run, which tells where times do not."""


def waterfall_of(task: TaskRecord, run_id: str) -> list[Span]:
    """The run itself comes first, and each child's spans follow that child."""
    children: dict[str | None, list[RunRecord]] = {}
    for run in task.runs.values():
        children.setdefault(run.header.parent_id, []).append(run)

    trails = trails_of(task)
    effects = {effect.id: effect for effect in task.effects}

    def spans(run: RunRecord, depth: int) -> list[Span]:
        trail, ending = trails[run.header.id], ending_in(task, run.header.id, trails)
        whole = Span(
            kind="run",
            name=run.header.agent,
            run_id=run.header.id,
            depth=depth,
            status=_OUTCOME_OF_STATE.get(ending.state, Outcome.UNKNOWN).value,
            started_at=run.header.started_at,
            ended_at=trail.end.at if trail.end else None,
            cause=ending.cause,
            place=place_id(run.header.id),
        )
        branches = [[span] for span in _with_the_ledger(whole, list(_steps(whole, trail)), effects)]
        branches += [spans(child, depth + 1) for child in children.get(run.header.id, ())]
        branches.sort(key=lambda branch: (branch[0].started_at, branch[0].seq))
        return [whole, *(span for branch in branches for span in branch)]

    return spans(task.runs[run_id], 0)


def _with_the_ledger(run: Span, steps: list[Span], effects: Mapping[str, Effect]) -> list[Span]:
    """The ledger knows best how a write went, and has those whose facts died with their process."""
    seen = {step.effect_id for step in steps}
    for effect in effects.values():
        if effect.run_id == run.run_id and effect.id not in seen and effect.status != EffectStatus.REFUSED:
            steps.append(
                Span(
                    kind="tool",
                    name=effect.label,
                    run_id=run.run_id,
                    depth=run.depth + 1,
                    status=Outcome.UNKNOWN.value,
                    started_at=effect.sent_at,
                    ended_at=None,
                    effect_id=effect.id,
                    place=place_id(effect.id),
                )
            )
    for step in steps:
        if write := effects.get(step.effect_id or ""):
            step.name = write.label
            step.status = _OUTCOME_OF_EFFECT.get(write.status, Outcome.UNKNOWN).value
    return steps


def _steps(run: Span, trail: Trail) -> Iterator[Span]:
    def span(kind: str, name: str, start: Fact, end: Fact | None) -> Span:
        failure: Failure | None = getattr(end, "failure", None)
        no_end = State.RUNNING if run.status == State.RUNNING else Outcome.UNKNOWN
        status = getattr(end, "outcome", no_end)
        return Span(
            kind=kind,
            name=name,
            run_id=run.run_id,
            depth=run.depth + 1,
            status=str(Outcome.OK if status == Outcome.EMPTY else status),
            started_at=start.at,
            ended_at=end.at if end else None,
            cause=failure.cause if failure else None,
            served=getattr(start, "served", False),
            effect_id=getattr(start, "effect_id", None),
            place="" if kind == "step" else place_id(run.run_id, start.seq),
            seq=start.seq,
        )

    for turn in trail.turns:
        for first in facts_of(turn)[:1]:
            model = span("model", getattr(first, "model", None) or "model", first, turn.last.ended)
            model.requests, model.turn = len(turn.requests), turn.number
            yield model
    for call in trail.tool_calls.values():
        yield span("tool", call.started.tool, call.started, call.ended)
    for stage in trail.stages.values():
        yield span("step", stage.entered.name, stage.entered, stage.left)
