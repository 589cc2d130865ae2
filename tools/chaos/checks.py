"""The guarantees. Each check yields its violations."""

import math
from collections import Counter
from collections.abc import Callable, Iterator

from tools.chaos.evidence import Evidence, SeenRun, StoredRun

_MAY_HAVE_HAPPENED = {"done", "in_flight", "in_doubt"}
_FOR_A_DOUBT = ("effect_in_doubt", "effect_in_flight")
_OUTSIDE_THE_TASK = ("ledger_unavailable", "cancelled", "process_lost")
"""The store did not answer, a reset or a takeover ended the run, or its gateway died."""
_TURNS_IN_A_TRACE = 2
_FACTS_IN_A_STEP = 2


def repeated_writes(evidence: Evidence) -> Iterator[str]:
    for vendor, count in Counter(bill.vendor for bill in evidence.bills).items():
        if count > 1:
            yield f"{vendor} was billed {count} times; the ledger has {evidence.ledger.get(vendor, [])}"


def untrue_ledger_entries(evidence: Evidence) -> Iterator[str]:
    billed = _billed(evidence)
    for vendor in sorted(billed):
        if _MAY_HAVE_HAPPENED.isdisjoint(statuses := evidence.ledger.get(vendor, [])):
            yield f"{vendor} was billed, and the ledger has {statuses}"
    for vendor, statuses in evidence.ledger.items():
        if "done" in statuses and vendor not in billed:
            yield f"{vendor} was never billed, and the ledger has {statuses}"


def dropped_writes(evidence: Evidence) -> Iterator[str]:
    billed = _billed(evidence)
    for write in evidence.writes:
        run = evidence.stored_runs.get(write.run)
        if write.bill_for and (write.bill_for != write.vendor or write.vendor not in billed):
            yield f"a caller got a bill that the service did not make for it: {write}"
        elif write.vendor not in billed and run and run.state == "finished" and not run.admits_a_gap:
            yield f"{write.vendor} was never billed, and run {write.run} reads finished without a word of it"


def false_assurances(evidence: Evidence) -> Iterator[str]:
    first_bills = {bill.task: bill for bill in reversed(evidence.bills) if bill.task}
    stored = [(run.task, math.inf) for run in evidence.stored_runs.values() if run.retry_safety == "safe"]
    for task, asked_at in evidence.called_safe + stored:
        if task in first_bills and first_bills[task].at < asked_at:
            yield f"a retry was called safe at {asked_at}, after {first_bills[task]}"


def needless_halts(evidence: Evidence) -> Iterator[str]:
    """These agents are correct: each attempt asks for the same bills."""
    for write in evidence.writes:
        is_for_a_doubt = write.halt in _FOR_A_DOUBT and write.follows_a_doubt
        is_for_a_surprise = write.halt == "retry_diverged" and write.ignores_a_write
        if write.halt not in (None, *_OUTSIDE_THE_TASK) and not (is_for_a_doubt or is_for_a_surprise):
            yield f"halted: {write}"


def writes_after_a_reset(evidence: Evidence) -> Iterator[str]:
    made = {(bill.vendor, bill.run) for bill in evidence.bills}
    for write in evidence.writes:
        if write.is_superseded and (write.vendor, write.run) in made:
            yield f"applied after the reset had returned: {write}"


def lost_alerts(evidence: Evidence) -> Iterator[str]:
    yield from (f"effect {effect} waits for a person, and has no event" for effect in evidence.untold_doubts)
    if evidence.alerted_events < evidence.events:
        yield f"the feed has {evidence.events} events, and the webhook heard of {evidence.alerted_events}"


def _billed(evidence: Evidence) -> set[str]:
    return {bill.vendor for bill in evidence.bills}


