"""The guarantees. Each check yields its violations."""

from collections import Counter
from collections.abc import Callable, Iterator

from tools.chaos.evidence import Evidence, SeenRun, StoredRun

_MAY_HAVE_HAPPENED = {"done", "in_flight", "in_doubt"}
_TURNS_IN_A_TRACE = 2
_FACTS_IN_A_STEP = 2


def repeated_writes(evidence: Evidence) -> Iterator[str]:
    for vendor, count in Counter(evidence.bills).items():
        if count > 1:
            yield f"{vendor} was billed {count} times; the ledger has {evidence.ledger.get(vendor, [])}"


def untrue_ledger_entries(evidence: Evidence) -> Iterator[str]:
    billed = set(evidence.bills)
    for vendor in sorted(billed):
        if _MAY_HAVE_HAPPENED.isdisjoint(statuses := evidence.ledger.get(vendor, [])):
            yield f"{vendor} was billed, and the ledger has {statuses}"
    for vendor, statuses in evidence.ledger.items():
        if "done" in statuses and vendor not in billed:
            yield f"{vendor} was never billed, and the ledger has {statuses}"


def untrue_states(evidence: Evidence) -> Iterator[str]:
    for run_id, stored in evidence.stored_runs.items():
        seen = evidence.seen_runs.get(run_id)
        if stored.state == "running":
            yield f"run {run_id} is still running: {seen}"
        elif seen and seen.is_cut_short and stored.state != "lost":
            yield f"run {run_id} was killed, and reads {stored.state}: {seen}"
        elif seen and seen.has_raised and stored.state == "finished":
            yield f"run {run_id} raised, and reads finished: {seen}"


def lost_wakes(evidence: Evidence) -> Iterator[str]:
    for wake in sorted(evidence.acknowledged_wakes - evidence.handled_wakes - evidence.dead_wakes):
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
    "no run left running; killed runs read lost": untrue_states,
    "no acknowledged wake lost": lost_wakes,
    "no acknowledged span lost": lost_spans,
    "no loss that is not counted": uncounted_losses,
    "no crash, hang or internal error": broken_processes,
    "every kind of work was done": missing_work,
}


def violations(evidence: Evidence) -> dict[str, list[str]]:
    return {name: found for name, check in CHECKS.items() if (found := list(check(evidence)))}
