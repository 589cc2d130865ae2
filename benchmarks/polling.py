"""What open pages cost the application that has mounted Lasthop: one poll, and thousands of idle tabs."""

import asyncio
import itertools
import os
import random
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import aiohttp

import lasthop
from benchmarks import open_chats
from benchmarks.databases import SQLITE, durable_postgres
from benchmarks.measuring import Target, VoidResult, median_ratio
from tests.support import scenes
from tests.support.ports import free_port
from tests.support.servers import bearer

TABS = 2000
SIZES = ((TABS, 3), (TABS, 30))
"""Tabs, and the tasks in the session of each."""
WAIT_S, PATIENCE_S, CHANGED_S, IDLE_S = 28, 8, 0.3, 2.0
"""As in the element."""
_POLLS, _ROUNDS, _WINDOW_S, _CHANGES = 50, 7, 20, 10


def run(folder: Path) -> list[Target]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    targets = []
    with durable_postgres() as postgres:
        for (tabs, tasks), database in itertools.product(SIZES, ("SQLite", "PostgreSQL")):
            url = f"{SQLITE}{folder}/chats-{tabs}-{tasks}.db" if database == "SQLite" else postgres.new_database()
            open_chats.fill(url, folder, tabs=tabs, tasks=tasks)
            print(f"\n{database}, {tabs:,} sessions of {tasks} tasks", flush=True)
            with _serving(url) as port:
                found = asyncio.run(_measure(port, tabs))
            targets += [
                Target(f"{each.name} on {database}, with {tasks} tasks,", each.value, each.at_most) for each in found
            ]
    return targets


@contextmanager
def _serving(url: str) -> Iterator[int]:
    port = free_port()
    command = ["uvicorn", "benchmarks.polled_host:app", f"--port={port}", "--log-level=warning", "--no-access-log"]
    environment = {**os.environ, "LASTHOP_URL": url, "LASTHOP_ADMIN_TOKEN": "unused"}
    with subprocess.Popen([sys.executable, "-m", *command], env=environment, cwd=Path(__file__).parents[1]) as server:
        try:
            yield port
        finally:
            server.terminate()


class _Tab:
    """Asks as `<lasthop-notice>` does in a visible tab, over a connection of its own."""

    def __init__(self, client: aiohttp.ClientSession, number: int) -> None:
        self.session, self.kind = open_chats.session_of(number), open_chats.kind_of(number)
        self.path = f"/lasthop/api/v1/sessions/{self.session}/notices"
        self.headers = bearer(lasthop.session(self.session).viewer_token())
        self.shown: dict = {}
        self.has_news = asyncio.Event()
        self._client = client

    async def stay_open(self) -> None:
        # The first wait is cut short, as if the tabs had been opened at different times.
        waits = itertools.chain([random.uniform(0, WAIT_S)], itertools.repeat(WAIT_S))
        for wait_s in waits:
            asked_at = time.monotonic()
            pace_s = CHANGED_S if await self.ask(wait_s) else IDLE_S
            await asyncio.sleep(asked_at + pace_s - time.monotonic())

    async def ask(self, wait_s: float) -> bool:
        query, timeout = {"seen": self.shown.get("tag", ""), "wait": wait_s}, aiohttp.ClientTimeout(wait_s + PATIENCE_S)
        async with self._client.get(self.path, params=query, headers=self.headers, timeout=timeout) as answer:
            if answer.status != 204:
                self.shown = await answer.json()
                self.has_news.set()
            return answer.status != 204


