"""The chain of stages, and the ten questions that walk it."""

from typing import NamedTuple

from msgspec import Struct

from lasthop._diagnosis.verdicts.blocks import RECEIPTS
from lasthop._diagnosis.verdicts.phrases import counted, listed
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.timeline import hops_of
from lasthop._diagnosis.verdicts.verdict import Block, Step, Verdict
from lasthop._facts.causes import describe
from lasthop._facts.vocabulary import BlockStep, Cause, EffectStatus, Outcome, Safety, Stage, State

_ANSWERS = {Outcome.OK.value: "yes", Outcome.FAILED.value: "no", Outcome.UNKNOWN.value: "unknown"}
_PROVEN_BY: dict[str, tuple[tuple[str, ...], str, str]] = {
    Stage.PUBLICATION_VALIDATION: ((BlockStep.VALIDATED,), BlockStep.REJECTED, "no validation of"),
    Stage.PUBLICATION_COMMIT: ((BlockStep.COMMITTED,), BlockStep.MISMATCHED, "no commit of"),
    Stage.DELIVERY: (RECEIPTS, BlockStep.SEND_FAILED, "no receipt for"),
}


class Link(Struct, frozen=True):
    stage: str
    status: str
    evidence: str


class HopAnswer(NamedTuple):
    key: str
    question: str
    answer: str
    evidence: str = ""


def chain_of(diagnosis: Diagnosis) -> list[Link]:
    """Each stage as its latest evidence shows it. A run that never streamed has no `stream_assembly`."""
    steps: dict[str, list[Step]] = {stage.value: [] for stage in Stage}
    for step in diagnosis.verdict.timeline:
        steps.setdefault(step.stage, []).append(step)
    if not steps[Stage.STREAM_ASSEMBLY]:
        del steps[Stage.STREAM_ASSEMBLY]
    return [_link(diagnosis, stage, evidence) for stage, evidence in steps.items()]


def _link(diagnosis: Diagnosis, stage: str, steps: list[Step]) -> Link:
    verdict = diagnosis.verdict
    # The client's word outranks an error of the send.
    is_acknowledged = stage == Stage.DELIVERY and verdict.blocks and not verdict.lacking_receipt
    if verdict.terminal_blocker == stage and not is_acknowledged:
        blocking = [step for step in steps if step.reason_codes[:1] == [verdict.cause]]
        return Link(stage, Outcome.FAILED, _evidence(blocking[-1]) if blocking else describe(verdict.cause).label)
    if stage == Stage.TOOL_EXECUTION:
        return _link_from_the_tools(diagnosis, steps)
    if stage in _PROVEN_BY and (link := _link_from_the_blocks(diagnosis, stage, steps)):
        return link
    if stage == Stage.ORCHESTRATION:
        if verdict.state == State.FINISHED:
            return Link(stage, Outcome.OK, "the run came to its end")
        if not steps and diagnosis.trail.tool_calls and any(turn.calls for turn in diagnosis.trail.turns):
            return Link(stage, Outcome.OK, "the model asked for tools, and tools ran")
    if not steps:
        return Link(stage, Outcome.UNKNOWN, "")
    is_earlier = steps[-1].turn is not None and steps[-1].turn < len(verdict.turns)
    return Link(stage, steps[-1].status, ("earlier, in " if is_earlier else "") + _evidence(steps[-1]))


def _link_from_the_tools(diagnosis: Diagnosis, steps: list[Step]) -> Link:
    stage = Stage.TOOL_EXECUTION.value
    if diagnosis.unwatched:
        return Link(stage, Outcome.UNKNOWN, f"not seen to run: {listed(diagnosis.unwatched)}")
    if not steps:
        return _link_from_the_ledger(diagnosis)
    # Only a later call of the same tool makes up for one that failed.
    latest = {step.name: step for step in steps}.values()
    if trouble := [step for step in latest if step.status != Outcome.OK]:
        return Link(stage, trouble[-1].status, _evidence(trouble[-1]))
    worked = [step for step in steps if step.status == Outcome.OK]
    names = [(step.name or "own step") + (" reused" if step.served else "") for step in worked]
    return Link(stage, Outcome.OK, listed(names))


def _link_from_the_blocks(diagnosis: Diagnosis, stage: str, steps: list[Step]) -> Link | None:
    """A stage is proven only if it is for every block. None leaves it to the application's own `run.stage`."""
    proofs, failure, lack = _PROVEN_BY[stage]
    runs, blocks = diagnosis.task.runs, diagnosis.verdict.blocks

    def named(block: Block) -> str:
        latest = block.revisions[-1] if block.revisions else None
        if latest and runs[latest.run_id].header.root_id != diagnosis.run.header.root_id:
            return f"{block.id} (in another attempt)"
        return f"{block.id} (revision {len(block.revisions)})" if len(block.revisions) > 1 else block.id

    proven = [named(block) for block in blocks if any(proof in block.proven for proof in proofs)]
    unproven = [block for block in blocks if not any(proof in block.proven for proof in proofs)]
    failed = [named(block) for block in unproven if block.revisions and failure in block.revisions[-1].steps]
    lacking = list(map(named, unproven))
    if failed:
        return Link(stage, Outcome.FAILED, f"{failure.replace('_', ' ')}: {listed(failed)}")
    if proven and not lacking:
        return Link(stage, Outcome.OK, f"{'acknowledged' if stage == Stage.DELIVERY else proofs[0]}: {listed(proven)}")
    has_steps = any((step.name or "").startswith("block ") for step in steps)
    return Link(stage, Outcome.UNKNOWN, f"{lack} {listed(lacking)}") if proven or has_steps else None