def untrue_states(evidence: Evidence) -> Iterator[str]:
    for run_id, stored in evidence.stored_runs.items():
        seen = evidence.seen_runs.get(run_id)
        if stored.state == "running":
            yield f"run {run_id} is still running: {seen}"
        elif seen and seen.is_cut_short and stored.state != "lost" and not seen.was_reset:
            yield f"run {run_id} was killed, and reads {stored.state}: {seen}"
        elif seen and seen.has_raised and stored.state == "finished":
            yield f"run {run_id} raised, and reads finished: {seen}"


def lost_wakes(evidence: Evidence) -> Iterator[str]:
    for wake in sorted(
        evidence.acknowledged_wakes - evidence.handled_wakes - evidence.dead_wakes - evidence.reset_wakes
    ):
        yield f"wake {wake} was acknowledged, and is neither handled nor in a dead letter"


def lost_spans(evidence: Evidence) -> Iterator[str]:
    for trace, span in sorted(evidence.acknowledged_spans - evidence.stored_spans):
        yield f"span {span} of trace {trace} was acknowledged, and is not stored"
    for trace in sorted(evidence.whole_traces):
        run = evidence.stored_runs.get(trace)
        if run is None or (run.state, run.turns) != ("finished", _TURNS_IN_A_TRACE):
            yield f"all of trace {trace} was acknowledged, and its run is {run}"


def uncounted_losses(evidence: Evidence) -> Iterator[str]:
    for run_id, seen in evidence.seen_runs.items():
        stored = evidence.stored_runs.get(run_id)
        if seen.is_flushed and not seen.may_drop and _facts_lacking(seen, stored):
            yield f"run {run_id} was flushed, and is not whole: {seen}, {stored}"
        elif stored and stored.has_ended and stored.facts_missing < (seen.steps or 0) - stored.steps:
            yield f"run {run_id} lacks more steps than facts_missing admits: {seen}, {stored}"
    if (dropped := proven_drops(evidence)) > evidence.counted_drops:
        yield f"flushed runs lack {dropped} facts, and the store counts {evidence.counted_drops} as dropped"


def proven_drops(evidence: Evidence) -> int:
    """A lower bound: a killed process may have dropped, and counted, more."""
    return sum(
        _facts_lacking(seen, evidence.stored_runs.get(run_id))
        for run_id, seen in evidence.seen_runs.items()
        if seen.is_flushed and seen.may_drop
    )


def _facts_lacking(seen: SeenRun, stored: StoredRun | None) -> int:
    if stored is None:
        return (seen.steps or 0) * _FACTS_IN_A_STEP + 1
    return max(stored.facts_missing, (seen.steps or 0) - stored.steps) + (not stored.has_ended)


def broken_processes(evidence: Evidence) -> Iterator[str]:
    yield from evidence.breakages


def missing_work(evidence: Evidence) -> Iterator[str]:
    """With no work, every other check would pass."""
    work = {
        "write was applied": evidence.bills,
        "run was flushed": any(seen.is_flushed for seen in evidence.seen_runs.values()),
        "wake was handled": evidence.acknowledged_wakes & evidence.handled_wakes,
        "trace was acknowledged": evidence.whole_traces,
    }
    yield from (f"no {what}" for what, found in work.items() if not found)


CHECKS: dict[str, Callable[[Evidence], Iterator[str]]] = {
    "no write repeated": repeated_writes,
    "the ledger agrees with the service": untrue_ledger_entries,
    "no write dropped unsaid": dropped_writes,
    "no `safe` after a write": false_assurances,
    "no correct agent halted without a doubt": needless_halts,
    "no write begun after a reset": writes_after_a_reset,
    "no alert lost": lost_alerts,
    "no run left running; killed runs read lost": untrue_states,
    "no acknowledged wake lost": lost_wakes,
    "no acknowledged span lost": lost_spans,
    "no loss that is not counted": uncounted_losses,
    "no crash, hang or internal error": broken_processes,
    "every kind of work was done": missing_work,
}


def violations(evidence: Evidence) -> dict[str, list[str]]:
    return {name: found for name, check in CHECKS.items() if (found := list(check(evidence)))}
