"""A run's steps in order, each placed at its stage."""

from collections.abc import Iterator
from typing import Any

from lasthop._diagnosis.verdicts.ending import Ending
from lasthop._diagnosis.verdicts.trail import RecordedRequest, Trail
from lasthop._diagnosis.verdicts.verdict import Step
from lasthop._facts import facts as f
from lasthop._facts.records import RunHeader
from lasthop._facts.vocabulary import STAGES, BlockStep, Layer, Outcome, Stage, State

_Hop = tuple[str, str, f.Failure | None]
_BLOCK_STEPS: dict[str, tuple[str, str]] = {
    BlockStep.VALIDATED: (Stage.PUBLICATION_VALIDATION, Outcome.OK),
    BlockStep.REJECTED: (Stage.PUBLICATION_VALIDATION, Outcome.FAILED),
    BlockStep.COMMITTED: (Stage.PUBLICATION_COMMIT, Outcome.OK),
    BlockStep.MISMATCHED: (Stage.PUBLICATION_COMMIT, Outcome.FAILED),
    BlockStep.EMITTED: (Stage.DELIVERY, Outcome.UNKNOWN),
    BlockStep.SEND_FAILED: (Stage.DELIVERY, Outcome.FAILED),
}


def timeline_of(header: RunHeader, trail: Trail, ending: Ending) -> list[Step]:
    steps: list[Step] = []

    def add(fact: f.Fact, stage: str, status: str, failure: f.Failure | None, **details: Any) -> None:
        offset = round(max(0.0, fact.at - header.started_at), 3)
        codes = [failure.cause] if failure else []
        steps.append(Step(stage, status, codes, f.fact_id(header.id, fact.seq), offset, **details))

    for fact in trail.facts:
        if isinstance(fact, f.RequestSent):
            request = trail.requests[fact.seq]
            for stage, status, failure in hops_of(request):
                details: dict[str, Any] = {"turn": trail.turn_of[fact.seq].number, "served": fact.served}
                if stage == Stage.PROVIDER_DISPATCH:
                    details |= {"http_status": request.status, "retry_layer": fact.layer}
                add(fact, stage, status, failure, **details)
        elif isinstance(fact, f.ToolStarted):
            call = trail.tool_calls[fact.seq]
            status = Outcome.OK if call.outcome == Outcome.EMPTY else call.outcome
            failure, layer = call.ended.failure if call.ended else None, Layer.STEP.value if fact.is_retry else None
            add(fact, Stage.TOOL_EXECUTION, status, failure, name=fact.tool, served=fact.served, retry_layer=layer)
            if call.ended and call.ended.code:
                steps[-1].reason_codes.append(call.ended.code)
        elif isinstance(fact, f.StageEntered):
            left = trail.stages[fact.seq].left
            stage, name = (fact.name, None) if fact.name in STAGES else (Stage.ORCHESTRATION, fact.name)
            add(fact, stage, left.outcome if left else Outcome.UNKNOWN, left.failure if left else None, name=name)
        elif isinstance(fact, f.RevisionStep) and (place := _BLOCK_STEPS.get(fact.step)):
            add(fact, *place, fact.failure, name=f"block {fact.block}")
            steps[-1].reason_codes.extend(filter(None, [fact.reason]))

    if ending.state is State.STOPPED and ending.failure and trail.end:
        stage, codes = ending.failure.stage, [ending.failure.cause]
        if not any(step.stage == stage and step.reason_codes[:1] == codes for step in steps):
            add(trail.end, stage, Outcome.FAILED, ending.failure)
    return steps


def hops_of(request: RecordedRequest) -> Iterator[_Hop]:
    """What one HTTP request proves. HTTP 200 proves the first hop only."""
    ended, failure = request.ended, request.failure
    if failure is not None and failure.stage == Stage.PROVIDER_DISPATCH:
        yield Stage.PROVIDER_DISPATCH, Outcome.FAILED, failure
        return
    if request.began is None and (ended is None or ended.outcome == Outcome.UNKNOWN):
        yield Stage.PROVIDER_DISPATCH, Outcome.UNKNOWN, None
        return
    yield Stage.PROVIDER_DISPATCH, Outcome.OK, None
    if failure is not None and failure.stage == Stage.STREAM_ASSEMBLY:
        yield Stage.STREAM_ASSEMBLY, Outcome.FAILED, failure
    elif ended is None or ended.outcome == Outcome.UNKNOWN:
        if request.status is None or request.status < 300:
            stage = Stage.STREAM_ASSEMBLY if ended is None or ended.streamed else Stage.RESPONSE_PARSE
            yield stage, Outcome.UNKNOWN, None
    else:
        if ended.streamed:
            yield Stage.STREAM_ASSEMBLY, Outcome.OK, None
        yield Stage.RESPONSE_PARSE, ended.outcome, failure
