"""What is proven of each block of a task's answer. Every step is its own fact, and none implies another."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from lasthop._diagnosis.verdicts import verdict as v
from lasthop._diagnosis.verdicts.trail import Trail, trails_of
from lasthop._facts import facts as f
from lasthop._facts.records import TaskRecord
from lasthop._facts.vocabulary import BlockStep, Repair

RECEIPTS = (BlockStep.RECEIVED, BlockStep.RENDERED)
DELIVERY_LEVELS = (BlockStep.COMMITTED, BlockStep.EMITTED, *RECEIPTS)
PROOFS = (BlockStep.PREVIEWED, BlockStep.VALIDATED, *DELIVERY_LEVELS)

_CONTRADICTS = {
    BlockStep.VALIDATED.value: BlockStep.REJECTED.value,
    BlockStep.REJECTED.value: BlockStep.VALIDATED.value,
    BlockStep.COMMITTED.value: BlockStep.MISMATCHED.value,
    BlockStep.MISMATCHED.value: BlockStep.COMMITTED.value,
    BlockStep.EMITTED.value: BlockStep.SEND_FAILED.value,
}


class Publication(Struct):
    blocks: list[v.Block]
    delivery: str
    lacking_receipt: list[str]


class _Revision:
    def __init__(self, block: str, revision_id: str, run_id: str) -> None:
        self.block, self.id, self.run_id = block, revision_id, run_id
        self.proposal: f.RevisionProposed | None = None
        self.steps: set[str] = set()
        self.rejection: f.RevisionStep | None = None
        self.held_by: list[str] = []
        """The turns whose requests held its rejection's feedback."""
        self.shared_by: set[str] = set()
        """Those of them that held another block's too."""

    def take(self, fact: f.RevisionStep) -> None:
        self.steps.discard(_CONTRADICTS.get(fact.step, ""))
        self.steps.add(fact.step)
        if fact.step == BlockStep.REJECTED:
            self.rejection = fact

    @property
    def turn(self) -> str | None:
        return self.proposal.turn if self.proposal else None

    @property
    def is_turn_inferred(self) -> bool:
        return bool(self.proposal and self.proposal.is_turn_inferred)

    def answers(self, rejected: "_Revision") -> bool:
        """A turn that was asked about several blocks may have written any, so there only its reply is proof."""
        return self.turn in rejected.held_by and not (self.is_turn_inferred and self.turn in rejected.shared_by)


def publication_of(task: TaskRecord, trails: Mapping[str, Trail]) -> Publication:
    blocks = _gathered(task, trails)
    if not blocks:
        return Publication([], "unknown", [])
    # A missing fact may be a later revision, or a further block, so nothing can be said of the latest.
    is_whole = not any(trail.missing for trail in trails.values())
    shown = [_block(name, list(revisions.values()), trails, is_whole) for name, revisions in blocks.items()]
    lacking = [block.id for block in shown if set(RECEIPTS).isdisjoint(block.proven)]
    return Publication(shown, _delivery(shown) if is_whole else "unknown", lacking)


def _gathered(task: TaskRecord, trails: Mapping[str, Trail]) -> dict[str, dict[str, _Revision]]:
    blocks: dict[str, dict[str, _Revision]] = {}
    places = [
        (task.runs[run_id].attempt or 0, fact.at, run_id, fact.seq, fact)
        for run_id, trail in trails.items()
        for fact in trail.block_facts
    ]
    for _, _, run_id, _, fact in sorted(places, key=lambda place: place[:4]):
        revisions = blocks.setdefault(fact.block, {})
        if isinstance(fact, f.RevisionProposed | f.RevisionStep):
            revision = revisions.setdefault(fact.revision, _Revision(fact.block, fact.revision, run_id))
            if isinstance(fact, f.RevisionStep):
                revision.take(fact)
            else:
                revision.proposal = fact
    by_id = {revision.id: revision for revisions in blocks.values() for revision in revisions.values()}
    for revision_id, step in task.receipts:
        if revision_id in by_id:
            by_id[revision_id].steps.add(step)
    _trace_feedback(by_id, trails)
    return blocks


def _trace_feedback(by_id: Mapping[str, _Revision], trails: Mapping[str, Trail]) -> None:
    requests = [(sent.at, run, sent) for run, trail in trails.items() for sent in trail.sent]
    for _, run_id, sent in sorted(requests, key=lambda request: request[:2]):
        held = [by_id[revision_id] for revision_id in by_id.keys() & set(sent.feedback)]
        for revision in held:
            revision.held_by.append(f.fact_id(run_id, sent.turn))
            if any(other.block != revision.block for other in held):
                revision.shared_by.add(revision.held_by[-1])


