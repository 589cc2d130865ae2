"""Counts over many runs: the overview, costs, and the store's health."""

import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from lasthop._diagnosis.reports.costs import CostReport, cost_report
from lasthop._facts.causes import describe
from lasthop._facts.errors import StoreError
from lasthop._facts.moments import DAY_S, iso_time
from lasthop._facts.records import Tally
from lasthop._facts.vocabulary import State
from lasthop._operations import findings

if TYPE_CHECKING:
    from lasthop._store.store import Store

_BUCKETS = {"1h": (60, 60), "24h": (48, 1800), "7d": (42, 4 * 3600), "30d": (30, DAY_S)}
"""For each window: how many, and the seconds in each."""
_TOP_CAUSES = 8
_FINDINGS_PATIENCE_S = 1


class Bucket(Struct):
    since: str
    until: str
    states: dict[str, int]
    blockers: dict[str, int]


class CauseCount(Struct):
    cause: str
    label: str
    blocker: str
    runs: int


class Overview(Struct):
    """Subagents' runs are not counted."""

    total: Bucket
    buckets: list[Bucket]
    causes: list[CauseCount]
    agents: dict[str, int]
    findings: dict[str, int] = {}
    """How many runs have each, subagents' runs included."""
    has_all_findings: bool = True
    """False while some of these runs are still to be examined."""


def overview(store: "Store", window: str, agent: str | None) -> Overview:
    count, step_s = _BUCKETS[window]
    since = (time.time() // step_s + 1 - count) * step_s
    edges = [iso_time(since + place * step_s) for place in range(count + 1)]
    buckets = [Bucket(start, end, {}, {}) for start, end in pairwise(edges)]
    total, causes, agents = Bucket(edges[0], edges[-1], {}, {}), Counter[tuple[str, str]](), Counter[str]()
    for row in store.rollups.tally(since, step_s, agent):
        agents[row.agent] += row.runs
        # A host whose clock is ahead starts runs in the future.
        for bucket in (total, buckets[min(row.bucket, count - 1)]):
            bucket.states[row.state] = bucket.states.get(row.state, 0) + row.runs
            if row.blocker:
                bucket.blockers[row.blocker] = bucket.blockers.get(row.blocker, 0) + row.runs
        if row.blocker and row.cause:
            causes[row.cause, row.blocker] += row.runs
    top = [CauseCount(cause, describe(cause).label, at, runs) for (cause, at), runs in causes.most_common(_TOP_CAUSES)]
    has_all = False
    with suppress(StoreError):  # one that cannot be written
        has_all = findings.catch_up(store, since, _FINDINGS_PATIENCE_S)
    return Overview(total, buckets, top, dict(agents.most_common()), store.runs.count_findings(since, agent), has_all)


def tallies(store: "Store", window_s: float) -> list[Tally]:
    """The runs of the latest window, by agent, state and cause."""
    return list(store.rollups.tally(time.time() - window_s, window_s))


def costs(store: "Store | None", since: float, agent: str | None) -> CostReport:
    return store.rollups.costs(since, agent) if store else cost_report({})


def health_of(store: "Store") -> dict[str, int]:
    states = store.rollups.runs_by_state()
    return {
        "runs": states.total(),
        "running": states[State.RUNNING],
        "lost": states[State.LOST],
        "in_doubt": store.ledger.count_in_doubt(),
        "dropped": store.runs.count_dropped(),
    }


def count_held_calls(store: "Store") -> int:
    return len(store.ledger.held_calls(None, 10**6))
