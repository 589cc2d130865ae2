"""Runs by state and by blocking stage over time, and their top causes."""

import time
from collections import Counter
from itertools import pairwise
from typing import Annotated

from fastapi import APIRouter, Query
from msgspec import Struct

from lasthop._facts.causes import describe
from lasthop._facts.moments import DAY_S, iso_time
from lasthop.web._filters import OverviewQuery
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["runs"])

_BUCKETS = {"1h": (60, 60), "24h": (48, 1800), "7d": (42, 4 * 3600), "30d": (30, DAY_S)}
"""For each window: how many, and the seconds in each."""
_TOP_CAUSES = 8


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


@router.get("/overview")
def get_overview(query: Annotated[OverviewQuery, Query()]) -> Overview:
    count, step_s = _BUCKETS[query.window]
    since = (time.time() // step_s + 1 - count) * step_s
    edges = [iso_time(since + place * step_s) for place in range(count + 1)]
    buckets = [Bucket(start, end, {}, {}) for start, end in pairwise(edges)]
    total, causes, agents = Bucket(edges[0], edges[-1], {}, {}), Counter[tuple[str, str]](), Counter[str]()
    for row in store().tally(since, step_s, query.agent):
        agents[row.agent] += row.runs
        # A host whose clock is ahead starts runs in the future.
        for bucket in (total, buckets[min(row.bucket, count - 1)]):
            bucket.states[row.state] = bucket.states.get(row.state, 0) + row.runs
            if row.blocker:
                bucket.blockers[row.blocker] = bucket.blockers.get(row.blocker, 0) + row.runs
        if row.blocker and row.cause:
            causes[row.cause, row.blocker] += row.runs
    top = [CauseCount(cause, describe(cause).label, at, runs) for (cause, at), runs in causes.most_common(_TOP_CAUSES)]
    return Overview(total, buckets, top, dict(agents.most_common()))
