"""The wall time of one guarded write.

A round is one run with 50 writes, or one DBOS workflow with 50 steps. Opening and closing it is in the figures.
"""

import itertools
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from dbos import DBOS

import lasthop
from benchmarks.databases import SQLITE, connect, durable_postgres, query
from benchmarks.measuring import Target, interleave, require_all
from benchmarks.reporting import print_costs
from benchmarks.stores import flush_facts

WRITES = 50
ROUNDS, WARM_UP = 21, 3
RESULT = "r" * 200


def run(folder: Path) -> list[Target]:
    print(f"The peer is dbos {version('dbos')}. Medians of {ROUNDS} rounds.\n\nSQLite {sqlite3.sqlite_version}")
    compare(*(f"{SQLITE}{folder / name}.db" for name in ("lasthop", "dbos", "floor")))
    with durable_postgres() as server:
        compare(*(server.new_database() for _ in range(3)))
    return []


def compare(lasthop_url: str, dbos_url: str, floor_url: str) -> None:
    with (
        closing(GuardedWrites(lasthop_url)) as writes,
        closing(DurableSteps(dbos_url)) as steps,
        closing(Floor(floor_url)) as floor,
    ):
        costs = interleave([writes, steps, floor], operations=WRITES, rounds=ROUNDS, warm_up=WARM_UP)
        sent = (WARM_UP + ROUNDS) * WRITES
        require_all("writes with their results", arrived=writes.count_stored(), sent=sent)
        require_all("steps with their results", arrived=steps.count_stored(), sent=sent)
        require_all("rows of the floor", arrived=floor.count_stored(), sent=sent)
    print_costs(costs, ("wall", "flushed"), peer=steps.name, floor=floor.name)


class GuardedWrites:
    name = "Lasthop write"

    def __init__(self, url: str) -> None:
        self._url = url
        self._rounds = itertools.count()
        lasthop.init(url)

        @lasthop.tool(effect="write")
        def refund(order: str) -> str:
            return RESULT

        self._refund = refund

    def work(self) -> None:
        number = next(self._rounds)
        with lasthop.run("billing", session="chat-1", task=f"m-{number}"):
            for write in range(WRITES):
                self._refund(f"order-{number}-{write}")

    def flush(self) -> None:
        flush_facts()

    def count_stored(self) -> int:
        done = "lasthop_effects JOIN lasthop_effect_contents ON effect_id = id WHERE status = 'done'"
        return sum(RESULT.encode() in (result or b"") for (result,) in query(self._url, f"SELECT result FROM {done}"))

    def close(self) -> None:
        lasthop.init(self._url, mode="off")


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
        def billing(number: int) -> None:
            for step in range(WRITES):
                refund(f"order-{number}-{step}")

        self._billing = billing
        DBOS.launch()

    def work(self) -> None:
        self._billing(next(self._rounds))

    def flush(self) -> None:
        """A workflow is stored when it returns."""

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

    def work(self) -> None:
        for number in itertools.islice(self._ids, WRITES):
            self._synced.execute(self._intend, (number, f"order-{number}"))
            self._unsynced.execute(self._settle, (RESULT, number))

    def flush(self) -> None:
        """Nothing is left to other threads."""

    def count_stored(self) -> int:
        return query(self._url, "SELECT result FROM writes").count((RESULT,))

    def close(self) -> None:
        self._synced.close()
        self._unsynced.close()
