"""The time from a wake to its handler's start, and the sessions that workers get through.

The handlers do nothing but note the time.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lasthop
from benchmarks.databases import durable_postgres
from benchmarks.measuring import Target, VoidResult

SINGLES, SESSIONS = 30, 300
AIM_S = 0.25
MODULE = """
import time, lasthop

@lasthop.agent("bench")
def handle(run, wakes):
    with open("starts", "a") as starts:
        starts.write(f"{time.time()}\\n")
"""


def run(folder: Path) -> list[Target]:
    (folder / "bench_agent.py").write_text(MODULE)
    print(f"\n{'store':<12}{'workers':>8}{'median ms':>11}{'worst ms':>10}{'sessions/s':>12}")
    with durable_postgres() as server:
        urls = {
            "SQLite": [f"sqlite:///{folder}/{count}.db" for count in (1, 2)],
            "PostgreSQL": [server.new_database() for _ in (1, 2)],
        }
        medians = {name: [measure(folder, name, *each) for each in enumerate(urls[name], 1)] for name in urls}
    return [
        Target(f"the median time from wake to start on {name}, over {AIM_S:g} s,", max(each) / AIM_S, at_most=1)
        for name, each in medians.items()
    ]


def measure(folder: Path, name: str, count: int, url: str) -> float:
    lasthop.init(url)
    starts = folder / "starts"
    starts.write_text("")
    with workers(folder, url, count):
        waits = []
        for number in range(SINGLES + 1):
            asked_at = time.time()
            lasthop.wake("bench", session=f"single-{number}", reason="bench")
            waits.append(started(starts, number + 1)[-1] - asked_at)
            time.sleep(0.2 + number % 7 / 100)  # idle again, and out of step with the sweep
        del waits[0]  # it includes the workers' start
        due_at = time.time() + 5
        for number in range(SESSIONS):
            lasthop.wake("bench", session=f"many-{number}", reason="bench", at=due_at)
        if time.time() > due_at:
            raise VoidResult("The wakes were due before all were stored.")
        rate = SESSIONS / (max(started(starts, SINGLES + 1 + SESSIONS)) - due_at)
    print(f"{name:<12}{count:>8}{statistics.median(waits) * 1000:>11.0f}{max(waits) * 1000:>10.0f}{rate:>12.1f}")
    return statistics.median(waits)


@contextmanager
def workers(folder: Path, url: str, count: int) -> Iterator[None]:
    command = [sys.executable, "-u", "-m", "lasthop", "worker", "bench_agent.py"]
    options = {"cwd": folder, "env": os.environ | {"LASTHOP_URL": url}, "stdout": subprocess.DEVNULL}
    processes = [subprocess.Popen(command, **options) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()


def started(starts: Path, count: int) -> list[float]:
    give_up_at = time.monotonic() + 120
    while len(lines := starts.read_text().split("\n")[:-1]) < count:
        if time.monotonic() > give_up_at:
            raise VoidResult(f"Only {len(lines)} of {count} sessions ran.")
        time.sleep(0.02)
    return list(map(float, lines))
