"""Whether an attempt gets anywhere: when it last took a step, what it waits on, and what it has yielded."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from lasthop._diagnosis.verdicts.calls import unwatched_proposals, watched_tools
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.records import RunRecord
from lasthop._facts.vocabulary import Blindness, State


def last_step_at(attempts: Sequence[Diagnosis]) -> float:
    return max(_step_times(each)[-1] for each in attempts)


def longest_silence(attempt: Diagnosis) -> float:
    return max((later - earlier for earlier, later in pairwise(_step_times(attempt))), default=0)


def waits_on(attempts: Sequence[Diagnosis]) -> str | None:
    """A step that has begun and not ended. None if the application's own code has the word."""
    for attempt in attempts:
        trails = {run.header.id: Trail(run.facts) for run in reversed(_runs_of(attempt))}
        watched = watched_tools(trails)
        for trail in trails.values():
            if trail.end is None and (step := next(_open_steps(trail, watched), None)):
                return step
    return None


def has_yielded(attempt: Diagnosis) -> bool:
    """Work that Lasthop cannot read may have been the yield."""
    verdict = attempt.verdict
    return bool(
        verdict.state != State.FINISHED
        or verdict.side_effects
        or verdict.blocks
        or verdict.outcomes
        or any(gap.kind != Blindness.NOTHING for gap in verdict.not_seen)
    )


def has_called_a_tool(attempt: Diagnosis) -> bool:
    return any(Trail(run.facts).tool_calls for run in _runs_of(attempt))


def _runs_of(attempt: Diagnosis) -> list[RunRecord]:
    return [attempt.task.runs[run_id] for run_id in attempt.task.family_of(attempt.verdict.run_id)]


def _step_times(attempt: Diagnosis) -> list[float]:
    return sorted(at for run in _runs_of(attempt) for at in (run.header.started_at, *(fact.at for fact in run.facts)))


def _open_steps(trail: Trail, watched: set[str]) -> Iterator[str]:
    yield from (f"the tool {call.started.tool}" for call in trail.tool_calls.values() if call.ended is None)
    yield from ("the model" for turn in trail.turns if turn.last.ended is None)
    if trail.turns and (ended := trail.turns[-1].last.ended):
        if ended.failure:
            yield "a retry of its model request"
        undeclared = unwatched_proposals(trail, watched)
        yield from (f"the tool {tool}" for tool, (request, _) in undeclared if request == ended.request)
    yield from (f"its stage {stage.entered.name}" for stage in trail.stages.values() if stage.left is None)