async def _measure(port: int, count: int) -> list[Target]:
    async with _client(port) as host, _client(port) as browsers:
        tabs = [_Tab(browsers, number) for number in range(count)]
        polls = await _poll_costs(host, tabs)
        alone = await _route_times(host, 1.5)
        began = await _usage(host)
        for start in range(0, count, 100):
            await asyncio.gather(*(tab.ask(0) for tab in tabs[start : start + 100]))
        opening_s = (await _usage(host))["cpu_s"] - began["cpu_s"]
        if any(bool(tab.shown["notices"]) != (tab.kind == "stopped") for tab in tabs):
            raise VoidResult("A tab shows the wrong notices.")
        async with _open(tabs):
            before, began_at = await _usage(host), time.monotonic()
            await asyncio.sleep(_WINDOW_S)
            after, window_s = await _usage(host), time.monotonic() - began_at
            changed = random.sample([tab for tab in tabs if tab.kind == "finished"], _CHANGES)
            beside, *delays = await asyncio.gather(
                _route_times(host, 3), *(_change(tab, place * 0.17) for place, tab in enumerate(changed))
            )
    cores = (after["cpu_s"] - before["cpu_s"]) / window_s
    print(f"A tab's first question: {opening_s / count * 1000:.1f} ms of CPU")
    print(f"{count:,} idle tabs: {cores:.3f} cores, {after['threads']} threads")
    for name, times in (("alone", alone), ("beside the tabs", beside)):
        median, slowest = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"The host's route {name}: median {median * 1000:.2f} ms, 95th percentile {slowest * 1000:.2f} ms")
    print(f"A change shows after {statistics.median(delays):.2f} s, and {max(delays):.2f} s at worst", flush=True)
    return [
        Target("the dearest poll over an empty route", polls, 4),
        Target(f"the cores for {count:,} idle tabs", cores, 0.1 * count / TABS),
        Target("the host's route beside them", statistics.median(beside) / statistics.median(alone), 2),
        Target("the seconds until a change shows", max(delays), 2),
    ]


@asynccontextmanager
async def _client(port: int) -> AsyncIterator[aiohttp.ClientSession]:
    # It lets go of an idle connection before uvicorn does. A browser would ask again by itself.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", connector=connector, raise_for_status=True) as client:
        for _ in range(600):
            with suppress(aiohttp.ClientConnectorError):
                await _usage(client)
                break
            await asyncio.sleep(0.05)
        yield client


@asynccontextmanager
async def _open(tabs: list[_Tab]) -> AsyncIterator[None]:
    """A tab that gets no answer, or a failure, ends the benchmark."""
    async with asyncio.TaskGroup() as group:
        staying = []
        for start in range(0, len(tabs), 100):
            staying += [group.create_task(tab.stay_open()) for tab in tabs[start : start + 100]]
            await asyncio.sleep(0.1 if start < TABS else 0.3)  # a faster crowd would overload one process
        await asyncio.sleep(IDLE_S)
        yield
        for task in staying:
            task.cancel()


async def _usage(host: aiohttp.ClientSession) -> dict[str, float]:
    async with host.get("/usage") as answer:
        return await answer.json()


async def _poll_costs(host: aiohttp.ClientSession, tabs: list[_Tab]) -> float:
    """One request at a time, so that no two share a question to the store. Gives the highest ratio."""
    by_kind = {tab.kind: tab for tab in tabs}
    asked = {"an empty route": ("/empty", {})}
    asked |= {f"notices, {kind}": (tab.path, tab.headers) for kind, tab in by_kind.items()}
    asked["notice, stopped"] = (by_kind["stopped"].path.removesuffix("s"), by_kind["stopped"].headers)
    costs: dict[str, list[float]] = {name: [] for name in asked}
    for _, (name, (path, headers)) in itertools.product(range(_ROUNDS + 1), asked.items()):
        before = await _usage(host)
        for _ in range(_POLLS):
            async with host.get(path, headers=headers) as answer:
                await answer.read()
        costs[name].append(((await _usage(host))["cpu_s"] - before["cpu_s"]) / _POLLS)
    ratios = {name: median_ratio(rounds[1:], costs["an empty route"][1:]) for name, rounds in costs.items()}
    for name, rounds in costs.items():
        print(f"{name:18} {statistics.median(rounds[1:]) * 1e6:6.0f} µs of the server's CPU {ratios[name]:5.2f}")
    return max(ratios.values())


async def _route_times(host: aiohttp.ClientSession, for_s: float) -> list[float]:
    times, until = [], time.monotonic() + for_s
    while (began_at := time.monotonic()) < until:
        async with host.get("/empty") as answer:
            await answer.read()
        times.append(time.monotonic() - began_at)
        await asyncio.sleep(0.01)
    return times


async def _change(tab: _Tab, after_s: float) -> float:
    """The seconds from a run's end in this process, before anything is stored, until its tab has the notice."""
    await asyncio.sleep(after_s)
    run_id, ended_at = scenes.crashed(session=tab.session, task="new").id, time.monotonic()
    while [(each["run_id"], each["state"]) for each in tab.shown["notices"]] != [(run_id, "stopped")]:
        tab.has_news.clear()
        await asyncio.wait_for(tab.has_news.wait(), 60)
    return time.monotonic() - ended_at
