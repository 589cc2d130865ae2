"""A short run of the fault harness on each store, and proof that each of its checks can fail."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.support.postgres import find_binaries
from tests.support.samples import ROOT
from tests.support.skipping import skip_or_fail_in_ci
from tools.chaos import checks, far_host
from tools.chaos.evidence import AppliedBill, Evidence, SeenRun, SeenWrite, StoredRun

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="NOT TESTED: the harness needs /proc and prlimit")
KINDS = {
    "sqlite": ["kill -9", "SIGSTOP", "locked store", "full store", "clock step", "fork", "reset"],
    "postgresql": ["PostgreSQL restart", "lost commit reply", "locked store", "full store", "host cut off in a write"],
    "pgbouncer": ["PgBouncer killed", "lost commit reply"],
    "standby": ["standby promoted", "lost commit reply"],
}


def chaos(*arguments):
    command = [sys.executable, "-m", "tools.chaos", *arguments]
    # SQLite's files and the logs go to the test's folder. PostgreSQL's user may not enter that.
    folder = {"TMPDIR": os.getcwd()} if "sqlite" in arguments else {}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | folder, **pipes) as harness:
        try:
            output = harness.stdout.read()
        except BaseException:
            harness.terminate()  # a kill would leave its PostgreSQL running
            raise
    return harness.returncode, output


@pytest.mark.starts_processes
@on_linux
@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", KINDS)
def test_the_guarantees_outlast_every_kind_of_fault(kind):
    if kind != "sqlite" and find_binaries() is None:
        skip_or_fail_in_ci("PostgreSQL is not installed")
    status, output = chaos("--store", kind, "--faults", "10")
    assert status == 0, output
    assert "10 faults, 0 violations" in output
    for fault in KINDS[kind]:
        if "cut off" in fault and not far_host.can_be_made():
            pytest.skip("NOT TESTED: to cut a host off needs iproute2, and the right to make network namespaces")
        assert re.search(rf"^  {fault} +[1-9]", output, re.MULTILINE), output


@pytest.mark.starts_processes
@on_linux
@pytest.mark.timeout(600)
def test_unguarded_agents_are_caught_repeating_writes():
    status, output = chaos("--store", "sqlite", "--faults", "0", "--seed", "7", "--agent-mode", "observe")
    assert status == 1, output
    assert re.search(r"Violated on sqlite: no write repeated\n  task-\d+-a was billed \d times", output), output
    assert "Seed 7: 0 faults" in output


FLUSHED = SeenRun("agent", 0, steps=2, is_flushed=True)
WHOLE = StoredRun("finished", steps=2)
LOST = StoredRun("lost", has_ended=False)
BILLS = [AppliedBill("Acme", "flushed", "task", at=5), AppliedBill("Birch", "killed")]
SOUND = Evidence(
    bills=BILLS,
    writes=[
        SeenWrite("Acme", "flushed", bill_for="Acme"),
        SeenWrite("Cedar", "killed early", halt="effect_in_doubt", follows_a_doubt=True),
        SeenWrite("Cedar", "killed early", halt="cancelled", is_superseded=True),
    ],
    called_safe=[("task", 4), ("another", 9)],
    ledger={"Acme": ["failed", "done"], "Birch": ["in_doubt"], "Cedar": ["refused"]},
    seen_runs={
        "flushed": FLUSHED,
        "raised": SeenRun("agent", 0, steps=2, has_raised=True),
        "killed": SeenRun("agent", 0, was_killed=True),
        "killed early": SeenRun("agent", 0, was_killed=True),
        "flooded": replace(FLUSHED, steps=10, may_drop=True),
    },
    stored_runs={
        "flushed": WHOLE,
        "raised": replace(WHOLE, state="stopped"),
        "killed": LOST,
        "flooded": StoredRun("finished", steps=7, facts_missing=6),
        "trace": StoredRun("finished", turns=2),
    },
    counted_drops=6,
    acknowledged_wakes={"handled", "dead", "reset"},
    reset_wakes={"reset"},
    events=3,
    alerted_events=3,
    handled_wakes={"handled"},
    dead_wakes={"dead"},
    acknowledged_spans={("trace", "span")},
    whole_traces={"trace"},
    stored_spans={("trace", "span")},
)


def stored(run_id, run):
    return {"stored_runs": {key: value for key, value in (SOUND.stored_runs | {run_id: run}).items() if value}}


def written(*arguments, **more):
    return {"writes": [SeenWrite(*arguments, **more)]}


def in_the_ledger(vendor, *statuses):
    return {"ledger": SOUND.ledger | {vendor: list(statuses)}}


VIOLATIONS = {
    "a second bill": (checks.repeated_writes, {"bills": [*BILLS, AppliedBill("Acme")]}),
    "another vendor's bill": (checks.dropped_writes, written("Birch", "raised", bill_for="Acme")),
    "a bill that was never made": (checks.dropped_writes, written("Cedar", "raised", bill_for="Cedar")),
    "a finished run that is silent on a write": (checks.dropped_writes, written("Cedar", "flushed")),
    "safe, just after a write": (checks.false_assurances, {"called_safe": [("task", 6)]}),
    "safe in the end": (checks.false_assurances, stored("flushed", replace(WHOLE, task="task", retry_safety="safe"))),
    "a doubt without a cause": (checks.needless_halts, written("Cedar", "raised", halt="effect_in_doubt")),
    "a path that was no other": (
        checks.needless_halts,
        written("Cedar", "raised", halt="retry_diverged", follows_a_doubt=True),
    ),
    "a write after a reset": (checks.writes_after_a_reset, written("Acme", "flushed", is_superseded=True)),
    "a doubt that nobody hears of": (checks.lost_alerts, {"untold_doubts": ["effect"]}),
    "an alert that never came": (checks.lost_alerts, {"alerted_events": 2}),
    "a bill with no effect": (checks.untrue_ledger_entries, in_the_ledger("Acme")),
    "a bill that reads failed": (checks.untrue_ledger_entries, in_the_ledger("Acme", "failed", "refused")),
    "a done effect with no bill": (checks.untrue_ledger_entries, in_the_ledger("Cedar", "done")),
    "a run left running": (checks.untrue_states, stored("any", replace(LOST, state="running"))),
    "a killed run that reads finished": (checks.untrue_states, stored("killed", WHOLE)),
    "a failed run that reads finished": (checks.untrue_states, stored("raised", WHOLE)),
    "a wake that went nowhere": (checks.lost_wakes, {"dead_wakes": set()}),
    "a span that is gone": (checks.lost_spans, {"stored_spans": set()}),
    "a trace with no run": (checks.lost_spans, stored("trace", None)),
    "a trace's run short of a turn": (checks.lost_spans, stored("trace", StoredRun("finished", turns=1))),
    "a flushed run that is gone": (checks.uncounted_losses, stored("flushed", None)),
    "a flushed run with no end": (checks.uncounted_losses, stored("flushed", replace(LOST, steps=2))),
    "a flushed run with a gap": (checks.uncounted_losses, stored("flushed", replace(WHOLE, facts_missing=1))),
    "a gap that is not admitted": (checks.uncounted_losses, stored("flooded", StoredRun("finished", steps=7))),
    "a drop that is not counted": (checks.uncounted_losses, {"counted_drops": 5}),
    "a crash": (checks.broken_processes, {"breakages": ["server#1: it ended by itself with status 1"]}),
    "no trace at all": (checks.missing_work, {"whole_traces": set()}),
}


def test_sound_evidence_passes():
    assert checks.violations(SOUND) == {}


@pytest.mark.parametrize("violation", VIOLATIONS)
def test_a_violation_fails_its_check_and_no_other(violation):
    check, change = VIOLATIONS[violation]
    assert [checks.CHECKS[name] for name in checks.violations(replace(SOUND, **change))] == [check]


def test_every_check_is_shown_to_fail():
    assert {check for check, _ in VIOLATIONS.values()} == set(checks.CHECKS.values())