def _block(name: str, revisions: Sequence[_Revision], trails: Mapping[str, Trail], is_whole: bool) -> v.Block:
    latest = revisions[-1].steps if revisions and is_whole else set()
    repair = _repair(revisions)
    return v.Block(
        id=name,
        proven=[step.value for step in PROOFS if step in latest],
        repair_outcome=None if repair is None else (repair if is_whole else Repair.UNKNOWN).value,
        revisions=[_shown(revision, revisions[place + 1 :], trails) for place, revision in enumerate(revisions)],
    )


def _repair(revisions: Sequence[_Revision]) -> Repair | None:
    rejected = [place for place, revision in enumerate(revisions) if revision.rejection]
    if not rejected:
        return None
    if BlockStep.REJECTED in revisions[-1].steps:
        return Repair.NOT_REPAIRED
    asked, later = revisions[rejected[-1]], revisions[rejected[-1] + 1 :]
    is_good = {BlockStep.VALIDATED, BlockStep.COMMITTED}.issubset
    return Repair.REPAIRED if any(each.answers(asked) and is_good(each.steps) for each in later) else Repair.UNKNOWN


def _shown(revision: _Revision, later: Iterable[_Revision], trails: Mapping[str, Trail]) -> v.Revision:
    answering = [each.turn for each in later if each.turn in revision.held_by]
    proposed_in, proposed_by = _located(revision.turn, trails)
    consumed_in, consumed_by = _located(next(iter([*answering, *revision.held_by]), None), trails)
    return v.Revision(
        id=revision.id,
        run_id=revision.run_id,
        digest=revision.proposal.digest if revision.proposal else None,
        steps=[step.value for step in BlockStep if step in revision.steps],
        reason_code=revision.rejection.reason if revision.rejection else None,
        has_feedback=bool(revision.rejection and revision.rejection.has_feedback),
        proposed_by_turn=proposed_by,
        proposed_in_run=proposed_in,
        is_turn_inferred=revision.is_turn_inferred,
        consumed_by_turn=consumed_by,
        consumed_in_run=consumed_in,
    )


def _located(turn: str | None, trails: Mapping[str, Trail]) -> tuple[str | None, int | None]:
    run_id, _, seq = (turn or "").rpartition(":")
    found = trails[run_id].turn_of.get(int(seq)) if run_id in trails else None
    return (run_id, found.number) if found else (None, None)


def _delivery(blocks: Sequence[v.Block]) -> str:
    shared = [level for level in DELIVERY_LEVELS if all(level in block.proven for block in blocks)]
    if shared:
        return shared[-1].value
    return "partial" if any(level in block.proven for block in blocks for level in DELIVERY_LEVELS) else "none"


def is_saved_without_receipt(verdict: v.Verdict) -> bool:
    return any(BlockStep.COMMITTED in block.proven and block.id in verdict.lacking_receipt for block in verdict.blocks)


def standing_failure(steps: Iterable[f.RevisionStep]) -> f.RevisionStep | None:
    """The latest of an attempt's steps that failed and was not made up for."""
    standing: list[f.RevisionStep] = []
    for step in steps:
        standing = [each for each in standing if not makes_up_for(step, each)]
        if step.failure is not None:
            standing.append(step)
    return standing[-1] if standing else None


def makes_up_for(step: f.RevisionStep, failed: f.RevisionStep) -> bool:
    if failed.step == BlockStep.REJECTED:
        return step.step in (BlockStep.COMMITTED, BlockStep.EMITTED)
    return step.block == failed.block and _CONTRADICTS.get(step.step) == failed.step


class RepairRate(Struct):
    """Of the blocks that were ever rejected."""

    repaired: int
    not_repaired: int
    unknown: int
    rate: float | None
    """Of those whose outcome is proven. The unknown ones are in neither part of it."""

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> "RepairRate":
        outcomes = (Repair.REPAIRED, Repair.NOT_REPAIRED, Repair.UNKNOWN)
        repaired, not_repaired, unknown = (counts.get(outcome, 0) for outcome in outcomes)
        proven = repaired + not_repaired
        return cls(repaired, not_repaired, unknown, repaired / proven if proven else None)


def repair_outcomes(task: TaskRecord) -> list[str]:
    """Of the blocks that were ever rejected."""
    return [block.repair_outcome for block in publication_of(task, trails_of(task)).blocks if block.repair_outcome]
