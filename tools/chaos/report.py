"""The trials as a table, with a column for each store, and the violations below it."""

from collections.abc import Iterator

from tools.chaos.checks import CHECKS, proven_drops
from tools.chaos.evidence import Evidence
from tools.chaos.plan import KINDS
from tools.chaos.trial import Trial

_SHOWN_VIOLATIONS = 10


def report(trials: list[Trial]) -> Iterator[str]:
    for title, section in (("Faults on live work", _faults), ("Work", _work), ("Checks", _checks)):
        columns = [section(trial) for trial in trials]
        yield _row(f"\n{title:<48}", [trial.store for trial in trials])
        for name in columns[0]:
            yield _row(f"  {name:<46}", [column[name] for column in columns])
    for trial in trials:
        for name, found in trial.violations.items():
            yield f"\nViolated on {trial.store}: {name}"
            yield from (f"  {each}" for each in found[:_SHOWN_VIOLATIONS])


def _row(label: str, cells: list[object]) -> str:
    return label + "".join(f"{cell:>12}" for cell in cells)


def _faults(trial: Trial) -> dict[str, object]:
    counts = {kind.name: trial.landed[kind.name] if kind.share_on(trial.store) else "-" for kind in KINDS}
    return counts | {"all": trial.landed.total(), "more that missed, and are not counted": trial.missed}


def _work(trial: Trial) -> dict[str, object]:
    evidence = trial.evidence
    return {
        "seconds": round(trial.seconds),
        "writes applied": len(evidence.bills),
        "writes left in doubt": sum(bool({"in_doubt", "in_flight"} & {*each}) for each in evidence.ledger.values()),
        "messages typed again": evidence.messages_typed_again,
        "calls halted": sum(write.halt is not None for write in evidence.writes),
        "events that were alerted": evidence.events,
        **_runs(evidence),
        "wakes acknowledged": len(evidence.acknowledged_wakes),
        "wakes in dead letters": len(evidence.dead_wakes),
        "spans acknowledged": len(evidence.acknowledged_spans),
        "facts that flushed runs lack (small queue)": proven_drops(evidence),
        "records counted as dropped": evidence.counted_drops,
    }


def _runs(evidence: Evidence) -> dict[str, int]:
    seen, stored = evidence.seen_runs, evidence.stored_runs
    killed = {run_id for run_id, run in seen.items() if run.is_cut_short}
    return {
        "runs": len(seen),
        "runs that were retries": sum((run.attempt or 1) > 1 for run in stored.values()),
        "runs confirmed by flush()": sum(run.is_flushed for run in seen.values()),
        "runs killed": len(killed),
        "runs killed before they were stored": len(killed - stored.keys()),
    }


def _checks(trial: Trial) -> dict[str, object]:
    return {name: f"{len(trial.violations[name])} FAILED" if name in trial.violations else "ok" for name in CHECKS}
