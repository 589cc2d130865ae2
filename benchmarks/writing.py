"""The wall time of one guarded write after a model's turn, in an application and in a worker.

A round is one run with 50 turns, of which only the writes are timed, or one DBOS workflow with 50 steps.
"""

import itertools
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

from dbos import DBOS

import lasthop
from benchmarks.databases import SQLITE, connect, durable_postgres, query
from benchmarks.measuring import Target, VoidResult, median_ratio, require_all, rotated
from benchmarks.stores import flush_facts
from benchmarks.turns import RESULT, take_turns

ROUNDS = {50: 21, 500: 3}
"""By the writes in each."""
WARM_UP = 2
WORKERS_MODULE = """
import lasthop
from benchmarks.turns import take_turns

@lasthop.agent("billing")
def handle(run, wakes):
    seconds = take_turns(wakes[0].data).writing
    lasthop.flush(60)
    print("seconds", seconds, flush=True)
"""


def run(folder: Path) -> list[Target]:
    print(f"The peer is dbos {version('dbos')}.\n\nSQLite {sqlite3.sqlite_version}")
    (folder / "bench_agent.py").write_text(WORKERS_MODULE)
    urls = [f"{SQLITE}{folder / name}.db" for name in ("lasthop", "dbos", "floor")]
    targets = compare(folder, "SQLite", *urls, at_most=1 / 3)
    print()
    with durable_postgres() as server:
        return targets + compare(folder, "PostgreSQL", *(server.new_database() for _ in range(3)), at_most=1)


def compare(folder: Path, kind: str, url: str, dbos_url: str, floor_url: str, *, at_most: float) -> list[Target]:
    targets = []
    with ExitStack() as stack:
        ours = [stack.enter_context(closing(GuardedWrites(url))), stack.enter_context(closing(InAWorker(folder, url)))]
        steps, floor = (stack.enter_context(closing(each)) for each in (DurableSteps(dbos_url), Floor(floor_url)))
        contenders = [*ours, steps, floor]
        in_turns(contenders, 50, WARM_UP)
        for writes, rounds in ROUNDS.items():
            seconds = in_turns(contenders, writes, rounds)
            ratios = {name: median_ratio(each, seconds[steps.name]) for name, each in seconds.items()}
            print(f"{writes} writes in a task; medians of {rounds} rounds")
            for name, each in seconds.items():
                print(f"  {name:22} {statistics.median(each) * 1000:6.2f} ms {ratios[name]:6.2f} / peer")
            targets += [
                Target(f"{each.name} on {kind}, one of {writes}, over a DBOS step", ratios[each.name], at_most)
                for each in ours
            ]
        sent = 50 * WARM_UP + sum(writes * rounds for writes, rounds in ROUNDS.items())
        require_all("writes with their results", arrived=ours[0].count_stored(), sent=2 * sent)
        require_all("steps with their results", arrived=steps.count_stored(), sent=sent)
        require_all("rows of the floor", arrived=floor.count_stored(), sent=sent)
    return targets


def in_turns(contenders: list, writes: int, rounds: int) -> dict[str, list[float]]:
    seconds = {each.name: [] for each in contenders}
    for number in range(rounds):
        for contender in rotated(contenders, number):
            seconds[contender.name].append(contender.seconds_for_each(writes))
    return seconds


class GuardedWrites:
    name = "A write"

    def __init__(self, url: str) -> None:
        self._url = url
        self._rounds = itertools.count()
        lasthop.init(url)

    def seconds_for_each(self, writes: int) -> float:
        with lasthop.run("billing", session="chat-1", task=f"m-{next(self._rounds)}"):
            seconds = take_turns(writes).writing
        flush_facts()
        return seconds

    def count_stored(self) -> int:
        done = "lasthop_effects JOIN lasthop_effect_contents ON effect_id = id WHERE status = 'done'"
        return sum(RESULT.encode() in (result or b"") for (result,) in query(self._url, f"SELECT result FROM {done}"))

    def close(self) -> None:
        lasthop.init(self._url, mode="off")


class InAWorker:
    name = "A write in a worker"

    def __init__(self, folder: Path, url: str) -> None:
        command = [sys.executable, "-m", "lasthop", "worker", "bench_agent.py"]
        environment = os.environ | {"LASTHOP_URL": url, "PYTHONPATH": str(Path(__file__).parents[1])}
        self._worker = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)

    def seconds_for_each(self, writes: int) -> float:
        lasthop.wake("billing", session="fleet-1", reason="bench", data=writes)
        for line in self._worker.stdout:
            if line.startswith("seconds "):
                time.sleep(0.2)  # its work after the run must not fall into another's round
                return float(line.split()[1])
        raise VoidResult("The worker has ended.")

    def close(self) -> None:
        self._worker.terminate()
        self._worker.communicate()


class DurableSteps:
    name = "DBOS step (peer)"

    def __init__(self, url: str) -> None:
        self._rounds = itertools.count()
        # This version has no admin server, and reaches for Conductor only when it is given a key.
        DBOS(config={"name": "billing", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})

        @DBOS.step()
        def refund(order: str) -> str:
            return RESULT

        @DBOS.workflow()
        def billing(number: int, steps: int) -> float:
            started = time.perf_counter()
            for step in range(steps):
                refund(f"order-{number}-{step}")
            return (time.perf_counter() - started) / steps

        self._billing = billing
        DBOS.launch()

    def seconds_for_each(self, writes: int) -> float:
        return self._billing(next(self._rounds), writes)

    def count_stored(self) -> int:
        return sum(
            step["output"] == RESULT
            for workflow in DBOS.list_workflows(status="SUCCESS")
            for step in DBOS.list_workflow_steps(workflow.workflow_id)
        )

    def close(self) -> None:
        DBOS.destroy(destroy_registry=True)


class Floor:
    """The least that guards a write, on the bare driver: a synced intent, and then a result that is not synced."""

    name = "floor"

    def __init__(self, url: str) -> None:
        self._url = url
        self._ids = itertools.count()
        self._synced, self._unsynced = connect(url), connect(url)
        if url.startswith(SQLITE):
            mark = "?"
            self._synced.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            self._unsynced.execute("PRAGMA synchronous = NORMAL")
        else:
            mark = "%s"
            self._unsynced.execute("SET synchronous_commit = off")
        self._synced.execute("CREATE TABLE writes (id INTEGER PRIMARY KEY, arguments TEXT, result TEXT)")
        self._intend = f"INSERT INTO writes VALUES ({mark}, {mark}, NULL)"
        self._settle = f"UPDATE writes SET result = {mark} WHERE id = {mark}"

    def seconds_for_each(self, writes: int) -> float:
        started = time.perf_counter()
        for number in itertools.islice(self._ids, writes):
            self._synced.execute(self._intend, (number, f"order-{number}"))
            self._unsynced.execute(self._settle, (RESULT, number))
        return (time.perf_counter() - started) / writes

    def count_stored(self) -> int:
        return query(self._url, "SELECT result FROM writes").count((RESULT,))

    def close(self) -> None:
        self._synced.close()
        self._unsynced.close()
