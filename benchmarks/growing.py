"""How the tape and a write's time grow with a task's length, and memory with the number of runs."""

import multiprocessing
import re
import statistics
from pathlib import Path

import lasthop
from benchmarks.measuring import Target, VoidResult, require_all
from benchmarks.stores import finished_runs, flush_facts, value_in
from benchmarks.turns import take_turns

SHORT, LONG, ROUNDS = 100, 1000, 3
RUNS, SETTLED_AFTER = 100_000, 20_000


def run(folder: Path) -> list[Target]:
    rounds = [[_task(folder / f"{turns}-{n}.db", turns) for turns in (SHORT, LONG)] for n in range(ROUNDS)]
    short, long = (
        [statistics.median(values) for values in zip(*each, strict=True)] for each in zip(*rounds, strict=True)
    )
    print(f"Medians of {ROUNDS} rounds.\n{'turns':>6} {'tape, B/turn':>13} {'write, µs':>10} {'turn, µs':>10}")
    for turns, (tape, write, turn) in ((SHORT, short), (LONG, long)):
        print(f"{turns:6,} {tape:13,.0f} {write * 1e6:10,.0f} {turn * 1e6:10,.0f}")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        early, late = pool.apply(_memory_of_many_runs, (folder / "many.db",))
    print(f"Resident memory: {early:.1f} MB after {SETTLED_AFTER:,} runs, {late:.1f} MB after {RUNS:,}.")
    return [
        Target("The tape per turn in the long task, over the short one's", long[0] / short[0], at_most=1.1),
        Target("The time per write in the long task, over the short one's", long[1] / short[1], at_most=1.25),
        Target("The memory after all runs, over that after a fifth", late / early, at_most=1.05),
    ]


def _task(path: Path, turns: int) -> tuple[float, float, float]:
    """Per turn: the tape's bytes, a write's wall time, and the wall time of a request that holds the whole history."""
    lasthop.init(f"sqlite:///{path}")
    flush_facts()
    with lasthop.run("billing", task="t") as run:
        seconds = take_turns(turns)
    verdict = lasthop.why(run.id)
    if (verdict.tape, [effect.status for effect in verdict.side_effects]) != ("complete", ["done"] * turns):
        raise VoidResult("A task's tape or ledger is not whole.")
    lasthop.init(mode="off")
    tape = sum(value_in(path, f"SELECT sum(length(body)) FROM lasthop_{table}") for table in ("tape", "blobs"))
    return tape / turns, *seconds


def _memory_of_many_runs(path: Path) -> tuple[float, float]:
    @lasthop.tool(effect="read")
    def look_up(order: int) -> dict:
        return {"order": order}

    lasthop.init(f"sqlite:///{path}")
    resident = {}
    for number in range(1, RUNS + 1):
        with lasthop.run("billing", session=f"chat-{number}", task=number) as run, run.stage("orchestration"):
            look_up(number)
        if number % 1000 == 0:
            flush_facts()
            resident[number] = int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
    require_all("runs", arrived=finished_runs(path), sent=RUNS)
    return resident[SETTLED_AFTER], resident[RUNS]
