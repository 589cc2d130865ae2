"""The notice, `why` and the console's pages, with 100,000 and with 1,000,000 runs in the last 30 days."""

import gc
import json
import math
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import commands, large_store, sample_runs
from benchmarks.large_store import ENDLESS_SESSION, RARE_RUNS, TIMED_AGENT, WOKEN_AGENT, Filled
from benchmarks.measuring import Target, VoidResult, interleave, median_ratio
from lasthop._diagnosis.verdicts.phrases import money
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import RunFilter
from lasthop._operations import findings, runs
from lasthop._store.store import Store

SIZES = (100_000, 1_000_000)
ROUNDS, WARM_UP = 15, 2
AIM_MS = 100
_RARE_CAUSE = "auth_invalid"


class Reading(NamedTuple):
    name: str
    work: Callable[[], object]

    def flush(self) -> None:
        pass


def run(folder: Path) -> list[Target]:
    sample_runs.record(f"sqlite:///{folder / 'sample.db'}")
    with closing(Store(large_store.location_of(folder / "sample.db"))) as store:
        findings.catch_up(store, None, math.inf)  # as a server would have; the copies take that over
    filled = [_prepare(folder, size) for size in SIZES]
    with ExitStack() as stack:
        readings = []
        for each in filled:
            client = stack.enter_context(commands.serving(each.path))
            store = stack.enter_context(closing(Store(large_store.location_of(each.path))))
            _check(client, each)
            client.close()
            readings.append((client, _readings(client, store, each)))
        gc.freeze()  # or each round's collection walks a million copies
        stack.callback(gc.unfreeze)
        print(f"\nMedians of {ROUNDS} rounds, in ms.\n{'':32} {SIZES[0]:>9,} {SIZES[1]:>9,} {'ratio':>6}")
        (small_client, small), (large_client, large) = readings
        figures = {name: _compare(name, small[name], large[name], (small_client, large_client)) for name in small}
    steepest, slowest = (max(figures, key=lambda name: figures[name][place]) for place in (0, 1))
    print(f"The slowest at {SIZES[1]:,} is {slowest}, with {figures[slowest][1]:.0f} ms; the aim is {AIM_MS}.")
    named = [name for name, (ratio, _) in figures.items() if ratio > 2] or [steepest]
    return [Target(f"The growth of {name}", figures[name][0], 2) for name in named]


def _prepare(folder: Path, size: int) -> Filled:
    started = time.perf_counter()
    filled = large_store.fill(folder / f"{size}.db", folder / "sample.db", size)
    folding = time.perf_counter()
    with closing(Store(large_store.location_of(filled.path))) as store:
        store.rollups.rebuild()
    print(
        f"{size:,} runs: filled in {folding - started:.0f} s, folded in {time.perf_counter() - folding:.0f} s, "
        f"{filled.path.stat().st_size / 1e6:,.0f} MB.",
        flush=True,
    )
    return filled