def _link_from_the_ledger(diagnosis: Diagnosis) -> Link:
    """For writes that its children made, or whose facts died with the process."""
    family = diagnosis.task.family_of(diagnosis.verdict.run_id)
    writes = [each for each in diagnosis.effects if each.run_id in family and each.status != EffectStatus.REFUSED]
    if not writes:
        return Link(Stage.TOOL_EXECUTION, Outcome.UNKNOWN, "")
    status = Outcome.OK if all(each.status == EffectStatus.DONE for each in writes) else Outcome.UNKNOWN
    names = listed([f"{each.tool} {each.status.replace('_', ' ')}" for each in writes])
    return Link(Stage.TOOL_EXECUTION, status, f"recorded writes: {names}")


def _evidence(step: Step) -> str:
    subject = f"turn {step.turn}" if step.turn else step.name
    facts = ["reused, not run again"] if step.served else [f"HTTP {step.http_status}"] if step.http_status else []
    facts += [*(describe(code).label for code in step.reason_codes[:1]), *step.reason_codes[1:]]
    if step.status == Outcome.UNKNOWN:
        facts.append("begun, no result seen")
    return ": ".join(part for part in (subject, ", ".join(facts)) if part)


def questions_of(diagnosis: Diagnosis) -> list[HopAnswer]:
    links = chain_of(diagnosis)
    by_stage = {link.stage: link for link in links}

    def from_stage(stage: str) -> tuple[str, str]:
        return _ANSWERS[by_stage[stage].status], by_stage[stage].evidence

    def stages(status: str) -> str:
        return ", ".join(link.stage for link in links if link.status == status)

    validation = [by_stage[Stage.SCHEMA_VALIDATION], by_stage[Stage.PUBLICATION_VALIDATION]]
    telling = min(validation, key=lambda link: (link.status != Outcome.FAILED, link.status != Outcome.OK))
    dispatched, responded, parsed = _last_turn_answers(diagnosis)
    return [
        HopAnswer("dispatched", "Was the request dispatched?", *dispatched),
        HopAnswer("provider_responded", "Has the provider responded?", *responded),
        HopAnswer("parsed", "Was the reply parsed?", *parsed),
        HopAnswer("orchestrated", "Was the next step orchestrated?", *from_stage(Stage.ORCHESTRATION)),
        HopAnswer("tool_effect_complete", "Is every tool effect complete?", *_effects_answer(diagnosis)),
        HopAnswer("validated", "Was the answer validated?", *from_stage(telling.stage)),
        HopAnswer("committed", "Was the answer committed?", *from_stage(Stage.PUBLICATION_COMMIT)),
        HopAnswer(
            "delivered", "Was the answer delivered?", *_delivery_answer(diagnosis.verdict, by_stage[Stage.DELIVERY])
        ),
        HopAnswer("proven", "Which links are proven?", stages(Outcome.OK) or "none"),
        HopAnswer("unknown", "What stays unknown?", stages(Outcome.UNKNOWN) or "nothing"),
    ]


def _last_turn_answers(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    if not diagnosis.trail.turns:
        return [("unknown", "no model request was seen"), ("unknown", ""), ("unknown", "")]
    turn = diagnosis.trail.turns[-1]
    request, failure = turn.last, turn.last.failure
    sent = f"turn {turn.number}, {counted(len(turn.requests), 'request')}"
    label = describe(failure.cause).label if failure else ""
    if failure and failure.cause == Cause.CONNECTION_FAILED:
        return [("no", f"{sent}: {label}"), ("no", ""), ("no", "there was no reply")]
    if request.began is None:
        silence = "no" if failure else "unknown"
        return [("unknown", f"{sent}, with no sign of arrival"), (silence, label), (silence, "there was no reply")]
    _, status, _ = list(hops_of(request))[-1]
    return [("yes", sent), ("yes", f"HTTP {request.status}" if request.status else ""), (_ANSWERS[status], label)]


def _effects_answer(diagnosis: Diagnosis) -> tuple[str, str]:
    statuses = [effect.status for effect in diagnosis.effects]
    tally = ", ".join(f"{statuses.count(status)} {status.replace('_', ' ')}" for status in dict.fromkeys(statuses))
    if diagnosis.unwatched:
        return "unknown", f"not seen to run: {listed(diagnosis.unwatched)}"
    if gaps := diagnosis.verdict.not_seen:
        return "unknown", ", ".join(filter(None, (tally, f"not seen: {gaps[0].name or gaps[0].kind}")))
    if EffectStatus.IN_DOUBT in statuses or EffectStatus.IN_FLIGHT in statuses:
        return "unknown", tally
    if not statuses:
        return ("none", "nothing was written") if diagnosis.verdict.retry_safety == Safety.SAFE else ("unknown", "")
    return "yes" if set(statuses) == {EffectStatus.DONE} else "no", tally


def _delivery_answer(verdict: Verdict, link: Link) -> tuple[str, str]:
    if link.status == Outcome.OK and (verdict.lacking_receipt or not verdict.blocks):
        return "unknown", "the send raised no error, which is not a receipt"
    return _ANSWERS[link.status], link.evidence
