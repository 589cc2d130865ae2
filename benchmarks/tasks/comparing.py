"""Gives each contender the same loads, in turns, and compares their CPU."""

import resource
import statistics
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

from benchmarks.databases import SQLITE, durable_postgres, query
from benchmarks.measuring import Target, VoidResult, median_ratio, require_all, rotated
from benchmarks.otlp_sink import OtlpSink
from benchmarks.tasks.agent import Addresses
from benchmarks.tasks.contender import Contender, Load
from benchmarks.tasks.provider import provider_process

MANY, LARGE, CROWD = Load(100, 4000, 200), Load(1, 400_000, 200_000), Load(500, 4000, 200)
OURS = ("Lasthop", "Lasthop on PostgreSQL")
SPANS_IN_A_TASK = {"Langfuse": 6, "Logfire": 9}
"""Logfire has a second one for each stream."""


def run(folder: Path) -> list[Target]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16_384), most_files))  # a socket for each task
    print(", ".join(f"{name} {version(name)}" for name in ("openai", "langfuse", "logfire", "dbos")))
    with ExitStack() as stack:
        provider, postgres = stack.enter_context(provider_process()), stack.enter_context(durable_postgres())
        sinks = {name: stack.enter_context(OtlpSink()) for name in ("Langfuse", "Logfire")}
        stores = {"Lasthop": f"{SQLITE}{folder}/lasthop.db", "DBOS": f"{SQLITE}{folder}/dbos.db"}
        stores["Lasthop on PostgreSQL"] = postgres.new_database()
        everyone = {}
        for name in ("bare", *OURS, "Langfuse", "Logfire", "DBOS"):
            addresses = Addresses(provider, stores.get(name, ""), sinks[name].origin if name in sinks else "")
            everyone[name] = stack.enter_context(closing(Contender(name.split()[0].lower(), addresses)))
        ours = {name: everyone[name] for name in OURS}
        with_bare = {"bare": everyone["bare"], **ours}

        # First, so that it meets new processes and empty stores.
        targets = crowded(ours, CROWD)
        targets += crowded(ours, LARGE._replace(tasks=100))
        targets += compared(everyone, MANY, "process_s", rounds=7, at_most=1.5)
        targets += compared(everyone, LARGE, "loop_s", rounds=15, at_most=2)
        print("\nAt ten times the size:")
        targets += compared(with_bare, Load(1, 4_000_000, 2_000_000), "loop_s", rounds=5, at_most=2)
        targets += compared(with_bare, MANY._replace(tasks=1000), "process_s", rounds=2, at_most=1.5)
        targets += crowded(ours, CROWD._replace(tasks=5000))

        print()
        for name, sink in sinks.items():
            require_all(f"spans of {name}", arrived=sink.spans, sent=SPANS_IN_A_TASK[name] * everyone[name].tasks_done)
        for name, contender in ours.items():
            finished = "SELECT count(*) FROM lasthop_runs WHERE state = 'finished'"
            require_all(f"runs of {name}", arrived=query(stores[name], finished)[0][0], sent=contender.tasks_done)
    return targets


def compared(contenders: dict[str, Contender], load: Load, clock: str, *, rounds: int, at_most: float) -> list[Target]:
    """After one round of warm-up."""
    names, results = list(contenders), {name: [] for name in contenders}
    for number in range(1 + rounds):
        for name in rotated(names, number):
            results[name].append(result := contenders[name].run(load))
            if result.failures:
                raise VoidResult(f"A task of {name} failed: {result.failures[0]}")
    seconds = {name: [getattr(each, clock) for each in results[name][1:]] for name in names}
    ratios = {name: median_ratio(seconds[name], seconds["bare"]) for name in names}
    what = f"{load}: {'process' if clock == 'process_s' else 'event loop'} CPU"
    print(f"\n{what} for each task; medians of {rounds} rounds")
    for name in names:
        print(f"{name:22} {statistics.median(seconds[name]) * 1000:8.1f} ms {ratios[name]:6.2f} / bare")
    return [Target(f"{what} of {name} over the bare agent's", ratios[name], at_most) for name in OURS]


def crowded(contenders: dict[str, Contender], load: Load) -> list[Target]:
    targets = []
    print(f"\n{load}")
    for name, contender in contenders.items():
        result = contender.run(load)
        print(f"{name:22} {result.most_threads} threads, {len(result.failures)} failed", *result.failures[:1])
        targets += [
            Target(f"{load}: the most threads of {name}", result.most_threads, at_most=32),
            Target(f"{load}: the failed tasks of {name}", len(result.failures), at_most=0),
        ]
    return targets