def _readings(client: commands.Client, store: Store, filled: Filled) -> dict[str, Callable[[], object]]:
    older = filled.copies[len(filled.copies) // 2 :]
    stopped = next(copy for copy in older if copy.kind == "rate limited" and copy.session.startswith("chat"))
    session = _chat_with_one_notice(filled)
    numbered = next(copy for copy in older if copy.agent == TIMED_AGENT and copy.kind == "answered")
    run_id = f"{stopped.id}0000"
    pages = {
        "the notice": f"/api/v1/sessions/{session}/notice",
        "the notice, 1% of all runs": f"/api/v1/sessions/{ENDLESS_SESSION}/notice",
        "the run JSON": f"/api/v1/runs/{run_id}",
        "Overview, 1h": "/?window=1h",
        "Overview, 24h": "/?window=24h",
        "Overview, 30d": "/?window=30d",
        "Runs": "/runs",
        "Runs by agent": "/runs?agent=search",
        "Runs, stopped": "/runs?state=stopped",
        "Runs, lost": "/runs?state=lost",
        "Runs, running": "/runs?state=running&limit=2",
        "Runs by a rare cause": f"/runs?cause={_RARE_CAUSE}",
        "Runs by agent and a rare cause": f"/runs?agent=support&cause={_RARE_CAUSE}&limit=10",
        "Runs by blocker": "/runs?blocker=publication_validation",
        "Runs by a tag of 0.5%": "/runs?tag=tenant=tenant-7",
        "Runs by a tag of all": "/runs?tag=region=eu",
        "Runs by task": f"/runs?task={stopped.task}",
        "Runs by session": f"/runs?session={session}",
        "a run's page": f"/runs/{run_id}",
        "Decisions": "/decisions",
        "Agents": "/agents",
        "Cost": "/cost",
        "Errors": "/errors",
        "Diagnoses": "/diagnoses?limit=20",
        "/metrics": "/metrics",
    }
    searches = {"Find a run": run_id, "Find a task": stopped.task}
    return {
        "why": partial(_one, store, RunFilter(roots_only=True, limit=1)),
        "why ID": partial(runs.diagnose, store, run_id),
        "why AGENT#N": partial(_one, store, RunFilter(agent=TIMED_AGENT, number=numbered.number + 1, limit=2)),
        **{name: partial(client.ask, path) for name, path in pages.items()},
        **{name: partial(_find, client, text) for name, text in searches.items()},
        "Find nothing": partial(client.ask, "/find?q=no-such-thing", status=404),
    }


def _chat_with_one_notice(filled: Filled) -> str:
    """With as many runs at either size."""
    by_session: dict[str, list[str]] = {}
    for copy in filled.copies:
        by_session.setdefault(copy.session, []).append(copy.kind)
    return next(
        name
        for name, (*earlier, last) in by_session.items()
        if name.startswith("chat")
        and last == "rate limited"
        and len(earlier) == 3
        and all(kind.startswith("answered") for kind in earlier)
    )


def _one(store: Store, wanted: RunFilter) -> None:
    _require("The number of runs that `why` found", len(store.runs.diagnose(wanted)), 1)


def _find(client: commands.Client, text: str) -> None:
    client.ask(client.redirect_of(f"/find?q={text}"))


def _compare(name: str, small: Callable, large: Callable, clients: tuple[commands.Client, ...]) -> tuple[float, float]:
    """The ratio, and the larger's milliseconds."""
    for client in clients:
        client.close()
    costs = interleave([Reading("small", small), Reading("large", large)], operations=1, rounds=ROUNDS, warm_up=WARM_UP)
    less, more = costs["small"].wall, costs["large"].wall
    ratio, large_ms = median_ratio(more, less), statistics.median(more) * 1000
    print(f"{name:32} {statistics.median(less) * 1000:9.1f} {large_ms:9.1f} {ratio:6.2f}", flush=True)
    return ratio, large_ms


def _check(client: commands.Client, filled: Filled) -> None:
    """Against what was put in, not against the store."""

    def answer(path: str):
        return json.loads(client.ask(f"/api/v1/{path}"))

    def require_shown(page: str, *figures: str) -> None:
        shown = client.ask(page).decode()
        for figure in figures:
            if not re.search(rf"(?<![\d,]){re.escape(figure)}(?![\d,])", shown):
                raise VoidResult(f"{page} does not show {figure}.")

    def tasks_since(since: float) -> list[large_store.Sample]:
        return [filled.samples[copy.kind] for copy in filled.copies if copy.second >= since]

    for window in ("1h", "24h", "30d"):
        total = answer(f"overview?window={window}")["total"]
        tasks = tasks_since(datetime.fromisoformat(total["since"]).timestamp())
        states = Counter(state for task in tasks for state in task.root_states)
        _require(f"The overview of {window}", total["states"], states)
        if window != "1h":  # that moves on each minute
            require_shown(f"/?window={window}", f"{states.total():,}", f"{states['stopped']:,}")
    cost = math.fsum(task.cost_usd for task in tasks_since((time.time() // DAY_S - 29) * DAY_S))
    _require("The cost", round(answer("cost")["total"]["cost_usd"], 6), round(cost, 6))
    require_shown("/cost", money(cost))
    wakes = Counter(copy.agent for copy in filled.copies if copy.agent in (TIMED_AGENT, WOKEN_AGENT))
    _require("The processed wakes", {agent["name"]: agent["processed"] for agent in answer("agents")}, wakes)
    require_shown("/agents", *(f"{count:,}" for count in wakes.values()))
    kinds = Counter(copy.kind for copy in filled.copies)
    gauges = {"runs_running": "running", "effects_in_doubt": "in doubt", "calls_held": "held"}
    require_shown("/metrics", *(f"lasthop_{gauge} {kinds[kind]}.0" for gauge, kind in gauges.items()))
    _require("The runs with the rare cause", len(answer(f"runs?cause={_RARE_CAUSE}&limit=100")), RARE_RUNS)
    _require("The decisions", len(answer("decisions?limit=1000")), kinds["in doubt"] + kinds["held"])
    print(f"The pages show the right totals for {sum(task.runs for task in tasks_since(0)):,} runs.")


def _require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise VoidResult(f"{what}: {found}, and not {expected}.")
