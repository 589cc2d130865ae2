"""Effects as an operator sees them, and the questions that they put."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from lasthop._diagnosis.verdicts.safety import held_calls
from lasthop._facts.causes import describe
from lasthop._facts.effects import Effect
from lasthop._facts.moments import iso_time
from lasthop._facts.records import RunHeader, TaskRecord
from lasthop._facts.vocabulary import Cause, EffectStatus


class DecisionView(Struct, frozen=True):
    decision: str
    """`happened`, `not_happened`, `allowed`, `declined` or `taken_back`."""
    by: str
    at: str
    is_verified: bool
    """`by` is the name of a sign-in or of an API token, and was not typed."""


class EffectView(Struct, frozen=True, kw_only=True):
    id: str
    tool: str
    status: str
    run_id: str
    agent: str
    session: str | None
    task: str | None
    summary: str | None
    started_at: str
    occurrence: int
    parent_id: str | None
    refusal: str | None
    decision: str | None
    decided_by: str | None
    decided_at: str | None
    unproven: bool = False
    origin: str | None = None
    version: int = 1
    """Send it with a decision, which is then refused if someone else has decided meanwhile."""
    decisions: list[DecisionView] = []
    """All of them, oldest first."""
    can_be_taken_back: bool = False


class Question(Struct, frozen=True):
    """A write in doubt, or a refused call, with what it takes to decide on it."""

    effect: EffectView
    reason: str
    arguments: Any
    already_done: list[str]
    needs_result_of: str | None
    """The done write whose result would let the retry go on without this call."""
    result_schema: Any = None
    """The JSON Schema that a result must fit, if the tool's return type is known."""
    needs_result_version: int | None = None


def view_of(effect: Effect, header: RunHeader) -> EffectView:
    copied = ("id", "tool", "status", "run_id", "occurrence", "parent_id", "refusal", "decision", "decided_by")
    return EffectView(
        **{name: getattr(effect, name) for name in copied},
        version=effect.version,
        decisions=[
            DecisionView(each.decision, each.by, iso_time(each.at), each.is_verified) for each in effect.history
        ],
        can_be_taken_back=effect.can_be_taken_back,
        unproven=effect.unproven,
        origin=effect.origin,
        agent=header.agent,
        session=header.session,
        task=header.task,
        summary=effect.content.summary if effect.content else None,
        started_at=iso_time(effect.started_at),
        decided_at=iso_time(effect.decided_at) if effect.decided_at else None,
    )


def question_on(effect: Effect, header: RunHeader, done: Sequence[Effect]) -> Question:
    if effect.status == EffectStatus.REFUSED:
        reason = describe(effect.refusal).explanation
    elif effect.unproven:
        reason = "The call failed, but it may have changed something first."
    elif effect.has_ended:
        reason = "The call ended without showing whether the outside system had acted."
    else:
        reason = "The call began, and its run went silent or ended before a result was recorded."
    same = next((each for each in done if each.key == effect.key and effect.refusal == Cause.RESULT_UNAVAILABLE), None)
    return Question(
        view_of(effect, header),
        reason,
        msgspec.json.decode(effect.content.arguments) if effect.content else None,
        [each.label for each in done],
        needs_result_of=same.id if same else None,
        result_schema=effect.result_schema and msgspec.json.decode(effect.result_schema),
        needs_result_version=same.version if same else None,
    )


def questions_in(task: TaskRecord) -> list[Question]:
    if any(run.header.source for run in task.runs.values()):
        return []  # no gate would act on the answer
    done = [effect for effect in task.effects if effect.status == EffectStatus.DONE]
    doubts = [effect for effect in task.effects if effect.status == EffectStatus.IN_DOUBT or effect.unproven]
    return [question_on(effect, task.runs[effect.run_id].header, done) for effect in (*doubts, *held_calls(task))]
