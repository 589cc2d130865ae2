"""Each block's chain in words, for `why`, the report and the run's page."""

from typing import NamedTuple

from lasthop._diagnosis.verdicts import verdict as v
from lasthop._diagnosis.verdicts.blocks import DELIVERY_LEVELS, RepairRate
from lasthop._diagnosis.verdicts.phrases import listed, share
from lasthop._facts.vocabulary import BlockStep, Outcome, Repair

_FAILURES = {
    BlockStep.COMMITTED: (BlockStep.MISMATCHED, "never saved"),
    BlockStep.EMITTED: (BlockStep.SEND_FAILED, "send failed"),
}
_CHAIN = (BlockStep.VALIDATED, *DELIVERY_LEVELS)
_REPAIRS = {
    Repair.REPAIRED.value: "repaired",
    Repair.NOT_REPAIRED.value: "not repaired",
    Repair.UNKNOWN.value: "whether it was repaired is unknown",
}


class Hop(NamedTuple):
    name: str
    status: str


def title_of(block: v.Block) -> str:
    if not block.revisions:
        return "expected, and never proposed"
    return _REPAIRS.get(block.repair_outcome or "", "")


def hops_of(revision: v.Revision) -> list[Hop]:
    """Every link, proven or not. The chain of a rejected revision that went no further ends at its feedback."""
    steps, hops = revision.steps, [Hop(f"proposed{_by_turn(revision)}", Outcome.OK)]
    if BlockStep.PREVIEWED in steps:
        hops.append(Hop(BlockStep.PREVIEWED.value, Outcome.OK))
    is_rejected = BlockStep.REJECTED in steps
    if is_rejected or revision.reason_code:  # a validation may have overruled the rejection
        hops.append(Hop(f"rejected ({revision.reason_code})", Outcome.FAILED))
    if not is_rejected:
        hops += [_hop(step, steps) for step in _CHAIN]
    elif any(step in steps for step in _CHAIN):
        hops += [_hop(step, steps) for step in _CHAIN[1:]]
    if revision.consumed_by_turn is not None:
        turn = _turn(revision.consumed_by_turn, revision.consumed_in_run, revision)
        hops.append(Hop(f"feedback was in the request of {turn}", Outcome.OK))
    elif is_rejected:
        hops.append(Hop("feedback not seen in a request" if revision.has_feedback else "no feedback", Outcome.UNKNOWN))
    return hops


def _hop(step: BlockStep, steps: list[str]) -> Hop:
    if step in steps:
        return Hop(step.value, Outcome.OK)
    failure, name = _FAILURES.get(step, (None, ""))
    return Hop(name, Outcome.FAILED) if failure in steps else Hop(step.value, Outcome.UNKNOWN)


def _by_turn(revision: v.Revision) -> str:
    if revision.proposed_by_turn is None:
        return ""
    turn = _turn(revision.proposed_by_turn, revision.proposed_in_run, revision)
    return f" {'after' if revision.is_turn_inferred else 'by'} {turn}"


def _turn(number: int, run_id: str | None, revision: v.Revision) -> str:
    return f"turn {number}" + ("" if run_id == revision.run_id else " of another run")


def receipts_note(verdict: v.Verdict) -> str | None:
    emitted = {block.id for block in verdict.blocks if BlockStep.EMITTED in block.proven}
    lacking = [name for name in verdict.lacking_receipt if name in emitted]
    return f"No receipt for {listed(lacking)}: it may or may not have been delivered." if lacking else None


def lines_of(verdict: v.Verdict) -> list[str]:
    marks = {Outcome.OK.value: "{}", Outcome.FAILED.value: "{}!", Outcome.UNKNOWN.value: "[{}?]"}
    lines = []
    for block in verdict.blocks:
        lines.append(": ".join(filter(None, (block.id, title_of(block)))))
        for number, revision in enumerate(block.revisions, 1):
            lines.append(f"  {number}. " + " > ".join(marks[hop.status].format(hop.name) for hop in hops_of(revision)))
    return lines


def repairs_text(repairs: RepairRate) -> str:
    proven = repairs.repaired + repairs.not_repaired
    rate = (
        "no outcome is proven"
        if repairs.rate is None
        else f"{share(repairs.rate)} ({repairs.repaired:,} of {proven:,} proven)"
    )
    return f"{rate}, beside {repairs.unknown:,} unknown"
