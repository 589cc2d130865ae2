"""Counts over many runs: their states and causes over time, and their cost."""

import time
from typing import Annotated

from fastapi import APIRouter, Query

from lasthop._diagnosis.reports.costs import CostReport
from lasthop._facts.moments import DAY_S
from lasthop._operations import totals
from lasthop._operations.totals import Overview
from lasthop.web._filters import CostQuery, OverviewQuery
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route)


@router.get("/overview", tags=["runs"])
def get_overview(query: Annotated[OverviewQuery, Query()]) -> Overview:
    return totals.overview(store(), query.window, query.agent)


@router.get("/cost", tags=["cost"])
def get_cost(query: Annotated[CostQuery, Query()]) -> CostReport:
    """The same object as `lasthop cost --json`."""
    return totals.costs(store(), first_day(query.days), query.agent)


def first_day(days: int) -> float:
    return (time.time() // DAY_S + 1 - days) * DAY_S
